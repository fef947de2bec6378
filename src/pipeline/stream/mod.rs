//! Runs a recipe on each line of a line camera as it arrives, in constant memory.

mod latency;
mod lines;
mod waterfall;

use std::io::{self, Read, Write};
use std::path::Path;
use std::time::Duration;

pub use latency::Latencies;
use lines::Lines;
pub use waterfall::Waterfall;

use super::stage::{Stage, divide};
use super::store::{Bytes, Store};
use super::{Data, Device, DeviceChoice, Executor, Held, Plan, Recipe};
use crate::cpu::Cancel;
use crate::cuda::Exchange;
use crate::error::{Error, Result};
use crate::filters::{Intensity, Value};
use crate::raster::{Header, Raster, Samples, Scale};

/// A recipe, ready for the first line. Each line is a raster one row high, whose planes are in BIL order.
pub struct Stream {
    lines: Lines,
    plan: Plan,
    engine: Engine,
    /// Whether the CPU takes over after a fault of the GPU.
    falls_back: bool,
    /// In f32 and real units.
    result: Raster,
}

/// What a running stream tells of.
pub enum Event<'a> {
    /// A line's result has been written, this long after the line's last byte was read.
    Line(&'a Raster, Duration),
    Notice(String),
}

impl Stream {
    /// `header` is the ENVI header of the lines to come, and `device_memory` the most bytes to take on a GPU.
    pub fn new(header: &Path, recipe: &Recipe, choice: DeviceChoice, device_memory: Option<usize>) -> Result<Self> {
        if recipe.active().next().is_none() {
            return Err(Error::Usage("stream needs a step, such as -f unmix:endmembers=FILE.csv".into()));
        }
        let lines = Lines::open(header)?;
        refuse_neighbours(recipe, lines.latest().header())?;
        let plan = Plan::without_file(recipe, lines.latest().header())?.in_f32();
        let mut result = Raster::zeroed(Header { scale: Scale::IDENTITY, ..plan.header().clone() })?;
        let mut notices: Vec<String> = plan.input().metadata.notices.iter().chain(plan.notices()).cloned().collect();
        let mut start = |device: Device| {
            let mut engine = Engine::new(&plan, device, device_memory)?;
            // A blank line starts the threads and loads the kernels, which the first real one should not wait for.
            engine.run(lines.latest(), result.samples_mut()).map(|()| engine)
        };
        let falls_back = choice == DeviceChoice::Auto;
        let engine = match start(choice.open()?.0) {
            Err(error @ (Error::Device(_) | Error::DeviceMemory)) if falls_back => {
                notices.push(format!("{error}; going on with the CPU"));
                start(Device::Cpu)?
            }
            Err(Error::DeviceMemory) => {
                let cause = "one line needs more GPU memory than is free, or than --device-memory allows; allow more, \
                             or use --device cpu";
                return Err(Error::Failed(cause.into()));
            }
            engine => engine?,
        };
        result.metadata_mut().notices = notices;
        Ok(Self { lines, plan, engine, falls_back, result })
    }

    /// Of one line of the result. Its notices are all that the user should hear before the first line.
    pub fn header(&self) -> &Header {
        self.result.header()
    }

    pub fn device(&self) -> &Device {
        self.engine.executor.device()
    }

