//! Writes uncompressed TIFF in the source's dialect, or in the simplest one that holds the axes and spacing.

use std::io::Write;

use anyhow::Result;

use super::directory::*;
use super::page::{BLACK_IS_ZERO, RGB, WHITE_IS_ZERO};
use super::{DIALECT, PREMULTIPLIED, READER, SAMPLE_LAYOUT, imagej, ome};
use crate::formats::layout::{Axis, Order};
use crate::formats::output::Output;
use crate::formats::table::Writer;
use crate::formats::text::Entries;
use crate::raster::{Density, Header, SampleType};

/// Small enough that other programs need not hold a whole gigapixel picture to read a part.
const STRIP: usize = 1 << 20;

pub const WRITER: Writer = Writer {
    name: "TIFF",
    extensions: &["tif", "tiff"],
    // Few programs but ImageJ apply its calibration, so data from elsewhere is written in real units.
    scaling: |header| kept(header).get(DIALECT) == Some(imagej::NAME) && !header.color && !header.alpha,
    write: |output| write(output, dialect(output.header)),
    ..Writer::PLAIN
};

pub const OME_WRITER: Writer = Writer {
    name: "OME-TIFF",
    extensions: &["ome.tif", "ome.tiff"],
    write: |output| write(output, Dialect::Ome),
    ..Writer::PLAIN
};

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    Plain,
    ImageJ,
    Ome,
}

fn kept(header: &Header) -> Entries {
    Entries::kept(header, READER.name)
}

fn dialect(header: &Header) -> Dialect {
    let kept = kept(header);
    let fits_a_page = header.channels == 1 || header.color || header.alpha || kept.get(SAMPLE_LAYOUT).is_some();
    let suits_imagej = !header.alpha
        && (!header.color || header.sample_type == SampleType::U8)
        && header.metadata.wavelengths_nm.is_empty();
    match kept.get(DIALECT) {
        Some(ome::NAME) => Dialect::Ome,
        None if fits_a_page && header.frames == 1 && header.geometry.spacing_mm.is_none() => Dialect::Plain,
        _ if suits_imagej => Dialect::ImageJ,
        _ => Dialect::Ome,
    }
}

/// What all pages of a file have in common.
struct Pages<'a> {
    header: &'a Header,
    samples: usize,
    planar: bool,
    premultiplied: bool,
    is_big: bool,
}

/// The first directory comes first, then all samples without a gap, as ImageJ needs, then the other directories.
fn write(output: &mut Output, dialect: Dialect) -> Result<()> {
    let (header, kept) = (output.header, kept(output.header));
    let samples = if header.color || header.alpha || dialect == Dialect::Plain { header.channels } else { 1 };
    let (channels, planar) =
        (header.channels / samples, dialect == Dialect::Plain && kept.get(SAMPLE_LAYOUT) == Some("planar"));
    let mut first = carried_tags(header);
    match dialect {
        Dialect::Plain => {}
        Dialect::ImageJ => imagej::describe_in(&mut first, header, channels, &kept),
        Dialect::Ome => ome::describe_in(&mut first, header, channels, &kept),
    }

    let mut count = channels * header.size[2] * header.frames;
    let is_long =
        header.bytes() + header.bytes() / 1024 + count * (512 + 32 * samples) + encode(&first, 0, 0, false).len()
            >= u32::MAX as usize;
    if is_long && dialect == Dialect::ImageJ && count > 1 {
        // ImageJ reads no BigTIFF, and needs only the first directory.
        count = 1;
    }
    let is_big = is_long
        && (dialect != Dialect::ImageJ
            || header.size[0] * header.size[1] * samples * header.sample_type.bytes() >= 1 << 31);
    let pages = Pages { header, samples, planar, premultiplied: kept.get(PREMULTIPLIED).is_some(), is_big };
    let start = file_header(is_big);
    first.extend(pages.tags(0, 0));
    let data = (start.len() + encode(&first, 0, 0, is_big).len()).next_multiple_of(16);
    let (rest, len) = ((data + header.bytes()).next_multiple_of(2), encode(&pages.tags(0, 0), 0, 0, is_big).len());
    let offset = |page: usize| if page < count { rest + (page - 1) * len } else { 0 };
    first.extend(pages.tags(data, 0));
    let mut head = [start, &encode(&first, start.len(), offset(1), is_big)].concat();
    head.resize(data, 0);
    output.write_header(&head)?;
    output.write_samples(pages.order(if dialect == Dialect::Ome { ome::order(&kept) } else { imagej::ORDER }))?;
    output.file.write_all(&[0][..rest - data - header.bytes()])?;
    (1..count).try_for_each(|page| {
        Ok(output.file.write_all(&encode(&pages.tags(data, page), offset(page), offset(page + 1), is_big))?)
    })
}

