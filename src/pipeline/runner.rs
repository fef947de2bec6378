//! Runs plans over whole rasters, on the device that suits them.

use std::time::{Duration, Instant};

use super::device::repays_cuda;
use super::{Device, DeviceChoice, Executor, Plan, Session};
use crate::cpu::Cancel;
use crate::error::{Error, Result};
use crate::raster::Raster;

/// A cost estimate may be off by this factor, given how CPUs differ.
const DOUBT: f64 = 4.0;
/// A slice of work that is long enough to time.
const TRIAL: Duration = Duration::from_millis(10);

/// Keeps its devices and their scratch memory from one raster to the next.
pub struct Runner {
    choice: DeviceChoice,
    device_memory: Option<usize>,
    files_left: usize,
    /// Operations per millisecond, as the last file of a batch took them.
    cpu_rate: Option<f64>,
    cpu: Option<Executor>,
    cuda: Option<Executor>,
    last: Device,
    notice: Option<String>,
}

impl Runner {
    pub fn new(choice: DeviceChoice) -> Self {
        Self {
            choice,
            device_memory: None,
            files_left: 1,
            cpu_rate: None,
            cpu: None,
            cuda: None,
            last: Device::Cpu,
            notice: None,
        }
    }

    /// Caps the device memory used, in bytes. What does not fit runs in bricks.
    pub fn with_device_memory(self, device_memory: Option<usize>) -> Self {
        Self { device_memory, ..self }
    }

    /// Tells `Auto` that this many similar runs are coming, which together may repay starting CUDA.
    pub fn expect_files(&mut self, files: usize) {
        self.files_left = files;
    }

    /// Starts a GPU that was asked for by name, so that its absence shows before any other work.
    pub fn check(&mut self) -> Result<()> {
        if matches!(self.choice, DeviceChoice::Cuda(_)) && self.cuda.is_none() {
            self.cuda = Some(Executor::new(self.choice.open()?.0, self.device_memory));
        }
        Ok(())
    }

    /// What did the last run.
    pub fn device(&self) -> &Device {
        &self.last
    }

    /// Why `Auto` had to take the CPU for work that called for a GPU, once.
    pub fn take_notice(&mut self) -> Option<String> {
        self.notice.take()
    }

    pub fn run(&mut self, plan: &Plan, raster: &Raster, cancel: &Cancel) -> Result<Raster> {
        self.check()?;
        let files = self.files_left.max(1);
        self.files_left = files - 1;
        let automatic = self.choice == DeviceChoice::Auto;
        if automatic {
            let (started, begun) = (self.cuda.is_some(), Instant::now());
            let estimate_ms = plan.cost() / self.cpu_rate.unwrap_or_else(|| Device::Cpu.rate());
            let repays = |cpu_ms: f64| repays_cuda(plan, cpu_ms, files, started);
            // Where the estimate leaves doubt, the CPU begins, and its own pace decides.
            let doubt = if started || self.cpu_rate.is_some() { 1.0 } else { DOUBT };
            let yields: Option<&dyn Fn(f64) -> bool> = repays(estimate_ms * doubt).then_some(&repays);
            if !repays(estimate_ms / doubt)
                && let Some(result) = self.on_cpu(plan, raster, cancel, yields)?
            {
                self.cpu_rate = (files > 1).then(|| plan.cost().max(1.0) / (begun.elapsed().as_secs_f64() * 1e3));
                return Ok(result);
            }
            if !started {
                match self.choice.open()? {
                    (Device::Cpu, why) => self.give_up_cuda(why.unwrap_or_default()),
                    (device, _) => self.cuda = Some(Executor::new(device, self.device_memory)),
                }
            }
        }
        match self.cuda.take().map(|executor| self.on_cuda(executor, plan, raster, cancel)) {
            Some(Err(error @ (Error::Device(_) | Error::DeviceMemory))) if automatic => {
                self.give_up_cuda(error.to_string())
            }
            Some(outcome) => return outcome,
            None => {}
        }
        self.on_cpu(plan, raster, cancel, None)
            .map(|result| result.expect("the CPU gives way only when it is asked to"))
    }

    fn give_up_cuda(&mut self, why: String) {
        (self.notice, self.choice) = (Some(format!("{why}; going on with the CPU")), DeviceChoice::Cpu);
    }

    /// After a success the executor is kept for the next run.
    fn on_cuda(&mut self, executor: Executor, plan: &Plan, raster: &Raster, cancel: &Cancel) -> Result<Raster> {
        self.last = executor.device().clone();
        let mut session = Session::streaming(executor, raster);
        session.set_plan(plan)?;
        session.complete(cancel)?;
        let (executor, result) = session.finish();
        self.cuda = Some(executor);
        result
    }

    /// Gives `None` if `yields` says so of the milliseconds that the rest would take, judging by the beginning.
    fn on_cpu(
        &mut self,
        plan: &Plan,
        raster: &Raster,
        cancel: &Cancel,
        yields: Option<&dyn Fn(f64) -> bool>,
    ) -> Result<Option<Raster>> {
        self.last = Device::Cpu;
        let mut session =
            Session::streaming(self.cpu.take().unwrap_or_else(|| Executor::new(Device::Cpu, None)), raster);
        session.set_plan(plan)?;
        if let Some(yields) = yields {
            let (begun, mut left_ms) = (Instant::now(), 0.0);
            // The first slice pays for waking threads and touching memory, so the second is the one that counts.
            for _ in 0..2 {
                let (started, before) = (Instant::now(), session.progress());
                session.advance(&[], TRIAL, cancel, |_| {})?;
                let pace_ms = started.elapsed().as_secs_f64() * 1e3 / (session.progress() - before).max(1e-9);
                left_ms = pace_ms * (1.0 - session.progress());
                if begun.elapsed() > 3 * TRIAL {
                    break;
                }
            }
            if yields(left_ms) {
                return Ok(None);
            }
        }
        session.complete(cancel)?;
        let (executor, result) = session.finish();
        self.cpu = Some(executor);
        result.map(Some)
    }
}
