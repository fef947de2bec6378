use std::f64::consts::{LOG2_E, SQRT_2};

use crate::cuda::{Module, module};
use crate::filters::neighbours::{self, Kernels};
use crate::filters::{CudaPass, Settings};

const MODULES: [Module; 2] = [module!("bilateral"), module!("bilateral_holes")];
const BYTES: Module = module!("bilateral_bytes", 70);
/// The `sigma-range` in levels for which `bilateral_bytes_rounded` is accurate. Below it, a whole squared level is too coarse a
/// unit for the spatial term, and above it, that term can outgrow its bits while it still has weight.
const ROUNDED_RANGE: std::ops::Range<f64> = 4.0..400.0;

pub fn passes(settings: &Settings) -> Vec<CudaPass> {
    let reach = settings.length("sigma-space").map(|sigma| SQRT_2 * sigma);
    let scale = ((LOG2_E / 2.0).sqrt() / settings.number("sigma-range")) as f32;
    let radius = super::radius(settings);
    let (names, packed_rows) = match ROUNDED_RANGE.contains(&settings.number("sigma-range")) {
        _ if radius[1] > 12 => (["bilateral_bytes_tall"; 2], 8),
        true => (["bilateral_bytes", "bilateral_bytes_rounded"], 12),
        false => (["bilateral_bytes"; 2], 12),
    };
    let packed = names.map(|name| BYTES.kernel(name));
    let kernels = Kernels { modules: MODULES, grey: "bilateral_grey", colour: "bilateral_colour", packed, packed_rows };
    let (falloff, sharpness) = (neighbours::falloff(radius, reach), scale * scale);
    // `Likeness` of `kernels/bilateral_bytes.cu`. The other kernels take only the scale.
    let rule = [[scale, sharpness, sharpness * 2f32.powi(23)], falloff.map(|falloff| falloff / scale)];
    vec![neighbours::pass(kernels, radius, falloff, rule); settings.count("passes")]
}
