//! Chooses the sample type and scaling with which a raster is saved, so that nothing is narrowed silently.

use rayon::prelude::*;

use super::{Header, Raster, Sample, SampleType, Samples, Scale, with_samples};

/// Rounding to whole numbers that leaves fewer levels than this counts as a collapse.
const FEWEST_LEVELS: f64 = 64.0;

/// What a file format can hold.
#[derive(Debug, Clone, Copy)]
pub struct Storage {
    pub name: &'static str,
    pub types: &'static [SampleType],
    /// It stores a slope and an intercept.
    pub scaling: bool,
}

impl Storage {
    /// Refuses what can be refused without seeing the samples.
    pub fn check(&self, header: &Header, wanted: Option<SampleType>) -> Result<(), String> {
        let sample_type = wanted.unwrap_or(header.sample_type);
        if self.types.contains(&sample_type) {
            return Ok(());
        }
        let widest = self.types.last().map_or("u8", |sample_type| sample_type.name());
        Err(format!(
            "{} cannot hold {} samples; save as TIFF (.tif), or convert with --type {widest}",
            self.name,
            sample_type.name()
        ))
    }
}

/// How the samples in memory become those of a file.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Conversion {
    pub sample_type: SampleType,
    /// The file's own slope and intercept.
    pub scale: Scale,
    /// From a sample in memory to the file's, before rounding.
    map: Scale,
}

impl Conversion {
    /// `wanted` is the type that the user asked for, and `original` the type before any filter ran.
    pub fn choose(
        raster: &Raster,
        storage: Storage,
        wanted: Option<SampleType>,
        original: SampleType,
    ) -> Result<Self, String> {
        let Header { sample_type, scale, ref metadata, .. } = *raster.header();
        storage.check(raster.header(), wanted)?;
        let real = |sample_type| Self { sample_type, scale: Scale::IDENTITY, map: scale };
        match wanted {
            None if storage.scaling || scale == Scale::IDENTITY => {
                Ok(Self { sample_type, scale, map: Scale::IDENTITY })
            }
            None if real(sample_type).is_exact(raster) => Ok(real(sample_type)),
            None if storage.types.contains(&SampleType::F32) => Ok(real(SampleType::F32)),
            None => Err(format!(
                "{} has no scaling, and the real values do not fit {}; save as NIfTI (.nii.gz) or TIFF (.tif)",
                storage.name,
                sample_type.name()
            )),
            Some(SampleType::F32) => Ok(real(SampleType::F32)),
            Some(wanted) if raster.statistics().non_finite => {
                Err(format!("{} cannot hold NaN or infinite samples; use --type f32", wanted.name()))
            }
            Some(wanted) if metadata.photo => {
                let map = line(original.full_scale(), wanted.full_scale());
                Ok(Self { sample_type: wanted, scale: Scale::IDENTITY, map })
            }
            Some(wanted) if real(wanted).is_exact(raster) => Ok(real(wanted)),
            Some(wanted) if storage.scaling => Ok(Self::with_slope(raster, wanted, original)),
            Some(wanted) => real(wanted).rounded(raster, storage, original),
        }
    }

    /// Keeps the raster's scaling where its samples fit, and otherwise spreads them over the type's range.
    fn with_slope(raster: &Raster, sample_type: SampleType, original: SampleType) -> Self {
        let scale = raster.header().scale;
        let kept = Self { sample_type, scale, map: Scale::IDENTITY };
        if (sample_type == original && kept.fits(raster)) || kept.is_exact(raster) {
            return kept;
        }
        let [min, max] = raster.statistics().all.real_range(scale);
        let [low, high] = sample_type.full_scale();
        let spread = line([low, high], [min, max]);
        // Zero stays exactly zero, as backgrounds and masks need, if that costs no more than about one bit.
        let through_zero = if min < 0.0 { (max / high).max(min.abs() / low.abs()) } else { max / high };
        let (slope, intercept) = match spread.slope {
            0.0 => (1.0, min),
            slope if through_zero <= 2.5 * slope => (through_zero, 0.0),
            slope => (slope, spread.intercept),
        };
        // Files hold both numbers as f32.
        let new = Scale { slope: (slope as f32).max(f32::MIN_POSITIVE).into(), intercept: (intercept as f32).into() };
        let map = Scale { slope: scale.slope / new.slope, intercept: new.stored(scale.intercept) };
        Self { sample_type, scale: new, map }
    }

    /// Accepts rounding to whole real units unless that clips or collapses the values.
    fn rounded(self, raster: &Raster, storage: Storage, original: SampleType) -> Result<Self, String> {
        let [min, max] = raster.statistics().all.real_range(self.map);
        let was_whole = original != SampleType::F32 && self.map.slope.abs() >= 1.0;
        let harm = match self.fits(raster) {
            true if was_whole || max - min >= FEWEST_LEVELS => return Ok(self),
            true => "collapse",
            false => "clip",
        };
        let way = if storage.types.contains(&SampleType::F32) { "use --type f32, or save" } else { "save" };
        Err(format!(
            "values from {} to {} would {harm} as {}, since {} has no scaling; {way} as NIfTI (.nii.gz)",
            min as f32,
            max as f32,
            self.sample_type.name(),
            storage.name
        ))
    }

    fn fits(&self, raster: &Raster) -> bool {
        let [min, max] = raster.statistics().all.real_range(self.map);
        let [low, high] = self.sample_type.full_scale();
        min.round() >= low && max.round() <= high
    }

    fn is_exact(&self, raster: &Raster) -> bool {
        let is_whole = |value: f32| self.map.real(value.into()).fract() == 0.0;
        self.sample_type == SampleType::F32
            || self.fits(raster)
                && with_samples!(raster.samples(), values => values
                    .par_chunks(1 << 16)
                    .all(|chunk| chunk.iter().all(|&value| is_whole(Into::<f32>::into(value)))))
    }

    /// Whether the file's samples are `samples` as they are.
    pub fn changes_nothing(&self, samples: &Samples) -> bool {
        self.map == Scale::IDENTITY && self.sample_type == samples.sample_type()
    }

    /// What one sample in memory becomes in the file.
    pub fn value(&self, sample: f32) -> f32 {
        self.apply(Samples::F32(vec![sample])).get(0)
    }

    /// Converts `samples`, such as one block of a raster.
    pub fn apply(&self, samples: Samples) -> Samples {
        fn convert<S: Sample, T: Sample>(values: &[S], map: Scale) -> Vec<T> {
            values.iter().map(|&value| T::from_f32(map.real(f64::from(value.into())) as f32)).collect()
        }
        if self.changes_nothing(&samples) {
            return samples;
        }
        with_samples!(&samples, values => match self.sample_type {
            SampleType::U8 => Samples::U8(convert(values, self.map)),
            SampleType::U16 => Samples::U16(convert(values, self.map)),
            SampleType::I16 => Samples::I16(convert(values, self.map)),
            SampleType::F32 => Samples::F32(convert(values, self.map)),
        })
    }
}

/// The straight line that takes the ends of `from` to those of `to`.
fn line(from: [f64; 2], to: [f64; 2]) -> Scale {
    let slope = (to[1] - to[0]) / (from[1] - from[0]);
    Scale { slope, intercept: to[0] - slope * from[0] }
}
