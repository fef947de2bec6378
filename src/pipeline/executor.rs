//! Runs passes on one device, and owns the scratch memory between them.

use super::clock::Clock;
use super::passes::{self, Passes};
use super::store::{Bytes, Store};
use super::{Device, tiling};
use crate::cpu::Cancel;
use crate::cuda::Gpu;
use crate::error::{Error, Result};
use crate::filters::{Block, ChannelMap, Finish, Job, Load};
use crate::raster::{Header, Region, SampleType};

/// A device with its scratch memory, which is kept from one piece of work to the next.
pub struct Executor {
    device: Device,
    /// The most device memory to use, where the user has set a cap.
    cap: Option<usize>,
    spare: Vec<Store>,
    /// The bytes of scratch that exist, spare or in use.
    scratch_bytes: usize,
    /// The most that they may come to.
    pub(super) scratch_limit: usize,
    pub(super) clock: Clock,
    /// The operations given so far.
    pub(super) work: f64,
}

/// What to run over a region.
pub(super) enum Chain<'a> {
    /// Steps on one plane.
    Planes(&'a [Passes]),
    /// One step from `planes[0]` planes to `planes[1]`.
    Channels { step: usize, map: &'a dyn ChannelMap, load: Load, planes: [usize; 2] },
}

impl Chain<'_> {
    pub fn halo(&self) -> [usize; 3] {
        match self {
            Self::Planes(steps) => tiling::sum(steps.iter().map(Passes::halo)),
            Self::Channels { .. } => [0; 3],
        }
    }

    fn planes(&self) -> [usize; 2] {
        match self {
            Self::Planes(_) => [1, 1],
            Self::Channels { planes, .. } => *planes,
        }
    }
}

type In<'a> = Block<Bytes<&'a [u8]>>;
type Out<'a> = Block<Bytes<&'a mut [u8]>>;

