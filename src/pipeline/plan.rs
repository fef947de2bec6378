//! A recipe made ready for one input: every value a number, and every step's result described.

use std::sync::Arc;

use super::Recipe;
use crate::error::{Error, Result};
use crate::filters::{ChannelMap, Load, PlaneFilter, Settings, Step, Value, Work};
use crate::raster::{Header, Raster, SampleType};

/// The active steps of a recipe, resolved. It belongs to no device.
#[derive(Clone)]
pub struct Plan {
    input: Header,
    steps: Vec<PlannedStep>,
    output: Header,
}

#[derive(Clone)]
pub struct PlannedStep {
    /// Its place in the recipe.
    pub index: usize,
    pub step: Step,
    pub action: Action,
    /// Of its result, as the next step reads it: in f32.
    pub header: Header,
}

#[derive(Clone)]
pub enum Action {
    /// The settings for each group of channels, or `None` where the step leaves a group alone.
    Planes {
        filter: &'static PlaneFilter,
        groups: Vec<Option<Settings>>,
    },
    Channels {
        map: Arc<dyn ChannelMap>,
        load: Load,
    },
}

impl Plan {
    pub fn new(recipe: &Recipe, raster: &Raster) -> Result<Self> {
        Self::build(recipe, raster.header(), Some(raster))
    }

    /// For input that is not at hand as a whole, so that intensities must be in real units.
    pub fn without_file(recipe: &Recipe, header: &Header) -> Result<Self> {
        Self::build(recipe, header, None)
    }

    fn build(recipe: &Recipe, input: &Header, mut file: Option<&Raster>) -> Result<Self> {
        let mut steps: Vec<PlannedStep> = Vec::new();
        let mut sample_type = input.sample_type;
        for (index, step) in recipe.steps.iter().enumerate().filter(|(_, step)| step.enabled) {
            let header = steps.last().map_or(input, |previous| &previous.header);
            let (action, result) = match &step.spec.work {
                Work::Planes(filter) => {
                    (Action::Planes { filter, groups: groups(step, header, file)? }, header.clone())
                }
                Work::Channels(prepare) => {
                    let map: Arc<dyn ChannelMap> = prepare(step, header)?.into();
                    let load = Load { fill: Load::fill_for(header, file.take()), ..Load::AS_IS };
                    sample_type = SampleType::F32;
                    (Action::Channels { map: map.clone(), load }, map.header().clone())
                }
            };
            steps.push(PlannedStep {
                index,
                step: step.clone(),
                action,
                header: Header { sample_type: SampleType::F32, ..result },
            });
        }
        let output = Header { sample_type, ..steps.last().map_or(input, |last| &last.header).clone() };
        Ok(Self { input: input.clone(), steps, output })
    }

    /// Has the result stored as f32, unrounded, in the same stored units. With no steps the result is still the input.
    pub fn in_f32(mut self) -> Self {
        if !self.steps.is_empty() {
            self.output.sample_type = SampleType::F32;
        }
        self
    }

    /// Of the result.
    pub fn header(&self) -> &Header {
        &self.output
    }

    /// What the steps have to tell the user, such as bands that an unmixing leaves out.
    pub fn notices(&self) -> impl Iterator<Item = &String> {
        self.output.metadata.notices.iter().filter(|notice| !self.input.metadata.notices.contains(notice))
    }

    pub fn input(&self) -> &Header {
        &self.input
    }

    pub fn steps(&self) -> &[PlannedStep] {
        &self.steps
    }

    /// Roughly the arithmetic operations for the whole input.
    pub fn cost(&self) -> f64 {
        self.steps.iter().map(PlannedStep::cost).sum()
    }

    /// How far a result looks along each axis, through all steps.
    pub fn halo(&self) -> [usize; 3] {
        super::tiling::sum(self.steps.iter().map(PlannedStep::halo))
    }
}

impl PlannedStep {
    /// Roughly the arithmetic operations for the whole input.
    pub fn cost(&self) -> f64 {
        let per_voxel = match &self.action {
            Action::Planes { filter, groups } => groups.iter().flatten().map(filter.cost).sum(),
            Action::Channels { map, .. } => map.cost(),
        };
        per_voxel * (self.header.region().len() * self.header.frames) as f64
    }

    /// How far a result looks along each axis. Lengths are the same for every group.
    pub fn halo(&self) -> [usize; 3] {
        let Action::Planes { filter, groups } = &self.action else { return [0; 3] };
        super::tiling::sum(groups.iter().flatten().take(1).flat_map(filter.cpu).map(|pass| pass.halo))
    }

    /// Whether it gives the same result from the same input. A channel map reads files, which may have changed.
    pub(super) fn same_as(&self, other: &Self) -> bool {
        match (&self.action, &other.action) {
            (Action::Planes { groups, .. }, Action::Planes { groups: others, .. }) => {
                self.step.spec == other.step.spec && groups == others
            }
            (Action::Channels { map, .. }, Action::Channels { map: other, .. }) => Arc::ptr_eq(map, other),
            _ => false,
        }
    }
}

fn groups(step: &Step, header: &Header, file: Option<&Raster>) -> Result<Vec<Option<Settings>>> {
    let refuse = |cause: String| Err(Error::Usage(format!("{}: {cause}", step.spec.name)));
    if let Some((_, Value::Channels(channels))) = step.chosen().find(|(parameter, _)| parameter.name == "channels") {
        if header.color {
            return refuse("colour is filtered jointly, so channels= does not apply to an RGB picture".into());
        }
        if let Some(channel) = channels.iter().find(|&&channel| channel >= header.channels) {
            return refuse(format!("there is no channel {channel}; they count from 0 to {}", header.channels - 1));
        }
    }
    let resolve = |group: usize| {
        if header.is_alpha(group) {
            return Ok(None);
        }
        Settings::resolve(step, header, file, group).map(|settings| settings.acts_on(group).then_some(settings))
    };
    (0..header.groups()).map(resolve).collect()
}
