//! Cuts regions into pieces of a wanted size.

use std::array::from_fn;

use crate::raster::Region;

/// Below these sizes a piece wastes SIMD lanes, cores or thread blocks.
const WORTHWHILE: [usize; 3] = [128, 32, 8];

pub fn sum(halos: impl IntoIterator<Item = [usize; 3]>) -> [usize; 3] {
    halos.into_iter().fold([0; 3], |total, halo| from_fn(|axis| total[axis] + halo[axis]))
}

/// The size of the pieces of a region: halved until it has no more than `wanted` voxels, but never so far that the halo
/// outweighs it, unless it must be to have no more than `limit`.
pub fn piece_size(region: Region, halo: [usize; 3], wanted: usize, limit: usize) -> [usize; 3] {
    let least: [usize; 3] = from_fn(|axis| WORTHWHILE[axis].max(2 * halo[axis]));
    let mut size = region.size();
    loop {
        let voxels: usize = size.iter().product();
        let roominess = |axis: usize| if size[axis] > 1 { size[axis] as f64 / least[axis] as f64 } else { 0.0 };
        let axis = (0..3).max_by(|&a, &b| roominess(a).total_cmp(&roominess(b))).unwrap_or(0);
        if voxels <= limit.max(1) && (voxels <= wanted || roominess(axis) < 2.0) {
            return size;
        }
        size[axis] = size[axis].div_ceil(2);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_piece_outweighs_its_halo_unless_memory_forbids() {
        let region = Region::of_size([4000, 3000, 1]);
        let size = piece_size(region, [500, 500, 0], 1000, usize::MAX);
        assert_eq!(size, [1000, 1500, 1]);
        assert!(piece_size(region, [500, 500, 0], 1000, 5000).iter().product::<usize>() <= 5000);
        assert_eq!(piece_size(region, [0; 3], usize::MAX, usize::MAX), region.size());
    }
}
