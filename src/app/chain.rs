//! The recipe as it is edited: a selected step, each filter's last settings, and undo.

use std::collections::HashMap;

use super::action::Edit;
use super::document::Document;
use super::scales::{Scale, even_reach};
use crate::filters::{Kind, Parameter, Spec, Step, Value};
use crate::pipeline::Recipe;

const UNDO_DEPTH: usize = 200;

#[derive(Debug, Clone, Default)]
pub struct Chain {
    pub recipe: Recipe,
    /// Within the recipe, unless that is empty.
    pub selected: usize,
    remembered: HashMap<&'static str, Step>,
    undo: Vec<(Recipe, usize)>,
    redo: Vec<(Recipe, usize)>,
    /// The step whose slider is being dragged.
    held: Option<usize>,
}

impl Chain {
    pub fn new(recipe: Recipe) -> Self {
        Self { selected: recipe.steps.len().saturating_sub(1), recipe, ..Self::default() }
    }

    pub fn selected_step(&self) -> Option<&Step> {
        self.recipe.steps.get(self.selected)
    }

    pub fn can_undo(&self) -> bool {
        !self.undo.is_empty()
    }

    pub fn can_redo(&self) -> bool {
        !self.redo.is_empty()
    }

    pub fn apply(&mut self, edit: Edit, document: &Document) {
        let before = (self.recipe.clone(), self.selected);
        self.remembered.extend(self.selected_step().cloned().map(|step| (step.spec.name, step)));
        let held = self.held.take();
        let count = self.recipe.steps.len();
        match edit {
            Edit::Pick(spec) if count > 0 => self.recipe.steps[self.selected] = self.step_for(spec, document),
            Edit::Pick(spec) | Edit::Add(spec) => {
                self.recipe.steps.push(self.step_for(spec, document));
                self.selected = count;
            }
            Edit::Select(index) => self.selected = index,
            Edit::Set(index, step) if index < count => (self.recipe.steps[index], self.held) = (step, Some(index)),
            Edit::Remove(index) if index < count => {
                self.recipe.steps.remove(index);
                self.selected -= usize::from(self.selected > index);
            }
            Edit::Move { from, to } if from < count && to < count => {
                let step = self.recipe.steps.remove(from);
                self.recipe.steps.insert(to, step);
                self.selected = to;
            }
            Edit::NudgeMain(notches) => self.nudge(Spec::main_parameter, notches, document),
            Edit::NudgePasses(notches) => self.nudge(|spec| spec.parameter("passes"), notches, document),
            Edit::Replace(recipe) => (self.selected, self.recipe) = (usize::MAX, recipe),
            Edit::Undo | Edit::Redo => {
                let (from, to) = if edit == Edit::Undo {
                    (&mut self.undo, &mut self.redo)
                } else {
                    (&mut self.redo, &mut self.undo)
                };
                if let Some(earlier) = from.pop() {
                    to.push(before);
                    (self.recipe, self.selected) = earlier;
                }
                return;
            }
            Edit::Release | Edit::Set(..) | Edit::Remove(_) | Edit::Move { .. } => {}
        }
        self.selected = self.selected.min(self.recipe.steps.len().saturating_sub(1));
        if self.recipe == before.0 {
            self.held = self.held.and(held);
        } else if self.held.is_none() || self.held != held {
            self.undo.drain(..self.undo.len().saturating_sub(UNDO_DEPTH - 1));
            self.undo.push(before);
            self.redo.clear();
        }
    }

    /// As the filter was last left, or else with lengths of equal physical reach.
    fn step_for(&self, spec: &'static Spec, document: &Document) -> Step {
        let mut step = self.remembered.get(spec.name).cloned().unwrap_or_else(|| Step::new(spec));
        step.enabled = true;
        // A built-in sample brings its own endmembers.
        let sample = document.path.to_str().filter(|name| name.starts_with("sample:"));
        for (parameter, name) in spec.parameters.iter().filter(|parameter| parameter.kind == Kind::Path).zip(sample) {
            if step.chosen().all(|(chosen, _)| chosen != parameter) {
                step.set(parameter, Value::Text(name.into()));
            }
        }
        if even_reach(document.raster.header()) != [1.0; 3] {
            for parameter in
                spec.parameters.iter().filter(|parameter| matches!(parameter.kind, Kind::Radius | Kind::Length { .. }))
            {
                if step.chosen().all(|(chosen, _)| chosen != parameter) {
                    let even = Scale::of(&step, parameter, document).map(|scale| scale.with_even_reach(document));
                    even.into_iter().for_each(|value| step.set(parameter, value));
                }
            }
        }
        step
    }

    fn nudge(&mut self, which: impl Fn(&Spec) -> Option<&'static Parameter>, notches: i32, document: &Document) {
        if let Some(step) = self.recipe.steps.get_mut(self.selected)
            && let Some(parameter) = which(step.spec)
            && let Some(scale) = Scale::of(step, parameter, document)
        {
            step.set(parameter, scale.nudged(notches));
        }
    }
}
