//! The filters whose CUDA kernels change with the radius, on pictures that take each kernel several blocks.

use super::inputs::{filled, header, scene};
use super::{assert_accurate, expected, plan, run};
use crate::pipeline::DeviceChoice;
use crate::raster::{Raster, SampleType};

const KINDS: [(usize, SampleType); 4] =
    [(3, SampleType::U8), (1, SampleType::F32), (4, SampleType::U16), (1, SampleType::I16)];

pub fn check(step: &str, raster: &Raster) {
    let plan = plan(&[step], raster);
    assert_accurate(&run(&[step], raster, DeviceChoice::Cuda(0)), &expected(&plan, raster), &plan, raster, step);
}

/// Each step on each size, taking the kinds of picture in turn.
pub fn check_all(steps: impl IntoIterator<Item = String>, sizes: &[[usize; 3]]) {
    for (turn, step) in steps.into_iter().enumerate() {
        for (other, &size) in sizes.iter().enumerate() {
            let (lanes, sample_type) = KINDS[(turn + other) % KINDS.len()];
            check(&step, &scene(header(size, lanes, sample_type), turn as u64));
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_blurs_are_accurate_at_every_size_of_window() {
    let radii = (1..=18).chain([24, 31, 32, 33, 47, 48, 49, 64, 65, 100, 129, 256]);
    let steps = radii.flat_map(|r| [format!("box:radius={r}"), format!("gaussian:sigma={}", f64::from(r) / 4.0)]);
    let others = ["gaussian:sigma=128", "sharpen:sigma=20,amount=3", "box:radius=40x0x1", "box:radius=0x3x70"];
    check_all(steps.chain(others.map(String::from)), &[[2300, 19, 1], [37, 600, 1], [9, 5, 300]]);
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_gaussians_that_go_down_strips_are_accurate() {
    let sigmas = ["0.2x4", "4x0.3", "2", "2.1x0.5x3", "4", "0.5x4.2x2", "7"];
    for (turn, sigma) in sigmas.into_iter().enumerate() {
        let step = format!("gaussian:sigma={sigma}");
        for lanes in [1, 3, 4] {
            check(&step, &scene(header([131 + turn, 97, 1], lanes, SampleType::U8), turn as u64));
        }
        // So many slices make a block go down all of one. Rows of up to 256 fit a block.
        for size in [[5, 70, 700], [[32, 250, 256, 257][turn % 4], 18, 3]] {
            check(&step, &scene(header(size, 1, SampleType::ALL[turn % 4]), turn as u64));
        }
    }
    check("gaussian:sigma=4x4x0", &scene(header([5, 100, 300], 3, SampleType::U8), 1));
    check("gaussian:sigma=0x0x4", &scene(header([1, 2200, 50], 1, SampleType::F32), 1));
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_medians_are_exact_at_every_radius() {
    let flat = (1..=15).map(|r| r.to_string()).chain(["1x0", "0x15", "2x7"].map(String::from));
    check_all(flat.map(|radius| format!("median:radius={radius}")), &[[210, 21, 1], [70, 75, 1]]);
    let deep = ["1", "2", "3", "0x0x3", "3x1x2", "2x2x0"];
    check_all(deep.map(|radius| format!("median:radius={radius}")), &[[200, 11, 3], [25, 23, 27]]);
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_a_median_of_many_equal_samples_is_exact() {
    let raster = filled(
        header([90, 70, 1], 1, SampleType::F32),
        1,
        |[x, ..], _, noise| {
            if x < 50 { 0.0 } else { noise.round() }
        },
    );
    check("median:radius=6", &raster);
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_strong_sharpening_stays_accurate_far_from_zero() {
    let raster = filled(header([70, 40, 1], 1, SampleType::F32), 1, |_, _, noise| 30000.0 + 17.0 * noise);
    check("sharpen:amount=20", &raster);
}
