//! One source and its result, which is brought up to date piece by piece, the wanted parts first.

use std::ops::Deref;
use std::time::{Duration, Instant};

use super::stage::{self, Stage, same_layout};
use super::store::Store;
use super::{Data, Device, Executor, Held, Plan, StepTime, tiling};
use crate::cpu::Cancel;
use crate::cuda::{Buffer, Gpu};
use crate::error::{Error, Result};
use crate::raster::{Raster, Region, Samples};

/// What a live session may spend on the results of steps before the last, so that changing a step reruns from there.
const CACHE_BYTES: usize = 1 << 30;
/// The samples of a piece on the CPU, whose scratch then stays near 200 MB, and in a brick on a GPU.
const HOST_PIECE: usize = 16 << 20;
const DEVICE_PIECE: usize = 64 << 20;

/// A region of one plane of the result.
pub type Part = (usize, Region);

/// `Source` is a reference to a raster, or an `Arc` of one.
pub struct Session<Source> {
    executor: Executor,
    source: Source,
    /// The source on the device. Results are then there too; otherwise all is on the host, and a GPU works in bricks.
    resident: Option<Buffer>,
    /// The device memory that source and stages may take.
    room: usize,
    live: bool,
    stages: Vec<Stage>,
    /// The most voxels of a piece. It shrinks when the device runs out of memory.
    piece_limit: usize,
    /// Operations per millisecond, as last measured.
    rate: f64,
}

impl<Source: Deref<Target = Raster>> Session<Source> {
    /// For a result that is computed once. All stays on the host, and a GPU works in bricks.
    pub fn streaming(executor: Executor, source: Source) -> Self {
        let rate = executor.device().rate();
        Self {
            executor,
            source,
            resident: None,
            room: 0,
            live: false,
            stages: Vec::new(),
            piece_limit: usize::MAX,
            rate,
        }
    }

    /// For a result that is computed again and again. The source goes to the device where it fits with room to spare.
    pub fn resident(executor: Executor, source: Source) -> Result<Self> {
        let mut session = Self::streaming(executor, source);
        // The rest is for scratch and the view's textures.
        session.room = session.executor.device_memory()?.unwrap_or(0) / 2;
        let bytes = session.source.header().bytes();
        if let Some(gpu) = session.executor.device().gpu().filter(|_| 2 * bytes <= session.room) {
            match gpu.allocate(bytes) {
                Ok(buffer) => {
                    gpu.upload(buffer.pointer(), session.source.samples().bytes())?;
                    session.resident = Some(buffer);
                }
                Err(Error::DeviceMemory) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(session)
    }

    /// For a window: resident, timed, with a cache, and with a result that can be shown before it is complete.
    pub fn live(mut executor: Executor, source: Source) -> Result<Self> {
        executor.clock.running = true;
        Ok(Self { live: true, ..Self::resident(executor, source)? })
    }

    pub fn device(&self) -> &Device {
        self.executor.device()
    }

    /// The GPU that holds source and result, if one does.
    pub fn holder(&self) -> Option<&Gpu> {
        self.resident.as_ref().and(self.device().gpu())
    }

    pub fn source(&self) -> Held<'_> {
        held_source(&self.source, self.resident.as_ref())
    }

    /// Parts that are out of date hold an earlier result, or the source.
    pub fn result(&self) -> Held<'_> {
        self.stages.last().map_or(self.source(), Stage::held)
    }

    /// Takes new samples in the source's layout. The plan stays as it was resolved.
    pub fn replace_source(&mut self, source: Source) -> Result<()> {
        assert!(same_layout(source.header(), self.source.header()), "a source is replaced by one of its own layout");
        if let (Some(gpu), Some(buffer)) = (self.device().gpu(), &self.resident) {
            gpu.upload(buffer.pointer(), source.samples().bytes())?;
        }
        self.source = source;
        self.invalidate();
        Ok(())
    }

    /// Marks everything as out of date.
    pub fn invalidate(&mut self) {
        self.stages.iter_mut().for_each(Stage::invalidate);
        self.executor.clock.times.fill(StepTime::default());
    }

    /// Keeps what the new plan has in common with the last. Says whether the result moved to other memory.
    pub fn set_plan(&mut self, plan: &Plan) -> Result<bool> {
        match self.restage(plan) {
            Err(Error::DeviceMemory) if self.resident.take().is_some() => {
                self.stages.clear();
                self.restage(plan).map(|_| true)
            }
            outcome => outcome,
        }
    }

