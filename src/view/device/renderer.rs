//! Launches the kernel that a drawing needs.

use bytemuck::{Zeroable, cast_slice};
use glam::Vec3;

use super::arguments::{KernelBand, KernelOperand, KernelPicture, KernelSlice, KernelStyle};
use super::textures::{Need, texels};
use super::{OnDevice, ROWS, TEXTURE};
use crate::cuda::{DeviceSlice, Gpu, Grid, Lookup, Module, module};
use crate::error::{Error, Result};
use crate::view::frustum::Frustum;
use crate::view::tables::slot;
use crate::view::tone::Paint;
use crate::view::viewer::{Drawing, MOST_EXACT_SAMPLES, Renderer, reduction};
use crate::view::{Edge, MAX_LAYERS, Mode, Quality, Rect, Sampler};

const SLICE: Module = module!("slice");
const OBLIQUE: Module = module!("oblique");
const RAYS: Module = module!("rays");

/// For each method: grey and colour from a 2D texture, and the same from a 3D one.
const SLICE_KERNELS: [[&str; 4]; 5] = [
    ["linear_grey", "linear_color", "linear_grey_3d", "linear_color_3d"],
    ["cubic_grey", "cubic_color", "cubic_grey_3d", "cubic_color_3d"],
    ["fast_cubic_grey", "fast_cubic_color", "fast_cubic_grey_3d", "fast_cubic_color_3d"],
    ["mean_grey", "mean_color", "mean_grey_3d", "mean_color_3d"],
    ["holes_grey", "holes_color", "holes_grey_3d", "holes_color_3d"],
];
/// A warp writes 128 bytes of one row.
const SLICE_THREADS: [usize; 3] = [32, 4, 1];
/// A warp's rays are 8 by 4, so that they read the same texels and end together.
const RAY_THREADS: [usize; 3] = [8, 16, 1];
/// For each kind of ray: the plain kernel, the one for holes, and the one for rays along an axis.
const MAXIMUM: [&str; 3] = ["maximum", "maximum_holes", "maximum_head_on"];
const ISOSURFACE: [&str; 3] = ["isosurface", "isosurface_holes", "isosurface_head_on"];
const FLAT: [&str; 3] = ["composite_flat", "composite_flat_holes", "composite_flat_head_on"];
const SHADED: [&str; 3] = ["composite_shaded", "composite_shaded_holes", "composite_shaded_head_on"];
/// `Columns` of `kernels/head_on.cuh`: how many a block can hold, and the bytes of each.
const MOST_COLUMNS: usize = 64;
const COLUMN_BYTES: usize = 36 * size_of::<f32>();

pub struct DeviceRenderer<'a> {
    state: &'a mut OnDevice,
    gpu: &'a Gpu,
    pixels: &'a DeviceSlice,
    pitch: usize,
}

fn grid(rect: Rect, threads: [usize; 3], rows: usize) -> Grid {
    let [width, height] = rect.size();
    Grid::covering([width, height, 1], [threads[0], threads[1] * rows, 1], threads)
}

impl Renderer for DeviceRenderer<'_> {
    fn clear(&mut self, rect: Rect, pixel: [u8; 4]) -> Result<()> {
        let corner = &self.pixels[4 * (rect.start[1] * self.pitch + rect.start[0])..];
        let (pitch, size) = (self.pitch as i32, rect.size().map(|pixels| pixels as i32));
        self.gpu.launch(TEXTURE.kernel("clear"), grid(rect, SLICE_THREADS, ROWS), &[&corner, &pitch, &size, &pixel])
    }

    fn draw(&mut self, drawing: &Drawing) -> Result<()> {
        if drawing.pane.is_separable() {
            let factor = reduction(drawing.pane.walks(drawing.rect), drawing.view.sampler, Quality::Full);
            return self.slice(drawing, drawing.rect, factor);
        }
        let longest = drawing.header().size.into_iter().fold(1, usize::max);
        loop {
            let factor = self.state.volume_factor.max(longest.div_ceil(self.state.longest_side));
            match self.volume(drawing, factor) {
                Err(Error::DeviceMemory) if factor < longest => self.state.volume_factor = factor + 1,
                outcome => return outcome,
            }
        }
    }
}