impl Executor {
    /// `cap` limits the device memory used, in bytes.
    pub fn new(device: Device, cap: Option<usize>) -> Self {
        let scratch_limit = cap.filter(|_| device.gpu().is_some()).unwrap_or(usize::MAX);
        Self { device, cap, spare: Vec::new(), scratch_bytes: 0, scratch_limit, clock: Clock::default(), work: 0.0 }
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The device memory that is there to be used, or `None` on the CPU.
    pub(super) fn device_memory(&self) -> Result<Option<usize>> {
        let usable = |gpu: &Gpu| Ok((gpu.memory()?.0 + self.scratch_bytes).min(self.cap.unwrap_or(usize::MAX)));
        self.device.gpu().map(usable).transpose()
    }

    /// Frees all scratch. After a failure this also forgets what was in use.
    pub(super) fn release(&mut self) {
        self.spare.clear();
        self.scratch_bytes = 0;
    }

    fn take(&mut self, bytes: usize) -> Result<Store> {
        let fitting = (0..self.spare.len()).filter(|&index| self.spare[index].len() >= bytes);
        if let Some(index) = fitting.min_by_key(|&index| self.spare[index].len()) {
            return Ok(self.spare.swap_remove(index));
        }
        // What is spare is too small, and would only pile up.
        self.scratch_bytes -= self.spare.drain(..).map(|store| store.len()).sum::<usize>();
        if self.scratch_bytes + bytes > self.scratch_limit {
            return Err(Error::DeviceMemory);
        }
        let store = Store::new(&Header::new([bytes.div_ceil(4), 1, 1], SampleType::F32), self.device.gpu())?;
        self.scratch_bytes += store.len();
        Ok(store)
    }

    /// Computes `region` of `output`. Both blocks are whole planes. A GPU takes host planes as a brick, through scratch.
    pub(super) fn run(
        &mut self,
        chain: &Chain<'_>,
        input: In<'_>,
        output: Out<'_>,
        region: Region,
        cancel: &Cancel,
    ) -> Result<()> {
        cancel.check()?;
        let outcome = match (self.device.clone(), input.data) {
            (Device::Cuda(gpu), Bytes::Host(_)) => self.run_brick(&gpu, chain, input, output, region, cancel),
            _ => self.run_in_place(chain, input, output, region, cancel),
        };
        // A failure drops the scratch that was in use.
        self.scratch_bytes = self.spare.iter().map(Store::len).sum();
        outcome
    }

    fn run_brick(
        &mut self,
        gpu: &Gpu,
        chain: &Chain<'_>,
        input: In<'_>,
        output: Out<'_>,
        region: Region,
        cancel: &Cancel,
    ) -> Result<()> {
        let [planes_in, planes_out] = chain.planes();
        let brick_in = Block { region: region.grow(chain.halo(), input.region), ..input.with(()) };
        let brick_out = Block { region, ..output.with(()) };
        let sent = self.take(planes_in * brick_in.bytes())?;
        let mut computed = self.take(planes_out * brick_out.bytes())?;
        let host = input.data.host();
        gpu.upload_rows(sent.read().pointer(), runs(input.with(()), planes_in, brick_in.region).map(|run| &host[run]))?;
        self.run_in_place(chain, brick_in.with(sent.read()), brick_out.with(computed.write()), region, cancel)?;

        let (places, mut rest, mut passed) = (runs(output.with(()), planes_out, region), output.data.host(), 0);
        let rows = places.map(|run| {
            let (row, tail) = std::mem::take(&mut rest)[run.start - passed..].split_at_mut(run.len());
            (rest, passed) = (tail, run.end);
            row
        });
        gpu.download_rows(rows, computed.read().pointer())?;
        self.spare.extend([sent, computed]);
        Ok(())
    }

    fn run_in_place(
        &mut self,
        chain: &Chain<'_>,
        input: In<'_>,
        output: Out<'_>,
        region: Region,
        cancel: &Cancel,
    ) -> Result<()> {
        match *chain {
            Chain::Planes(steps) => self.run_steps(steps, input, output, region, cancel),
            Chain::Channels { step, map, load, planes } => {
                let job = Job { source: input, load, target: output, region, finish: None };
                self.clock.start(&self.device)?;
                match &self.device {
                    Device::Cpu => map.run_cpu(passes::on_host(job, planes), cancel)?,
                    Device::Cuda(gpu) => passes::launches(passes::on_device(&job), map.cost(), gpu.multiprocessors())
                        .try_for_each(|job| map.run_cuda(job, gpu))?,
                }
                self.work += map.cost() * region.len() as f64;
                self.clock.stop(step, region.len())
            }
        }
    }

    /// Hands f32 from step to step, each computing as much around `region` as the later ones look at.
    fn run_steps(
        &mut self,
        steps: &[Passes],
        input: In<'_>,
        output: Out<'_>,
        region: Region,
        cancel: &Cancel,
    ) -> Result<()> {
        let Some((last, earlier)) = steps.split_last() else { return Ok(()) };
        let mut previous: Option<Block<Store>> = None;
        for (index, step) in earlier.iter().enumerate() {
            let needed = region.grow(tiling::sum(steps[index + 1..].iter().map(Passes::halo)), input.region);
            let mut next = self.scratch(needed, input.lanes)?;
            self.run_step(step, previous.as_ref().map_or(input, reading), writing(&mut next), needed, cancel)?;
            self.spare.extend(previous.replace(next).map(|block| block.data));
        }
        self.run_step(last, previous.as_ref().map_or(input, reading), output, region, cancel)?;
        self.spare.extend(previous.map(|block| block.data));
        Ok(())
    }

    /// The same from pass to pass. Only the first reads the step's input, and only the last finishes.
    fn run_step(
        &mut self,
        step: &Passes,
        input: In<'_>,
        output: Out<'_>,
        region: Region,
        cancel: &Cancel,
    ) -> Result<()> {
        let Some((last, earlier)) = step.list.split_last() else { return Ok(()) };
        let cost = step.cost / step.list.len() as f64;
        let needed = |index: usize| {
            region.grow(tiling::sum(step.list[index + 1..].iter().map(|pass| pass.halo())), input.region)
        };
        // Two buffers take turns. They are had first, so that allocation stays out of the step's time.
        let mut buffers: Vec<Block<Store>> = (0..earlier.len().min(2))
            .map(|index| self.scratch(needed(index), input.lanes.min(3)))
            .collect::<Result<_>>()?;
        self.clock.start(&self.device)?;
        for (index, pass) in earlier.iter().enumerate() {
            let (next, previous) = buffers.split_first_mut().expect("an earlier pass has a buffer");
            next.region = needed(index);
            let (source, load) = if index == 0 { (input, step.load) } else { (reading(&previous[0]), Load::AS_IS) };
            let job = Job { source, load, region: next.region, target: writing(next), finish: None };
            pass.run(job, cost, &self.device, cancel)?;
            buffers.rotate_left(1);
        }
        let (source, load) = buffers.last().map_or((input, step.load), |previous| (reading(previous), Load::AS_IS));
        let finish = Some(Finish { original: input, load: step.load, mix: step.mix });
        last.run(Job { source, load, target: output, region, finish }, cost, &self.device, cancel)?;
        self.spare.extend(buffers.into_iter().map(|block| block.data));
        self.work += step.cost * region.len() as f64;
        self.clock.stop(step.step, region.len())
    }

    fn scratch(&mut self, region: Region, lanes: usize) -> Result<Block<Store>> {
        let layout = Block { data: (), region, sample_type: SampleType::F32, lanes };
        Ok(layout.with(self.take(layout.bytes())?))
    }
}

fn reading(block: &Block<Store>) -> In<'_> {
    block.with(block.data.read())
}

fn writing(block: &mut Block<Store>) -> Out<'_> {
    block.with(()).with(block.data.write())
}

/// The contiguous runs of bytes that `region` takes in each of `planes` planes, ascending.
fn runs(plane: Block<()>, planes: usize, region: Region) -> impl Iterator<Item = std::ops::Range<usize>> {
    let (size, whole) = (region.size(), plane.region.size());
    let run = match (size[0] == whole[0], size[1] == whole[1]) {
        (true, true) => size,
        (true, false) => [size[0], size[1], 1],
        (false, _) => [size[0], 1, 1],
    };
    (0..planes).flat_map(move |index| {
        region.tiles(run).map(move |run| {
            let start = index * plane.bytes() + plane.region.index(run.start) * plane.voxel_bytes();
            start..start + run.len() * plane.voxel_bytes()
        })
    })
}