    fn restage(&mut self, plan: &Plan) -> Result<bool> {
        self.executor.clock.settle()?;
        let fixed = self.source.header().bytes() + plan.header().bytes();
        let cache_bytes = match self.resident {
            _ if !self.live => 0,
            Some(_) => self.room.saturating_sub(fixed).min(CACHE_BYTES),
            None => CACHE_BYTES,
        };
        let divisions = stage::divide(plan, cache_bytes);
        if self.resident.is_some() && divisions.iter().map(|(_, header)| header.bytes()).sum::<usize>() > self.room {
            return Err(Error::DeviceMemory);
        }
        let unchanged = |(old, (range, header)): &(&Stage, &(std::ops::Range<usize>, crate::raster::Header))| {
            let steps = &plan.steps()[range.clone()];
            old.steps.len() == steps.len()
                && old.header == *header
                && old.steps.iter().zip(steps).all(|(old, new)| old.same_as(new))
        };
        let kept = self.stages.iter().zip(&divisions).take_while(unchanged).count();
        let mut moved = kept == divisions.len() && kept != self.stages.len();
        let mut old = self.stages.split_off(kept);
        let times = &mut self.executor.clock.times;
        times.truncate(divisions.get(kept).map_or(plan.steps().len(), |(range, _)| range.start));
        times.resize(plan.steps().len(), StepTime::default());

        // The last stage takes over the last result, which stays on show until it is overwritten.
        let mut shown = old.pop().filter(|last| same_layout(&last.header, plan.header())).map(|last| last.store);
        for (range, header) in divisions.into_iter().skip(kept) {
            let store = if range.end < plan.steps().len() {
                let fitting = old.iter().position(|stage| same_layout(&stage.header, &header));
                fitting.map_or_else(|| Store::new(&header, self.holder()), |index| Ok(old.swap_remove(index).store))?
            } else {
                moved = shown.is_none();
                shown.take().map_or_else(|| self.first_result(&header), Ok)?
            };
            self.stages.push(Stage::new(plan, range, header, store, self.executor.device()));
        }
        Ok(moved)
    }

    /// A live result starts as the source where it can, and otherwise as zeros.
    fn first_result(&self, header: &crate::raster::Header) -> Result<Store> {
        let mut store = Store::new(header, self.holder())?;
        let like_source = same_layout(header, self.source.header());
        match (&mut store, self.holder().zip(self.resident.as_ref())) {
            _ if !self.live => {}
            (Store::Device(to), Some((gpu, from))) if like_source => {
                gpu.copy(to.pointer(), from.pointer(), to.bytes())?
            }
            (Store::Device(to), Some((gpu, _))) => gpu.fill(to.pointer(), 0, to.bytes())?,
            (Store::Host(to), _) if like_source => to.bytes_mut().copy_from_slice(self.source.samples().bytes()),
            _ => {}
        }
        Ok(store)
    }

    /// The parts of a region of the result that are out of date.
    pub fn stale_within(&self, (plane, region): Part) -> impl Iterator<Item = Region> {
        self.stages.last().into_iter().flat_map(move |stage| stage.stale_within(plane, region))
    }

    /// The share of the result that is up to date.
    pub fn progress(&self) -> f64 {
        1.0 - self.stages.last().map_or(0.0, Stage::stale_share)
    }

    /// For each step of the plan, in a live session.
    pub fn times(&self) -> &[StepTime] {
        &self.executor.clock.times
    }

