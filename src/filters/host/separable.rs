//! How a filter that works along one axis after the other is cut into passes.

use super::Axes;

/// The halo of each pass. x and y share one up to a radius of `fused`, which saves a trip through memory but repeats work
/// at the sides of each tile.
pub fn halos([x, y, z]: [usize; 3], fused: usize) -> Vec<[usize; 3]> {
    let in_plane = if x.max(y) <= fused { [[x, y, 0], [0; 3]] } else { [[0, y, 0], [x, 0, 0]] };
    std::iter::once([0, 0, z]).chain(in_plane).filter(|&halo| halo != [0; 3]).collect()
}

/// An order of axes in which a pass looks along the first two at most.
pub fn axes(halo: [usize; 3], size: [usize; 3]) -> Axes {
    match Axes::for_size(size).0 {
        [first, second, last] if halo[last] == 0 => Axes([first, second, last]),
        [first, second, last] if halo[second] == 0 => Axes([first, last, second]),
        _ => Axes::STORED,
    }
}
