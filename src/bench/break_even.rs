//! The size at which the GPU starts to win.

use serde::{Deserialize, Serialize};

use super::results::{Measurement, cases};
use super::{Processor, Suite};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BreakEven {
    pub suite: Suite,
    pub case: String,
    pub against: Processor,
    pub with_transfers: bool,
    #[serde(flatten)]
    pub gpu_wins: Wins,
}

/// Over the sizes at which both ran.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", tag = "gpu_wins", content = "size")]
pub enum Wins {
    /// Even at the smallest, which this is.
    Always(f64),
    From(f64),
    /// Not at the largest, which this is.
    Never(f64),
}

impl BreakEven {
    /// The contests of each case: against which threads, and whether with transfers.
    pub const CONTESTS: [(Processor, bool); 4] = [
        (Processor::OneThread, false),
        (Processor::OneThread, true),
        (Processor::AllThreads, false),
        (Processor::AllThreads, true),
    ];

    /// Each case's measurements must be in the order of their sizes.
    pub fn all(measurements: &[Measurement]) -> Vec<Self> {
        let mut found = Vec::new();
        for case in cases(measurements) {
            let on = |on| measurements.iter().filter(move |other| other.case == case && other.on == on);
            let Some(suite) = on(Processor::Gpu).next().map(|first| first.suite) else { continue };
            for (against, with_transfers) in Self::CONTESTS {
                let speedup = |cpu: &Measurement| {
                    let gpu = on(Processor::Gpu).find(|gpu| gpu.size == cpu.size)?;
                    Some((cpu.size as f64, cpu.ms / if with_transfers { gpu.ms_with_transfers()? } else { gpu.ms }))
                };
                let wins = crossing(&on(against).filter_map(speedup).collect::<Vec<_>>());
                found.extend(wins.map(|gpu_wins| Self { suite, case: case.into(), against, with_transfers, gpu_wins }));
            }
        }
        found
    }

    pub fn label(&self) -> String {
        match self.gpu_wins {
            Wins::Always(size) => format!("≤ {}", self.suite.size(size)),
            Wins::From(size) => self.suite.size(size),
            Wins::Never(size) => format!("> {}", self.suite.size(size)),
        }
    }
}

/// Where the speedup last rises through 1, taking it as a straight line between sizes on logarithmic axes.
fn crossing(speedups: &[(f64, f64)]) -> Option<Wins> {
    let Some(lost) = speedups.iter().rposition(|&(_, speedup)| speedup <= 1.0) else {
        return speedups.first().map(|&(smallest, _)| Wins::Always(smallest));
    };
    let (size, speedup) = speedups[lost];
    Some(speedups.get(lost + 1).map_or(Wins::Never(size), |&(next_size, next_speedup)| {
        Wins::From((size * (next_size / size).powf(speedup.ln() / (speedup / next_speedup).ln())).round())
    }))
}

#[cfg(test)]
mod tests {
    use super::super::results::Extras;
    use super::*;

    #[test]
    fn a_fixed_cost_is_repaid_where_the_lines_cross() {
        let measurement = |size: u64, on, ms, transfer_ms| Measurement {
            suite: Suite::Arrays,
            case: "sort".into(),
            size,
            on,
            ms,
            rate: 1.0,
            passed: true,
            extras: Extras { transfer_ms, ..Extras::default() },
        };
        let at = |size: u64| {
            [
                measurement(size, Processor::OneThread, size as f64 / 100.0, None),
                measurement(size, Processor::AllThreads, size as f64 / 2000.0, None),
                measurement(size, Processor::Gpu, 0.5, Some(7.5)),
            ]
        };
        let found = BreakEven::all([100, 400, 6400].map(at).as_flattened());
        let wins: Vec<Wins> = found.iter().map(|found| found.gpu_wins).collect();
        assert_eq!(wins, [Wins::Always(100.0), Wins::From(800.0), Wins::From(1000.0), Wins::Never(6400.0)]);
    }

    #[test]
    fn a_lucky_win_at_a_small_size_does_not_count() {
        assert_eq!(crossing(&[(1.0, 2.0), (10.0, 0.5), (1000.0, 2.0)]), Some(Wins::From(100.0)));
        assert_eq!(crossing(&[]), None);
    }
}
