//! Puts the frames of a series in order, and finds their geometry.

use anyhow::{Result, ensure};
use dicom_dictionary_std::tags;
use glam::DVec3;

use super::elements::{DataSet, Tag};
use super::pixels::Image;
use crate::formats::affine::{self, Affine, LPS};
use crate::raster::{Geometry, Scale};

/// Positions closer than this along the normal are one slice at several times.
const SAME_PLACE_MM: f64 = 1e-3;
/// So are those closer than this share of a pixel, since scanners round each position anew.
const SAME_PLACE_PIXELS: f64 = 0.02;
/// Gaps that differ by more than this share of their mean are uneven.
const UNEVEN: f64 = 0.02;

/// One frame of one file.
#[derive(Clone, Copy)]
pub struct Slice<'a> {
    pub image: &'a Image,
    pub index: usize,
}

impl<'a> Slice<'a> {
    /// Where `tag` stands: in this frame's functional `group`, in the shared one, or in the file itself.
    pub fn holder(&self, group: Tag, tag: Tag) -> &'a DataSet {
        let set = &self.image.file.set;
        let own = set.items(tags::PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE).get(self.index);
        let groups = own.into_iter().chain(set.items(tags::SHARED_FUNCTIONAL_GROUPS_SEQUENCE));
        groups.flat_map(|groups| groups.items(group)).find(|item| item.bytes(tag).is_some()).unwrap_or(set)
    }

    pub fn number(&self, group: Tag, tag: Tag) -> Option<f64> {
        self.holder(group, tag).number(tag)
    }

    fn numbers<const N: usize>(&self, group: Tag, tag: Tag) -> Option<[f64; N]> {
        self.holder(group, tag).numbers(tag).try_into().ok()
    }

    /// The directions of a row and of a column, in LPS.
    pub fn orientation(&self) -> Option<[DVec3; 2]> {
        let cosines: [f64; 6] = self.numbers(tags::PLANE_ORIENTATION_SEQUENCE, tags::IMAGE_ORIENTATION_PATIENT)?;
        let [row, column] = [0, 3].map(|start| DVec3::from_slice(&cosines[start..]));
        (row.cross(column).length() > 0.5).then_some([row, column])
    }

    fn normal(&self) -> Option<DVec3> {
        self.orientation().map(|[row, column]| row.cross(column).normalize())
    }

    fn position(&self) -> Option<DVec3> {
        let (group, tag, set) = (tags::PLANE_POSITION_SEQUENCE, tags::IMAGE_POSITION_PATIENT, &self.image.file.set);
        let position = DVec3::from_array(self.numbers(group, tag)?);
        if self.index == 0 || !std::ptr::eq(self.holder(group, tag), set) || self.is_cine() {
            return Some(position);
        }
        // One position for many frames: dose grids and nuclear medicine step along the normal.
        let offsets = set.numbers(tags::GRID_FRAME_OFFSET_VECTOR);
        let offset = offsets.get(self.index).map(|offset| offset - offsets[0]);
        Some(position + self.normal()? * offset.unwrap_or(self.index as f64 * self.pitch()))
    }

    fn measure(&self, tag: Tag) -> Option<f64> {
        self.number(tags::PIXEL_MEASURES_SEQUENCE, tag).filter(|length| length.is_normal())
    }

    /// The distance to the next frame, where no position gives it.
    fn pitch(&self) -> f64 {
        self.measure(tags::SPACING_BETWEEN_SLICES).or(self.measure(tags::SLICE_THICKNESS)).unwrap_or(1.0)
    }

    fn is_cine(&self) -> bool {
        self.image.frames > 1
            && [tags::FRAME_TIME, tags::FRAME_TIME_VECTOR].iter().any(|&tag| self.image.file.set.bytes(tag).is_some())
    }

    pub fn scale(&self) -> Scale {
        let number = |tag| self.number(tags::PIXEL_VALUE_TRANSFORMATION_SEQUENCE, tag);
        let slope = number(tags::RESCALE_SLOPE).or(number(tags::DOSE_GRID_SCALING)).filter(|slope| slope.is_normal());
        let scale = Scale { slope: slope.unwrap_or(1.0), intercept: number(tags::RESCALE_INTERCEPT).unwrap_or(0.0) };
        if self.image.channels() == 1 { scale } else { Scale::IDENTITY }
    }

    /// Orders the pictures of one place.
    fn time(&self) -> [i64; 5] {
        let (tag, set) = (tags::TEMPORAL_POSITION_INDEX, &self.image.file.set);
        let index = self.holder(tags::FRAME_CONTENT_SEQUENCE, tag).word(tag).unwrap_or(0);
        let number = |tag| set.number(tag).unwrap_or(0.0) as i64;
        [
            number(tags::ECHO_NUMBERS),
            number(tags::TEMPORAL_POSITION_IDENTIFIER),
            index.into(),
            number(tags::INSTANCE_NUMBER),
            self.index as i64,
        ]
    }
}

/// The slices of every frame in a raster's order.
pub struct Stack<'a> {
    pub slices: Vec<Slice<'a>>,
    pub depth: usize,
    pub geometry: Geometry,
    pub notices: Vec<String>,
}

