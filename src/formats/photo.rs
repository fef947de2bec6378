//! PNG, JPEG, BMP, PNM and WebP through the `image` crate, and writing JPEG.

use std::io::{BufRead, Read, Seek, Write};

use anyhow::{Context, Result, ensure};
use image::codecs::pnm::{PnmDecoder, PnmSubtype};
use image::metadata::Orientation;
use image::{ImageDecoder, ImageFormat, ImageReader};
use libjpeg_turbo_rs::{Decoder, Encoder, JpegError, PixelFormat, ScalingFactor, Subsampling};
use rayon::prelude::*;

use super::gzip;
use super::layout::{INTERLEAVED, Layout};
use super::output::Output;
use super::source::{Source, TRUNCATED, allocate, check_promise, check_size};
use super::table::{Reader, Writer};
use crate::raster::{Header, Raster, Sample, SampleType, with_samples};

const DEFAULT_QUALITY: u8 = 95;
/// A JPEG segment's length is 16 bits, and counts itself and `Exif\0\0`.
const MAX_JPEG_EXIF: usize = 65535 - 8;

pub const PNG: Reader = Reader {
    name: "PNG",
    extensions: &["png"],
    saved_as: "png",
    detect: |head| head.starts_with(b"\x89PNG\r\n\x1a\n"),
    // One bit of a palette picture can become four bytes.
    read: |source| read(source, ImageFormat::Png, 32 * gzip::MAX_RATIO),
};

pub const JPEG: Reader = Reader {
    name: "JPEG",
    extensions: &["jpg", "jpeg", "jpe", "jfif"],
    saved_as: "jpg",
    detect: |head| head.starts_with(&[0xff, 0xd8, 0xff]),
    read: |source| {
        check_jpeg_is_whole(&mut source.open()?)?;
        // A block of 64 samples costs at least one bit, and subsampled colour adds two samples for each.
        let raster = read(source, ImageFormat::Jpeg, 8 * 64 * 3)?;
        check_jpeg_is_filled(source, &raster)?;
        Ok(raster)
    },
};

pub const WEBP: Reader = Reader {
    name: "WebP",
    extensions: &["webp"],
    saved_as: "png",
    detect: |head| head.starts_with(b"RIFF") && head.get(8..12) == Some(b"WEBP"),
    read: |source| {
        let mut start = [[0; 4]; 2];
        source.open()?.read_exact(start.as_flattened_mut())?;
        ensure!(u64::from(u32::from_le_bytes(start[1])) + 8 <= source.path.metadata()?.len(), TRUNCATED);
        read(source, ImageFormat::WebP, u64::MAX)
    },
};

pub const BMP: Reader = Reader {
    name: "BMP",
    extensions: &["bmp", "dib"],
    saved_as: "png",
    detect: |head| {
        head.starts_with(b"BM") && matches!(head.get(14..18), Some([12 | 40 | 52 | 56 | 64 | 108 | 124, 0, 0, 0]))
    },
    // Two bytes of run-length code give 255 pixels.
    read: |source| read(source, ImageFormat::Bmp, 512),
};

pub const PNM: Reader = Reader {
    name: "PNM",
    extensions: &["pgm", "ppm", "pbm", "pnm", "pam"],
    saved_as: "png",
    detect: |head| match head {
        [b'P', b'1'..=b'7', space, rest @ ..] if space.is_ascii_whitespace() => {
            matches!(rest.trim_ascii_start(), [b'#' | b'0'..=b'9' | b'A'..=b'Z', ..])
        }
        _ => false,
    },
    read: read_pnm,
};

pub const JPEG_WRITER: Writer = Writer {
    name: "JPEG",
    extensions: &["jpg", "jpeg"],
    types: &[SampleType::U8],
    check: |header| {
        check_picture("JPEG", header)?;
        ensure!(!header.alpha, "JPEG cannot hold transparency; save as PNG (.png)");
        ensure!(
            header.size[0].max(header.size[1]) <= 65535,
            "JPEG cannot hold over 65535 pixels a side; save as PNG (.png)"
        );
        Ok(())
    },
    write: write_jpeg,
    ..Writer::PLAIN
};

