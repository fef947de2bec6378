//! Non-local means: a mean weighted by w = exp(−max(D − 2·noise², 0)/h²), where D is the mean squared difference between
//! two patches. With `rician` the weights average I², and the result is sqrt(max(mean − 2·noise², 0)), in real units.
//! Where the noise varies, noise² and h² follow its variance around the pixel that is filtered.

mod cpu;
mod cuda;
mod precision;
mod squares;
mod sweep;

use super::noise::{NOISE, NOISE_REGION, RICIAN};
#[cfg(test)]
use super::reference::{Plane, window};
use super::{Parameter, PlaneFilter, Settings, Spec, taps};

use crate::raster::Noise;

pub const NLM: Spec = Spec {
    name: "nlm",
    label: "NLM",
    help: "Non-local means: averages pixels whose surroundings look alike; the best at keeping detail",
    key: Some('4'),
    parameters: &[
        Parameter::intensity("h", "auto")
            .main()
            .automatic(automatic_strength)
            .help("The strength: patches that differ by more than this hardly count"),
        NOISE,
        Parameter::radius("search", 15, "5").in_3d(7, "5").help("How far to look for similar patches"),
        Parameter::radius("patch", 5, "2").in_3d(2, "1").optional().help("The radius of the patches that are compared"),
        RICIAN,
        NOISE_REGION,
    ],
    presets: &[],
    filter: &PlaneFilter {
        always_slicewise: false,
        cost,
        cpu: cpu::passes,
        cuda: cuda::passes,
        #[cfg(test)]
        reference,
    },
};

/// Fitted to the best h on photos and on a brain. The more the noise drowns the picture, the less patches of different
/// things differ for their noise, so the fewer σ are best. Patches of a camera's noise hold fewer independent samples,
/// so their distances scatter more.
fn automatic_strength(settings: &Settings, noise: &Noise) -> f64 {
    let (usual, slope) = match (settings.in_3d(), settings.components) {
        (true, _) => (0.8, 0.22),
        (false, 1) => (0.93, 0.12),
        (false, _) => (0.85, 0.25),
    };
    // Where the noise nears the picture's whole contrast, little detail is left to lose, and more smoothing wins.
    let featureless = (noise.bulk_share / 0.4).clamp(1.0, 1.25);
    let white = usual * featureless * (0.05 / noise.share.clamp(0.03, 0.15)).powf(slope);
    let grainy = 1.15 * (0.05 / noise.share.clamp(0.008, 0.15)).powf(0.3);
    noise.sigma * (white + (noise.grain() / 0.7).min(1.0) * (grainy - white))
}

fn halo(settings: &Settings) -> [usize; 3] {
    std::array::from_fn(|axis| settings.radius("search")[axis] + settings.radius("patch")[axis])
}

fn cost(settings: &Settings) -> f64 {
    taps(settings.radius("search")) * (16 + 3 * settings.components) as f64
}

#[cfg(test)]
fn reference(settings: &Settings, input: &Plane) -> Plane {
    let (h, bias, patch) = (settings.number("h"), 2.0 * settings.number("noise").powi(2), settings.radius("patch"));
    let rician = settings.switch("rician");
    let averaged = input.changed(|value| if rician { (value - settings.zero).powi(2) } else { value });
    let noise = settings.noise();
    input.map(|p| {
        let factor = precision::reference_factor(&noise, input, p, settings.components);
        let bias = bias * factor;
        let mean = averaged.weighted_mean(
            p,
            window(settings.radius("search")).map(|o| {
                let distance = input.patch_distance(p, o, patch, settings.components);
                ((-(distance - bias).max(0.0) / (h * h * factor)).exp(), o)
            }),
        );
        mean.map(
            |mean| if rician { settings.zero + settings.slope.signum() * (mean - bias).max(0.0).sqrt() } else { mean },
        )
    })
}