    /// Works for about `budget`, on `wanted` in its order and then on the rest, and tells `written` what changed.
    pub fn advance(
        &mut self,
        wanted: &[Part],
        budget: Duration,
        cancel: &Cancel,
        mut written: impl FnMut(Part),
    ) -> Result<()> {
        let (started, work_before) = (Instant::now(), self.executor.work);
        let allowance = budget.as_secs_f64() * 1e3 * self.rate;
        let cost_of = |stage: &Stage| stage.steps.iter().map(|step| step.cost()).sum::<f64>();
        let remaining: f64 = self.stages.iter().map(|stage| cost_of(stage) * stage.stale_share()).sum();
        let unfinished: f64 = self.stages.iter().filter(|stage| stage.stale_share() > 0.0).map(cost_of).sum();
        let Some(last) = self.stages.last() else { return Ok(()) };
        let units = last.header.planes() / last.unit_planes(0).len();
        let voxel_cost = (unfinished / (units * last.header.region().len()) as f64).max(1.0);
        // Where all of it fits the budget, whole planes are quicker than the wanted parts and then the rest.
        let wanted = if remaining <= allowance { &[] } else { wanted };
        let urgent = wanted.iter().any(|&part| self.stale_within(part).next().is_some());
        let whole = last.header.region();
        let rest = (0..if urgent { 0 } else { last.header.planes() }).map(|plane| (plane, whole));

        'parts: for part in wanted.iter().copied().chain(rest) {
            while self.stale_within(part).next().is_some() {
                let left = allowance - (self.executor.work - work_before);
                if self.executor.work > work_before && left <= allowance / 4.0 && remaining > allowance {
                    break 'parts;
                }
                let voxels = if remaining <= allowance { usize::MAX } else { (left / voxel_cost) as usize };
                let region = self.compute_piece(part, voxels, cancel)?;
                self.stages[self.stages.len() - 1].unit_planes(part.0).for_each(|plane| written((plane, region)));
            }
        }
        self.executor.clock.settle()?;
        let (work, milliseconds) = (self.executor.work - work_before, started.elapsed().as_secs_f64() * 1e3);
        // A sliver of work says little about the rate: its time is mostly overhead.
        if work > allowance / 8.0 || milliseconds > budget.as_secs_f64() * 1e3 {
            self.rate = (self.rate * work.max(1.0) / milliseconds.max(1e-3)).sqrt();
        }
        Ok(())
    }

    /// Gives the device all that is left to do. Results on a GPU are then ready for later work on its stream.
    pub fn complete(&mut self, cancel: &Cancel) -> Result<()> {
        let (planes, whole) = (self.result().header.planes(), self.result().header.region());
        for part in (0..planes).map(|plane| (plane, whole)) {
            while self.stale_within(part).next().is_some() {
                self.compute_piece(part, usize::MAX, cancel)?;
            }
        }
        self.executor.clock.settle()
    }

    /// Computes the first stale piece of a part, of about `voxels`, and smaller ones if memory runs out.
    fn compute_piece(&mut self, part: Part, voxels: usize, cancel: &Cancel) -> Result<Region> {
        let stale = self.stale_within(part).min_by_key(|region| [region.start[2], region.start[1], region.start[0]]);
        let stale = stale.unwrap_or_default();
        let source = held_source(&self.source, self.resident.as_ref());
        let (mut halo, mut input, mut samples_per_voxel) = ([0; 3], source.header, 1);
        for stage in &self.stages {
            let (planes, chain) = stage.recipe_for(part.0 % stage.header.planes(), input);
            halo = tiling::sum([halo, chain.halo()]);
            samples_per_voxel = samples_per_voxel.max(planes.len() * input.lanes());
            input = &stage.header;
        }
        let samples = match (self.executor.device(), &self.resident) {
            (Device::Cpu, _) => HOST_PIECE,
            (Device::Cuda(_), None) => DEVICE_PIECE,
            (Device::Cuda(_), Some(_)) => usize::MAX,
        };
        loop {
            let size = tiling::piece_size(stale, halo, voxels.min(samples / samples_per_voxel), self.piece_limit);
            let piece = stale.tiles(size).next().unwrap_or_default();
            match ensure(&mut self.executor, source, &mut self.stages, (part.0, piece), cancel) {
                // Below this, pieces are all halo and the CPU is quicker.
                Err(Error::DeviceMemory) if piece.len() > 512 => {
                    self.piece_limit = piece.len() / 2;
                    self.executor.release();
                }
                outcome => return outcome.map(|()| piece),
            }
        }
    }

    /// Every channel of one voxel of the source or the result, in real units.
    pub fn voxel(&self, held: Held<'_>, at: [usize; 3], frame: usize) -> Result<Vec<f64>> {
        let (header, mut one) = (held.header, Samples::zeroed(held.header.sample_type, 1)?);
        let read = |index: usize| match (held.data, self.holder()) {
            (Data::Device(pointer), Some(gpu)) => {
                gpu.download_direct(one.bytes_mut(), pointer.offset(index * header.sample_type.bytes()))?;
                Ok(one.get(0))
            }
            (Data::Host(samples), _) => Ok(samples.get(index)),
            (Data::Device(_), None) => unreachable!("what is on a device has a holder"),
        };
        let stored = (0..header.channels).map(|channel| header.index(at, channel, frame)).map(read);
        stored.map(|stored| Ok(header.scale.real(stored?.into()))).collect()
    }

    /// A copy of the result on the host.
    pub fn copy_result(&self) -> Result<Raster> {
        let held = self.result();
        let mut copy = Raster::zeroed(held.header.clone())?;
        match (held.data, self.holder()) {
            (Data::Device(pointer), Some(gpu)) => gpu.download(copy.samples_mut().bytes_mut(), pointer)?,
            (Data::Host(samples), _) => copy.samples_mut().bytes_mut().copy_from_slice(samples.bytes()),
            (Data::Device(_), None) => unreachable!("what is on a device has a holder"),
        }
        Ok(copy)
    }

    /// Ends the session, giving its result without a copy where that is on the host.
    pub fn finish(mut self) -> (Executor, Result<Raster>) {
        let result = match self.stages.pop_if(|last| matches!(last.store, Store::Host(_))) {
            Some(Stage { header, store: Store::Host(samples), .. }) => Ok(Raster::new(header, samples)),
            _ => self.copy_result(),
        };
        (self.executor, result)
    }
}

fn held_source<'a>(source: &'a Raster, resident: Option<&Buffer>) -> Held<'a> {
    let data = resident.map_or(Data::Host(source.samples()), |buffer| Data::Device(buffer.pointer()));
    Held { header: source.header(), data }
}

/// Brings a part of the last of `stages` up to date, and first what it reads of the one before.
fn ensure(
    executor: &mut Executor,
    source: Held<'_>,
    stages: &mut [Stage],
    (plane, region): Part,
    cancel: &Cancel,
) -> Result<()> {
    let Some((stage, earlier)) = stages.split_last_mut() else { return Ok(()) };
    for stale in stage.stale_within(plane, region).collect::<Vec<_>>() {
        let (planes, chain) = stage.recipe_for(plane, earlier.last().map_or(source.header, |input| &input.header));
        let needed = stale.grow(chain.halo(), source.header.region());
        for plane in planes {
            ensure(executor, source, earlier, (plane, needed), cancel)?;
        }
        stage.compute(executor, earlier.last().map_or(source, Stage::held), plane, stale, cancel)?;
    }
    Ok(())
}
