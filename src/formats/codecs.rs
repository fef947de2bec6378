//! The codecs that DICOM and TIFF share: JPEG at any depth, YCbCr and PackBits.

use anyhow::{Result, ensure};
use libjpeg_turbo_rs::api::precision::{decompress_12bit, decompress_lossless_arbitrary};
use libjpeg_turbo_rs::{ColorSpace, Decoder, probe};

use crate::raster::Samples;

/// Interleaved samples.
pub struct Decoded {
    pub samples: Samples,
    pub size: [usize; 2],
    pub bits: u32,
    /// The stream was YCbCr, and has been turned into RGB.
    pub converted: bool,
}

/// Decodes a JPEG stream of `components` and at most `size`. `is_rgb` is the container's word that they are not YCbCr.
pub fn decode_jpeg(stream: &[u8], size: [usize; 2], components: usize, is_rgb: bool) -> Result<Decoded> {
    let info = probe(stream)?;
    ensure!(
        info.width <= size[0] && info.height <= size[1] && info.components == components,
        "its JPEG data does not have the size that its header gives"
    );
    let mut converted = info.color_space == ColorSpace::YCbCr && !info.lossless;
    let samples = if info.lossless {
        Samples::U16(decompress_lossless_arbitrary(stream)?.data)
    } else if info.precision > 8 {
        Samples::U16(bytemuck::cast_vec(decompress_12bit(stream)?.data))
    } else {
        let mut decoder = Decoder::new(stream)?;
        // Without a JFIF marker the decoder has only guessed at YCbCr.
        if converted && is_rgb && !decoder.saw_jfif_marker() {
            decoder.set_output_colorspace(ColorSpace::YCbCr);
            converted = false;
        }
        Samples::U8(decoder.decode_image()?.into_vec())
    };
    ensure!(samples.len() == info.width * info.height * components, "its JPEG data is of a kind that is not supported");
    Ok(Decoded { samples, size: [info.width, info.height], bits: info.precision.into(), converted })
}

/// JFIF's full-range conversion, with `middle` the value of no colour.
pub fn rgb_from_ycbcr([y, cb, cr]: [f32; 3], middle: f32) -> [f32; 3] {
    let (cb, cr) = (cb - middle, cr - middle);
    [y + 1.402 * cr, y - 0.344_136 * cb - 0.714_136 * cr, y + 1.772 * cb]
}

/// Apple's run-length code, which TIFF and DICOM share. It stops at `len` bytes or at the end of `packed`.
pub fn unpack_bits(mut packed: &[u8], len: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    while let (true, [code, rest @ ..]) = (bytes.len() < len, packed) {
        let taken = match code.cast_signed() {
            -128 => 0,
            copies @ 0.. => {
                let literal = &rest[..rest.len().min(copies as usize + 1)];
                bytes.extend_from_slice(literal);
                literal.len()
            }
            repeats => rest.first().map_or(0, |&byte| {
                bytes.resize(bytes.len() + 1 + usize::from(repeats.unsigned_abs()), byte);
                1
            }),
        };
        packed = &rest[taken..];
    }
    bytes.truncate(len);
    bytes
}
