//! Taps exp(−k²/2σ²) for |k| ≤ floor(4σ + 0.5), normalised, along each axis.

pub(super) mod cpu;
pub(super) mod cuda;
mod matrix;
mod strips;

use super::frames::{self, Mean};
#[cfg(test)]
use super::reference::{Plane, separable};
use super::{Parameter, PlaneFilter, Settings, Spec};

/// sqrt(8 ln 2)
const FWHM_PER_SIGMA: f64 = 2.354_820_045_030_949_3;

pub const GAUSSIAN: Spec = Spec {
    name: "gaussian",
    label: "Gaussian",
    help: "Blurs evenly in all directions",
    key: Some('2'),
    parameters: &[
        Parameter::physical_length("sigma", 128.0, "2")
            .main()
            .also_as("fwhm", FWHM_PER_SIGMA)
            .help("The width of the blur; or give its full width at half maximum, as in fwhm=6mm"),
        Parameter::number(frames::NAME, 0.0, 32.0, "0").help("The width of the blur along time, in frames"),
    ],
    presets: &[],
    filter: &PlaneFilter {
        always_slicewise: false,
        cost: |settings| cost(settings) + along_time(settings).cost(settings),
        cpu: |settings| along_time(settings).on_cpu(cpu::sweeps(settings, 1.0), settings),
        cuda: |settings| along_time(settings).on_cuda(cuda::sweeps(settings), settings),
        #[cfg(test)]
        reference,
    },
};

fn along_time(settings: &Settings) -> Mean {
    Mean { half_taps: half_taps(settings.number(frames::NAME)), rounds: 1 }
}

pub(super) fn radius(sigma: f64) -> usize {
    (4.0 * sigma + 0.5) as usize
}

/// The taps for k = 0 ..= radius. Those for −k are the same.
pub(super) fn half_taps(sigma: f64) -> Vec<f32> {
    let tap = |k: usize| if k == 0 { 1.0 } else { (-0.5 * (k as f64 / sigma).powi(2)).exp() };
    let total = 2.0 * (0..=radius(sigma)).map(tap).sum::<f64>() - 1.0;
    (0..=radius(sigma)).map(|k| (tap(k) / total) as f32).collect()
}

/// The same taps in 65536ths. It rounds their running total instead of each, so that the errors do not add up.
fn in_fixed_point(taps: &[f32]) -> Vec<u16> {
    let (mut exact, mut rounded) = (0.0, 0);
    let outer = taps[1..].iter().rev().map(|&tap| {
        exact += f64::from(tap);
        let total = (exact * 65536.0).round() as u16;
        total - std::mem::replace(&mut rounded, total)
    });
    let mut taps: Vec<u16> = outer.collect();
    taps.push(u16::MAX - (2 * rounded).saturating_sub(1));
    taps.reverse();
    taps
}

pub(super) fn cost(settings: &Settings) -> f64 {
    (settings.length("sigma").iter().map(|&sigma| 2 * radius(sigma) + 4).sum::<usize>() * settings.components) as f64
}

#[cfg(test)]
pub(super) fn reference(settings: &Settings, input: &Plane) -> Plane {
    let sigma = settings.length("sigma");
    let radius = sigma.map(|sigma| (4.0 * sigma + 0.5).floor() as usize);
    separable(input, radius, |axis, k| (-k * k / (2.0 * sigma[axis] * sigma[axis])).exp())
}
