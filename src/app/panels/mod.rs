//! Everything around and over the picture. A panel reads the application and queues actions; it changes nothing itself.

mod canvas;
mod chain;
mod dialogs;
mod file;
mod help;
mod menu;
mod navigator;
mod overlay;
mod parameters;
mod readout;
mod status;
mod toasts;
mod widgets;

use egui::{CentralPanel, Frame, Margin, Panel, ScrollArea, Ui};

use super::action::{Action, Look};
use super::controller::App;
use super::state::Facts;
use super::theme;
use crate::view::{Rect, View};

const SIDE_WIDTH: f32 = 304.0;

/// What a panel is given once a file is open.
pub struct Context<'a> {
    pub app: &'a App,
    pub facts: Facts<'a>,
    /// The state's view, made valid for the result. What a panel changes here becomes one action.
    pub view: View,
    actions: &'a mut Vec<Action>,
}

impl Context<'_> {
    pub fn act(&mut self, action: impl Into<Action>) {
        self.actions.push(action.into());
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Default)]
enum Tab {
    #[default]
    Filter,
    File,
}

/// What the panels keep between frames that is no part of the state: an open tab, a drag under way.
#[derive(Default)]
pub struct Panels {
    /// The picture's area in the window, in physical pixels.
    pub picture: Rect,
    tab: Tab,
    canvas: canvas::Canvas,
    overlay: overlay::Overlay,
    parameters: parameters::Parameters,
    dialogs: dialogs::Dialogs,
}

fn bar(vertical: i8) -> Frame {
    Frame::new().fill(theme::PANEL).inner_margin(Margin::symmetric(10, vertical))
}

impl Panels {
    pub fn show(&mut self, ui: &mut Ui, app: &App, actions: &mut Vec<Action>) {
        if app.state.panels {
            Panel::top("menu").frame(bar(4)).show(ui, |ui| menu::show(ui, app, actions));
            Panel::bottom("status").frame(bar(3)).show(ui, |ui| status::show(ui, app, actions));
        }
        let area = match app.facts() {
            Some(facts) => {
                let mut view = app.state.view.clone();
                view.make_valid(facts.document.raster.header(), facts.header);
                let mut context = Context { app, facts, view: view.clone(), actions };
                let area = self.show_document(ui, &mut context);
                if context.view != view {
                    // It comes first, so that the frame's other actions build on it.
                    context.actions.insert(0, Look::Set(Box::new(context.view)).into());
                }
                area
            }
            None => CentralPanel::no_frame().show(ui, |ui| file::welcome(ui, app, actions)).response.rect,
        };
        let pixels =
            |at: egui::Pos2| [at.x, at.y].map(|points| (points * ui.pixels_per_point()).round().max(0.0) as usize);
        self.picture = Rect { start: pixels(area.min), end: pixels(area.max) };
        toasts::show(ui, area, app, actions);
        help::show(ui, app, actions);
        self.dialogs.show(ui, app, actions);
    }

    /// Gives the picture's area.
    fn show_document(&mut self, ui: &mut Ui, context: &mut Context<'_>) -> egui::Rect {
        if context.app.state.panels {
            let side =
                Panel::right("side").exact_size(SIDE_WIDTH).resizable(false).frame(Frame::new().fill(theme::PANEL));
            side.show(ui, |ui| self.show_side(ui, context));
            if navigator::is_needed(context) {
                Panel::bottom("navigator").frame(bar(6)).show(ui, |ui| navigator::show(ui, context));
            }
        }
        let picture = |ui: &mut Ui| {
            let area = ui.max_rect();
            self.canvas.interact(ui, area, context);
            self.overlay.paint(ui, area, context);
            area
        };
        CentralPanel::no_frame().show(ui, picture).inner
    }

    fn show_side(&mut self, ui: &mut Ui, context: &mut Context<'_>) {
        let tabs = [(Tab::Filter, "Filter"), (Tab::File, "File")];
        Panel::top("tabs").frame(bar(0)).show(ui, |ui| widgets::tabs(ui, &mut self.tab, &tabs));
        Panel::bottom("readout").frame(bar(8)).show(ui, |ui| readout::show(ui, context));
        ScrollArea::vertical().id_salt(self.tab as usize).auto_shrink(false).show(ui, |ui| {
            bar(8).show(ui, |ui| match self.tab {
                Tab::Filter => {
                    chain::show(ui, context);
                    self.parameters.show(ui, context);
                }
                Tab::File => file::show(ui, context),
            });
        });
    }
}
