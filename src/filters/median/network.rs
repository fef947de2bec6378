//! A selection network for the medians of several rows at once, made for any window when it is first needed.
//!
//! Each row of the input is sorted across the window once. The results are then halved again and again: the rows that all
//! results of a half share are merged in, and whatever can no longer be a median of theirs is dropped. The idea is from
//! Adams, *Fast median filters using separable sorting networks* (2021).

use std::collections::HashMap;
use std::ops::Range;

/// One step, on numbered slots that each hold a vector of samples.
#[derive(Debug, Clone, Copy)]
pub enum Step<Slot = u16> {
    /// From an offset to the first corner of the first row's window.
    Load {
        offset: [u8; 3],
        to: Slot,
    },
    /// The smaller, and then the larger.
    Sort {
        from: [Slot; 2],
        to: [Slot; 2],
    },
    Store {
        from: Slot,
        row: u8,
    },
}

#[derive(Debug)]
pub struct Network {
    steps: Vec<Step>,
    /// For each row of results, how many steps it takes to get there.
    ends: Vec<usize>,
    pub slots: usize,
}

/// A value that is set once.
type Wire = usize;

impl Network {
    pub fn new(radius: [usize; 3]) -> Self {
        let window = radius.map(|radius| 2 * radius + 1);
        // More rows than twice the window's share next to nothing more.
        let rows = if radius[1] == 0 { 1 } else { (2 * window[1]).next_power_of_two().min(32) };
        let mut builder = Builder { window, steps: Vec::new(), wires: 0, sorted: HashMap::new() };
        builder.select(0..rows, 0..0, Vec::new(), window.iter().product::<usize>() / 2);
        builder.allocate()
    }

    /// How many rows of results it can make.
    pub fn rows(&self) -> usize {
        self.ends.len()
    }

    /// The steps that make the first `rows`.
    pub fn steps(&self, rows: usize) -> &[Step] {
        &self.steps[..self.ends[rows - 1]]
    }
}

struct Builder {
    window: [usize; 3],
    steps: Vec<Step<Wire>>,
    wires: usize,
    sorted: HashMap<Range<usize>, Vec<Wire>>,
}

impl Builder {
    /// Makes the `results`, each of which has the given `rank` among the sorted `candidates` and the rows of its window
    /// that are not yet `merged`.
    fn select(&mut self, results: Range<usize>, merged: Range<usize>, mut candidates: Vec<Wire>, mut rank: usize) {
        let [width, height, depth] = self.window;
        let shared = results.end - 1..results.start + height;
        if !shared.is_empty() {
            let new = match merged {
                _ if merged.is_empty() => shared.clone(),
                _ if shared.start < merged.start => shared.start..merged.start,
                _ => merged.end..shared.end,
            };
            let new = self.sorted_rows(new);
            let all = self.merge(&candidates, &new);
            let too_small = rank.saturating_sub((height - shared.len()) * width * depth);
            candidates = all[too_small..all.len().min(rank + 1)].to_vec();
            rank -= too_small;
        }
        if results.len() == 1 {
            return self.steps.push(Step::Store { from: candidates[0], row: results.start as u8 });
        }
        let middle = results.start.midpoint(results.end);
        self.select(results.start..middle, shared.clone(), candidates.clone(), rank);
        self.select(middle..results.end, shared, candidates, rank);
    }

    /// The window's samples in some rows, in order.
    fn sorted_rows(&mut self, rows: Range<usize>) -> Vec<Wire> {
        if let Some(sorted) = self.sorted.get(&rows) {
            return sorted.clone();
        }
        let sorted = if rows.len() == 1 {
            self.sorted_samples(rows.start, 0..self.window[0] * self.window[2])
        } else {
            // Shared rows start one short of a multiple of a power of two, so parts that are cut there recur.
            let cuts = rows.start + 1..rows.end;
            let cut = cuts.max_by_key(|cut| (cut + 1).trailing_zeros()).expect("two rows have a cut between them");
            let (first, second) = (self.sorted_rows(rows.start..cut), self.sorted_rows(cut..rows.end));
            self.merge(&first, &second)
        };
        self.sorted.insert(rows, sorted.clone());
        sorted
    }

    fn sorted_samples(&mut self, row: usize, samples: Range<usize>) -> Vec<Wire> {
        if samples.len() == 1 {
            let (offset, to) = ([samples.start % self.window[0], row, samples.start / self.window[0]], self.wire());
            self.steps.push(Step::Load { offset: offset.map(|n| n as u8), to });
            return vec![to];
        }
        let middle = samples.start.midpoint(samples.end);
        let first = self.sorted_samples(row, samples.start..middle);
        let second = self.sorted_samples(row, middle..samples.end);
        self.merge(&first, &second)
    }

    /// Batcher's odd-even merge, for any two lengths.
    fn merge(&mut self, first: &[Wire], second: &[Wire]) -> Vec<Wire> {
        match (first, second) {
            ([], rest) | (rest, []) => return rest.to_vec(),
            (&[a], &[b]) => return self.sort([a, b]).to_vec(),
            _ => {}
        }
        let [even, odd] = [0, 1].map(|start| {
            let every_other = |wires: &[Wire]| wires[start..].iter().copied().step_by(2).collect::<Vec<_>>();
            self.merge(&every_other(first), &every_other(second))
        });
        let pairs = odd.len().min(even.len() - 1);
        let mut merged = vec![even[0]];
        merged.extend((0..pairs).flat_map(|index| self.sort([odd[index], even[index + 1]])));
        merged.extend(odd[pairs..].iter().chain(&even[pairs + 1..]));
        merged
    }

    fn sort(&mut self, from: [Wire; 2]) -> [Wire; 2] {
        let to = [self.wire(), self.wire()];
        self.steps.push(Step::Sort { from, to });
        to
    }

    fn wire(&mut self) -> Wire {
        self.wires += 1;
        self.wires - 1
    }

    /// Drops the steps that no result needs and gives each wire a slot, going backwards: a slot is taken at a wire's last
    /// use, and free again before the step that sets it.
    fn allocate(self) -> Network {
        let mut slots = Slots { of_wire: vec![None; self.wires], free: Vec::new(), count: UNUSED + 1 };
        let needed = self.steps.into_iter().rev().filter_map(|step| match step {
            Step::Load { offset, to } => Some(Step::Load { offset, to: slots.release(to)? }),
            Step::Sort { from, to } => match to.map(|wire| slots.release(wire)) {
                [None, None] => None,
                to => {
                    Some(Step::Sort { from: from.map(|wire| slots.take(wire)), to: to.map(|to| to.unwrap_or(UNUSED)) })
                }
            },
            Step::Store { from, row } => Some(Step::Store { from: slots.take(from), row }),
        });
        let mut steps: Vec<Step> = needed.collect();
        steps.reverse();
        let ends = (1..=steps.len()).filter(|end| matches!(steps[end - 1], Step::Store { .. })).collect();
        Network { steps, ends, slots: slots.count.into() }
    }
}

/// The slot of values that nothing reads.
const UNUSED: u16 = 0;

struct Slots {
    of_wire: Vec<Option<u16>>,
    free: Vec<u16>,
    count: u16,
}

impl Slots {
    fn take(&mut self, wire: Wire) -> u16 {
        *self.of_wire[wire].get_or_insert_with(|| {
            self.free.pop().unwrap_or_else(|| {
                self.count += 1;
                self.count - 1
            })
        })
    }

    fn release(&mut self, wire: Wire) -> Option<u16> {
        self.of_wire[wire].inspect(|&slot| self.free.push(slot))
    }
}
