//! Samples on the host or on the device.

use crate::cuda::{Buffer, Gpu, Pointer};
use crate::error::Result;
use crate::filters::Block;
use crate::raster::{Header, Raster, Samples};

/// A whole raster, wherever it lives.
#[derive(Clone, Copy)]
pub struct Held<'a> {
    pub header: &'a Header,
    pub data: Data<'a>,
}

#[derive(Clone, Copy)]
pub enum Data<'a> {
    Host(&'a Samples),
    Device(Pointer),
}

impl<'a> From<&'a Raster> for Held<'a> {
    fn from(raster: &'a Raster) -> Self {
        Self { header: raster.header(), data: Data::Host(raster.samples()) }
    }
}

impl<'a> Held<'a> {
    /// The block of one plane. Its data goes on through the later planes.
    pub(super) fn plane(self, plane: usize) -> Block<Bytes<&'a [u8]>> {
        let bytes = match self.data {
            Data::Host(samples) => Bytes::Host(samples.bytes()),
            Data::Device(pointer) => Bytes::Device(pointer),
        };
        let layout = plane_layout(self.header);
        layout.with(bytes.skip(plane * layout.bytes()))
    }
}

pub(super) fn plane_layout(header: &Header) -> Block<()> {
    Block { data: (), region: header.region(), sample_type: header.sample_type, lanes: header.lanes() }
}

/// Memory that a block can lie in. `Slice` is `&[u8]` or `&mut [u8]`.
#[derive(Clone, Copy)]
pub(super) enum Bytes<Slice> {
    Host(Slice),
    Device(Pointer),
}

impl<Slice> Bytes<Slice> {
    pub fn host(self) -> Slice {
        let Self::Host(slice) = self else { unreachable!("the CPU is given host memory") };
        slice
    }

    pub fn pointer(&self) -> Pointer {
        let Self::Device(pointer) = self else { unreachable!("a GPU is given device memory") };
        *pointer
    }
}

impl Bytes<&[u8]> {
    fn skip(self, bytes: usize) -> Self {
        match self {
            Self::Host(slice) => Self::Host(&slice[bytes..]),
            Self::Device(pointer) => Self::Device(pointer.offset(bytes)),
        }
    }
}

impl Bytes<&mut [u8]> {
    pub fn skip(self, bytes: usize) -> Self {
        match self {
            Self::Host(slice) => Self::Host(&mut slice[bytes..]),
            Self::Device(pointer) => Self::Device(pointer.offset(bytes)),
        }
    }
}

/// Memory that the pipeline owns.
pub(super) enum Store {
    Host(Samples),
    Device(Buffer),
}

impl Store {
    /// Room for a raster with this header, on `gpu` if there is one.
    pub fn new(header: &Header, gpu: Option<&Gpu>) -> Result<Self> {
        match gpu {
            Some(gpu) => gpu.allocate(header.bytes()).map(Self::Device),
            None => Samples::zeroed(header.sample_type, header.sample_count()).map(Self::Host),
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Host(samples) => samples.bytes().len(),
            Self::Device(buffer) => buffer.bytes(),
        }
    }

    pub fn data(&self) -> Data<'_> {
        match self {
            Self::Host(samples) => Data::Host(samples),
            Self::Device(buffer) => Data::Device(buffer.pointer()),
        }
    }

    pub fn read(&self) -> Bytes<&[u8]> {
        match self {
            Self::Host(samples) => Bytes::Host(samples.bytes()),
            Self::Device(buffer) => Bytes::Device(buffer.pointer()),
        }
    }

    pub fn write(&mut self) -> Bytes<&mut [u8]> {
        match self {
            Self::Host(samples) => Bytes::Host(samples.bytes_mut()),
            Self::Device(buffer) => Bytes::Device(buffer.pointer()),
        }
    }
}
