//! Where the samples of a file, taken in its order, lie in a raster.

use std::ops::Range;

use crate::raster::{Header, Samples, with_samples};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Axis {
    X,
    Y,
    Z,
    Channel,
    Frame,
}

/// A file's axes, fastest first.
pub type Order = [Axis; 5];

pub const PLANAR: Order = [Axis::X, Axis::Y, Axis::Z, Axis::Channel, Axis::Frame];
pub const INTERLEAVED: Order = [Axis::Channel, Axis::X, Axis::Y, Axis::Z, Axis::Frame];

impl Axis {
    pub fn extent(self, header: &Header) -> usize {
        [header.size[0], header.size[1], header.size[2], header.channels, header.frames][self as usize]
    }

    /// The distance in a raster from one sample to the next along this axis.
    pub fn stride(self, header: &Header) -> usize {
        let mut at = [0; 5];
        at[self as usize] = 1;
        header.index([at[0], at[1], at[2]], at[3], at[4])
    }
}

/// The extents and raster strides of a file's axes, with neighbours merged where they run on.
pub struct Layout(Vec<(usize, usize)>);

impl Layout {
    pub fn new(header: &Header, order: Order) -> Self {
        let mut axes: Vec<(usize, usize)> = Vec::new();
        for axis in order.into_iter().filter(|axis| axis.extent(header) > 1) {
            match axes.last_mut() {
                Some((extent, stride)) if *extent * *stride == axis.stride(header) => *extent *= axis.extent(header),
                _ => axes.push((axis.extent(header), axis.stride(header))),
            }
        }
        Self(if axes.is_empty() { vec![(1, 1)] } else { axes })
    }

    /// Whether the file's order is the raster's.
    pub fn is_direct(&self) -> bool {
        self.0.len() == 1
    }

    /// Splits a range of the file into runs along its fastest axis: the raster index of each, and its part of the range.
    fn runs(&self, range: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
        let mut next = range.start;
        std::iter::from_fn(move || {
            let start = (next < range.end).then_some(next)?;
            next = range.end.min(start - start % self.0[0].0 + self.0[0].0);
            let place = |(index, rest), &(extent, stride)| (index + rest % extent * stride, rest / extent);
            Some((self.0.iter().fold((0, start), place).0, start - range.start..next - range.start))
        })
    }

    /// Puts `block`, which starts at the file's sample `start`, in its places. Both have one sample type.
    pub fn scatter(&self, block: &Samples, start: usize, raster: &mut Samples) {
        with_samples!(raster, values => {
            let block = bytemuck::cast_slice(block.bytes());
            for (index, run) in self.runs(start..start + block.len()) {
                put(&block[run], &mut values[index..], self.0[0].1);
            }
        });
    }

    /// A range of the file's samples.
    pub fn gather(&self, raster: &Samples, range: Range<usize>) -> Samples {
        fn take<T: Copy>(layout: &Layout, values: &[T], range: Range<usize>) -> Vec<T> {
            let mut block = Vec::with_capacity(range.len());
            for (index, run) in layout.runs(range) {
                match layout.0[0].1 {
                    1 => block.extend_from_slice(&values[index..][..run.len()]),
                    stride => block.extend(values[index..].iter().step_by(stride).take(run.len())),
                }
            }
            block
        }
        match raster {
            Samples::U8(values) => Samples::U8(take(self, values, range)),
            Samples::U16(values) => Samples::U16(take(self, values, range)),
            Samples::I16(values) => Samples::I16(take(self, values, range)),
            Samples::F32(values) => Samples::F32(take(self, values, range)),
        }
    }
}

/// Copies `run` to every `stride`th place of `target`.
pub fn put<T: Copy>(run: &[T], target: &mut [T], stride: usize) {
    match stride {
        1 => target[..run.len()].copy_from_slice(run),
        _ => target.iter_mut().step_by(stride).zip(run).for_each(|(slot, &value)| *slot = value),
    }
}
