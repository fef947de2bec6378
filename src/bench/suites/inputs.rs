//! Inputs of any size, made by repeating the built-in samples.

use std::path::Path;

use rayon::prelude::*;

use crate::error::Result;
use crate::formats::{self, OpenOptions};
use crate::raster::{Header, Raster, Region};

pub fn sample(name: &str) -> Result<Raster> {
    formats::open(Path::new(&format!("sample:{name}")), &OpenOptions::default())
}

/// A region of the endless repetition of `sample`.
pub fn tiled(sample: &Raster, region: Region) -> Result<Raster> {
    let (from, size) = (sample.header(), region.size());
    let voxel = from.lanes() * from.sample_type.bytes();
    let mut raster = Raster::zeroed(Header { size, ..from.clone() })?;
    raster.samples_mut().bytes_mut().par_chunks_mut(size[0] * voxel).enumerate().for_each(|(index, row)| {
        let (y, z, plane) = (index % size[1], index / size[1] % size[2], index / size[1] / size[2]);
        let at = [0, (region.start[1] + y) % from.size[1], (region.start[2] + z) % from.size[2]];
        let first = plane * from.region().len() + from.region().index(at);
        let line = &sample.samples().bytes()[first * voxel..][..from.size[0] * voxel];
        row.iter_mut().zip(line.iter().cycle().skip(region.start[0] * voxel)).for_each(|(to, from)| *to = *from);
    });
    Ok(raster)
}

/// As in `1920×1080`.
pub fn shape(size: [usize; 3]) -> String {
    size.iter().filter(|&&side| side > 1).map(usize::to_string).collect::<Vec<_>>().join("×")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::raster::{SampleType, Samples};

    #[test]
    fn a_region_repeats_each_plane() {
        let header = Header { channels: 2, ..Header::new([2, 2, 1], SampleType::U16) };
        let sample = Raster::new(header, Samples::U16(vec![1, 2, 3, 4, 5, 6, 7, 8]));
        let raster = tiled(&sample, Region { start: [1, 1, 0], end: [4, 3, 1] }).unwrap();
        assert_eq!(raster.samples(), &Samples::U16(vec![4, 3, 4, 2, 1, 2, 8, 7, 8, 6, 5, 6]));
    }
}
