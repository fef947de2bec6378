//! What is particular to the CPU's filters: their fast paths, their threads and how soon they stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::inputs::{filled, header, scene};
use super::{assert_accurate, expected, plan, run};
use crate::cpu::{self, Cancel, Level};
use crate::error::Error;
use crate::pipeline::{DeviceChoice, Runner};
use crate::raster::{Raster, SampleType};

fn check_at_every_level(step: &str, raster: &Raster) {
    let plan = plan(&[step], raster);
    let expected = expected(&plan, raster);
    for level in Level::supported() {
        let result = cpu::with_level(level, || run(&[step], raster, DeviceChoice::Cpu));
        assert_accurate(&result, &expected, &plan, raster, &format!("{step} with {}", level.name()));
    }
}

#[test]
fn the_small_medians_are_exact_on_wide_rows() {
    for sample_type in SampleType::ALL {
        for (width, lanes) in [(333, 1), (91, 3), (67, 4)] {
            for step in ["median:radius=1", "median:radius=1,mix=0.5", "median:radius=2"] {
                check_at_every_level(step, &scene(header([width, 7, 1], lanes, sample_type), 1));
            }
        }
    }
}

#[test]
fn median_networks_are_exact_for_every_height_of_window() {
    let raster = filled(header([9, 37, 1], 1, SampleType::F32), 2, |_, _, noise| noise);
    for radius in 0..=15 {
        check_at_every_level(&format!("median:radius={}x{radius}", radius % 4), &raster);
    }
}

#[test]
fn eight_bit_blurs_are_accurate_on_either_side_of_their_limits() {
    let raster = scene(header([70, 40, 1], 1, SampleType::U8), 3);
    for step in ["box:radius=128", "box:radius=129", "box:radius=0x3", "gaussian:sigma=12", "gaussian:sigma=12.2"] {
        check_at_every_level(step, &raster);
    }
}

#[test]
fn fixed_point_leaves_flat_areas_as_they_are() {
    // Each slice is one level.
    let raster = filled(header([3, 2, 256], 1, SampleType::U8), 0, |[.., z], _, _| z as f64);
    let boxes = (1..=256).step_by(5).map(|radius| format!("box:radius={radius}"));
    for step in boxes.chain((1..=60).map(|fifths| format!("gaussian:sigma={}", f64::from(fifths) / 5.0))) {
        let result = run(&[format!("{step},slicewise=true")], &raster, DeviceChoice::Cpu);
        assert_eq!(result.samples(), raster.samples(), "{step}");
    }
}

#[test]
fn a_box_leaves_no_trace_beyond_a_bright_area() {
    let bright = |[x, y, _]: [usize; 3], _, noise: f64| if x < 9 && y < 9 { 60000.0 + 10.0 * noise } else { 0.0 };
    let raster = filled(header([40, 40, 1], 1, SampleType::F32), 4, bright);
    let result = run(&["box:radius=3"], &raster, DeviceChoice::Cpu);
    for at in raster.header().region().voxels().filter(|[x, y, _]| *x >= 12 || *y >= 12) {
        assert_eq!(result.value(at, 0, 0), 0.0, "at {at:?}");
    }
}

#[test]
fn many_bilateral_passes_stay_accurate() {
    check_at_every_level("bilateral:radius=2,passes=16", &scene(header([60, 40, 1], 3, SampleType::F32), 1));
}

#[test]
fn extreme_strengths_on_extreme_floats_stay_accurate() {
    for (size, strength) in [(1e-40, "10%"), (1e-28, "1e-60"), (1e36, "1e60")] {
        let raster = filled(header([20, 9, 1], 1, SampleType::F32), 7, |_, _, noise| size * noise);
        for step in ["bilateral:radius=2,sigma-range", "knn:h"] {
            check_at_every_level(&format!("{step}={strength}"), &raster);
        }
    }
}

#[test]
fn many_small_tiles_agree_with_the_formula() {
    for step in ["box", "gaussian:sigma=1", "median", "bilateral:radius=2", "nlm:search=1,patch=1", "quick-nlm"] {
        for size in [[150, 45, 1], [21, 14, 13]] {
            let raster = scene(header(size, 1, SampleType::I16), 5);
            let (plan, result) =
                (plan(&[step], &raster), cpu::with_threads(24, || run(&[step], &raster, DeviceChoice::Cpu)));
            assert_accurate(&result.unwrap(), &expected(&plan, &raster), &plan, &raster, step);
        }
    }
}

#[test]
fn a_heavy_filter_stops_within_a_tile() {
    let raster = scene(header([16, 16, 16], 1, SampleType::F32), 6);
    for step in ["nlm:search=7,patch=2", "bilateral:radius=7"] {
        // One thread makes this one tile, so only the filter's own questions reach this count.
        let asked = Arc::new(AtomicUsize::new(0));
        let cancel = Cancel::when(move || asked.fetch_add(1, Ordering::Relaxed) >= 100);
        let work = || Runner::new(DeviceChoice::Cpu).run(&plan(&[step], &raster), &raster, &cancel).map(drop);
        assert!(matches!(cpu::with_threads(1, work).unwrap(), Err(Error::Cancelled)), "{step}");
    }
}
