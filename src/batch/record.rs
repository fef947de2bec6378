//! The recipe that a batch leaves in its output folder. It is a recipe like any other, with one more table:
//!
//! ```toml
//! [filterscope]
//! version = "0.1.0"
//! type = "f32"
//! ```

use std::fs::Metadata;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::Request;
use crate::error::{Error, Result};
use crate::filters::{Kind, Step, Value};
use crate::formats::write_whole;
use crate::pipeline::Recipe;

pub(super) const NAME: &str = "filterscope-recipe.toml";

/// All but the recipe that decides a result.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
#[serde(default)]
struct Options {
    #[serde(rename = "type")]
    sample_type: Option<String>,
    quality: Option<u8>,
    series: Option<usize>,
    spacing: Option<[f64; 3]>,
    raw: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Run {
    version: String,
    #[serde(flatten)]
    options: Options,
    /// The folder had another recipe before, so outputs that are older than this file come from that.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    replaced: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Tables {
    filterscope: Run,
}

/// What a folder's record should say.
pub(super) struct Record {
    path: PathBuf,
    recipe: Recipe,
    options: Options,
    resuming: bool,
    /// When this recipe took the place of another.
    since: Option<SystemTime>,
}

impl Record {
    /// Refuses to resume a folder that was begun in another way.
    pub fn check(request: &Request) -> Result<Self> {
        let options = Options {
            sample_type: request.save.sample_type.map(|sample_type| sample_type.name().into()),
            quality: request.save.quality,
            series: request.open.series,
            spacing: request.open.spacing_mm,
            raw: request.open.raw.map(|shape| shape.to_string()),
        };
        let (path, recipe) = (request.output.join(NAME), with_full_paths(request.recipe.clone()));
        let mut record = Self { path, recipe, options, resuming: request.skip_existing, since: None };
        if record.path.exists() && record.agreeing()?.is_some_and(|run| run.replaced) {
            record.since = record.path.metadata().and_then(|status| status.modified()).ok();
        }
        Ok(record)
    }

    pub fn is_newer_than(&self, output: &Metadata) -> bool {
        self.since.is_some_and(|since| output.modified().is_ok_and(|modified| modified < since))
    }

    /// Leaves a record that says the same as it is.
    pub fn write(&self) -> Result<()> {
        if !self.path.exists() {
            match self.write_text(false) {
                // Another shard has been quicker.
                Err(_) if self.path.exists() => {}
                outcome => return outcome,
            }
        }
        if self.agreeing()?.is_none() { self.write_text(true) } else { Ok(()) }
    }

    /// Whether the folder has a record of something else.
    pub fn differs(&self) -> bool {
        self.path.exists() && !matches!(self.agreeing(), Ok(Some(_)))
    }

    fn write_text(&self, replaced: bool) -> Result<()> {
        let run = Run { version: env!("CARGO_PKG_VERSION").into(), options: self.options.clone(), replaced };
        let table = toml::to_string(&Tables { filterscope: run }).map_err(|error| Error::file(&self.path, error))?;
        write_whole(&self.path, replaced, |file| write!(file, "{}\n{table}", self.recipe.to_toml()))
    }

    /// The record that is there, if it says the same. One that does not is an error when resuming.
    fn agreeing(&self) -> Result<Option<Run>> {
        let cause = match read(&self.path) {
            Ok((recipe, _)) if meaning(&recipe) != meaning(&self.recipe) => {
                format!("this folder was begun with a different recipe, '{recipe}'")
            }
            Ok((_, run)) if run.options != self.options => {
                "this folder's recipe was run with a different --type, --quality, --series, --spacing or --raw".into()
            }
            Ok((_, run)) => return Ok(Some(run)),
            Err(error) => format!("this folder's recipe cannot be read: {error}"),
        };
        let advice = "resume with the same, write to another folder, or use --force in place of --skip-existing";
        if self.resuming { Err(Error::file(&self.path, format!("{cause}; {advice}"))) } else { Ok(None) }
    }
}

fn read(path: &Path) -> anyhow::Result<(Recipe, Run)> {
    let text = std::fs::read_to_string(path)?;
    Ok((Recipe::from_toml(&text)?, toml::from_str::<Tables>(&text)?.filterscope))
}

/// Equal for recipes that differ only in steps that are off, and in whether defaults are spelt out.
fn meaning(recipe: &Recipe) -> Vec<(&'static str, Vec<[Value; 2]>)> {
    let values =
        |step: &Step| step.spec.all_parameters().map(|p| [false, true].map(|in_3d| step.value(p, in_3d))).collect();
    recipe.active().map(|step| (step.spec.name, values(step))).collect()
}

/// So that it means the same from any working folder.
pub(super) fn with_full_paths(mut recipe: Recipe) -> Recipe {
    for step in &mut recipe.steps {
        for parameter in step.spec.all_parameters().filter(|parameter| parameter.kind == Kind::Path) {
            if let Ok(path) = std::fs::canonicalize(step.value(parameter, false).to_string()) {
                step.set(parameter, Value::Text(path.to_string_lossy().into_owned()));
            }
        }
    }
    recipe
}
