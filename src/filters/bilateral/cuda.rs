use std::f64::consts::{LOG2_E, SQRT_2};

use crate::cuda::{Module, module};
use crate::filters::neighbours::{self, Kernels};
use crate::filters::{CudaPass, Settings};

const MODULES: [Module; 2] = [module!("bilateral"), module!("bilateral_holes")];
const BYTES: Module = module!("bilateral_bytes", 70);
/// The `sigma-range` in levels for which the kernel for bytes is accurate. Below it, a whole squared level is too coarse a
/// unit for the spatial term, and above it, that term can outgrow its bits while it still has weight.
const PACKED_RANGE: std::ops::Range<f64> = 2.0..400.0;

pub fn passes(settings: &Settings) -> Vec<CudaPass> {
    let reach = settings.length("sigma-space").map(|sigma| SQRT_2 * sigma);
    let scale = ((LOG2_E / 2.0).sqrt() / settings.number("sigma-range")) as f32;
    let radius = super::radius(settings);
    let (name, rows) = if radius[1] <= 12 { ("bilateral_bytes", 12) } else { ("bilateral_bytes_tall", 8) };
    let packed = PACKED_RANGE.contains(&settings.number("sigma-range")).then_some((BYTES.kernel(name), rows));
    let kernels = Kernels { modules: MODULES, grey: "bilateral_grey", colour: "bilateral_colour", packed };
    vec![neighbours::pass(kernels, radius, reach, scale); settings.count("passes")]
}