/// What the source said of its camera, colours and resolution.
fn carried_tags(header: &Header) -> Tags {
    let blob = if header.metadata.format == READER.name {
        Some(&header.metadata.kept.bytes)
    } else {
        header.metadata.exif.as_ref()
    };
    let mut tags =
        blob.and_then(|blob| Tiff::in_memory(blob).ok()?.first().ok()).map(|first| first.kept()).unwrap_or_default();
    tags.extend(header.metadata.icc_profile.clone().map(|bytes| (ICC_PROFILE, Value::Data { kind: 7, bytes })));
    // A TIFF source's own fractions are exact.
    if let Some(density) = header.metadata.density.filter(|_| header.metadata.format != READER.name) {
        tags.extend(resolution(density.per(Density::INCH), density.unit_mm.map_or(NO_UNIT, |_| PER_INCH)));
    }
    tags
}

impl Pages<'_> {
    fn order(&self, [a, b, c]: [Axis; 3]) -> Order {
        let mut order = [Axis::X, Axis::Y, a, b, c];
        if self.samples > 1 && !self.planar {
            order.sort_by_key(|&axis| axis != Axis::Channel);
        }
        order
    }

    /// The entries of one page, in a file whose samples start at `data`.
    fn tags(&self, data: usize, page: usize) -> Tags {
        let Self { header, samples, is_big, .. } = *self;
        let ([width, height, _], planes) = (header.size, if self.planar { samples } else { 1 });
        let row = width * samples / planes * header.sample_type.bytes();
        let rows = (STRIP / row).clamp(1, height);
        let strips =
            (page * planes..(page + 1) * planes).flat_map(|plane| (0..height).step_by(rows).map(move |y| (plane, y)));
        let grey = if header.metadata.inverted { WHITE_IS_ZERO } else { BLACK_IS_ZERO };
        let mut tags = Tags::from([
            (WIDTH, Value::longs([width], false)),
            (HEIGHT, Value::longs([height], false)),
            (BITS, Value::shorts(vec![8 * header.sample_type.bytes(); samples])),
            (COMPRESSION, Value::shorts([1])),
            (PHOTOMETRIC, Value::shorts([if header.color { RGB } else { grey }])),
            (STRIP_OFFSETS, Value::longs(strips.clone().map(|(plane, y)| data + (plane * height + y) * row), is_big)),
            (SAMPLES, Value::shorts([samples])),
            (STRIP_ROWS, Value::longs([rows], false)),
            (STRIP_BYTES, Value::longs(strips.map(|(_, y)| rows.min(height - y) * row), is_big)),
            (PLANAR, Value::shorts([1 + usize::from(self.planar)])),
            (SAMPLE_FORMAT, Value::shorts(vec![[1, 1, 2, 3][header.sample_type as usize]; samples])),
        ]);
        let extra = samples - header.components();
        let kind = if header.alpha { 2 - usize::from(self.premultiplied) } else { 0 };
        tags.extend((extra > 0).then(|| (EXTRA_SAMPLES, Value::shorts(vec![kind; extra]))));
        tags
    }
}
