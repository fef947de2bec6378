//! Launches `kernels/box.cu`.

use bytemuck::{Pod, Zeroable};

use crate::cuda::{Module, module};
use crate::filters::Settings;
use crate::filters::linear::Sweeps;
use crate::filters::separable::{self, Taps};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Window {
    radius: u32,
    scale: f32,
}

impl Taps for Window {
    const MODULES: [Module; 2] = [module!("box"), module!("box_holes")];
    const TILES: &str = "box_tiles";
    const ROWS: &str = "box_rows";
    const COLUMNS: &str = "box_columns";
    const LONG: Option<Module> = None;
    const MAX_TILED_RADIUS: usize = 32;
    const TILE_COLUMNS: usize = 256;

    const BYTES: &str = "box_bytes";
    type ForBytes = Self;

    fn for_bytes(across: &Self, down: &Self) -> [Self; 2] {
        let samples = (2 * across.radius + 1) * (2 * down.radius + 1);
        [Self { scale: (samples as f32).recip(), ..*across }, *down]
    }

    fn radius(&self) -> usize {
        self.radius as usize
    }

    /// The runs share the first window, so there are enough of them for each to read little of it.
    fn runs_per_column(&self) -> usize {
        (self.radius() / 8).next_power_of_two().clamp(4, 16)
    }
}

pub fn sweeps(settings: &Settings) -> Sweeps {
    let window = |radius: usize| Window { radius: radius as u32, scale: ((2 * radius + 1) as f32).recip() };
    separable::passes(settings.radius("radius").map(window))
}
