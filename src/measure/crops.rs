//! Parts of a raster that stand for the whole while a setting is sought.

use std::array::from_fn;

use crate::raster::{Header, Raster, Region, SampleType, Samples};

/// The sides of a crop's scored part, and of the margin that only feeds it, in 2D and in 3D.
const SIDES: [usize; 2] = [96, 24];
const MARGINS: [usize; 2] = [8, 4];
/// Scored voxels in all, in 2D and in 3D. The best setting hardly moves beyond these.
const VOXELS: [usize; 2] = [400_000, 220_000];

/// One plane's part, as a raster of its own.
pub(super) struct Crop {
    pub group: usize,
    frame: usize,
    region: Region,
    /// Within `region`.
    scored: Region,
}

impl Crop {
    /// All of a small raster. Of a large one, tiles that are spread evenly from the flattest to the busiest, leaving out
    /// those that are constant, as a mask is.
    pub fn choose(raster: &Raster, groups: &[usize], in_3d: bool) -> Vec<Self> {
        let (header, kind) = (raster.header(), usize::from(in_3d));
        let (whole, planes) = (header.region(), groups.len() * header.frames);
        let crop = |plane: usize, scored: Region| Self {
            group: groups[plane % groups.len()],
            frame: plane / groups.len(),
            region: scored.grow([MARGINS[kind], MARGINS[kind], MARGINS[kind] * kind], whole),
            scored,
        };
        if whole.len() * planes <= VOXELS[kind] * 3 / 2 {
            return (0..planes).map(|plane| crop(plane, whole)).collect();
        }
        // Equal parts, so that no tile is a sliver.
        let sides = [SIDES[kind], SIDES[kind], if in_3d { SIDES[kind] } else { 1 }];
        let size: [usize; 3] = from_fn(|axis| header.size[axis].div_ceil(header.size[axis].div_ceil(sides[axis])));
        let tiles: Vec<Region> = whole.tiles(size).collect();
        let (wanted, all) = (VOXELS[kind].div_ceil(tiles[0].len()), tiles.len() * planes);

        let mut random = fastrand::Rng::with_seed(1);
        let looked_at = all.min(32 * wanted);
        let mut ranked: Vec<(f32, Self)> = (0..looked_at)
            .map(|draw| random.u64((draw * all / looked_at) as u64..((draw + 1) * all / looked_at) as u64) as usize)
            .map(|index| crop(index / tiles.len(), tiles[index % tiles.len()]))
            .map(|crop| (crop.activity(raster), crop))
            .filter(|(activity, _)| *activity > 0.0)
            .collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        let count = ranked.len();
        let passed = |rank: usize| (rank * wanted + count / 2) / count;
        let picked = ranked.into_iter().enumerate().filter(|&(rank, _)| passed(rank + 1) > passed(rank));
        picked.map(|(_, (_, crop))| crop).collect()
    }

    /// The mean step between a few samples.
    fn activity(&self, raster: &Raster) -> f32 {
        let (header, size) = (raster.header(), self.scored.size());
        let at = |point: [usize; 3]| from_fn(|axis| self.scored.start[axis] + point[axis] * size[axis] / 8);
        let points = Region::of_size([8, 8, if size[2] > 1 { 8 } else { 1 }]).voxels();
        let values =
            points.map(|point| raster.samples().get(header.index(at(point), self.group * header.lanes(), self.frame)));
        let values: Vec<f32> = values.filter(|value| value.is_finite()).collect();
        values.windows(2).map(|pair| (pair[0] - pair[1]).abs()).sum::<f32>() / values.len().max(1) as f32
    }

    /// Its part of `raster`, without alpha, in f32 and in the stored units and layout of `like`.
    pub fn cut(&self, raster: &Raster, like: &Header) -> Raster {
        let (first, components) = (self.group * like.lanes(), like.components());
        let values = self.region.voxels().flat_map(|at| {
            (first..first + components)
                .map(move |channel| like.scale.stored(raster.value(at, channel, self.frame)) as f32)
        });
        let header = Header {
            channels: components,
            color: like.color,
            scale: like.scale,
            geometry: like.geometry,
            ..Header::new(self.region.size(), SampleType::F32)
        };
        Raster::new(header, Samples::F32(values.collect()))
    }

    /// The scored voxels, in the coordinates of what [`Crop::cut`] gives.
    pub fn scored(&self) -> Region {
        let within = |corner: [usize; 3]| from_fn(|axis| corner[axis] - self.region.start[axis]);
        Region { start: within(self.scored.start), end: within(self.scored.end) }
    }
}
