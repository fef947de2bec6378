//! One machine's share of a batch.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::Item;
use crate::error::{Error, Result};

/// Share `index`, counted from 0, of `count`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    /// Deals the items out in the order of their outputs' names, which no shell, locale or file system changes.
    pub(super) fn select(self, mut items: Vec<Item>) -> Vec<Item> {
        items.sort_by(|a, b| a.output.cmp(&b.output));
        items.into_iter().skip(self.index).step_by(self.count).collect()
    }

    /// This shard's own name for a report: `report.shard-2-of-8.csv`, unless the name already has the shard's number.
    pub(super) fn name(self, report: &Path) -> PathBuf {
        let mut name = report.file_stem().unwrap_or_default().to_owned();
        let text = name.to_string_lossy();
        let numbers: Vec<usize> =
            text.split(|c: char| !c.is_ascii_digit()).filter_map(|run| run.parse().ok()).collect();
        // With two numbers, as in `report-0-1.csv`, two shards might each take the name for their own.
        if numbers == [self.index] {
            return report.to_owned();
        }
        name.push(format!(".shard-{}-of-{}", self.index, self.count));
        report.with_file_name(name).with_added_extension(report.extension().unwrap_or_default())
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split_once('/').map(|(index, count)| (index.trim().parse(), count.trim().parse())) {
            Some((Ok(index), Ok(count))) if index < count => Ok(Self { index, count }),
            _ => Err(Error::Usage("expected I/N with I from 0 to N-1, as in 0/4".into())),
        }
    }
}
