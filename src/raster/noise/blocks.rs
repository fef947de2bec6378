//! Draws 8×8 blocks from the tiles of a plane, and measures each one's energy by band of frequency.

use std::array::from_fn;

use rayon::prelude::*;

use super::OPPONENT;
use super::cosine::{BAND_SIZES, BANDS, COEFFICIENTS, SIDE, Square, energies, transform};
use crate::cpu::vectorized;
use crate::raster::survey::{Tiles, allowance, long_axes};
use crate::raster::{Header, Interval, Raster, Region, with_samples};

/// For a plane with its full allowance.
const BLOCKS: f64 = 17_000.0;
/// How each band counts against flatness. A smooth slope does little harm to the estimate, and fine texture much.
const ROUGHNESS: [f32; BANDS] = [0.1, 0.3, 0.5, 0.8, 1.0, 1.0, 1.0];

/// The first of the fine bands.
const FINE: usize = 4;
/// Noise gives them so many times the variance of the calmest quarter in a few blocks of a thousand.
const TORN: f32 = 5.0;

/// What is kept of a block. Levels are counted from real zero, upward in real units, and are times the drawing's gain.
pub(super) struct Block {
    /// Of its first voxel, in the source.
    pub place: [usize; 3],
    /// Of its first sample, among those drawn from.
    pub index: usize,
    /// The slices of its tile, from its own on.
    pub slices: usize,
    pub mean: f32,
    /// The mean of the darkest quarter.
    pub darkest: f32,
    /// The least and the greatest sample.
    pub ends: [f32; 2],
    /// The share of samples at either end of the range.
    pub clipped: f32,
    /// By half, component (luma, then two of chroma) and band.
    pub energy: [[[f32; BANDS]; 3]; 2],
    /// By half.
    pub roughness: [f32; 2],
    /// A quarter of it is much calmer than its fine bands say. An edge that cuts a corner looks like white noise but for this.
    is_torn: bool,
}

/// Reads blocks of one group of channels.
pub(super) struct Drawing<'a> {
    samples: &'a Raster,
    /// Along a block's rows, its columns, and from one slice to the next.
    strides: [usize; 3],
    /// A power of two that keeps squares within f32, with the sign of the file's slope.
    pub gain: f32,
    /// The stored value of real zero.
    pub zero: f32,
    /// The share of a block's samples that its neighbours do not have too.
    pub independence: f64,
}

/// What a drawing gave.
pub(super) struct Drawn {
    /// Those that may hold noise: finite, and for the most part neither constant nor clipped.
    pub blocks: Vec<Block>,
    /// How many were dropped for a missing sample.
    pub holed: usize,
}

impl<'a> Drawing<'a> {
    /// `header` is the source's.
    pub fn new(header: &Header, samples: &'a Raster) -> Self {
        let own = samples.header();
        Self {
            samples,
            strides: long_axes(header).map(|axis| own.size[..axis].iter().product::<usize>() * own.lanes()),
            gain: header.scale.slope.signum() as f32,
            zero: header.scale.stored(0.0) as f32,
            independence: 1.0,
        }
    }

    pub fn components(&self) -> usize {
        self.samples.header().components()
    }

