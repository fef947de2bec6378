//! The weighted means on CUDA: each of their kernels, and windows that are staged in several parts.

use super::inputs::{filled, header, scene};
use super::radii::{check, check_all};
use super::{expected, plan, run};
use crate::pipeline::DeviceChoice;
use crate::raster::{Header, SampleType, Scale};

#[test]
#[ignore = "needs a GPU"]
fn gpu_bilateral_and_knn_are_accurate_at_every_radius() {
    let bilateral = (1..=25).map(|r| format!("bilateral:radius={r},sigma-space=15"));
    let knn = (1..=15).map(|r| format!("knn:radius={r}"));
    check_all(bilateral.chain(knn), &[[37, 11, 1], [9, 35, 1]]);
    let deep = ["bilateral:radius=7x1x3,sigma-space=2x0x5", "bilateral:radius=0x0x7", "knn:radius=2x7x1,show=edges"];
    check_all(deep.map(String::from), &[[35, 9, 6], [5, 34, 9]]);
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_nlm_is_accurate_with_every_patch() {
    let flat = ["0", "1", "2", "3", "4", "5", "5x0", "1x5"].map(|patch| (patch, [70, 35, 1]));
    let deep = ["1", "2", "2x2x0", "2x2x1", "1x0x1", "0x2x1", "0x0x2"].map(|patch| (patch, [33, 35, 4]));
    for (patch, size) in flat.into_iter().chain(deep) {
        for (lanes, sample_type) in [(1, SampleType::U16), (3, SampleType::U8), (4, SampleType::F32)] {
            for rician in [false, true] {
                let step = format!("nlm:h=15%,noise=4%,search=1,patch={patch},rician={rician}");
                check(&step, &scene(header(size, lanes, sample_type), 1));
            }
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_nlm_is_accurate_with_every_search() {
    let flat = (1..=15).map(|r| r.to_string()).chain(["0x15", "15x0"].map(String::from));
    check_all(flat.map(|search| format!("nlm:h=20%,noise=0,search={search},patch=1")), &[[19, 7, 1], [6, 18, 1]]);
    let deep = [("7x1x1", 1), ("0x7x1", 2), ("1x0x7", 1)];
    let steps = deep.map(|(search, patch)| format!("nlm:h=20%,noise=0,search={search},patch={patch}"));
    check_all(steps, &[[9, 9, 9]; 2]);
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_nlm_with_a_tiny_strength_takes_exactly_the_patches_within_the_noise() {
    for lanes in [1, 3] {
        let raster = filled(header([60, 30, 1], lanes, SampleType::U8), 2, |_, _, noise| 100.0 + 10.0 * noise);
        check("nlm:h=0.000001,noise=10,search=2,patch=1", &raster);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_bytes_stay_accurate_at_the_ends_of_the_range_of_strengths() {
    let stripes = filled(header([40, 20, 1], 3, SampleType::U8), 1, |[x, ..], _, _| 255.0 * (x % 2) as f64);
    let faint = filled(header([40, 20, 1], 3, SampleType::U8), 2, |_, _, noise| 100.0 + 2.0 * noise);
    for raster in [stripes, faint] {
        for strength in [0.3, 1.0, 4.0, 50.0, 130.0, 399.0, 5000.0] {
            check(&format!("bilateral:sigma-range={strength},sigma-space=1"), &raster);
            for (patch, noise) in [(3, 0.0), (5, 1.3), (2, 200.0)] {
                check(&format!("nlm:h={strength},noise={noise},search=2,patch={patch}"), &raster);
            }
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_nlm_on_two_slices_at_once_is_accurate() {
    for (turn, search) in ["2", "7x1x0", "0x7x1", "1x0x7"].into_iter().enumerate() {
        let raster = scene(header([33, 35, 3 + turn], 1, SampleType::U16), turn as u64);
        for rest in ["h=15%,noise=4%", "h=9%,noise=4%,rician=true", "h=0.2%,noise=4%"] {
            check(&format!("nlm:search={search},patch=1,{rest}"), &raster);
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_rician_means_stay_accurate_far_from_zero() {
    for (slope, intercept) in [(1.0, 0.0), (-2.0, 90000.0), (1.0, -29945.0)] {
        let scaled = Header { scale: Scale { slope, intercept }, ..header([12, 9, 7], 1, SampleType::F32) };
        let raster = filled(scaled, 3, |_, _, noise| 30000.0 + 17.0 * noise);
        check("nlm:h=30,noise=5,search=5,patch=1,rician=true", &raster);
    }
}

/// A pixel that hangs between two flat areas magnifies the rounding of f32 between the passes a thousand times and
/// more, however exact each pass is. Those are so rare that it takes a picture of some size to meet one.
#[test]
#[ignore = "needs a GPU"]
fn gpu_sixteen_bilateral_passes_stay_accurate_on_a_whole_picture() {
    let steps = ["bilateral:passes=16"];
    // Grey, and the first pass over 8-bit colour, have kernels of their own.
    for (size, lanes, sample_type, rounding) in [
        ([640, 480, 1], 3, SampleType::F32, 0.0),
        ([400, 300, 1], 1, SampleType::U16, 0.5),
        ([400, 300, 1], 3, SampleType::U8, 0.5),
    ] {
        let raster = scene(header(size, lanes, sample_type), 1);
        let (result, expected) =
            (run(&steps, &raster, DeviceChoice::Cuda(0)), expected(&plan(&steps, &raster), &raster));
        let error = |index: usize| (f64::from(result.samples().get(index)) - expected[index][0]).abs() - rounding;
        let [rare, none] = [1e-4, 1e-3]
            .map(|share| share * raster.range(0))
            .map(|limit| (0..expected.len()).map(error).filter(|error| error.is_nan() || *error > limit).count());
        assert!(
            rare <= expected.len() / 50_000 && none == 0,
            "{sample_type:?}: {rare} beyond 1e-4, {none} beyond 1e-3"
        );
    }
}
