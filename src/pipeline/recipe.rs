//! A chain of steps.

use std::fmt::{self, Display};

use super::{Action, Plan};
use crate::error::Result;
use crate::filters::{Kind, Step};
use crate::raster::Raster;

/// Steps that run in order. An empty recipe leaves its input as it is.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Recipe {
    pub steps: Vec<Step>,
}

impl Recipe {
    /// From steps written `NAME[:KEY=VALUE,...]`.
    pub fn from_steps(steps: &[impl AsRef<str>]) -> Result<Self> {
        Ok(Self { steps: steps.iter().map(|step| step.as_ref().parse()).collect::<Result<_>>()? })
    }

    /// The steps that are switched on.
    pub fn active(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.enabled)
    }

    /// The recipe with each intensity as the real units that it comes to in `raster`, for running on parts of it.
    /// Channels that are not colour each have their own; these are the first one's that a step acts on.
    pub fn resolved(&self, raster: &Raster) -> Result<Self> {
        let mut resolved = self.clone();
        for planned in Plan::new(self, raster)?.steps() {
            let Action::Planes { groups, .. } = &planned.action else { continue };
            let values = groups.iter().flatten().take(1).flat_map(|settings| settings.in_real_units());
            for (parameter, value) in values.filter(|(parameter, _)| parameter.kind == Kind::Intensity) {
                resolved.steps[planned.index].set(parameter, value);
            }
        }
        Ok(resolved)
    }
}

/// The active steps as they are typed, with a space between them.
impl Display for Recipe {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.active().map(Step::to_string).collect::<Vec<_>>().join(" "))
    }
}