impl<'a> DeviceRenderer<'a> {
    /// Begins a frame.
    pub fn new(state: &'a mut OnDevice, gpu: &'a Gpu, pixels: &'a DeviceSlice, pitch: usize) -> Self {
        state.textures.begin_frame();
        Self { state, gpu, pixels, pitch }
    }

    /// Gets a drawing's textures and tables ready, and says whether it takes a kernel for holes. The kernel's positions
    /// count from `zero`, in texels of the whole plane.
    fn bands(
        &mut self,
        drawing: &Drawing,
        need: Need,
        lookup: Lookup,
        zero: [f64; 3],
    ) -> Result<([KernelBand; MAX_LAYERS + 1], bool)> {
        let Drawing { tone, tables, .. } = drawing;
        let OnDevice { textures, curves, cube, transfer, .. } = &mut *self.state;
        let gpu = self.gpu;
        textures.begin_launch();
        if let Some(sums) = &tables.transfer {
            transfer.send(gpu, sums, cast_slice(&sums.entries))?;
        }
        curves[slot(drawing.shows)].send(gpu, &tables.curves, cast_slice(&tables.curves))?;
        if let Some(table) = &tables.cube {
            cube.send(gpu, table, cast_slice(table))?;
        }
        let mut has_holes = false;
        for &(operand, _) in tone.sampled().flat_map(|band| &band.operands) {
            has_holes |= textures.get(gpu, drawing.rasters[operand.side as usize], operand, need)?.has_holes;
        }
        let need = Need { presence: has_holes, ..need };
        let mut bands = [KernelBand::zeroed(); MAX_LAYERS + 1];
        for (to, band) in bands.iter_mut().zip(tone.sampled()) {
            let operand_count = band.operands.len() as i32;
            *to = KernelBand { gain: band.gain, offset: band.offset, color: band.color, operand_count, ..*to };
            for (to, &(operand, weight)) in to.operands.iter_mut().zip(&band.operands) {
                let entry = textures.get(gpu, drawing.rasters[operand.side as usize], operand, need)?;
                *to = KernelOperand {
                    texture: entry.texture.object(lookup),
                    presence: entry.presence.as_ref().map_or(0, |presence| presence.object(lookup)),
                    // Texel i is centred on i + 0.5.
                    shift: [0, 1, 2].map(|axis| (zero[axis] - entry.region.start[axis] as f64 + 0.5) as f32),
                    weight: if entry.texture.shape().is_float { weight } else { 255.0 * weight },
                };
            }
        }
        Ok((bands, has_holes))
    }

