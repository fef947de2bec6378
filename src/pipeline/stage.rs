//! A run of steps whose result is kept whole, with a record of the parts that are out of date.

use std::ops::Range;

use super::executor::Chain;
use super::passes::Passes;
use super::store::{Store, plane_layout};
use super::{Action, Device, Executor, Held, Plan, PlannedStep};
use crate::cpu::Cancel;
use crate::error::Result;
use crate::raster::{Header, Region, SampleType};

pub struct Stage {
    pub steps: Vec<PlannedStep>,
    /// The place of its first step in the plan.
    pub first: usize,
    pub header: Header,
    pub store: Store,
    /// For each group of channels. Empty for a channel map.
    passes: Vec<Vec<Passes>>,
    /// Disjoint regions for each *unit* that is computed at once: a plane, or for a channel map a frame.
    stale: Vec<Vec<Region>>,
}

/// The steps of each stage, and the header of its result. A channel map needs whole planes on both sides. Other steps
/// get a stage of their own, the earliest first, as long as their results fit in `cache_bytes`.
pub fn divide(plan: &Plan, mut cache_bytes: usize) -> Vec<(Range<usize>, Header)> {
    let steps = plan.steps();
    let is_map = |index: usize| matches!(steps[index].action, Action::Channels { .. });
    let mut stages: Vec<(Range<usize>, Header)> = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let is_last = index + 1 == steps.len();
        if is_last || is_map(index) || is_map(index + 1) || step.header.bytes() <= cache_bytes {
            cache_bytes = cache_bytes.saturating_sub(step.header.bytes());
            let header = if is_last { plan.header() } else { &step.header };
            stages.push((stages.last().map_or(0, |(previous, _)| previous.end)..index + 1, header.clone()));
        }
    }
    stages
}

/// Whether two rasters' samples are laid out alike.
pub fn same_layout(a: &Header, b: &Header) -> bool {
    let layout = |header: &Header| -> ([usize; 3], usize, usize, usize, SampleType) {
        (header.size, header.channels, header.lanes(), header.frames, header.sample_type)
    };
    layout(a) == layout(b)
}

impl Stage {
    /// All of it starts out of date.
    pub fn new(plan: &Plan, range: Range<usize>, header: Header, store: Store, device: &Device) -> Self {
        let steps = plan.steps()[range.clone()].to_vec();
        let passes_of = |group: usize| {
            let passes = steps.iter().zip(range.clone()).filter_map(|(step, place)| {
                let Action::Planes { filter, groups } = &step.action else { return None };
                Passes::new(place, filter, groups[group].as_ref()?, device)
            });
            let passes: Vec<Passes> = passes.collect();
            if passes.is_empty() { vec![Passes::copy(range.start, device)] } else { passes }
        };
        let is_map = matches!(steps[0].action, Action::Channels { .. });
        let passes = if is_map { Vec::new() } else { (0..header.groups()).map(passes_of).collect() };
        let stale = vec![vec![header.region()]; if is_map { header.frames } else { header.planes() }];
        Self { steps, first: range.start, header, store, passes, stale }
    }

    pub fn held(&self) -> Held<'_> {
        Held { header: &self.header, data: self.store.data() }
    }

    pub fn invalidate(&mut self) {
        for regions in &mut self.stale {
            regions.clear();
            regions.push(self.header.region());
        }
    }

    fn planes_per_unit(&self) -> usize {
        self.header.planes() / self.stale.len()
    }

    /// The planes that are computed together with this one.
    pub fn unit_planes(&self, plane: usize) -> Range<usize> {
        let start = plane - plane % self.planes_per_unit();
        start..start + self.planes_per_unit()
    }

    /// The parts of a plane's `region` that are out of date.
    pub fn stale_within(&self, plane: usize, region: Region) -> impl Iterator<Item = Region> {
        let stale = self.stale.get(plane / self.planes_per_unit()).into_iter().flatten();
        stale.map(move |stale| stale.intersect(region)).filter(|part| !part.is_empty())
    }

    /// The share that is out of date.
    pub fn stale_share(&self) -> f64 {
        let voxels: usize = self.stale.iter().flatten().map(|region| region.len()).sum();
        voxels as f64 / (self.stale.len() * self.header.region().len()) as f64
    }

    /// The planes of the input that a plane is made from, and what makes it.
    pub fn recipe_for(&self, plane: usize, input: &Header) -> (Range<usize>, Chain<'_>) {
        chain(&self.steps[0], self.first, &self.passes, &self.header, plane, input)
    }

    /// Brings a region of a plane's unit up to date. The input must be, as far as the chain's halo.
    pub fn compute(
        &mut self,
        executor: &mut Executor,
        input: Held<'_>,
        plane: usize,
        region: Region,
        cancel: &Cancel,
    ) -> Result<()> {
        let (layout, unit, first_plane) =
            (plane_layout(&self.header), plane / self.planes_per_unit(), self.unit_planes(plane).start);
        let (from, chain) = chain(&self.steps[0], self.first, &self.passes, &self.header, plane, input.header);
        let output = layout.with(self.store.write().skip(first_plane * layout.bytes()));
        executor.run(&chain, input.plane(from.start), output, region, cancel)?;
        self.stale[unit] = self.stale[unit].iter().flat_map(|stale| stale.without(region)).collect();
        Ok(())
    }
}

fn chain<'a>(
    step: &'a PlannedStep,
    place: usize,
    passes: &'a [Vec<Passes>],
    header: &Header,
    plane: usize,
    input: &Header,
) -> (Range<usize>, Chain<'a>) {
    match &step.action {
        Action::Planes { .. } => (plane..plane + 1, Chain::Planes(&passes[plane % header.groups()])),
        Action::Channels { map, load } => {
            let (frame, planes) = (plane / header.groups(), [input.groups(), header.groups()]);
            (
                frame * planes[0]..(frame + 1) * planes[0],
                Chain::Channels { step: place, map: map.as_ref(), load: *load, planes },
            )
        }
    }
}
