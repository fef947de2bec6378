use std::f64::consts::{LOG2_E, SQRT_2};

use crate::cuda::{Kernel, Module, module};
use crate::filters::{CudaPass, Settings, neighbours};

const MODULE: Module = module!("bilateral");
const KERNELS: [Kernel; 2] = [MODULE.kernel("bilateral_grey"), MODULE.kernel("bilateral_colour")];

pub fn passes(settings: &Settings) -> Vec<CudaPass> {
    let reach = settings.length("sigma-space").map(|sigma| SQRT_2 * sigma);
    let scale = ((LOG2_E / 2.0).sqrt() / settings.number("sigma-range")) as f32;
    vec![neighbours::pass(KERNELS, super::radius(settings), reach, scale); settings.count("passes")]
}
