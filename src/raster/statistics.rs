//! The range and mean of a raster's samples.

use rayon::prelude::*;

use super::{Header, Raster, Samples, Scale};

/// Independent accumulators, so that the loop vectorises. A multiple of every number of lanes.
const COLUMNS: usize = 48;
/// Samples per task.
const CHUNK: usize = COLUMNS << 12;

/// Of the finite samples, in stored units. Where there are none, all is 0.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct Summary {
    pub min: f64,
    pub max: f64,
    sum: f64,
    pub count: u64,
}

impl Summary {
    /// It has no mean.
    pub fn of_extremes([min, max]: [f64; 2], count: u64) -> Self {
        if count == 0 { Self::default() } else { Self { min, max, sum: f64::NAN, count } }
    }

    pub fn of_all(parts: impl IntoIterator<Item = Self>) -> Self {
        parts.into_iter().fold(Self::default(), Self::join)
    }
    pub fn span(self) -> f64 {
        self.max - self.min
    }

    pub fn mean(self) -> f64 {
        self.sum / self.count.max(1) as f64
    }

    /// The lowest and highest value in real units.
    pub fn real_range(self, scale: Scale) -> [f64; 2] {
        let (a, b) = (scale.real(self.min), scale.real(self.max));
        [a.min(b), a.max(b)]
    }

    /// Of an alpha channel: the greatest opacity, if it varies.
    pub(super) fn varying_opacity(self) -> Option<f32> {
        (self.span() > 0.0 && self.max > 0.0).then_some(self.max as f32)
    }

    pub(super) fn join(self, other: Self) -> Self {
        match (self.count, other.count) {
            (0, _) => other,
            (_, 0) => self,
            (a, b) => Self {
                min: self.min.min(other.min),
                max: self.max.max(other.max),
                sum: self.sum + other.sum,
                count: a + b,
            },
        }
    }
}

/// One pass over all samples.
#[derive(Debug, Clone, PartialEq)]
pub struct Statistics {
    /// Of every sample, alpha included.
    pub all: Summary,
    /// Of each group over all frames. Colour leaves its alpha out.
    pub groups: Vec<Summary>,
    /// Of the last channel.
    pub alpha: Summary,
    /// Some sample is NaN or infinite.
    pub non_finite: bool,
}

impl Statistics {
    /// For samples whose last channel is alpha.
    pub fn varying_opacity(&self) -> Option<f32> {
        self.alpha.varying_opacity()
    }
    pub(super) fn of(raster: &Raster) -> Self {
        let header = raster.header();
        let planes = match raster.samples() {
            Samples::U8(values) => planes(values, header, of_integers),
            Samples::U16(values) => planes(values, header, of_integers),
            Samples::I16(values) => planes(values, header, of_integers),
            Samples::F32(values) => planes(values, header, of_floats),
        };
        let mut groups = vec![Summary::default(); header.groups()];
        for (index, plane) in planes.iter().enumerate() {
            let group = &mut groups[index % header.groups()];
            *group = plane[..header.components()].iter().copied().fold(*group, Summary::join);
        }
        let last_planes = planes.iter().skip(header.groups() - 1).step_by(header.groups());
        let alpha = last_planes.map(|plane| plane[header.lanes() - 1]).fold(Summary::default(), Summary::join);
        let all = planes.into_iter().flatten().fold(Summary::default(), Summary::join);
        Self { all, groups, alpha, non_finite: all.count < header.sample_count() as u64 }
    }
}

/// Of each lane of each plane.
fn planes<T: Sync>(values: &[T], header: &Header, columns: fn(&[T]) -> [Summary; COLUMNS]) -> Vec<[Summary; 4]> {
    let lanes = |chunk: &[T]| {
        let mut lanes = [Summary::default(); 4];
        for (column, summary) in columns(chunk).into_iter().enumerate() {
            lanes[column % header.lanes()] = lanes[column % header.lanes()].join(summary);
        }
        lanes
    };
    let plane = |plane: &[T]| {
        let chunks: Vec<[Summary; 4]> = plane.par_chunks(CHUNK).map(lanes).collect();
        std::array::from_fn(|lane| Summary::of_all(chunks.iter().map(|chunk| chunk[lane])))
    };
    values.par_chunks(header.plane_len()).map(plane).collect()
}

