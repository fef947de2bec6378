//! The samplers along one axis: which samples a pixel reads, and with what weights.

use std::ops::Range;

use super::Sampler;
use crate::raster::Region;

/// Rounding errors in a position stay below this, so that it can settle ties.
pub(super) const TIE: f64 = 1e-6;

/// A row or column of pixels on its way along a stored axis. Pixel j reads position `first + j * step`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Walk {
    pub axis: usize,
    /// Samples along the axis.
    pub size: usize,
    pub first: f64,
    pub step: f64,
    /// Pixels.
    pub count: usize,
}

impl Sampler {
    /// What blends two slices.
    pub(super) fn across_slices(self) -> Self {
        if self == Self::Nearest { self } else { Self::Bilinear }
    }

    /// The samples that a slice reads: across, down and through it.
    pub(super) fn region(self, walks: [Walk; 3]) -> Region {
        let mut region = Region::default();
        for (walk, sampler) in walks.into_iter().zip([self, self, self.across_slices()]) {
            let reach = walk.reach(sampler);
            (region.start[walk.axis], region.end[walk.axis]) = (reach.start, reach.end);
        }
        region
    }

    /// The weight of a sample at a distance from the position, unless zoomed out.
    fn weight(self, distance: f64) -> f64 {
        let (d, cube) = (distance.abs(), |x: f64| x.max(0.0).powi(3));
        match self {
            Self::Nearest => 1.0,
            Self::Bilinear => 1.0 - d,
            Self::Bicubic | Self::FastBicubic => (cube(2.0 - d) - 4.0 * cube(1.0 - d)) / 6.0,
            Self::CatmullRom if d < 1.0 => (1.5 * d - 2.5) * d * d + 1.0,
            Self::CatmullRom => -0.5 * (d - 1.0) * (d - 2.0) * (d - 2.0),
        }
    }
}

impl Walk {
    /// Whether a pixel covers more than one sample, and so takes their mean.
    pub fn averages(self, sampler: Sampler) -> bool {
        sampler != Sampler::Nearest && self.step.abs() > 1.0 + TIE
    }

    /// The same pixels on a copy in which each sample is the mean of `factor`.
    pub fn reduced(self, factor: usize) -> Self {
        let (size, factor) = (self.size.div_ceil(factor), factor as f64);
        Self { size, first: (self.first + 0.5) / factor - 0.5, step: self.step / factor, ..self }
    }

    fn position(self, pixel: usize) -> f64 {
        self.first + pixel as f64 * self.step
    }

    /// The first and last sample with any weight in a pixel. They may lie beyond the edge.
    fn support(self, sampler: Sampler, pixel: usize) -> [isize; 2] {
        let at = self.position(pixel);
        let radius = match sampler {
            // Of two samples equally near, the one further along the screen.
            Sampler::Nearest => return [(at + 0.5 + TIE.copysign(self.step)).floor() as isize; 2],
            _ if self.averages(sampler) => (self.step.abs() + 1.0) / 2.0,
            Sampler::Bilinear => 1.0,
            _ => 2.0,
        };
        [(at - radius + TIE).ceil() as isize, (at + radius - TIE).floor() as isize]
    }

    fn clamped(self, sample: isize) -> usize {
        sample.clamp(0, self.size as isize - 1) as usize
    }

    /// The samples that all the pixels read.
    pub fn reach(self, sampler: Sampler) -> Range<usize> {
        let (a, b) = (self.support(sampler, 0), self.support(sampler, self.count - 1));
        self.clamped(a[0].min(b[0]))..self.clamped(a[1].max(b[1])) + 1
    }

    pub fn taps(self, sampler: Sampler) -> Taps {
        let supports: Vec<[isize; 2]> = (0..self.count).map(|pixel| self.support(sampler, pixel)).collect();
        let reach = self.reach(sampler);
        let width = supports.iter().map(|&[low, high]| self.clamped(high) - self.clamped(low) + 1).max().unwrap_or(1);
        let mut taps = Taps { starts: Vec::new(), weights: vec![0.0; width * self.count], width, reach };
        for (pixel, [low, high]) in supports.into_iter().enumerate() {
            let (at, half) = (self.position(pixel), self.step.abs() / 2.0);
            let weight = |sample: usize, beyond: isize| match self.averages(sampler) {
                // The part of the pixel that the sample covers. An edge sample goes on for ever.
                true => {
                    let from = if sample == 0 { f64::MIN } else { sample as f64 - 0.5 };
                    let to = if sample + 1 == self.size { f64::MAX } else { sample as f64 + 0.5 };
                    ((at + half).min(to) - (at - half).max(from)) / (2.0 * half)
                }
                false => sampler.weight(beyond as f64 - at),
            };
            let samples = match self.averages(sampler) {
                true => self.clamped(low) as isize..=self.clamped(high) as isize,
                false => low..=high,
            };
            let start = self.clamped(low).min(taps.reach.end - width);
            for sample in samples {
                let inside = self.clamped(sample);
                taps.weights[pixel * width + inside - start] += weight(inside, sample) as f32;
            }
            taps.starts.push(start);
        }
        taps
    }
}

/// For each pixel, the weights of `width` samples from its start on, all within `reach`.
#[derive(Debug, Clone)]
pub(super) struct Taps {
    pub starts: Vec<usize>,
    pub weights: Vec<f32>,
    pub width: usize,
    pub reach: Range<usize>,
}

impl Taps {
    /// The samples that count in a pixel, and their weights.
    pub fn of(&self, pixel: usize) -> impl Iterator<Item = (usize, f32)> {
        let weights = self.weights[pixel * self.width..][..self.width].iter().copied();
        (self.starts[pixel]..).zip(weights).filter(|&(_, weight)| weight != 0.0)
    }
}
