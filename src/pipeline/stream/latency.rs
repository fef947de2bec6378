//! The distribution of any number of latencies, in constant memory.

use std::fmt::{self, Display};
use std::time::Duration;

/// Bins for each doubling of the time, which makes a percentile good to 1%.
const BINS_PER_OCTAVE: f64 = 64.0;
/// From a nanosecond to 18 minutes.
const BINS: usize = 40 * BINS_PER_OCTAVE as usize;

pub struct Latencies {
    counts: Vec<u64>,
    lines: u64,
    worst: Duration,
}

impl Default for Latencies {
    fn default() -> Self {
        Self { counts: vec![0; BINS], lines: 0, worst: Duration::ZERO }
    }
}

impl Latencies {
    pub fn record(&mut self, latency: Duration) {
        let bin = ((latency.as_nanos() as f64).log2() * BINS_PER_OCTAVE).round() as usize;
        self.counts[bin.min(BINS - 1)] += 1;
        self.lines += 1;
        self.worst = self.worst.max(latency);
    }

    /// The time that this share of the lines did not exceed.
    fn quantile(&self, share: f64) -> Duration {
        let mut left = (share * self.lines as f64).ceil() as u64;
        let bin = self.counts.iter().position(|&count| {
            left = left.saturating_sub(count);
            left == 0
        });
        Duration::from_nanos((bin.unwrap_or(BINS) as f64 / BINS_PER_OCTAVE).exp2() as u64).min(self.worst)
    }
}

impl Display for Latencies {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [median, high, worst] =
            [self.quantile(0.5), self.quantile(0.99), self.worst].map(|at| at.as_secs_f64() * 1e3);
        write!(out, "{} line{}", self.lines, if self.lines == 1 { "" } else { "s" })?;
        if self.lines > 0 {
            write!(out, "; latency: median {median:.3} ms, 99th percentile {high:.3} ms, worst {worst:.3} ms")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_within_a_hundredth() {
        let mut latencies = Latencies::default();
        assert_eq!(latencies.to_string(), "0 lines");
        (1..=1000).rev().for_each(|micros| latencies.record(Duration::from_micros(micros)));
        for share in [0.5, 0.99] {
            assert!((latencies.quantile(share).as_secs_f64() * 1e3 / share - 1.0).abs() < 0.01);
        }
        assert!(latencies.to_string().starts_with("1000 lines") && latencies.to_string().ends_with("worst 1.000 ms"));
    }
}
