//! What the user has chosen, and the one function that changes it.

use super::action::{Action, Dialog, Look, Switch};
use super::chain::Chain;
use super::document::Document;
use crate::raster::{Header, Raster};
use crate::view::{Choice, Compare, Histogram, Layout, Loupe, Mode, Pane, Plane, Projection, View};

#[derive(Debug, Clone)]
pub struct State {
    pub chain: Chain,
    pub view: View,
    /// On the picture, in its pixels.
    pub pointer: Option<[f64; 2]>,
    /// Where the pointer last was, which picks the pane that keys and the slice slider act on.
    last_pointer: Option<[f64; 2]>,
    pub peeking: bool,
    pub continuous: bool,
    pub animating: bool,
    pub playing: bool,
    pub panels: bool,
    pub full_screen: bool,
    pub help: bool,
    pub dialog: Option<Dialog>,
    /// The ends of the profile's line, as voxels.
    pub profile: Option<[[f64; 3]; 2]>,
    /// In levels.
    pub scene_noise: f64,
}

/// What an action may depend on.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub document: &'a Document,
    /// The result's header, and its samples once they have settled.
    pub header: &'a Header,
    pub result: Option<&'a Raster>,
    /// Of the picture's area, in physical pixels.
    pub size: [usize; 2],
}

impl<'a> Facts<'a> {
    /// The raster whose channels the view's windows apply to, if it is at hand.
    pub fn windowed(self) -> Option<&'a Raster> {
        let source = &*self.document.raster;
        if crate::view::same_channels(source.header(), self.header) { Some(source) } else { self.result }
    }
}

impl State {
    pub fn new(chain: Chain) -> Self {
        Self {
            chain,
            view: View::default(),
            pointer: None,
            last_pointer: None,
            peeking: false,
            continuous: false,
            animating: false,
            playing: false,
            panels: true,
            full_screen: false,
            help: false,
            dialog: None,
            profile: None,
            scene_noise: 12.0,
        }
    }

    /// Applies an action, or gives it back if it asks for more than a change of state. `facts` is `None` until a file
    /// is open.
    pub fn apply(&mut self, action: Action, facts: Option<Facts<'_>>) -> Option<Action> {
        match (action, facts) {
            (Action::Edit(edit), Some(facts)) => self.chain.apply(edit, facts.document),
            (Action::Look(look), Some(facts)) => self.look(look, facts),
            (Action::Edit(_) | Action::Look(_), None) => {}
            (Action::Toggle(switch), _) => *self.switch(switch) ^= true,
            (Action::Peek(peeking), _) => self.peeking = peeking,
            (Action::SceneNoise(noise), _) => self.scene_noise = noise,
            (Action::Profile(ends), _) => self.profile = ends,
            (Action::Ask(dialog), _) => self.dialog = dialog,
            (action, _) => return Some(action),
        }
        None
    }

    fn switch(&mut self, switch: Switch) -> &mut bool {
        match switch {
            Switch::Continuous => &mut self.continuous,
            Switch::Animation => &mut self.animating,
            Switch::Playback => &mut self.playing,
            Switch::Panels => &mut self.panels,
            Switch::FullScreen => &mut self.full_screen,
            Switch::Help => &mut self.help,
        }
    }

    /// The view as it is drawn: with the original, while that is held.
    pub fn drawn_view(&self) -> View {
        let peeking = self.peeking && self.view.compare != Compare::Side;
        View { compare: if peeking { Compare::Original } else { self.view.compare }, ..self.view.clone() }
    }

    /// The pane that keys act on. It is never the loupe.
    pub fn active_pane(&self, facts: Facts<'_>) -> Pane {
        let mut panes = Layout::new(facts.header, &self.view, facts.size).panes;
        let under = |pane: &Pane| !pane.is_loupe && self.last_pointer.is_some_and(|at| pane.rect.contains(at));
        panes.swap_remove(panes.iter().position(under).unwrap_or(0))
    }

    fn look(&mut self, look: Look, facts: Facts<'_>) {
        let pane = self.active_pane(facts);
        let (view, at) = (&mut self.view, self.pointer.unwrap_or(pane.rect.middle()));
        match look {
            Look::Set(new) => *view = *new,
            Look::Hover(pointer) => (self.pointer, self.last_pointer) = (pointer, pointer.or(self.last_pointer)),
            Look::Zoom(factor) => view.zoom_at(&pane, at, pane.zoom * factor),
            Look::Fit => view.fit(),
            Look::ActualSize => view.zoom_at(&pane, at, 1.0),
            Look::NextSampler => view.sampler = view.sampler.next(),
            Look::NextPlane if facts.header.is_volume() => next_plane(view),
            Look::NextPlane => {}
            Look::StepSlice(slices) => {
                if pane.projection == Projection::Slice {
                    view.crosshair[pane.axis] = view.crosshair[pane.axis].round();
                }
                view.step_slice(&pane, slices);
            }
            Look::Compare(compare) => view.compare = if view.compare == compare { Compare::Off } else { compare },
            Look::Loupe => {
                let at = if pane.picture.contains(at) { at } else { pane.picture.middle() };
                let position = [0, 1].map(|axis| at[axis] / facts.size[axis].max(1) as f64);
                view.loupe = view.loupe.xor(Some(Loupe { position, ..Loupe::default() }));
            }
            Look::Profile => {
                let first = Layout::new(facts.header, view, facts.size).panes.swap_remove(0);
                let ([x, y], width) = (first.picture.middle(), first.picture.size()[0] as f64);
                self.profile = self
                    .profile
                    .xor(Some([-0.3, 0.3].map(|side| first.voxel_from_screen([x + side * width, y + width / 10.0]))));
            }
            Look::AutomaticWindow => {
                let Some(raster) = facts.windowed() else { return };
                for (channel, window) in view.channels.windows_mut() {
                    let histogram = Histogram::of(
                        raster,
                        channel.min(raster.header().channels - 1),
                        view.frame.min(raster.header().frames - 1),
                    );
                    *window = histogram.automatic_window().unwrap_or(*window);
                }
            }
        }
    }
}

/// Through the planes, then the 3D modes, and back.
fn next_plane(view: &mut View) {
    (view.plane, view.mode) = match (view.plane, view.mode) {
        (Plane::Oblique, Mode::Slice) => (Plane::Coronal, Mode::Mip),
        (plane, Mode::Slice) => (plane.next(), Mode::Slice),
        (_, Mode::Iso) => (Plane::Axial, Mode::Slice),
        (plane, mode) => (plane, mode.next()),
    };
    view.fit();
}