/// Refuses all but one grey or colour picture.
pub fn check_picture(format: &str, header: &Header) -> Result<()> {
    ensure!(!header.is_volume(), "{format} cannot hold a volume; save as NIfTI (.nii.gz) or TIFF (.tif)");
    ensure!(
        header.frames == 1,
        "{format} cannot hold {} frames; save as TIFF (.tif) or NIfTI (.nii.gz)",
        header.frames
    );
    ensure!(
        header.color || header.channels == 1 + usize::from(header.alpha),
        "{format} cannot hold {} separate channels; save as TIFF (.tif) or ENVI (.hdr)",
        header.channels
    );
    Ok(())
}

/// `max_ratio` is the most bytes of samples that one byte of such a file can stand for.
fn read(source: &Source, format: ImageFormat, max_ratio: u64) -> Result<Raster> {
    let mut reader = ImageReader::with_format(source.watched()?, format);
    reader.no_limits();
    decode(reader.into_decoder()?, source.path.metadata()?.len().saturating_mul(max_ratio))
}

pub fn decode(mut decoder: impl ImageDecoder, most_bytes: u64) -> Result<Raster> {
    let ((width, height), color) = (decoder.dimensions(), decoder.color_type());
    let wide = color.bytes_per_pixel() > color.channel_count();
    let mut header = Header {
        channels: color.channel_count().into(),
        color: color.has_color(),
        alpha: color.has_alpha(),
        ..Header::new([width as usize, height as usize, 1], if wide { SampleType::U16 } else { SampleType::U8 })
    };
    check_size(&header)?;
    check_promise(header.bytes() as u64, most_bytes)?;
    header.metadata.photo = true;
    header.metadata.icc_profile = decoder.icc_profile()?.filter(|profile| describes(profile, &header));
    let mut exif = decoder.exif_metadata()?.map(|exif| exif.strip_prefix(b"Exif\0\0").unwrap_or(&exif).to_vec());
    let orientation = exif.as_mut().and_then(|exif| Orientation::remove_from_exif_chunk(exif));
    header.metadata.exif = exif;

    let mut samples = allocate(&header)?;
    decoder.read_image(samples.bytes_mut())?;
    if header.alpha && !header.color {
        let interleaved = std::mem::replace(&mut samples, allocate(&header)?);
        Layout::new(&header, INTERLEAVED).scatter(&interleaved, 0, &mut samples);
    }
    upright(Raster::new(header, samples), orientation.map_or(1, Orientation::to_exif))
}

/// Whether an ICC profile is for these samples. That of a CMYK file is not, once they have become RGB.
pub fn describes(profile: &[u8], header: &Header) -> bool {
    profile.get(16..20) == Some(if header.color { b"RGB " } else { b"GRAY" })
}

/// Turns each slice as an EXIF or TIFF orientation says.
pub fn upright(raster: Raster, orientation: u8) -> Result<Raster> {
    if !(2..=8).contains(&orientation) {
        return Ok(raster);
    }
    let (mut header, mut samples) = raster.into_parts();
    let ([width, height, _], lanes) = (header.size, header.lanes());
    let slice_len = width * height * lanes;
    with_samples!(&mut samples, values => values.chunks_mut(slice_len).for_each(|slice| {
        if matches!(orientation, 3 | 4 | 6 | 7) {
            let (top, bottom) = slice.split_at_mut(height / 2 * width * lanes);
            top.chunks_mut(width * lanes).zip(bottom.rchunks_mut(width * lanes)).for_each(|(a, b)| a.swap_with_slice(b));
        }
        if matches!(orientation, 2 | 3 | 7 | 8) {
            slice.par_chunks_mut(width * lanes).for_each(|row| {
                row.reverse();
                row.chunks_mut(lanes).for_each(<[_]>::reverse);
            });
        }
    }));
    if orientation >= 5 {
        header.size.swap(0, 1);
        header.geometry.spacing_mm.iter_mut().for_each(|spacing| spacing.swap(0, 1));
        let stored = std::mem::replace(&mut samples, allocate(&header)?);
        let pixel = lanes * header.sample_type.bytes();
        let slices =
            stored.bytes().chunks(width * height * pixel).zip(samples.bytes_mut().chunks_mut(width * height * pixel));
        slices.for_each(|(from, to)| transpose(from, to, [width, height], pixel));
    }
    Ok(Raster::new(header, samples))
}

