//! ImageJ's description and its block of labels and colour tables.

use anyhow::Result;

use super::directory::*;
use super::page::Page;
use super::{DIALECT, Stack, is_picture, tidy};
use crate::formats::affine;
use crate::formats::layout::Axis;
use crate::formats::text::Entries;
use crate::raster::{Geometry, Header, SampleType, Scale};

pub const NAME: &str = "ImageJ";
pub const ORDER: [Axis; 3] = [Axis::Channel, Axis::Z, Axis::Frame];
/// What a copy keeps of the description, beyond what the header says.
const KEPT: [&str; 7] = ["mode", "loop", "fps", "xorigin", "yorigin", "zorigin", "tunit"];
/// Also kept, where the unit is none that gives a spacing.
const UNCALIBRATED: [&str; 2] = ["unit", "spacing"];

fn is_kept(key: &str, geometry: &Geometry) -> bool {
    KEPT.contains(&key) || (geometry.spacing_mm.is_none() && UNCALIBRATED.contains(&key))
}

pub fn read(first: &Directory, description: &str) -> Result<Stack> {
    let mut entries = Entries::default();
    description.lines().filter_map(|line| line.split_once('=')).for_each(|(key, value)| entries.push(key, value));
    let page = Page::new(first, false)?;
    // Above 4 GB ImageJ writes one directory, and offsets beyond it may be wrong.
    let directories =
        first.file.directories().or_else(|error| if first.file.len >> 32 > 0 { Ok(Vec::new()) } else { Err(error) })?;
    let is_full_size =
        |directory: &&Directory| is_picture(directory) && directory.integer(WIDTH, 0).ok() == Some(page.size[0]);
    let directories: Vec<&Directory> = directories.iter().filter(is_full_size).collect();

    let count = |key| Ok::<usize, anyhow::Error>(entries.number(key)?.unwrap_or(1));
    let (images, frames) = (entries.number("images")?.unwrap_or(directories.len().max(1)), count("frames")?);
    // A colour picture's three samples may be given as its channels, which then have no pages of their own.
    let channels = count("channels")?;
    let has_pages =
        [count("slices")?, frames].iter().fold(channels, |all, &extent| all.saturating_mul(extent)) <= images;
    let channels = if channels == page.samples && !has_pages { 1 } else { channels };
    let depth = entries.number("slices")?.unwrap_or((images / channels.saturating_mul(frames).max(1)).max(1));
    let mut stack = Stack::new(&page, ORDER, [depth, channels, frames])?;
    let pages = stack.page_count(&page);
    stack.pages = if directories.len() >= pages {
        directories[..pages].iter().map(|directory| Page::new(directory, false)).collect::<Result<_>>()?
    } else {
        page.repeated(pages)?
    };
    describe(&mut stack.header, &entries, first)?;
    read_blocks(&mut stack.header, first)?;
    Ok(stack)
}

fn describe(header: &mut Header, entries: &Entries, first: &Directory) -> Result<()> {
    let number = |key| entries.number::<f64>(key).ok().flatten().filter(|value| value.is_finite());
    // The micro sign comes escaped, or as a byte of Latin-1.
    let unit =
        |key| affine::length_unit(&entries.get(key)?.to_lowercase().replace("\\u00b5", "u").replace('\u{fffd}', "u"));
    let metadata = &mut header.metadata;
    if let Some((symbol, size)) = unit("unit") {
        let step = |tag| {
            anyhow::Ok(
                first
                    .integers(tag)?
                    .first_chunk()
                    .and_then(|&[pixels, units]| affine::step(units as f64 / pixels as f64)),
            )
        };
        let steps = [
            (step(RESOLUTION[0])?, "xunit"),
            (step(RESOLUTION[1])?, "yunit"),
            (number("spacing").and_then(affine::step), "zunit"),
        ];
        header.geometry.spacing_mm =
            Some(steps.map(|(step, key)| step.unwrap_or(1.0) * unit(key).map_or(size, |(_, size)| size)));
        metadata.length_unit = Some((symbol, size));
    }
    let seconds = affine::time_unit(entries.get("tunit").unwrap_or("s"));
    metadata.time_step_s = number("finterval").zip(seconds).and_then(|(step, seconds)| affine::step(step * seconds));
    // Calibration function 0 is a straight line.
    if let (Some(0.0), Some(intercept), Some(slope)) =
        (number("cf"), number("c0"), number("c1").filter(|slope| slope.is_normal()))
    {
        header.scale = Scale { slope, intercept };
        metadata.unit = entries.get("vunit").filter(|unit| *unit != "Gray Value").map(Into::into);
    }
    let window = number("min").zip(number("max")).map(|(low, high)| [header.scale.real(low), header.scale.real(high)]);
    metadata.window = window.filter(|[low, high]| low < high && header.channels == 1);
    metadata.photo &= header.sample_type == SampleType::U8;
    metadata.kept.fields.push((DIALECT.into(), NAME.into()));
    metadata.kept.fields.extend(entries.0.iter().filter(|(key, _)| is_kept(key, &header.geometry)).cloned());
    Ok(())
}

