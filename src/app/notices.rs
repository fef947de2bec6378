//! The messages that are on show.

use std::time::{Duration, Instant};

use super::action::Notice;

const MOST: usize = 4;

#[derive(Default)]
pub struct Notices(Vec<(Notice, Instant)>);

impl Notices {
    pub fn add(&mut self, notice: Notice) {
        self.0.retain(|(other, _)| *other != notice);
        self.0.drain(..self.0.len().saturating_sub(MOST - 1));
        self.0.push((notice, Instant::now()));
    }

    pub fn dismiss(&mut self, notice: &Notice) {
        self.0.retain(|(other, _)| other != notice);
    }

    /// Those that were about the file before.
    pub fn clear_problems(&mut self) {
        self.0.retain(|(notice, _)| matches!(notice, Notice::Done(_)));
    }

    /// Each with the time that it has left, if it goes by itself.
    pub fn current(&self) -> impl Iterator<Item = (&Notice, Option<Duration>)> {
        let left = |(notice, since): &(Notice, Instant)| match notice {
            Notice::Done(_) => Some(Duration::from_secs(5).saturating_sub(since.elapsed())),
            Notice::Warning(_) => Some(Duration::from_secs(15).saturating_sub(since.elapsed())),
            Notice::Error(_) => None,
        };
        self.0.iter().map(move |entry| (&entry.0, left(entry))).filter(|(_, left)| *left != Some(Duration::ZERO))
    }
}