impl<'a> Stack<'a> {
    pub fn new(images: &'a [Image]) -> Result<Self> {
        let mut slices: Vec<Slice> =
            images.iter().flat_map(|image| (0..image.frames).map(move |index| Slice { image, index })).collect();
        slices.sort_by_cached_key(Slice::time);
        let first = slices[0];
        let is_parallel = |slice: &Slice| same_orientation(slice.orientation(), first.orientation());
        let positions: Option<Vec<DVec3>> =
            slices.iter().map(|slice| slice.position().filter(|_| is_parallel(slice))).collect();
        let (Some(positions), Some(normal)) = (positions, first.normal()) else {
            let unplaced = images.len() > 1 || first.orientation().is_some() && !slices.iter().all(is_parallel);
            return Ok(Self {
                depth: if first.is_cine() { 1 } else { slices.len() },
                geometry: Geometry {
                    spacing_mm: pixel_spacing(first).map(|[x, y]| [x, y, first.pitch().abs()]),
                    ras_from_voxel: None,
                },
                notices: unplaced
                    .then(|| {
                        "the slices have no positions along one axis, so they are in the order of their numbers".into()
                    })
                    .into_iter()
                    .collect(),
                slices,
            });
        };

        // The frames of one file keep their sense, even against the normal.
        let is_reversed =
            images.len() == 1 && (positions[positions.len() - 1] - positions[0]).dot(normal) < -SAME_PLACE_MM;
        let normal = if is_reversed { -normal } else { normal };
        let height = |index: &usize| positions[*index].dot(normal);
        let mut order: Vec<usize> = (0..slices.len()).collect();
        order.sort_by(|a, b| height(a).total_cmp(&height(b)));
        let spacing = pixel_spacing(first);
        let near = spacing.map_or(0.0, |[x, y]| SAME_PLACE_PIXELS * x.min(y)).clamp(SAME_PLACE_MM, 0.02);
        let mut places: Vec<Vec<usize>> =
            order.chunk_by(|a, b| height(b) - height(a) < near).map(<[_]>::to_vec).collect();
        places.iter_mut().for_each(|place| place.sort_unstable());
        let (frames, depth) = (places[0].len(), places.len());
        ensure!(
            places.iter().all(|place| place.len() == frames),
            "its {} pictures do not fill {depth} positions evenly: some are missing or doubled",
            slices.len()
        );

        let origin = positions[places[0][0]];
        let step = match depth {
            1 => normal * first.measure(tags::SLICE_THICKNESS).unwrap_or(first.pitch()).abs(),
            _ => (positions[places[depth - 1][0]] - origin) / (depth - 1) as f64,
        };
        let affine = first
            .orientation()
            .zip(spacing)
            .map(|([row, column], [x, y])| Affine { steps: [row * x, column * y, step], origin });
        let geometry = Geometry {
            spacing_mm: spacing.map(|[x, y]| [x, y, affine::step(step.length()).unwrap_or(1.0)]),
            ras_from_voxel: affine.and_then(|affine| affine.times(LPS).rows()),
        };
        let gaps: Vec<f64> = places.windows(2).map(|pair| height(&pair[1][0]) - height(&pair[0][0])).collect();
        let ordered = (0..frames).flat_map(|frame| places.iter().map(move |place| place[frame]));
        Ok(Self {
            slices: ordered.map(|index| slices[index]).collect(),
            depth,
            geometry,
            notices: [unevenness(&gaps), misfit(&slices, &positions, origin, step)].into_iter().flatten().collect(),
        })
    }

    pub fn time_step_s(&self) -> Option<f64> {
        let set = &self.slices[0].image.file.set;
        let is_dynamic = self.slices.iter().all(|slice| slice.time()[0] == self.slices[0].time()[0]);
        let milliseconds = set.number(tags::FRAME_TIME).or(set.number(tags::REPETITION_TIME).filter(|_| is_dynamic));
        milliseconds.filter(|_| self.slices.len() > self.depth).and_then(|step| affine::step(step / 1e3))
    }
}

pub fn same_orientation(a: Option<[DVec3; 2]>, b: Option<[DVec3; 2]>) -> bool {
    a.zip(b).map_or(a.is_none() && b.is_none(), |(a, b)| a[0].abs_diff_eq(b[0], 1e-2) && a[1].abs_diff_eq(b[1], 1e-2))
}

/// Along x and y. The file gives the distance between rows first.
fn pixel_spacing(slice: Slice) -> Option<[f64; 2]> {
    let [y, x] = slice.numbers(tags::PIXEL_MEASURES_SEQUENCE, tags::PIXEL_SPACING)?;
    Some([affine::step(x)?, affine::step(y)?])
}

fn unevenness(gaps: &[f64]) -> Option<String> {
    let (least, most) = (gaps.iter().copied().reduce(f64::min)?, gaps.iter().copied().reduce(f64::max)?);
    let mean = gaps.iter().sum::<f64>() / gaps.len() as f64;
    // Positions are often written with two decimals.
    (most - least > (UNEVEN * mean).max(0.0201)).then(|| {
        format!("uneven gaps between slices, from {least:.2} to {most:.2} mm; slices may be missing, and their mean spacing of {mean:.2} mm is used")
    })
}

/// The notice for slices that no one grid holds, although they are parallel.
fn misfit(slices: &[Slice], positions: &[DVec3], origin: DVec3, step: DVec3) -> Option<String> {
    let [x, y] = pixel_spacing(slices[0])?;
    let differs = |other: [f64; 2]| (other[0] / x - 1.0).abs().max((other[1] / y - 1.0).abs()) > 1e-3;
    if slices.iter().copied().filter_map(pixel_spacing).any(differs) {
        return Some(format!("the slices differ in their pixel spacing, and {x} by {y} mm is used for all"));
    }
    let shift = positions.iter().map(|&position| (position - origin).reject_from(step).length()).fold(0.0, f64::max);
    (shift > x.min(y) / 2.0)
        .then(|| format!("slices are shifted sideways by up to {shift:.2} mm, and are stacked as if they were not"))
}
