//! Boxes of voxels.

use std::array::from_fn;

/// The voxels from `start` up to, and without, `end`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Region {
    pub start: [usize; 3],
    pub end: [usize; 3],
}

impl Region {
    pub fn of_size(size: [usize; 3]) -> Self {
        Self { start: [0; 3], end: size }
    }

    pub fn size(self) -> [usize; 3] {
        from_fn(|axis| self.end[axis].saturating_sub(self.start[axis]))
    }

    /// The number of voxels.
    pub fn len(self) -> usize {
        self.size().iter().product()
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    pub fn contains(self, at: [usize; 3]) -> bool {
        (0..3).all(|axis| (self.start[axis]..self.end[axis]).contains(&at[axis]))
    }

    /// A voxel's place among this region's, with x fastest.
    pub fn index(self, at: [usize; 3]) -> usize {
        let size = self.size();
        ((at[2] - self.start[2]) * size[1] + at[1] - self.start[1]) * size[0] + at[0] - self.start[0]
    }

    /// The common part, which may be empty.
    pub fn intersect(self, other: Self) -> Self {
        Self {
            start: from_fn(|axis| self.start[axis].max(other.start[axis])),
            end: from_fn(|axis| self.end[axis].min(other.end[axis])),
        }
    }

    /// The smallest region that holds both.
    pub fn hull(self, other: Self) -> Self {
        Self {
            start: from_fn(|axis| self.start[axis].min(other.start[axis])),
            end: from_fn(|axis| self.end[axis].max(other.end[axis])),
        }
    }

    /// Widened by `halo` on each side, and kept within `bounds`.
    pub fn grow(self, halo: [usize; 3], bounds: Self) -> Self {
        let start = from_fn(|axis| self.start[axis].saturating_sub(halo[axis]));
        Self { start, end: from_fn(|axis| self.end[axis] + halo[axis]) }.intersect(bounds)
    }

    /// The parts before and from coordinate `at` of an axis.
    pub fn split(self, axis: usize, at: usize) -> (Self, Self) {
        let (mut before, mut after) = (self, self);
        before.end[axis] = at;
        after.start[axis] = at;
        (before, after)
    }

    /// Up to six disjoint boxes that cover what is left without `hole`, with rows kept as long as can be.
    pub fn without(self, hole: Self) -> Vec<Self> {
        let hole = self.intersect(hole);
        if hole.is_empty() {
            return vec![self];
        }
        let mut rest = self;
        let mut parts = Vec::new();
        for axis in (0..3).rev() {
            let (before, tail) = rest.split(axis, hole.start[axis]);
            let (middle, after) = tail.split(axis, hole.end[axis]);
            parts.extend([before, after].into_iter().filter(|part| !part.is_empty()));
            rest = middle;
        }
        parts
    }

    /// Tiles of at most `size` that cover the region, with x fastest.
    pub fn tiles(self, size: [usize; 3]) -> impl Iterator<Item = Self> {
        let counts: [usize; 3] = from_fn(|axis| self.size()[axis].div_ceil(size[axis]));
        Self::of_size(counts).voxels().map(move |tile| {
            let start: [usize; 3] = from_fn(|axis| self.start[axis] + tile[axis] * size[axis]);
            Self { start, end: from_fn(|axis| start[axis].saturating_add(size[axis]).min(self.end[axis])) }
        })
    }

    /// Every voxel, with x fastest.
    pub fn voxels(self) -> impl Iterator<Item = [usize; 3]> {
        let along = move |axis: usize| self.start[axis]..self.end[axis];
        along(2).flat_map(move |z| along(1).flat_map(move |y| along(0).map(move |x| [x, y, z])))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hole_and_the_rest_cover_each_voxel_once() {
        let whole = Region { start: [1, 0, 2], end: [7, 5, 6] };
        for hole in [Region { start: [2, 1, 3], end: [4, 9, 4] }, Region::of_size([1, 9, 9]), whole] {
            let rest = whole.without(hole);
            for at in Region::of_size([9; 3]).voxels() {
                let count = rest.iter().filter(|part| part.contains(at)).count();
                assert_eq!(count, usize::from(whole.contains(at) && !hole.contains(at)));
            }
        }
    }

    #[test]
    fn tiles_cover_each_voxel_once() {
        let whole = Region { start: [1, 0, 2], end: [8, 5, 6] };
        let tiles: Vec<_> = whole.tiles([3, 2, usize::MAX]).collect();
        assert_eq!(tiles.iter().map(|tile| tile.len()).sum::<usize>(), whole.len());
        assert!(whole.voxels().all(|at| tiles.iter().any(|tile| tile.contains(at))));
    }
}