/// The first block lists the kind and number of the others. Its words are in the file's byte order.
fn read_blocks(header: &mut Header, first: &Directory) -> Result<()> {
    let (bytes, big_endian) = (first.bytes(IMAGEJ_BLOCKS)?, first.file.big_endian);
    let mut rest = &bytes[..];
    let mut blocks = first.integers(IMAGEJ_LENGTHS)?.into_iter().map_while(|len| rest.split_off(..len as usize));
    let word = |bytes: &[u8; 4]| if big_endian { u32::from_be_bytes(*bytes) } else { u32::from_le_bytes(*bytes) };
    let list: Vec<u32> = blocks.next().unwrap_or_default().as_chunks().0.iter().skip(1).map(word).collect();
    for &[kind, count] in list.as_chunks().0 {
        let blocks: Vec<&[u8]> = blocks.by_ref().take(count as usize).collect();
        let Some(blocks) = blocks.get(..header.channels).filter(|blocks| blocks.len() > 1 && !header.color) else {
            continue;
        };
        match &kind.to_be_bytes() {
            b"labl" => {
                let unit =
                    |&bytes: &[u8; 2]| if big_endian { u16::from_be_bytes(bytes) } else { u16::from_le_bytes(bytes) };
                let text =
                    |block: &&[u8]| String::from_utf16_lossy(&block.as_chunks().0.iter().map(unit).collect::<Vec<_>>());
                let names = blocks.iter().map(text).map(|label| label.lines().next().unwrap_or_default().to_owned());
                header.metadata.channel_names = names.collect();
            }
            b"luts" if blocks.iter().all(|table| table.len() == 768) => {
                header.metadata.channel_colors =
                    blocks.iter().map(|table| [table[255], table[511], table[767]]).collect();
            }
            _ => {}
        }
    }
    Ok(())
}

/// Adds the description, resolution and blocks for a header whose pages are its `channels`, slices and frames.
pub fn describe_in(tags: &mut Tags, header: &Header, channels: usize, kept: &Entries) {
    let (metadata, images) = (&header.metadata, channels * header.size[2] * header.frames);
    let mut entries = Entries::default();
    entries.push("ImageJ", "1.11a");
    let counts = [("images", images), ("channels", channels), ("slices", header.size[2]), ("frames", header.frames)];
    counts.into_iter().filter(|(_, count)| *count > 1).for_each(|(key, count)| entries.push(key, count));
    entries.push("hyperstack", true);
    if channels > 1 && kept.get("mode").is_none() {
        entries.push("mode", if channels <= 7 { "composite" } else { "grayscale" });
    }
    if let Some(spacing) = header.geometry.spacing_mm {
        let (symbol, size) = metadata.length_unit.filter(|(symbol, _)| *symbol != "Å").unwrap_or(("mm", 1.0));
        entries.push("unit", symbol.replace("µm", "micron").replace("in", "inch"));
        if header.is_volume() || spacing[2] != size {
            entries.push("spacing", tidy(spacing[2] / size));
        }
        tags.extend(resolution([size / spacing[0], size / spacing[1]], NO_UNIT));
    }
    if let Some(step) = metadata.time_step_s {
        entries.push("finterval", tidy(step / kept.get("tunit").and_then(affine::time_unit).unwrap_or(1.0)));
    }
    if header.scale != Scale::IDENTITY {
        entries.push("cf", 0);
        entries.push("c0", header.scale.intercept);
        entries.push("c1", header.scale.slope);
        entries.push("vunit", metadata.unit.as_deref().unwrap_or("Gray Value"));
    }
    for (key, value) in ["min", "max"].into_iter().zip(metadata.window.into_iter().flatten()) {
        entries.push(key, header.scale.stored(value));
    }
    entries.0.extend(kept.0.iter().filter(|(key, _)| is_kept(key, &header.geometry)).cloned());
    tags.insert(DESCRIPTION, Value::text(&entries.to_text("=")));
    if channels > 1 {
        add_blocks(tags, header, images);
    }
}

fn add_blocks(tags: &mut Tags, header: &Header, images: usize) {
    let label = |name: &String| name.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let ramp = |colour: &[u8; 3]| {
        colour.iter().flat_map(|&end| (0..=255u16).map(move |level| (level * u16::from(end) / 255) as u8)).collect()
    };
    let labels: Vec<Vec<u8>> = header.metadata.channel_names.iter().cycle().take(images).map(label).collect();
    let tables: Vec<Vec<u8>> = header.metadata.channel_colors.iter().map(ramp).collect();
    let mut blocks = vec![b"JIJI".to_vec()];
    for (kind, more) in [(b"labl", labels), (b"luts", tables)].into_iter().filter(|(_, more)| !more.is_empty()) {
        blocks[0].extend([u32::from_be_bytes(*kind), more.len() as u32].into_iter().flat_map(u32::to_le_bytes));
        blocks.extend(more);
    }
    if blocks.len() > 1 {
        tags.insert(IMAGEJ_LENGTHS, Value::longs(blocks.iter().map(Vec::len), false));
        tags.insert(IMAGEJ_BLOCKS, Value::Data { kind: 1, bytes: blocks.concat() });
    }
}
