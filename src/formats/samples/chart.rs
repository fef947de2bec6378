//! A test chart of six panels, each of which shows up another fault of a filter.

use std::f32::consts::{PI, TAU};

use rayon::prelude::*;

use crate::raster::{Header, Raster, Sample, SampleType, Samples};

/// The side of a panel, and the gap around it, in pixels.
const PANEL: usize = 384;
const GAP: usize = 16;
const BACKGROUND: [f32; 3] = [40.0, 43.0, 50.0];
/// Black and white leave room for the noise.
const DARK: f32 = 30.0;
const LIGHT: f32 = 225.0;

/// The colour at a point of a panel, in pixels from its corner.
type Panel = fn(f32, f32) -> [f32; 3];
const PANELS: [[Panel; 3]; 2] = [[patches, zone_plate, star], [gradients, lines, discs]];

pub fn clean() -> Raster {
    let pitch = PANEL + GAP;
    let size = [3 * pitch + GAP, 2 * pitch + GAP, 1];
    let mut header = Header { channels: 3, color: true, ..Header::new(size, SampleType::U8) };
    header.metadata.photo = true;
    let mut samples = vec![0; header.sample_count()];
    samples.par_chunks_mut(3 * size[0]).enumerate().for_each(|(y, row)| {
        for (x, pixel) in row.as_chunks_mut().0.iter_mut().enumerate() {
            let color = match ((x % pitch).checked_sub(GAP), (y % pitch).checked_sub(GAP)) {
                (Some(u), Some(v)) => PANELS[y / pitch][x / pitch](u as f32 + 0.5, v as f32 + 0.5),
                _ => BACKGROUND,
            };
            *pixel = color.map(u8::from_f32);
        }
    });
    Raster::new(header, Samples::U8(samples))
}

const SIDE: f32 = PANEL as f32;

fn grey(level: f32) -> [f32; 3] {
    [DARK + (LIGHT - DARK) * level.clamp(0.0, 1.0); 3]
}

/// A colour from its place on the colour wheel, in turns.
fn hue(turns: f32, mean: f32, amplitude: f32) -> [f32; 3] {
    [0.0, 1.0, 2.0].map(|third| mean + amplitude * (TAU * (turns - third / 3.0)).cos())
}

/// Flat colours that meet at sharp edges, above a grey wedge.
fn patches(x: f32, y: f32) -> [f32; 3] {
    let (column, row) = ((6.0 * x / SIDE).floor(), (4.0 * y / SIDE).floor());
    match row as usize {
        0 => hue(column / 6.0, 128.0, 95.0),
        1 => hue((column + 0.5) / 6.0, 175.0, 45.0),
        2 => hue((column + 3.0) / 6.0, 85.0, 45.0),
        _ => grey((12.0 * x / SIDE).floor() / 11.0),
    }
}

/// Rings whose frequency reaches half a cycle per pixel in the corners.
fn zone_plate(x: f32, y: f32) -> [f32; 3] {
    let radius = (x - SIDE / 2.0).hypot(y - SIDE / 2.0);
    grey(0.5 + 0.5 * (PI * radius * radius / (SIDE * 2f32.sqrt())).cos())
}

/// Edges at every angle.
fn star(x: f32, y: f32) -> [f32; 3] {
    const SPOKES: f32 = 24.0;
    let (x, y) = (x - SIDE / 2.0, y - SIDE / 2.0);
    let radius = x.hypot(y);
    let spoke = ((SPOKES * y.atan2(x)).sin() * radius / SPOKES).clamp(-0.5, 0.5);
    grey(0.5 + spoke * (0.47 * SIDE - radius).clamp(0.0, 1.0))
}

/// Smooth ramps, in which a filter may leave steps.
fn gradients(x: f32, y: f32) -> [f32; 3] {
    if y < 0.75 * SIDE { hue(x / SIDE, 165.0 - 100.0 * y / SIDE, 58.0) } else { grey(x / SIDE) }
}

/// Bars from 1 to 8 pixels wide, upright and level, then hairlines that fade.
fn lines(x: f32, y: f32) -> [f32; 3] {
    let column = (6.0 * x / SIDE) as usize;
    let width = [1.0, 2.0, 3.0, 4.0, 6.0, 8.0][column];
    match (3.0 * y / SIDE) as usize {
        0 => grey((x / width).floor() % 2.0),
        1 => grey((y / width).floor() % 2.0),
        _ => grey(0.85 - (1.0 - ((x + 0.4 * y) % 16.0 - 8.0).abs()).max(0.0) * (0.85 - 0.13 * column as f32)),
    }
}

/// Discs that shrink downwards and fade to the right, until the noise hides them.
fn discs(x: f32, y: f32) -> [f32; 3] {
    let cell = SIDE / 6.0;
    let (column, row) = ((x / cell).floor(), (y / cell).floor());
    let distance = (x % cell - cell / 2.0).hypot(y % cell - cell / 2.0);
    let cover = (25.0 * 0.62f32.powf(row) + 0.5 - distance).clamp(0.0, 1.0);
    let contrast = cover * 0.62f32.powf(column);
    [95.0 + 130.0 * contrast, 110.0 + 90.0 * contrast, 130.0 - 30.0 * contrast]
}
