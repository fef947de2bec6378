//! Launches `kernels/gaussian_matrix.cu`, which filters 8-bit samples on the tensor cores.

use super::{half_taps, in_fixed_point};
use crate::cuda::{Gpu, Grid, Module, module};
use crate::error::Result;
use crate::filters::device::KernelJob;
use crate::filters::separable::strip_steps;
use crate::filters::{CudaJob, bytes};

const MODULE: Module = module!("gaussian_matrix", 80);
/// As in the kernel.
const STEP: usize = 32;
const WIDTH: usize = 256;
const BLOCKS: usize = 2;
const ACROSS_BYTES: usize = 4 + 2 * (10 * STEP + 4);
const DOWN_BYTES: usize = 4 + 2 * (4 * STEP + 4);
const MAX_RADIUS: usize = 32;
/// Below this sum of the two radii, `kernels/separable_bytes.cu` is quicker.
const LEAST_RADII: usize = 15;

/// The taps along one axis, from k = −radius on, each as its signed low digit and its high one.
struct Digits(Vec<[u8; 2]>);

impl Digits {
    fn new(sigma: f64) -> Option<Self> {
        let half = in_fixed_point(&half_taps(sigma));
        let taps = half.iter().rev().chain(&half[1..]);
        let digits = taps.map(|&tap| Some([tap as u8, (tap.checked_add(128)? >> 8) as u8]));
        (1..=MAX_RADIUS).contains(&(half.len() - 1)).then(|| digits.collect::<Option<_>>().map(Self))?
    }

    fn radius(&self) -> usize {
        self.0.len() / 2
    }

    /// `Band` of the kernel, with the first tap at `first` and the others `apart`.
    fn band<const BYTES: usize>(&self, first: usize, apart: usize) -> [u8; BYTES] {
        let mut band = [0; BYTES];
        let (steps, digits) = band.split_at_mut(4);
        steps.copy_from_slice(&((first + 2 * self.radius() * apart + STEP).div_ceil(STEP) as u32).to_ne_bytes());
        let (lows, highs) = digits.split_at_mut(digits.len() / 2);
        for (place, &[low, high]) in (STEP + first..).step_by(apart).zip(&self.0) {
            (lows[place], highs[place]) = (low, high);
        }
        band
    }
}

pub struct Matrices {
    across: Digits,
    down: Digits,
}

impl Matrices {
    /// `None` if a bell is too wide for the kernel or so narrow that its peak has no digits, or if they do not repay it.
    pub fn new([across, down, _]: [f64; 3]) -> Option<Self> {
        let (across, down) = (Digits::new(across)?, Digits::new(down)?);
        (across.radius() + down.radius() >= LEAST_RADII).then_some(Self { across, down })
    }

    /// `None` unless the job and the card suit the kernel.
    pub fn launch(&self, job: CudaJob, gpu: &Gpu) -> Option<Result<()>> {
        let width = bytes::row_bytes(&job).filter(|_| gpu.capability() >= 80)?;
        let ([_, height, depth], lanes) = (job.region.size(), job.target.lanes);
        let reach = self.across.radius() * lanes;
        let margin = reach.next_multiple_of(4);
        let (across, down) =
            (self.across.band::<ACROSS_BYTES>(margin - reach, lanes), self.down.band::<DOWN_BYTES>(0, 1));

        let steps = strip_steps(gpu, BLOCKS, width.div_ceil(WIDTH) * depth, height.div_ceil(STEP));
        let grid = Grid::covering([width, height, depth], [WIDTH, STEP * steps, 1], [WIDTH, 1, 1]);
        let strips = [margin, self.down.radius(), steps].map(|count| count as i32);
        let name = if 2 * self.down.radius() <= STEP { "gaussian_matrix" } else { "gaussian_matrix_tall" };
        Some(gpu.launch(MODULE.kernel(name), grid, &[&KernelJob::from(job), &strips, &across, &down]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ONE: i32 = 1 << 16;

    #[test]
    fn the_digits_add_up_to_one_and_each_is_near_its_tap() {
        for sigma in [0.3, 1.0, 2.5, 4.0, 8.0] {
            let (digits, exact) = (Digits::new(sigma).unwrap(), half_taps(sigma));
            let taps: Vec<i32> =
                digits.0.iter().map(|&[low, high]| 256 * i32::from(high) + i32::from(low as i8)).collect();
            assert_eq!(taps.iter().sum::<i32>(), ONE);
            for (place, &tap) in taps.iter().enumerate() {
                assert!((tap as f32 - exact[place.abs_diff(digits.radius())] * ONE as f32).abs() <= 1.01, "{sigma}");
            }
        }
        assert!([0.0, 0.2, 8.2].iter().all(|&sigma| Digits::new(sigma).is_none()));
    }
}
