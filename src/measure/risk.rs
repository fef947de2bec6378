//! The squared error of a filter f on a crop y: measured against a reference, or estimated from y alone.
//!
//! The estimate is Monte-Carlo SURE (Ramani, Blu and Unser, 2008). Up to a constant the error is ‖f(y) − y‖² plus twice
//! the covariance of f(y) with the noise, and that is b·(f(y + εb) − f(y))/ε for a random b that is like the noise.

use super::crops::Crop;
use crate::error::Result;
use crate::raster::{Noise, Raster, Region, SampleType};

/// ε. Small enough to be a derivative, and large enough to see a filter whose verdicts jump.
const NUDGE: f32 = 0.2;
/// In a camera's noise: the weight of each neighbour in a sample, and the share of the variance that colours have in common.
const GRAIN_SPREAD: f32 = 0.25;
const GRAIN_COMMON: f32 = 0.6;
/// A magnitude is taken for air where its surroundings are below this many σ. Pure air has a mean of 1.25.
const AIR: f32 = 2.5;

pub(super) struct Risk {
    input: Raster,
    /// The samples that count.
    scored: Vec<usize>,
    against: Against,
}

enum Against {
    /// With the limits of the type that the result will have.
    Reference(Raster, [f32; 2]),
    Probe {
        probe: Vec<f32>,
        nudged: Raster,
        /// σ², where the filter takes it off its result, since the input still has it.
        bias: Option<f32>,
    },
}

impl Risk {
    pub fn measured(crop: &Crop, source: &Raster, reference: &Raster) -> Self {
        let header = source.header();
        let (input, clean) = (crop.cut(source, header), crop.cut(reference, header));
        let mut scored = finite_samples(&input, crop.scored());
        scored.retain(|&index| clean.samples().get(index).is_finite());
        let limits = match header.sample_type {
            SampleType::F32 => [f32::MIN, f32::MAX],
            integer => integer.full_scale().map(|limit| limit as f32),
        };
        Self { input, scored, against: Against::Reference(clean, limits) }
    }

    /// `rician` says that the filter removes the bias of magnitudes.
    pub fn estimated(crop: &Crop, source: &Raster, rician: bool, random: &mut fastrand::Rng) -> Self {
        let (header, noise, summary) =
            (source.header(), source.noise(crop.group), source.statistics().groups[crop.group]);
        let input = crop.cut(source, header);
        let mut scored = finite_samples(&input, crop.scored());
        let is_scan = header.is_volume() && !header.color && summary.real_range(header.scale)[0] >= 0.0;
        if rician || is_scan {
            // The formula holds for normal noise, which that of air is far from.
            let real = |index| (header.scale.real(input.samples().get(index).into()) / header.scale.slope.abs()) as f32;
            let local = spread((0..input.samples().len()).map(real).collect(), &input, 1.0);
            let tissue: Vec<usize> =
                scored.iter().copied().filter(|&index| local[index] > 9.0 * AIR * noise.sigma as f32).collect();
            if summary.span() > 12.0 * noise.sigma {
                scored = tissue;
            }
        }

        let (mut probe, mut nudged) = (noise_like(&input, noise, random), input.clone());
        let samples = nudged.samples_mut();
        for (index, step) in probe.iter_mut().enumerate() {
            let value = samples.get(index);
            // A sample that is clipped or masked does not follow the noise.
            let stored = f64::from(value);
            let masked = header.sample_type == SampleType::F32 && header.scale.real(stored) == 0.0;
            if masked || stored == summary.min || stored == summary.max {
                *step = 0.0;
            }
            samples.set(index, value + NUDGE * *step);
        }
        let bias = rician.then_some(noise.sigma.powi(2) as f32);
        Self { input, scored, against: Against::Probe { probe, nudged, bias } }
    }

    /// How often [`Risk::of`] calls the filter.
    pub fn runs(&self) -> usize {
        usize::from(!self.scored.is_empty()) * if matches!(self.against, Against::Probe { .. }) { 2 } else { 1 }
    }

    /// The sum over the scored samples, in stored units.
    pub fn of(&self, mut filter: impl FnMut(&Raster) -> Result<Raster>) -> Result<f64> {
        if self.scored.is_empty() {
            return Ok(0.0);
        }
        let result = filter(&self.input)?;
        let sum = |term: &dyn Fn(usize) -> f64| self.scored.iter().map(|&index| term(index)).sum();
        let at = |raster: &Raster, index: usize| f64::from(raster.samples().get(index));
        Ok(match &self.against {
            Against::Reference(clean, [low, high]) => {
                sum(&|index| (at(&result, index).clamp((*low).into(), (*high).into()) - at(clean, index)).powi(2))
            }
            Against::Probe { probe, nudged, bias } => {
                let (moved, scale) = (filter(nudged)?, self.input.header().scale);
                // The mean of a magnitude A with its noise is close to sqrt(A² + σ²).
                let expected = |stored: f64| match bias {
                    Some(bias) => {
                        scale.stored((scale.real(stored).powi(2) + f64::from(*bias) * scale.slope.powi(2)).sqrt())
                    }
                    None => stored,
                };
                sum(&|index| {
                    let [still, moved] = [&result, &moved].map(|raster| expected(at(raster, index)));
                    (still - at(&self.input, index)).powi(2) + 2.0 * f64::from(probe[index] / NUDGE) * (moved - still)
                })
            }
        })
    }
}

fn finite_samples(raster: &Raster, region: Region) -> Vec<usize> {
    let header = raster.header();
    let indices = region.voxels().flat_map(|at| (0..header.channels).map(move |channel| header.index(at, channel, 0)));
    indices.filter(|&index| raster.samples().get(index).is_finite()).collect()
}

/// Random samples with the strength of the noise, and as alike among neighbours and colours.
fn noise_like(raster: &Raster, noise: Noise, random: &mut fastrand::Rng) -> Vec<f32> {
    let header = raster.header();
    let (weight, common) = (GRAIN_SPREAD * noise.grain as f32, GRAIN_COMMON * noise.grain as f32);
    let size = noise.sigma as f32 / (1.0 + 2.0 * weight * weight);
    let mut draw = |share: f32| if random.bool() { size } else { -size } * share.sqrt();
    let mut values = Vec::with_capacity(header.sample_count());
    for _ in 0..header.region().len() {
        let shared = draw(common);
        values.extend((0..header.channels).map(|_| shared + draw(1.0 - common)));
    }
    spread(values, raster, weight)
}

/// Adds each sample's two neighbours with a weight, along x and then along y. The ends wrap into the next row.
fn spread(values: Vec<f32>, raster: &Raster, weight: f32) -> Vec<f32> {
    let header = raster.header();
    [header.channels, header.channels * header.size[0]].into_iter().fold(values, |values, stride| {
        let near = |index: usize, own: f32| values.get(index).copied().filter(|value| value.is_finite()).unwrap_or(own);
        let spread = |(index, &own): (usize, &f32)| {
            own + weight * (near(index.wrapping_sub(stride), own) + near(index + stride, own))
        };
        values.iter().enumerate().map(spread).collect()
    })
}