    /// Writes and flushes each line's result, until the input ends or the output's reader has gone.
    pub fn run(&mut self, mut input: impl Read, mut output: impl Write, mut tell: impl FnMut(Event<'_>)) -> Result<()> {
        while let Some(arrived) = self.lines.read(&mut input)? {
            self.compute(&mut tell)?;
            match output.write_all(self.result.samples().bytes()).and_then(|()| output.flush()) {
                Ok(()) => tell(Event::Line(&self.result, arrived.elapsed())),
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
                Err(error) => return Err(Error::Failed(format!("cannot write the result: {error}"))),
            }
        }
        Ok(())
    }

    fn compute(&mut self, tell: &mut impl FnMut(Event<'_>)) -> Result<()> {
        let (line, result) = (self.lines.latest(), self.result.samples_mut());
        match self.engine.run(line, result) {
            Err(error @ (Error::Device(_) | Error::DeviceMemory)) if self.falls_back => {
                tell(Event::Notice(format!("{error}; going on with the CPU")));
                self.engine = Engine::new(&self.plan, Device::Cpu, None)?;
                self.engine.run(line, result)?;
            }
            outcome => outcome?,
        }
        let scale = self.plan.header().scale;
        if let (Samples::F32(values), false) = (result, scale == Scale::IDENTITY) {
            values.iter_mut().for_each(|value| *value = scale.real(f64::from(*value)) as f32);
        }
        Ok(())
    }
}

/// Relative intensities are refused too, but later: mending them would not help a step that looks across lines.
fn refuse_neighbours(recipe: &Recipe, header: &Header) -> Result<()> {
    let mut probe = recipe.clone();
    for step in &mut probe.steps {
        for parameter in step.spec.parameters {
            if matches!(step.value(parameter, false), Value::Intensity(value) if !matches!(value, Intensity::Real(_))) {
                step.set(parameter, Value::Intensity(Intensity::Real(1.0)));
            }
        }
    }
    match Plan::without_file(&probe, header)?.steps().iter().find(|planned| planned.halo()[1] > 0) {
        Some(planned) => Err(Error::Usage(format!(
            "{} needs neighbouring lines, and a stream has one at a time; use a step that stays within the line, such \
             as box:radius=2x0, or save the cube and use apply",
            planned.step.spec.name
        ))),
        None => Ok(()),
    }
}

/// All the memory that a line passes through on one device. It does without a session, whose staging for large
/// transfers would take longer than a line's whole work.
struct Engine {
    executor: Executor,
    /// `None` on the CPU.
    exchange: Option<Exchange>,
    stages: Vec<Stage>,
}

impl Engine {
    fn new(plan: &Plan, device: Device, device_memory: Option<usize>) -> Result<Self> {
        let divided = divide(plan, 0);
        let kept = plan.input().bytes() + divided.iter().map(|(_, header)| header.bytes()).sum::<usize>();
        let cap = device_memory.filter(|_| device.gpu().is_some());
        let scratch = cap.map(|cap| cap.checked_sub(kept).ok_or(Error::DeviceMemory)).transpose()?;
        let exchange = device
            .gpu()
            .map(|gpu| Exchange::new(gpu, plan.input().bytes(), plan.header().sample_count()))
            .transpose()?;
        let mut stages = Vec::new();
        for (steps, header) in divided {
            let store = Store::new(&header, device.gpu())?;
            stages.push(Stage::new(plan, steps, header, store, &device));
        }
        Ok(Self { executor: Executor::new(device, scratch), exchange, stages })
    }

    fn run(&mut self, line: &Raster, result: &mut Samples) -> Result<()> {
        let Self { executor, exchange, stages } = self;
        let computed = match exchange {
            None => run_stages(executor, stages, line.into())?.host(),
            Some(exchange) => exchange.run(line.samples().bytes(), |sent| {
                let input = Held { header: line.header(), data: Data::Device(sent) };
                Ok(run_stages(executor, stages, input)?.pointer())
            })?,
        };
        result.bytes_mut().copy_from_slice(computed);
        Ok(())
    }
}

fn run_stages<'a>(executor: &mut Executor, stages: &'a mut [Stage], mut input: Held<'a>) -> Result<Bytes<&'a [u8]>> {
    for stage in stages {
        for plane in (0..stage.header.planes()).step_by(stage.unit_planes(0).len()) {
            stage.compute(executor, input, plane, input.header.region(), &Cancel::default())?;
        }
        input = stage.held();
    }
    Ok(input.plane(0).data)
}