/// A chunk's column of 16-bit numbers adds up within 32 bits.
fn of_integers<T: Copy + Ord + Into<i32>>(values: &[T]) -> [Summary; COLUMNS] {
    let one = |value: T| {
        let value = f64::from(value.into());
        Summary { min: value, max: value, sum: value, count: 1 }
    };
    let (rows, rest) = values.as_chunks::<COLUMNS>();
    let mut columns = std::array::from_fn(|column| rest.get(column).copied().map(one).unwrap_or_default());
    let Some(&first) = rows.first() else { return columns };
    let (mut min, mut max, mut sum) = (first, first, [0i32; COLUMNS]);
    for row in rows {
        for column in 0..COLUMNS {
            (min[column], max[column]) = (min[column].min(row[column]), max[column].max(row[column]));
            sum[column] += row[column].into();
        }
    }
    for (column, summary) in columns.iter_mut().enumerate() {
        let [min, max, sum] = [min[column].into(), max[column].into(), sum[column]].map(f64::from);
        *summary = summary.join(Summary { min, max, sum, count: rows.len() as u64 });
    }
    columns
}

fn of_floats(values: &[f32]) -> [Summary; COLUMNS] {
    let (mut min, mut max) = ([f32::INFINITY; COLUMNS], [f32::NEG_INFINITY; COLUMNS]);
    let (mut sum, mut count) = ([0.0f64; COLUMNS], [0u32; COLUMNS]);
    for row in values.chunks(COLUMNS) {
        for (column, &value) in row.iter().enumerate().take(COLUMNS) {
            let finite = value.is_finite();
            min[column] = if finite & (value < min[column]) { value } else { min[column] };
            max[column] = if finite & (value > max[column]) { value } else { max[column] };
            sum[column] += f64::from(if finite { value } else { 0.0 });
            count[column] += u32::from(finite);
        }
    }
    std::array::from_fn(|column| match count[column].into() {
        0 => Summary::default(),
        count => Summary { min: min[column].into(), max: max[column].into(), sum: sum[column], count },
    })
}

#[cfg(test)]
mod tests {
    use crate::raster::{Header, Raster, SampleType, Samples};

    #[test]
    fn integers_have_the_statistics_of_the_same_floats() {
        let mut random = fastrand::Rng::with_seed(1);
        for width in [1, 15, 16, 17, 70_001] {
            let header = |kind| Header { channels: 3, color: true, ..Header::new([width, 1, 1], kind) };
            let values: Vec<u16> = (0..3 * width).map(|_| random.u16(60_000..)).collect();
            let floats = Raster::new(header(SampleType::F32), Samples::F32(values.iter().map(|&v| v.into()).collect()));
            assert_eq!(Raster::new(header(SampleType::U16), Samples::U16(values)).statistics(), floats.statistics());
        }
    }

    #[test]
    fn alpha_and_nan_stay_out_of_a_colour_range() {
        let header = Header { channels: 4, color: true, alpha: true, ..Header::new([2, 1, 1], SampleType::F32) };
        let raster = Raster::new(header, Samples::F32(vec![2.0, 3.0, f32::NAN, 9.0, 4.0, 5.0, 6.0, -1.0]));
        let statistics = raster.statistics();
        assert_eq!((statistics.groups[0].min, statistics.groups[0].max, statistics.groups[0].mean()), (2.0, 6.0, 4.0));
        assert_eq!((statistics.all.min, statistics.all.max, statistics.non_finite), (-1.0, 9.0, true));
    }
}
