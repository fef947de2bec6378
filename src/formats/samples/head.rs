//! A head with the contrast of a T1-weighted scan, built from signed distances in RAS millimetres.
//!
//! A lesion in the right frontal lobe and a marker on the right temple tell right from left.

use std::f32::consts::TAU;

use rayon::prelude::*;

use crate::raster::{Geometry, Header, Raster, Sample, SampleType, Samples};

type Point = [f32; 3];

const SIZE: [usize; 3] = [160, 192, 160];
const SPACING_MM: f32 = 1.25;
/// Where the first voxel lies.
const ORIGIN: Point = [-99.375, -114.375, -108.75];

const FAT: f32 = 1000.0;
const WHITE_MATTER: f32 = 780.0;
const DEEP_NUCLEI: f32 = 610.0;
const GREY_MATTER: f32 = 500.0;
const MUSCLE: f32 = 400.0;
const MARROW: f32 = 430.0;
const FLUID: f32 = 150.0;
const BONE: f32 = 70.0;
const AIR: f32 = 0.0;

pub fn clean() -> Raster {
    let step = f64::from(SPACING_MM);
    let [x, y, z] = ORIGIN.map(f64::from);
    let ras_from_voxel = [[step, 0.0, 0.0, x], [0.0, step, 0.0, y], [0.0, 0.0, step, z], [0.0, 0.0, 0.0, 1.0]];
    let geometry = Geometry { spacing_mm: Some([step; 3]), ras_from_voxel: Some(ras_from_voxel) };
    let header = Header { geometry, ..Header::new(SIZE, SampleType::U16) };
    let folds = Folds::new();
    let mut samples = vec![0; header.sample_count()];
    samples.par_chunks_mut(SIZE[0]).enumerate().for_each(|(row, samples)| {
        for (column, sample) in samples.iter_mut().enumerate() {
            let at = [column, row % SIZE[1], row / SIZE[1]];
            *sample = u16::from_f32(head([0, 1, 2].map(|axis| ORIGIN[axis] + SPACING_MM * at[axis] as f32), &folds));
        }
    });
    Raster::new(header, Samples::U16(samples))
}

/// About the distance from an ellipsoid's surface, negative inside.
#[inline(always)]
fn ellipsoid(p: Point, centre: Point, radii: Point) -> f32 {
    let [x, y, z] = [(p[0] - centre[0]) / radii[0], (p[1] - centre[1]) / radii[1], (p[2] - centre[2]) / radii[2]];
    let level = x * x + y * y + z * z + 1e-9;
    let [u, v, w] = [x / radii[0], y / radii[1], z / radii[2]];
    (level - level.sqrt()) / (u * u + v * v + w * w + 1e-12).sqrt()
}

/// The union of two shapes, with the crease between them rounded over `width`.
#[inline(always)]
fn join(a: f32, b: f32, width: f32) -> f32 {
    let overlap = (width - (a - b).abs()).max(0.0);
    a.min(b) - overlap * overlap / (4.0 * width)
}

/// Lays `tissue` over `under` inside a shape, with partial volume at its surface.
#[inline(always)]
fn paint(under: f32, tissue: f32, distance: f32) -> f32 {
    under + (tissue - under) * (0.5 - distance / (1.2 * SPACING_MM)).clamp(0.0, 1.0)
}

fn head(p: Point, folds: &Folds) -> f32 {
    let mirrored = [p[0].abs(), p[1], p[2]];
    let cranium = ellipsoid(p, [0.0, -8.0, 8.0], [75.0, 94.0, 76.0]);
    let face = ellipsoid(p, [0.0, 36.0, -48.0], [55.0, 52.0, 60.0]);
    let neck = ellipsoid(p, [0.0, -18.0, -95.0], [50.0, 52.0, 80.0]);
    let bulk = join(join(cranium, face, 12.0), neck, 14.0);
    if bulk > 26.0 {
        return AIR;
    }
    let skin = skin(mirrored, bulk);
    let mut value = paint(AIR, FAT, ellipsoid(p, [72.5, 32.0, 12.0], [4.0, 7.0, 5.0]));
    if skin > 1.0 {
        return value;
    }
    let cerebrum = cerebrum(mirrored);
    let cerebellum = ellipsoid(mirrored, [15.0, -46.0, -27.0], [30.0, 24.0, 18.0]);
    let stem = ellipsoid([p[0], p[1] - 0.2 * p[2], p[2]], [0.0, -9.0, -62.0], [7.5, 7.0, 75.0]);
    let stem = join(stem, ellipsoid(p, [0.0, -11.0, -29.0], [14.0, 12.0, 14.0]), 5.0);
    let vault = join(cerebrum, cerebellum, 8.0).min(stem);
    if vault > 0.0 {
        value = paint(value, 620.0, skin);
        value = paint(value, FAT, skin + 1.8);
        value = paint(value, MUSCLE + 35.0 * folds.at([p[0], p[1], 0.3 * p[2]]), skin + 5.0);
        value = facial_features(mirrored, value);
        value = paint(value, BONE, vault - 8.0);
        value = paint(value, MARROW, (vault - 5.0).abs() - 0.9);
    }
    value = paint(value, FLUID, vault - 2.0);
    if cerebellum < 1.0 {
        let folia = wave(ellipsoid(p, [0.0, -28.0, -26.0], [60.0, 40.0, 9.0]) / 9.0 + 0.1 * folds.at(p));
        value = paint(value, GREY_MATTER - 170.0 * folia.max(0.0).powi(2), cerebellum);
        value = paint(value, WHITE_MATTER, cerebellum + 10.0 + 5.0 * folia);
    }
    if cerebrum < 1.0 {
        value = paint(value, brain(p, -cerebrum, folds), cerebrum.max(1.5 - cerebellum));
    }
    paint(value, 730.0, stem.max(p[2] + 4.0))
}

