//! Results as tables, for the terminal, the window and the page.

use std::fmt::{self, Display};

use super::break_even::BreakEven;
use super::results::{Measurement, cases};
use super::units::{MISSING, bytes, figure, or_missing};
use super::{Results, Suite};

#[derive(Debug, Clone, PartialEq)]
pub struct Table {
    pub title: String,
    pub head: Vec<String>,
    /// A name that repeats the one above it is left empty.
    pub rows: Vec<Vec<String>>,
    /// The first so many columns hold names. The others are set flush right.
    pub names: usize,
}

/// For each suite that ran, its measurements and then its break-even sizes.
pub fn tables(results: &Results) -> Vec<Table> {
    let of = |suite| [Table::measurements(results, suite), Table::break_even(results, suite)];
    Suite::ALL.into_iter().flat_map(of).filter(|table| !table.rows.is_empty()).collect()
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

impl Table {
    /// It has no column in which all is missing.
    pub fn measurements(results: &Results, suite: Suite) -> Self {
        type Cell = fn(&Measurement) -> Option<String>;
        let columns: [(&str, Cell); 15] = [
            ("case", |m| Some(m.case.clone())),
            ("size", |m| Some(m.size_label())),
            ("on", |m| Some(m.on.label().into())),
            ("ms", |m| Some(figure(m.ms))),
            ("with transfers", |m| m.ms_with_transfers().map(figure)),
            (suite.unit(), |m| Some(figure(m.rate))),
            ("of peak", |m| m.extras.share_of_peak.map(percent)),
            ("W over idle", |m| m.extras.watts_above_idle.map(figure)),
            ("°C", |m| m.extras.celsius.map(|celsius| format!("{celsius:.0}"))),
            (if suite == Suite::Frames { "FPS/W" } else { "MPixel/J" }, |m| m.extras.rate_per_watt.map(figure)),
            ("°C/FPS", |m| m.extras.celsius_per_fps.map(figure)),
            ("registers", |m| m.extras.registers.map(|registers| registers.to_string())),
            ("shared", |m| m.extras.shared_bytes.map(|shared| bytes(shared as f64))),
            ("occupancy", |m| m.extras.occupancy.map(percent)),
            ("check", |m| Some(if m.passed { "PASS" } else { "FAIL" }.into())),
        ];
        let columns: Vec<_> = columns.iter().filter(|(_, cell)| results.of(suite).any(|m| cell(m).is_some())).collect();
        let row = |m| columns.iter().map(|(_, cell)| cell(m).unwrap_or_else(|| MISSING.into())).collect();
        let mut rows: Vec<Vec<String>> = results.of(suite).map(row).collect();
        for at in (1..rows.len()).rev() {
            let repeated = (0..2).take_while(|&column| rows[at][column] == rows[at - 1][column]).count();
            rows[at][..repeated].fill(String::new());
        }
        Self {
            title: suite.name().into(),
            head: columns.iter().map(|(name, _)| (*name).into()).collect(),
            rows,
            names: 3,
        }
    }

    pub fn break_even(results: &Results, suite: Suite) -> Self {
        let row = |case: &str| {
            let of_case: Vec<_> =
                results.break_even.iter().filter(|found| found.suite == suite && found.case == case).collect();
            let cells = BreakEven::CONTESTS.map(|contest| {
                or_missing(of_case.iter().find(|found| (found.against, found.with_transfers) == contest), |found| {
                    found.label()
                })
            });
            (!of_case.is_empty()).then(|| [case.to_owned()].into_iter().chain(cells).collect())
        };
        let contests = BreakEven::CONTESTS.map(|(against, transfers)| {
            if transfers { "with transfers".into() } else { format!("over {}", against.label()) }
        });
        Self {
            title: format!("{}: the size from which the GPU wins", suite.name()),
            head: ["case".into()].into_iter().chain(contests).collect(),
            rows: cases(results.of(suite)).into_iter().filter_map(row).collect(),
            names: 1,
        }
    }
}

impl Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = || [&self.head].into_iter().chain(&self.rows);
        let width = |column: usize| lines().map(|line| line[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<usize> = (0..self.head.len()).map(width).collect();
        writeln!(out, "{}", self.title)?;
        for line in lines() {
            for (column, (cell, width)) in line.iter().zip(&widths).enumerate() {
                if column < self.names { write!(out, "  {cell:width$}") } else { write!(out, "  {cell:>width$}") }?;
            }
            writeln!(out)?;
        }
        Ok(())
    }
}
