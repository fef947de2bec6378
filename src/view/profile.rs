//! Values along a line.

use glam::DVec3;

use crate::raster::{Header, Region};

/// A channel's real values from one voxel to another, about one per sample, each with its distance from the start:
/// in millimetres where the spacing is known, and else in samples. `value` reads one voxel.
pub fn line_profile(header: &Header, from: [f64; 3], to: [f64; 3], value: impl Fn([usize; 3]) -> f64) -> Vec<[f64; 2]> {
    let last = DVec3::from(header.size.map(|size| (size - 1) as f64));
    let [from, to] = [from, to].map(|end| DVec3::from(end).max(DVec3::ZERO).min(last));
    let length = ((to - from) * DVec3::from(header.geometry.spacing_mm.unwrap_or([1.0; 3]))).length();
    let steps = (to - from).length().ceil() as usize;
    let point = |step: usize| {
        let share = step as f64 / steps.max(1) as f64;
        let at = (from + (to - from) * share).min(last).max(DVec3::ZERO);
        let corners = Region::of_size([2; 3]).voxels().filter_map(|corner| {
            let voxel: [usize; 3] = std::array::from_fn(|axis| at[axis] as usize + corner[axis]);
            let weight: f64 = (0..3).map(|axis| 1.0 - (voxel[axis] as f64 - at[axis]).abs()).product();
            (weight > 0.0).then(|| weight * value(voxel))
        });
        [share * length, corners.sum()]
    };
    (0..=steps).map(point).filter(|[_, value]| value.is_finite()).collect()
}