/// Adds the nose, lips, chin, ears and eye sockets.
fn skin(p: Point, bulk: f32) -> f32 {
    if bulk < -14.0 {
        return bulk;
    }
    let bridge = ellipsoid([p[0], p[1] + 0.42 * (p[2] + 36.0), p[2]], [0.0, 91.0, -36.0], [7.0, 11.0, 21.0]);
    let nose = join(bridge, ellipsoid(p, [9.0, 91.0, -50.0], [7.5, 9.0, 6.0]), 4.0);
    let lips = ellipsoid([p[0], p[1], (p[2] + 73.0).abs()], [0.0, 78.0, 4.0], [21.0, 10.0, 4.5]);
    let chin = ellipsoid(p, [0.0, 60.0, -95.0], [24.0, 20.0, 13.0]);
    let ear = ellipsoid([p[0] + 0.35 * (p[1] + 10.0), p[1], p[2]], [71.0, -10.0, -20.0], [5.5, 14.0, 20.0]);
    let ear = ear.max(-ellipsoid(p, [76.5, -7.0, -22.0], [6.0, 8.0, 12.0]));
    let hollowed = -join(-bulk, ellipsoid(p, [31.0, 88.0, -17.0], [19.0, 13.0, 11.0]), 7.0);
    let lidded = join(hollowed, ellipsoid(p, [31.0, 65.0, -17.0], [16.0, 14.5, 13.5]), 3.0);
    join(join(join(join(lidded, nose, 6.0), lips, 4.0), chin, 10.0), ear, 4.0)
}

/// The eyes in their fat, the airways, the jaw and the spine.
fn facial_features(p: Point, mut value: f32) -> f32 {
    if p[2] > 4.0 {
        return value;
    }
    let along_nerve = [p[0] - 0.35 * (p[1] - 64.0), p[1], p[2]];
    value = paint(value, 900.0, ellipsoid(along_nerve, [31.0, 52.0, -17.0], [16.0, 23.0, 15.0]));
    value = paint(value, GREY_MATTER, ellipsoid(along_nerve, [31.0, 42.0, -17.0], [2.4, 22.0, 2.4]));
    let eye = ellipsoid(p, [31.0, 64.0, -17.0], [12.0; 3]);
    value = paint(paint(value, MUSCLE, eye), 190.0, eye + 1.2);
    value = paint(value, 560.0, ellipsoid(p, [31.0, 71.5, -17.0], [4.8, 2.2, 4.8]));
    let sinus = ellipsoid(p, [25.0, 56.0, -47.0], [12.0, 16.0, 12.0]);
    let nasal = ellipsoid(p, [5.0, 60.0, -44.0], [3.0, 36.0, 15.0]);
    let throat = ellipsoid(p, [0.0, 20.0, -78.0], [10.0, 6.0, 40.0]);
    value = paint(value, 560.0, ellipsoid(p, [0.0, 50.0, -80.0], [20.0, 23.0, 13.0]));
    value = paint(value, AIR, join(nasal, throat, 8.0).min(sinus));
    let jaw = ellipsoid([p[0], p[1], 0.0], [0.0, 30.0, 0.0], [31.0, 42.0, 30.0]).abs() - 3.5;
    let jaw = jaw.max((p[2] + 80.0).abs() - 16.0).max(32.0 - p[1]);
    let vertebra = ellipsoid([p[0], p[1] - 0.2 * p[2], p[2].rem_euclid(17.0)], [0.0, 15.0, 8.5], [12.0, 8.5, 7.5]);
    let bones = jaw.min(vertebra.max(p[2] + 51.0));
    paint(paint(value, BONE, bones), 640.0, bones + 1.8)
}