    pub fn draw(&mut self, header: &Header, tiles: &Tiles<'_>, group: usize, frames: Interval) -> Drawn {
        let axes = long_axes(header);
        let counts = |tile: Region, step: usize| {
            let size = axes.map(|axis| tile.size()[axis]);
            [(size[0] + step).saturating_sub(SIDE) / step, (size[1] + step).saturating_sub(SIDE) / step, size[2]]
        };
        let all =
            |step: usize| counts(tiles.places[0].0, step).iter().product::<usize>() * tiles.places.len() * frames.len();
        let step =
            [2, 3, 4, 5, 6].into_iter().find(|&step| all(step) as f64 <= BLOCKS * allowance(header)).unwrap_or(SIDE);
        self.independence = (1.4 * step as f64 / SIDE as f64).powi(2).min(1.0);

        let own = self.samples.header();
        let mut blocks = Vec::with_capacity(all(step));
        for (frame, &(tile, start)) in
            frames.range().flat_map(|frame| tiles.places.iter().map(move |tile| (frame, tile)))
        {
            let counts = counts(tile, step);
            // Off the grid of a JPEG, whose own blocks have lost most of their noise.
            let first: [usize; 2] = from_fn(|n| (tile.size()[axes[n]].saturating_sub(SIDE) % step).min(1));
            for [across, down, slice] in Region::of_size(counts).voxels() {
                let mut offset = [0; 3];
                offset[axes[0]] = first[0] + across * step;
                offset[axes[1]] = first[1] + down * step;
                offset[axes[2]] = slice;
                let index = own.index(from_fn(|axis| start[axis] + offset[axis]), group * own.lanes(), frame);
                blocks.push(Block::at(from_fn(|axis| tile.start[axis] + offset[axis]), index, counts[2] - slice));
            }
        }

        blocks.par_iter_mut().for_each(|block| {
            block.ends = vectorized!(_ => ends_if_lively(&self.read(block.index)[..self.components()]))
        });
        let holed = blocks.iter().filter(|block| block.ends[0].is_nan()).count();
        blocks.retain(|block| block.ends[0] < block.ends[1]);
        let mut spans: Vec<f32> = blocks.iter().map(|block| block.ends[1] - block.ends[0]).collect();
        if !spans.is_empty() {
            let place = spans.len() * 9 / 10;
            self.gain *=
                (-spans.select_nth_unstable_by(place, f32::total_cmp).1.log2().round()).clamp(-120.0, 120.0).exp2();
        }
        let ends = blocks.iter().fold([f32::MAX, f32::MIN], |[low, high], b| [low.min(b.ends[0]), high.max(b.ends[1])]);
        blocks.par_iter_mut().for_each(|block| vectorized!(_ => self.measure(block, ends)));
        blocks.retain(|block| block.clipped <= 0.5 && (block.roughness[0] + block.roughness[1]).is_finite());
        Drawn { blocks, holed }
    }

    pub fn level(&self, stored: f32) -> f32 {
        (stored - self.zero) * self.gain
    }

    pub fn stored(&self, level: f64) -> f64 {
        level / f64::from(self.gain) + f64::from(self.zero)
    }

    /// The first sample of the block at a place, where the samples are the whole source.
    pub fn index(&self, place: [usize; 3], group: usize, frame: usize) -> usize {
        self.samples.header().index(place, group * self.samples.header().lanes(), frame)
    }

    /// By component, of the block so many slices behind the one that starts at `index`.
    pub fn coefficients(&self, index: usize, slices: usize) -> [[f32; COEFFICIENTS]; 3] {
        vectorized!(_ => self.transform(&self.read(index + slices * self.strides[2])))
    }

    #[inline(always)]
    fn read(&self, index: usize) -> [Square; 3] {
        let ([across, down, _], components) = (self.strides, self.components());
        with_samples!(self.samples.samples(), values => match (across, components) {
            (1, 1) => squares(&values[index..], [1, down], 1),
            (3, 3) => squares(&values[index..], [3, down], 3),
            _ => squares(&values[index..], [across, down], components),
        })
    }

    /// Less the first sample, which keeps f32 precise far from zero.
    #[inline(always)]
    fn transform(&self, planes: &[Square; 3]) -> [[f32; COEFFICIENTS]; 3] {
        let mut spectra = [[0.0; COEFFICIENTS]; 3];
        for (spectrum, plane) in spectra.iter_mut().zip(&planes[..self.components()]) {
            let mut scaled = *plane;
            for value in scaled.as_flattened_mut() {
                *value = (*value - plane[0][0]) * self.gain;
            }
            *spectrum = transform(&scaled);
        }
        if self.components() == 1 {
            return spectra;
        }
        let [red, green, blue] = spectra;
        for (spectrum, [r, g, b]) in spectra.iter_mut().zip(OPPONENT) {
            for index in 0..COEFFICIENTS {
                spectrum[index] = r * red[index] + g * green[index] + b * blue[index];
            }
        }
        spectra
    }