/// In bands of columns, so that each cache line that is read is used up.
fn transpose(from: &[u8], to: &mut [u8], [width, height]: [usize; 2], pixel: usize) {
    const BAND: usize = 32;
    to.par_chunks_mut(BAND * height * pixel).enumerate().for_each(|(band, to)| {
        for (y, row) in from.chunks(width * pixel).enumerate() {
            for (x, value) in row[band * BAND * pixel..].chunks(pixel).take(BAND).enumerate() {
                to[(x * height + y) * pixel..][..pixel].copy_from_slice(value);
            }
        }
    });
}

/// Walks the segments up to the end marker, because the decoder fills a missing half with grey and says nothing.
pub fn check_jpeg_is_whole(file: &mut (impl BufRead + Seek)) -> Result<()> {
    loop {
        file.skip_until(0xff)?;
        let marker = *file.fill_buf()?.first().context(TRUNCATED)?;
        match marker {
            0xd9 => return Ok(()),
            // Padding, a stuffed byte, and the markers that have no length.
            0xff | 0x00 | 0x01 | 0xd0..=0xd8 => {}
            _ => {
                let mut start = [0; 3];
                file.read_exact(&mut start)?;
                file.seek_relative(u16::from_be_bytes([start[1], start[2]]).saturating_sub(2).into())?;
            }
        }
    }
}

/// Data may also run out before an end marker. A corner of the decoder's grey has a stricter one look at the file.
fn check_jpeg_is_filled(source: &Source, raster: &Raster) -> Result<()> {
    let Header { size: [width, height, _], channels, .. } = *raster.header();
    let is_grey = |at| (0..channels).all(|channel| raster.value(at, channel, 0) == 128.0);
    if [[0, 0, 0], [width - 1, 0, 0], [0, height - 1, 0], [width - 1, height - 1, 0]].into_iter().any(is_grey) {
        let stream = std::fs::read(source.path)?;
        let small =
            Decoder::new(&stream).and_then(|decoder| decoder.with_scale(ScalingFactor::try_new(1, 8)?).decode_image());
        ensure!(!matches!(small, Err(JpegError::UnexpectedEof)), TRUNCATED);
    }
    Ok(())
}

/// The decoder stretches samples to the type's full range. That is undone, since such files hold measurements.
fn read_pnm(source: &Source) -> Result<Raster> {
    let decoder = PnmDecoder::new(source.open()?)?;
    let (max, is_bitmap) =
        (f64::from(decoder.header().maximal_sample()), matches!(decoder.subtype(), PnmSubtype::Bitmap(_)));
    let mut raster = decode(decoder, source.path.metadata()?.len() * if is_bitmap { 8 } else { 1 })?;
    let full = raster.header().sample_type.full_scale()[1];
    if max != full && !is_bitmap {
        with_samples!(raster.samples_mut(), values => values.iter_mut().for_each(|value| {
            *value = Sample::from_f32((f64::from(*value) * max / full) as f32);
        }));
        raster.metadata_mut().photo = false;
        raster.metadata_mut().window = Some([0.0, max]);
    }
    Ok(raster)
}

/// The encoder never subsamples chroma.
/// libjpeg-turbo's encoder is several times as fast as `image`'s, which would take as long as most filters.
fn write_jpeg(output: &mut Output) -> Result<()> {
    let header = output.header;
    let pixels = output.samples.bytes(&Layout::new(header, INTERLEAVED), 0..header.sample_count())?;
    let pixel_format = if header.color { PixelFormat::Rgb } else { PixelFormat::Grayscale };
    let mut encoder = Encoder::new(&pixels, header.size[0], header.size[1], pixel_format)
        .quality(output.options.quality.unwrap_or(DEFAULT_QUALITY))
        .subsampling(Subsampling::S444)
        .force_baseline(true);
    if let Some(profile) = &header.metadata.icc_profile {
        encoder = encoder.icc_profile(profile);
    }
    if let Some(exif) = &header.metadata.exif {
        ensure!(exif.len() <= MAX_JPEG_EXIF, "JPEG cannot hold {} bytes of EXIF; save as PNG (.png)", exif.len());
        encoder = encoder.exif_data(exif);
    }
    Ok(output.file.write_all(&encoder.encode()?)?)
}
