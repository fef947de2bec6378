//! What the user's own recipe costs on the user's own data.

use std::time::Duration;

use super::{Processor, Progress};
use crate::cpu::Cancel;
use crate::cuda::{Gpu, Launch};
use crate::error::Result;
use crate::pipeline::{self, Device, Executor, Plan, Session, Timing};
use crate::raster::Raster;

const DURATION: Duration = Duration::from_millis(300);

/// Times a plan on the GPU if `device` is one, on all threads and on one: the quickest first. `timed` gets each result.
pub fn race(
    plan: &Plan,
    raster: &Raster,
    device: &Device,
    cancel: &Cancel,
    progress: &mut dyn FnMut(Progress),
    timed: &mut dyn FnMut(Processor, Timing),
) -> Result<()> {
    let processors = Processor::of(device);
    for (done, (on, device)) in processors.iter().rev().enumerate() {
        progress(Progress { share: done as f64 / processors.len() as f64, doing: on.label().into() });
        timed(*on, on.install(|| pipeline::time(plan, raster, Executor::new(device.clone(), None), DURATION, cancel))?);
    }
    Ok(())
}

/// The kernels of a plan in the order of their first launch, each with its time over all launches of the same shape.
pub fn launches(plan: &Plan, raster: &Raster, gpu: &Gpu, cancel: &Cancel) -> Result<Vec<Launch>> {
    let mut session = session(plan, raster, &Device::Cuda(gpu.clone()), cancel)?;
    session.invalidate();
    let mut kernels: Vec<Launch> = Vec::new();
    for launch in gpu.trace(|| session.complete(cancel))? {
        match kernels.iter_mut().find(|kernel| **kernel == Launch { milliseconds: kernel.milliseconds, ..launch }) {
            Some(kernel) => kernel.milliseconds += launch.milliseconds,
            None => kernels.push(launch),
        }
    }
    Ok(kernels)
}

/// A session that has computed its result.
pub(super) fn session<'a>(
    plan: &Plan,
    raster: &'a Raster,
    device: &Device,
    cancel: &Cancel,
) -> Result<Session<&'a Raster>> {
    let mut session = Session::resident(Executor::new(device.clone(), None), raster)?;
    session.set_plan(plan)?;
    session.complete(cancel).map(|()| session)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pipeline::Recipe;
    use crate::raster::{Header, SampleType};

    fn planned(step: &str) -> (Plan, Raster) {
        let raster = Raster::zeroed(Header { frames: 3, ..Header::new([40, 30, 1], SampleType::U8) }).unwrap();
        (Plan::new(&Recipe::from_steps(&[step]).unwrap(), &raster).unwrap(), raster)
    }

    #[test]
    fn without_a_gpu_the_race_is_between_the_threads() {
        let ((plan, raster), mut order) = (planned("box"), Vec::new());
        race(&plan, &raster, &Device::Cpu, &Cancel::default(), &mut |_| (), &mut |on, _| order.push(on)).unwrap();
        assert_eq!(order, [Processor::AllThreads, Processor::OneThread]);
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn gpu_launches_of_one_kernel_are_added_up() {
        let (plan, raster) = planned("median");
        let kernels = launches(&plan, &raster, &Gpu::open(0).unwrap(), &Cancel::default()).unwrap();
        assert!(matches!(&kernels[..], [one] if one.registers > 0 && one.occupancy > 0.0), "{kernels:?}");
    }
}
