//! Estimates the noise from the noisy samples alone.

use super::Raster;

/// The noise of one group of channels, in stored units.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct Noise {
    /// The standard deviation of one sample.
    pub sigma: f64,
}

impl Noise {
    /// The median of the finest diagonal Haar coefficients of the middle slice.
    pub(super) fn estimate(raster: &Raster, group: usize) -> Self {
        let header = raster.header();
        let [width, height, depth] = header.size;
        let at = |x: usize, y: usize| raster.samples().get(header.index([x, y, depth / 2], group, 0));
        let mut details: Vec<f32> = (1..height)
            .step_by(2)
            .flat_map(|y| (1..width).step_by(2).map(move |x| at(x, y) - at(x - 1, y) - at(x, y - 1) + at(x - 1, y - 1)))
            .map(|detail| detail.abs() / 2.0)
            .filter(|detail| detail.is_finite() && *detail > 0.0)
            .collect();
        details.sort_unstable_by(f32::total_cmp);
        Self { sigma: details.get(details.len() / 2).map_or(0.0, |&median| f64::from(median) / 0.6745) }
    }
}