    #[inline(always)]
    fn measure(&self, block: &mut Block, ends: [f32; 2]) {
        let all = self.read(block.index);
        let planes = &all[..self.components()];
        if block.ends[0] == ends[0] || block.ends[1] == ends[1] {
            let samples = planes.as_flattened().as_flattened();
            block.clipped = samples.iter().filter(|value| ends.contains(value)).count() as f32 / samples.len() as f32;
        }
        let (mut quarters, mut variances) = ([0.0; 4], [0.0; 4]);
        for plane in planes {
            for (quarter, (first, mean, variance)) in moments(plane, self.gain).into_iter().enumerate() {
                quarters[quarter] += (self.level(first) + mean) / planes.len() as f32;
                variances[quarter] += variance;
            }
        }
        block.mean = quarters.iter().sum::<f32>() / 4.0;
        block.darkest = quarters.into_iter().fold(f32::MAX, f32::min);
        let [first, last] = block.ends.map(|end| self.level(end));
        block.ends = [first.min(last), first.max(last)];

        // Clipping a share p of normal noise leaves (1 − p)^1.6 of its variance, to within 4% up to a half.
        let unclipping = if block.clipped > 0.0 { (1.0 - block.clipped.min(0.5)).powf(-1.6) } else { 1.0 };
        for (component, coefficients) in self.transform(&all)[..planes.len()].iter().enumerate() {
            for (half, energies) in block.energy.iter_mut().zip(energies(coefficients)) {
                half[component] = energies.map(|energy| unclipping * energy);
            }
        }
        block.roughness = block
            .energy
            .map(|half| half.iter().flat_map(|bands| bands.iter().zip(ROUGHNESS)).map(|(e, w)| e * w).sum());

        let calmest = variances.into_iter().fold(f32::MAX, f32::min);
        let fine: f32 = block.energy.as_flattened().iter().flat_map(|bands| &bands[FINE..]).sum();
        block.is_torn = fine > TORN * calmest * BAND_SIZES[FINE..].iter().sum::<f64>() as f32;
    }
}

impl Block {
    fn at(place: [usize; 3], index: usize, slices: usize) -> Self {
        let energy = [[[0.0; BANDS]; 3]; 2];
        Self {
            place,
            index,
            slices,
            mean: 0.0,
            darkest: 0.0,
            ends: [0.0; 2],
            clipped: 0.0,
            energy,
            roughness: [0.0; 2],
            is_torn: false,
        }
    }

    /// Whether its mean and its spread are as those of the magnitudes of noise alone.
    pub fn is_like_air(&self) -> bool {
        // A detector's pedestal under a few photons can have the same ratio, but never comes near 0.
        let has_ends = self.ends[0] < 0.55 * self.mean && self.ends[1] < 4.0 * self.mean;
        self.clipped < 0.1 && (1.4..2.6).contains(&self.mean_over_spread()) && has_ends
    }

    /// Where the noise is white: whether it is torn, or one half is far rougher than the other, as with an edge through
    /// the middle.
    pub fn has_edge(&self) -> bool {
        let [even, odd] = self.roughness;
        self.is_torn || even.max(odd) > 2.7 * even.min(odd)
    }

    pub fn mean_over_spread(&self) -> f32 {
        self.mean / (self.energy.iter().flat_map(|half| half[0]).sum::<f32>() / (COEFFICIENTS - 1) as f32).sqrt()
    }
}

/// The components of the block that `values` start with.
#[inline(always)]
fn squares<T: Copy + Into<f32>>(values: &[T], [across, down]: [usize; 2], components: usize) -> [Square; 3] {
    let mut planes = [[[0.0; SIDE]; SIDE]; 3];
    for y in 0..SIDE {
        let line = &values[y * down..][..(SIDE - 1) * across + components];
        for (component, plane) in planes[..components].iter_mut().enumerate() {
            for x in 0..SIDE {
                plane[y][x] = line[x * across + component].into();
            }
        }
    }
    planes
}

