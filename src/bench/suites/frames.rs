//! Whole frames in a window: filter, view, presentation and panels. The window is this program, run with `--frames`.

use std::ffi::OsStr;
use std::io::{self, Read, Seek};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::filters::{case_name, defaults};
use super::inputs::{sample, shape};
use crate::bench::lab::{Case, Lab, Outcome};
use crate::bench::results::{Extras, Processor};
use crate::cpu;
use crate::cuda::{Draw, Monitor};
use crate::error::{Error, Result};

/// The frames of a first run, on the CPU and on a GPU. A full bench then runs again for [`SECONDS`].
const FIRST_FRAMES: [usize; 2] = [4, 200];
const SECONDS: f64 = 2.0;

/// What `--frames` prints.
#[derive(serde::Deserialize)]
struct Printed {
    device: String,
    frames: usize,
    fps: f64,
}

pub fn run(lab: &mut Lab) -> Result<()> {
    // Without a display, `--frames` draws off screen. This scene cannot, so it tells whether a window really opens.
    if let Err(cause) = open_window(["sample:scene", "--frames=1", "--device=cpu", "--size=64x64"]) {
        lab.notices.push(format!("frames is left out: there is no display with OpenGL ({cause})"));
        return Ok(());
    }
    let filters = defaults().map(|(sample, step)| {
        (format!("{} in a window", case_name(sample, &step)), sample, format!("--filter={step}"))
    });
    let cases: Vec<_> = [("animated slice".into(), "head", "--animate".into())].into_iter().chain(filters).collect();
    let on = if lab.device.gpu().is_some() { Processor::Gpu } else { Processor::AllThreads };
    for (done, (name, sample_name, flag)) in cases.iter().enumerate() {
        lab.begin(name, done, cases.len());
        let (header, arguments) =
            (sample(sample_name)?.into_parts().0, [format!("sample:{sample_name}"), flag.clone()]);
        lab.record(&Case { name, size: header.region().len(), work: 1.0 }, on, |lab| {
            let outcome = measure(lab, &arguments)?;
            Ok(Outcome { extras: Extras { shape: Some(shape(header.size)), ..outcome.extras }, ..outcome })
        })?;
    }
    Ok(())
}

fn measure(lab: &Lab, arguments: &[String]) -> Result<Outcome> {
    let gpu = lab.device.gpu();
    let device = gpu.map_or("cpu".into(), |gpu| format!("cuda:{}", gpu.ordinal()));
    let monitor = gpu.map(Monitor::start);
    let window = |frames: usize| {
        let flags =
            [format!("--device={device}"), format!("--threads={}", cpu::threads()), format!("--frames={frames}")];
        let drawn = open_window(arguments.iter().chain(&flags));
        drawn.map(|drawn| (frames, drawn)).map_err(|cause| Error::Failed(format!("the window failed: {cause}")))
    };
    let mut run = window(FIRST_FRAMES[usize::from(gpu.is_some())])?;
    if !lab.quick {
        run = window(((SECONDS * run.1.0.fps) as usize).max(FIRST_FRAMES[0]))?;
    }
    let (frames, (Printed { device: drawn_on, frames: drawn, fps }, ended)) = run;
    let started = Duration::try_from_secs_f64(drawn as f64 / fps).ok().and_then(|taken| ended.checked_sub(taken));
    let draw = monitor.zip(started).map_or(Draw::default(), |(monitor, started)| monitor.during(started..ended));
    Ok(Outcome {
        ms: 1e3 / fps,
        passed: drawn == frames && drawn_on.starts_with(&device),
        extras: Extras { celsius_per_fps: draw.celsius.map(|celsius| celsius / fps), ..lab.energy(draw, fps) },
    })
}

/// What the window printed, and when: that is when its last frame ended.
fn open_window(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> io::Result<(Printed, Instant)> {
    let mut errors = tempfile::tempfile()?;
    let mut command = Command::new(std::env::current_exe()?);
    let mut child =
        command.args(arguments).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(errors.try_clone()?).spawn()?;
    let printed = child
        .stdout
        .as_mut()
        .and_then(|out| serde_json::Deserializer::from_reader(out).into_iter::<Printed>().next()?.ok());
    let (ended, status) = (Instant::now(), child.wait()?);
    if let Some(printed) = printed.filter(|printed| status.success() && printed.fps > 0.0) {
        return Ok((printed, ended));
    }
    let mut message = String::new();
    errors.rewind().and_then(|()| errors.read_to_string(&mut message))?;
    let last = message.lines().last().map(|line| line.trim_start_matches("error: ").to_owned());
    Err(io::Error::other(last.unwrap_or_else(|| status.to_string())))
}
