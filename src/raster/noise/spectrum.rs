//! The noise's strength by band of frequency, and what its shape says.

use std::array::from_fn;

use super::blocks::{BAND_SIZES, BANDS, Block};
use super::{MIN_BLOCKS, ramp};

/// Noise often grows with brightness, so the flattest blocks are sought at up to this many levels apart.
const LEVELS: usize = 5;
/// The share of each level's blocks that counts as flat.
const FLAT_SHARE: f64 = 0.08;
/// How each band counts against flatness. A smooth slope does little harm to the estimate, and fine texture much.
const ROUGHNESS: [f64; BANDS] = [0.1, 0.3, 0.6, 1.0, 1.0];
/// How far each of the three coarsest bands of a camera's noise may exceed the next, in luma and in chroma, as measured
/// after demosaicing and JPEG. What lies above is detail.
const STEEPEST: [[f64; 3]; 2] = [[1.2, 1.35, 1.6], [2.2, 3.0, 3.5]];

/// σ by component and band.
pub(super) struct Spectrum(Vec<[f64; BANDS]>);

impl Spectrum {
    /// The blocks are in order of brightness.
    pub fn of_flattest(blocks: &[&Block], components: usize) -> Self {
        // Edges have brightnesses that no flat part has, and would fill those levels alone.
        let whole = |block: &Block| roughness(block, 0) + roughness(block, 1);
        let mut all: Vec<f64> = blocks.iter().map(|block| whole(block)).collect();
        let limit = 3.0 * *all.select_nth_unstable_by(blocks.len() / 5, f64::total_cmp).1;
        let blocks: Vec<&Block> = blocks.iter().copied().filter(|block| whole(block) <= limit).collect();
        let count = (blocks.len() / (5 * MIN_BLOCKS)).clamp(1, LEVELS);
        let levels: Vec<_> = blocks.chunks(blocks.len().div_ceil(count)).map(variances).collect();
        // Below the median, since a level may hold nothing but edges or texture.
        let typical = |component: usize, band: usize| {
            let mut values: Vec<f64> = levels.iter().map(|level| level[component][band]).collect();
            values.sort_by(f64::total_cmp);
            values[values.len() / 3].sqrt()
        };
        Self((0..components).map(|component| from_fn(|band| typical(component, band))).collect())
    }

    /// σ if the noise is white.
    pub fn finest(&self) -> f64 {
        root_mean_square(self.0.iter().map(|bands| bands[BANDS - 1]))
    }

    /// σ if the noise is a camera's. A block's mean is taken to be as noisy as the coarsest band.
    pub fn total(&self) -> f64 {
        root_mean_square(self.0.iter().enumerate().map(|(component, &(mut bands))| {
            for band in (0..3).rev() {
                bands[band] = bands[band].min(STEEPEST[component.min(1)][band] * bands[band + 1]);
            }
            let energy: f64 = bands.iter().zip(BAND_SIZES).map(|(sigma, size)| size * sigma * sigma).sum();
            ((energy + bands[0] * bands[0]) / 64.0).sqrt()
        }))
    }

    /// How surely the noise is not white, from 0 to 1.
    ///
    /// Detail on top of white noise levels off toward the finest band, whereas smoothed noise falls ever faster there.
    /// Chroma has little detail, so it tells best, where it has noise of its own.
    pub fn grain(&self) -> f64 {
        let luma = self.0[0];
        let (last_fall, fall_before) = (luma[3] / luma[4], luma[2] / luma[3]);
        let steepening = ramp(last_fall, 1.15, 1.3) * ramp(last_fall / fall_before, 0.95, 1.1);
        let by_luma = ramp(last_fall, 1.5, 1.8).max(steepening);
        let chroma = |band: usize| root_mean_square(self.0[1..].iter().map(|bands| bands[band]));
        let by_chroma = if chroma(1) > 0.05 * luma[4] { ramp(chroma(1) / chroma(3), 1.6, 2.4) } else { 0.0 };
        if chroma(4) > 0.5 * luma[4] { by_chroma } else { by_luma.max(by_chroma) }
    }
}

/// By component and band. Each half of the coefficients is measured in the blocks whose other half is flattest, because
/// choosing and measuring by the same numbers would favour blocks whose noise happens to be weak.
fn variances(blocks: &[&Block]) -> [[f64; BANDS]; 3] {
    let count = ((blocks.len() as f64 * FLAT_SHARE) as usize).max(MIN_BLOCKS).min(blocks.len());
    let mut variances = [[0.0; BANDS]; 3];
    for half in 0..2 {
        let mut ranked: Vec<(f64, &Block)> = blocks.iter().map(|&block| (roughness(block, 1 - half), block)).collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (_, block) in &ranked[..count] {
            for (sums, energies) in variances.iter_mut().zip(block.energy[half]) {
                *sums = from_fn(|band| sums[band] + energies[band] / (BAND_SIZES[band] * count as f64));
            }
        }
    }
    variances
}

fn roughness(block: &Block, half: usize) -> f64 {
    block.energy[half]
        .iter()
        .flat_map(|bands| bands.iter().zip(ROUGHNESS))
        .map(|(energy, weight)| energy * weight)
        .sum()
}

fn root_mean_square(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len().max(1) as f64;
    (values.fold(0.0, |sum, value| sum + value * value) / count).sqrt()
}
