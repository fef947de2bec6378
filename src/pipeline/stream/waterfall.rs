//! The latest lines of a stream, as a picture.

use crate::error::Result;
use crate::raster::{Header, Raster};

/// A ring of lines, so that taking one costs no more than its own copy.
pub struct Waterfall {
    ring: Raster,
    /// The row that has the newest line.
    newest: usize,
}

impl Waterfall {
    /// Starts as zeros. `line` is the header of one line.
    pub fn new(line: &Header, rows: usize) -> Result<Self> {
        Ok(Self { ring: Raster::zeroed(Header { size: [line.size[0], rows, 1], ..line.clone() })?, newest: 0 })
    }

    pub fn push(&mut self, line: &Raster) {
        let (rows, row_bytes) = (self.ring.header().size[1], self.row_bytes());
        self.newest = (self.newest + rows - 1) % rows;
        let planes = self.ring.samples_mut().bytes_mut().chunks_mut(rows * row_bytes);
        for (plane, row) in planes.zip(line.samples().bytes().chunks(row_bytes)) {
            plane[self.newest * row_bytes..][..row_bytes].copy_from_slice(row);
        }
    }

    /// With the newest line on top.
    pub fn picture(&self) -> Raster {
        let (mut picture, row_bytes) = (self.ring.clone(), self.row_bytes());
        for plane in picture.samples_mut().bytes_mut().chunks_mut(self.ring.header().size[1] * row_bytes) {
            plane.rotate_left(self.newest * row_bytes);
        }
        picture
    }

    fn row_bytes(&self) -> usize {
        self.ring.header().size[0] * self.ring.header().sample_type.bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::raster::{SampleType, Samples};

    #[test]
    fn the_newest_line_is_on_top_and_the_oldest_falls_off() {
        let header = Header { channels: 2, ..Header::new([2, 1, 1], SampleType::F32) };
        let mut waterfall = Waterfall::new(&header, 3).unwrap();
        for line in [1.0, 2.0, 3.0, 4.0] {
            waterfall.push(&Raster::new(header.clone(), Samples::F32(vec![line, 0.0, -line, 9.0])));
        }
        let expected = vec![4.0, 0.0, 3.0, 0.0, 2.0, 0.0, -4.0, 9.0, -3.0, 9.0, -2.0, 9.0];
        assert_eq!(*waterfall.picture().samples(), Samples::F32(expected));
    }
}
