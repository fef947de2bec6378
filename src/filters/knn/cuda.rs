use std::f64::consts::LOG2_E;

use bytemuck::{Pod, Zeroable};

use super::{AGREEING_WEIGHT, SMOOTH_PERCENT};
use crate::cuda::{Module, module};
use crate::filters::neighbours::{self, Kernels};
use crate::filters::{CudaPass, Settings, taps};

const MODULES: [Module; 2] = [module!("knn"), module!("knn_holes")];
const KERNELS: Kernels = Kernels {
    modules: MODULES,
    grey: "knn_grey",
    colour: "knn_colour",
    packed: [module!("knn_bytes", 70).kernel("knn_bytes"); 2],
    packed_rows: 8,
};

/// `Knn` of `kernels/knn.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Knn {
    sharpness: f32,
    lift: f32,
    most_disagreeing: i32,
    keep: f32,
    show_edges: i32,
    paints: [f32; 2],
}

pub fn passes(settings: &Settings) -> Vec<CudaPass> {
    let radius = settings.radius("radius");
    let fewest_agreeing = (f64::from(SMOOTH_PERCENT) * taps(radius) / 100.0).floor() + 1.0;
    let rule = Knn {
        sharpness: (LOG2_E / settings.number("h").powi(2)) as f32,
        lift: -AGREEING_WEIGHT.log2() as f32,
        most_disagreeing: (taps(radius) - fewest_agreeing) as i32,
        keep: settings.number("keep") as f32,
        show_edges: settings.is("show", "edges").into(),
        paints: settings.limits.map(|limit| limit as f32),
    };
    vec![neighbours::pass(KERNELS, radius, neighbours::falloff(radius, radius.map(|r| (2 * r + 1) as f64)), rule)]
}