/// The upper part of an ellipsoid, on a floor that rises over the eyes, with the temporal lobes below it.
fn cerebrum(p: Point) -> f32 {
    let dome = ellipsoid(p, [0.0, -8.0, 8.0], [62.0, 81.0, 63.0]);
    let floor = -16.0 + 0.5 * (p[1] - 2.0).clamp(0.0, 42.0) - p[2];
    join(-join(-dome, -floor, 10.0), ellipsoid(p, [39.0, -2.0, -16.0], [19.0, 36.0, 18.0]), 6.0)
}

/// The cerebrum, `depth` millimetres below its surface.
fn brain(p: Point, depth: f32, folds: &Folds) -> f32 {
    let mirrored = [p[0].abs(), p[1], p[2]];
    // The hemispheres part everywhere but at the corpus callosum and below it.
    let bridge = ellipsoid([0.0, p[1], p[2]], [0.0, -6.0, 6.0], [30.0, 40.0, 27.0]);
    let fissure = (mirrored[0] - 0.9).max(-bridge);
    let mut below_surface = depth.min(fissure);
    if depth < 28.0 || fissure < 16.0 {
        // Sulci lie on the zeros of a wave field that is drawn out along the radius, so that they run inwards.
        let stretch = 1.0 + 0.011 * depth.min(30.0);
        let field = folds.at([p[0] * stretch, (p[1] + 8.0) * stretch, (p[2] - 8.0) * stretch]);
        let reach = 14.0 + 3.0 * wave(0.021 * p[0] + 0.017 * p[1] + 0.026 * p[2]);
        let sulcus = (4.6 * field.abs() - 0.45).max((depth - reach).min(fissure + 8.0 - reach));
        below_surface = join(below_surface, sulcus, 2.5);
    }
    let mut value = paint(paint(FLUID, GREY_MATTER, -below_surface), WHITE_MATTER, 2.7 - below_surface);
    if depth > 8.0 {
        let thalamus = ellipsoid(mirrored, [10.5, -15.0, 4.0], [9.0, 14.0, 9.0]);
        let putamen = ellipsoid([mirrored[0] + 0.25 * p[1], p[1], p[2]], [26.0, 4.0, 5.0], [5.0, 15.0, 10.0]);
        let caudate = ellipsoid(mirrored, [13.5, 16.0, 12.0], [4.5, 9.0, 8.0]);
        value = paint(value, DEEP_NUCLEI, thalamus.min(putamen).min(caudate));
        let bow = (p[1] + 2.0).powi(2);
        let lateral =
            ellipsoid([mirrored[0] - 0.008 * bow, p[1], p[2] + 0.009 * bow], [6.0, -9.0, 21.0], [5.0, 38.0, 6.5]);
        value = paint(value, FLUID, lateral.min(ellipsoid(p, [0.0, -8.0, 2.0], [1.6, 14.0, 9.0])));
        let lesion = ellipsoid(p, [27.0, 33.0, 24.0], [7.0, 8.0, 7.0]);
        value = paint(paint(value, 960.0, lesion), 340.0, lesion + 2.2);
    }
    value
}

/// Nearly sin(2π·turns), from two parabolas.
#[inline(always)]
fn wave(turns: f32) -> f32 {
    // Adding and taking away 1.5 · 2²³ rounds to the nearest whole number.
    let phase = turns - ((turns + 12_582_912.0) - 12_582_912.0);
    8.0 * phase * (1.0 - 2.0 * phase.abs())
}

/// Plane waves of one wavelength in many directions. The zeros of their sum wind like the folds of the cortex.
struct Folds([[f32; 4]; Self::WAVES]);

impl Folds {
    const WAVES: usize = 16;
    const WAVELENGTH_MM: f32 = 27.0;

    fn new() -> Self {
        let mut random = fastrand::Rng::with_seed(7);
        Self(std::array::from_fn(|index| {
            // The golden angle spreads the directions evenly over a hemisphere.
            let z = (index as f32 + 0.5) / Self::WAVES as f32;
            let (sin, cos) = (TAU * 0.381_966 * index as f32).sin_cos();
            let [x, y, z] =
                [cos * (1.0 - z * z).sqrt(), sin * (1.0 - z * z).sqrt(), z].map(|part| part / Self::WAVELENGTH_MM);
            [x, y, z, random.f32()]
        }))
    }

    /// The sum, scaled to a variance of about 1.
    fn at(&self, p: Point) -> f32 {
        let sum: f32 = self.0.iter().map(|[x, y, z, phase]| wave(x * p[0] + y * p[1] + z * p[2] + phase)).sum();
        sum * (2.0 / Self::WAVES as f32).sqrt()
    }
}
