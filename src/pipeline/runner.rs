//! Runs plans over whole rasters, on the device that suits them.

use super::device::repays_cuda;
use super::{Device, DeviceChoice, Executor, Plan, Session};
use crate::cpu::Cancel;
use crate::error::{Error, Result};
use crate::raster::Raster;

/// Keeps its devices and their scratch memory from one raster to the next.
pub struct Runner {
    choice: DeviceChoice,
    device_memory: Option<usize>,
    files_left: usize,
    cpu: Option<Executor>,
    cuda: Option<Executor>,
    last: Device,
    notice: Option<String>,
}

impl Runner {
    pub fn new(choice: DeviceChoice) -> Self {
        Self { choice, device_memory: None, files_left: 1, cpu: None, cuda: None, last: Device::Cpu, notice: None }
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

    /// Why `Auto` left a GPU that it was using, once.
    pub fn take_notice(&mut self) -> Option<String> {
        self.notice.take()
    }

    pub fn run(&mut self, plan: &Plan, raster: &Raster, cancel: &Cancel) -> Result<Raster> {
        self.check()?;
        let files = self.files_left.max(1);
        self.files_left = files - 1;
        let automatic = self.choice == DeviceChoice::Auto;
        let wants_cuda = !automatic || repays_cuda(plan, files, self.cuda.is_some());
        if automatic && wants_cuda && self.cuda.is_none() {
            match self.choice.open()?.0 {
                Device::Cpu => self.choice = DeviceChoice::Cpu,
                device => self.cuda = Some(Executor::new(device, self.device_memory)),
            }
        }
        if let Some(executor) = self.cuda.take_if(|_| wants_cuda) {
            self.last = executor.device().clone();
            match run_on(executor, &mut self.cuda, plan, raster, cancel) {
                Err(error @ (Error::Device(_) | Error::DeviceMemory)) if automatic => {
                    self.notice = Some(format!("{error}; going on with the CPU"));
                    (self.choice, self.cuda) = (DeviceChoice::Cpu, None);
                }
                outcome => return outcome,
            }
        }
        self.last = Device::Cpu;
        let executor = self.cpu.take().unwrap_or_else(|| Executor::new(Device::Cpu, None));
        run_on(executor, &mut self.cpu, plan, raster, cancel)
    }
}

/// Puts the executor back in its `place` after a success.
fn run_on(
    executor: Executor,
    place: &mut Option<Executor>,
    plan: &Plan,
    raster: &Raster,
    cancel: &Cancel,
) -> Result<Raster> {
    let mut session = Session::streaming(executor, raster);
    session.set_plan(plan)?;
    session.complete(cancel)?;
    let (executor, result) = session.finish();
    *place = Some(executor);
    result
}