    fn picture(&self, drawing: &Drawing, rect: Rect, bands: [KernelBand; MAX_LAYERS + 1]) -> KernelPicture<'_> {
        let Drawing { tone, tables, .. } = drawing;
        let style = KernelStyle {
            pitch: self.pitch as i32,
            background: drawing.backdrop.pixel(),
            start: rect.start.map(|pixel| pixel as i32),
            size: rect.size().map(|pixels| pixels as i32),
            base: tone.base,
            paint: tone.paint as i32,
            band_count: tone.bands.len() as i32,
            has_alpha_band: tone.alpha.is_some().into(),
            veil_count: tone.veils.len() as i16,
            straight: tables.straight.into(),
            checkerboard: drawing.checkerboard().map_or([0; 4], |[dark, light]| [dark, light, 0, 0]),
        };
        let cube = if tables.cube.is_some() { self.state.cube.memory() } else { DeviceSlice::NONE };
        KernelPicture {
            bands,
            curves: self.state.curves[slot(drawing.shows)].memory(),
            cube,
            pixels: self.pixels,
            style,
        }
    }

    /// Draws in pieces what no one texture can hold.
    fn slice(&mut self, drawing: &Drawing, rect: Rect, factor: usize) -> Result<()> {
        let ([across, down, through], sampler) = (drawing.pane.walks(rect), drawing.view.sampler);
        let walks = [across.reduced(factor), down.reduced(factor), through];
        let region = sampler.region(walks);
        let lengths = [across, down].map(|walk| region.size()[walk.axis]);
        let longer = usize::from(lengths[1] > lengths[0]);
        if lengths[longer] > self.state.longest_side || lengths[0] * lengths[1] > 2 * MOST_EXACT_SAMPLES {
            if rect.size()[longer] == 1 {
                return Err(Error::Failed("a pixel covers more samples than a texture holds; zoom in".into()));
            }
            let halves = rect.split(longer, rect.start[longer] + rect.size()[longer] / 2);
            return halves.into_iter().try_for_each(|half| self.slice(drawing, half, factor));
        }

        let is_volume = drawing.header().is_volume() || across.axis != 0;
        let need = Need {
            factor: [factor, factor, 1],
            region,
            is_volume,
            longest_side: self.state.longest_side,
            presence: false,
        };
        let mut zero = region.start.map(|start| start as f64);
        if region.size()[through.axis] > 1 {
            zero[through.axis] = through.first;
        }
        let point = sampler == Sampler::Nearest;
        let (bands, has_holes) = self.bands(drawing, need, Lookup { point, wrap: false }, zero)?;
        let picture = self.picture(drawing, rect, bands);
        let method = match sampler {
            _ if has_holes => 4,
            _ if walks[0].averages(sampler) || walks[1].averages(sampler) => 3,
            Sampler::Nearest | Sampler::Bilinear => 0,
            Sampler::Bicubic | Sampler::CatmullRom => 1,
            Sampler::FastBicubic => 2,
        };
        let name = SLICE_KERNELS[method][2 * usize::from(is_volume) + usize::from(drawing.tone.paint == Paint::Color)];
        let slice = KernelSlice::new([walks[0], walks[1]], sampler);
        self.gpu.launch(SLICE.kernel(name), grid(rect, SLICE_THREADS, ROWS), &[&picture, &slice])
    }

    /// An oblique plane or rays, from a texture of the whole volume.
    fn volume(&mut self, drawing: &Drawing, factor: usize) -> Result<()> {
        let (view, frustum) = (drawing.view, Frustum::new(drawing, factor, 1.0));
        let region = texels(drawing.header().region(), [factor; 3]);
        let need = Need {
            factor: [factor; 3],
            region,
            is_volume: true,
            longest_side: self.state.longest_side,
            presence: false,
        };
        let point = view.sampler == Sampler::Nearest && matches!(view.mode, Mode::Slice | Mode::Mip);
        let wrap = view.mode == Mode::Slice && drawing.pane.edge(view) == Edge::Wrap;
        let (bands, has_holes) = self.bands(drawing, need, Lookup { point, wrap }, [0.0; 3])?;
        let picture = self.picture(drawing, drawing.rect, bands);
        let (gpu, grid) = (self.gpu, grid(drawing.rect, RAY_THREADS, 1));
        if view.mode == Mode::Slice {
            let names = if drawing.tone.paint == Paint::Color {
                ["oblique_color", "oblique_color_holes"]
            } else {
                ["oblique_grey", "oblique_grey_holes"]
            };
            let scale = if wrap { Vec3::from(region.size().map(|size| size as f32)).recip() } else { Vec3::ONE };
            let reads = frustum.reads(view.sampler).map(|reads| reads as i32);
            let bounded = i32::from(drawing.pane.edge(view) == Edge::Blank);
            let kernel = OBLIQUE.kernel(names[usize::from(has_holes)]);
            return gpu.launch(kernel, grid, &[&picture, &frustum, &scale.to_array(), &reads, &bounded]);
        }

        let fits = frustum.columns([RAY_THREADS[0], RAY_THREADS[1]]).is_some_and(|columns| columns <= MOST_COLUMNS);
        let variant = if has_holes { 1 } else { 2 * usize::from(fits) };
        match (view.mode, &drawing.tables.transfer) {
            (Mode::Mip, _) if variant == 2 => {
                // Texture units know 256 places between two texels.
                let grain: f32 = if point { 1.0 } else { 256.0 };
                gpu.launch(
                    RAYS.kernel(MAXIMUM[2]),
                    grid.shared(MOST_COLUMNS * COLUMN_BYTES),
                    &[&picture, &frustum, &grain],
                )
            }
            (Mode::Mip, _) => gpu.launch(RAYS.kernel(MAXIMUM[variant]), grid, &[&picture, &frustum]),
            (_, None) => gpu.launch(RAYS.kernel(ISOSURFACE[variant]), grid, &[&picture, &frustum]),
            (_, Some(sums)) => {
                let kernel = RAYS.kernel(if view.rays.shaded { SHADED } else { FLAT }[variant]);
                let entries = self.state.transfer.memory();
                gpu.launch(kernel, grid, &[&picture, &frustum, &entries, &(sums.first_seen as i32)])
            }
        }
    }
}
