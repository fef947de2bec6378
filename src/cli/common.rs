//! Arguments that several commands share.

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::filters::Step;
use crate::pipeline::{DeviceChoice, Recipe, Runner};

/// The flags that may stand anywhere.
#[derive(clap::Args)]
#[command(next_help_heading = "Everywhere")]
pub struct Common {
    /// Where to compute: auto, cpu, cuda or cuda:N
    #[arg(long, global = true, default_value = "auto")]
    pub device: DeviceChoice,
    /// Use at most this much GPU memory; what does not fit runs in bricks
    #[arg(long, global = true, value_name = "MIB")]
    device_memory: Option<NonZeroUsize>,
    /// CPU threads [default: all]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

impl Common {
    /// Sets up what holds for the whole process.
    pub(super) fn start(&self) -> anyhow::Result<()> {
        crate::cpu::check_level()?;
        if let Some(threads) = self.threads {
            crate::cpu::set_threads(threads.into())?;
        }
        Ok(())
    }

    /// In bytes.
    pub fn device_memory(&self) -> Option<usize> {
        self.device_memory.map(|mebibytes| mebibytes.get().saturating_mul(1 << 20))
    }

    pub fn runner(&self) -> Runner {
        Runner::new(self.device).with_device_memory(self.device_memory())
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Recipe")]
pub struct RecipeArguments {
    /// A step, NAME[:KEY=VALUE,...]; repeat it for a chain. `filterscope filters` lists them
    #[arg(short = 'f', long = "filter", value_name = "STEP")]
    pub steps: Vec<Step>,
    /// A TOML recipe, or a screenshot that carries one
    #[arg(long = "recipe", value_name = "FILE", conflicts_with = "steps")]
    pub file: Option<PathBuf>,
}

impl RecipeArguments {
    pub fn is_given(&self) -> bool {
        self.file.is_some() || !self.steps.is_empty()
    }

    /// Empty where neither flag is given.
    pub fn recipe(&self) -> Result<Recipe> {
        let Some(path) = &self.file else { return Ok(Recipe { steps: self.steps.clone() }) };
        let text = std::fs::read_to_string(path).map_err(|error| Error::file(path, error))?;
        Recipe::from_toml(&text).map_err(|error| Error::file(path, error))
    }
}

/// Prints a command's result as JSON.
pub fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    Ok(writeln!(std::io::stdout(), "{}", serde_json::to_string_pretty(value)?)?)
}
