//! The devices on a page: each run's GPU and CPU, with a name and a colour of its own.

use plotters::style::RGBColor;

use super::html::escape;
use crate::bench::results::Measurement;
use crate::bench::{Ceilings, Processor, Results, Suite};

/// For each run, a strong colour for the device that it is named after, and a pale one for the CPU beside a GPU.
const COLORS: [[u32; 2]; super::MAX_RUNS] = [
    [0x1f62d0, 0x7fa3cf],
    [0xe0690b, 0xdcab7c],
    [0x13915c, 0x82bba0],
    [0xc2307c, 0xd594b5],
    [0x7347c9, 0xab9ad1],
    [0x0b95ad, 0x85bcc6],
    [0x8a6d10, 0xbfb07c],
    [0x333b4a, 0x99a0ad],
];

pub struct Series<'a> {
    pub name: String,
    pub color: RGBColor,
    /// The GPU, or all threads.
    pub on: Processor,
    pub ceilings: Ceilings,
    pub results: &'a Results,
}

/// `name`, with its run's number where there are several.
pub fn numbered(name: &str, index: usize, runs: &[Results]) -> String {
    if runs.len() > 1 { format!("{} · {name}", index + 1) } else { name.into() }
}

impl<'a> Series<'a> {
    pub fn all(runs: &'a [Results]) -> Vec<Self> {
        let of_run = |(index, results): (usize, &'a Results)| {
            let gpu = results.gpu_ceilings.map(|ceilings| (results.device_name().to_owned(), Processor::Gpu, ceilings));
            let cpu_name = format!("{}, {} threads", results.host.cpu_name(), results.host.cpu.threads);
            let devices = gpu.into_iter().chain([(cpu_name, Processor::AllThreads, results.cpu_ceilings)]);
            devices.zip(COLORS[index]).map(move |((name, on, ceilings), color)| {
                let [_, red, green, blue] = color.to_be_bytes();
                Self { name: numbered(&name, index, runs), color: RGBColor(red, green, blue), on, ceilings, results }
            })
        };
        runs.iter().enumerate().flat_map(of_run).collect()
    }

    /// Those of a case that passed their check. The speed of a wrong result means nothing.
    pub fn passed(&self, suite: Suite, case: &str, on: Processor) -> impl Iterator<Item = &'a Measurement> {
        self.results.of(suite).filter(move |found| found.case == case && found.on == on && found.passed)
    }

    /// The one measurement that stands for a case: at the largest size, or for a variant at its best block size.
    pub fn headline(&self, suite: Suite, case: &str) -> Option<&'a Measurement> {
        let key = |found: &Measurement| if suite == Suite::Variants { found.rate } else { found.size as f64 };
        self.passed(suite, case, self.on).max_by(|a, b| key(a).total_cmp(&key(b)))
    }

    pub fn css_color(&self) -> String {
        format!("rgb({},{},{})", self.color.0, self.color.1, self.color.2)
    }

    /// An item of a legend.
    pub fn key(&self, dashed: bool) -> String {
        let (class, text) = match (dashed, self.on) {
            (false, _) => ("solid", escape(&self.name)),
            (true, Processor::Gpu) => ("dashed", "with transfers".into()),
            (true, _) => ("dashed", "one thread".into()),
        };
        format!("<li><i class=\"{class}\" style=\"color:{}\"></i>{text}</li>", self.css_color())
    }
}