/// For each quarter: its first sample, and the mean and the variance of what its samples have more, times `gain`.
#[inline(always)]
fn moments(plane: &Square, gain: f32) -> [(f32, f32, f32); 4] {
    const HALF: usize = SIDE / 2;
    let mut moments = [(0.0, 0.0, 0.0); 4];
    for (quarter, moments) in moments.iter_mut().enumerate() {
        let (top, left) = (quarter / 2 * HALF, quarter % 2 * HALF);
        let (first, mut sums, mut squares) = (plane[top][left], [0.0; HALF], [0.0; HALF]);
        for row in &plane[top..top + HALF] {
            for x in 0..HALF {
                let more = (row[left + x] - first) * gain;
                (sums[x], squares[x]) = (sums[x] + more, squares[x] + more * more);
            }
        }
        let mean = sums.iter().sum::<f32>() / 16.0;
        *moments = (first, mean, (squares.iter().sum::<f32>() - 16.0 * mean * mean) / 15.0);
    }
    moments
}

/// The least and the greatest sample. They are NaN if one is missing, and equal if over a quarter of the block is masked,
/// padded or painted.
#[inline(always)]
fn ends_if_lively(planes: &[Square]) -> [f32; 2] {
    let (mut low, mut high, mut finite) = ([f32::MAX; SIDE], [f32::MIN; SIDE], true);
    for row in planes.as_flattened() {
        for x in 0..SIDE {
            finite &= row[x].is_finite();
            low[x] = if row[x] < low[x] { row[x] } else { low[x] };
            high[x] = if row[x] > high[x] { row[x] } else { high[x] };
        }
    }
    if !finite {
        return [f32::NAN; 2];
    }
    // Whether a sample equals the three to its right and below. The last of each row has none to its right.
    const PLACES: usize = SIDE * (SIDE - 1) - 1;
    let mut flat: [u32; PLACES] = from_fn(|at| u32::from(at % SIDE < SIDE - 1));
    for plane in planes {
        let values = plane.as_flattened();
        for (at, flat) in flat.iter_mut().enumerate() {
            let own = values[at];
            *flat &= u32::from((own == values[at + 1]) & (own == values[at + SIDE]) & (own == values[at + SIDE + 1]));
        }
    }
    if 4 * flat.iter().sum::<u32>() as usize > (SIDE - 1).pow(2) {
        return [0.0; 2];
    }
    [low.into_iter().fold(f32::MAX, f32::min), high.into_iter().fold(f32::MIN, f32::max)]
}

/// For rasters too small, or too full of holes, for blocks: σ from the differences of neighbours that are not masked.
pub(super) fn sigma_of_differences(tiles: &Tiles<'_>, group: usize, frames: Interval) -> f64 {
    const MOST: usize = 1 << 16;
    let header = tiles.samples.header();
    let samples = tiles.samples.samples();
    let size = tiles.places[0].0.size();
    let axis = (0..3).rev().max_by_key(|&axis| size[axis]).unwrap_or(0);
    let stride = header.size[..axis].iter().product::<usize>() * header.lanes();
    let firsts = |start: [usize; 3]| Region { start, end: from_fn(|a| start[a] + size[a] - usize::from(a == axis)) };
    let places = frames.range().flat_map(|frame| {
        let voxels = tiles.places.iter().flat_map(move |&(_, start)| firsts(start).voxels());
        voxels.map(move |at| header.index(at, group * header.lanes(), frame))
    });
    let mut differences: Vec<f64> = places
        .flat_map(|start| start..start + header.components())
        .map(|index| [index, index + stride].map(|index| f64::from(samples.get(index))))
        .filter(|pair| pair.iter().all(|&value| value.is_finite() && header.scale.real(value) != 0.0))
        .map(|[a, b]| (a - b).abs())
        .take(MOST)
        .collect();
    differences.sort_by(f64::total_cmp);
    // The median only sets edges aside, at 3σ: between integers it would itself be too coarse.
    let limit = differences.get(differences.len() / 2).map_or(0.0, |median| 3.0 * median / 0.6745);
    differences.retain(|&difference| difference <= limit);
    let energy = differences.iter().fold(0.0, |sum, difference| sum + difference * difference);
    (energy / (2 * differences.len().max(1)) as f64).sqrt()
}
