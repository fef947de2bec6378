//! Ray casting: a ray for each pixel, or in a draft so few that the volume still follows a drag.

use glam::{Vec3A, Vec4};

use super::grid::Grid;
use super::march::{Field, Ray, Seen};
use super::paint::{Painter, level};
use super::{Pixel, Screen};
use crate::error::Result;
use crate::raster::{Sample, with_samples};
use crate::view::course::Course;
use crate::view::tone::{Band, Paint};
use crate::view::viewer::{Part, host_samples};
use crate::view::{Mode, Quality, Rect, Sampler};

/// The reads that a draft may take on each thread: some tens of milliseconds.
const DRAFT_READS: f64 = 3e6;
/// A draft's slices to a step.
const DRAFT_STRIDE: f64 = 2.0;

pub fn draw(screen: &mut Screen, part: &Part) -> Result<()> {
    let size = part.rect.size();
    let depth = part.header().size.into_iter().fold(1, usize::max) * part.tone.bands.len();
    let excess = (size[0] * size[1] * depth) as f64 / (DRAFT_READS * rayon::current_num_threads() as f64);
    if screen.quality == Quality::Full || excess <= 1.0 {
        return cast(screen, part.rect, part, &Course::new(part, 1, 1.0), 1);
    }
    // Rays are cast at every `gap`th pixel, and one beyond the end.
    let gap = (excess / DRAFT_STRIDE).sqrt().ceil() as usize;
    let [width, height] = size.map(|pixels| (pixels - 1) / gap + 2);
    let mut sparse = vec![[0; 4]; width * height];
    let (rect, course) = (Rect { start: [0; 2], end: [width, height] }, Course::new(part, 1, DRAFT_STRIDE));
    cast(&mut Screen { pixels: &mut sparse, width, ..*screen }, rect, part, &course, gap)?;
    screen.rows(part.rect, |(), y, row| {
        let read = |x: usize, y: usize| Vec4::from(sparse[y * width + x].map(f32::from)) / 255.0;
        let column = |x: usize| read(x, y / gap).lerp(read(x, y / gap + 1), (y % gap) as f32 / gap as f32);
        for (x, run) in row.chunks_mut(gap).enumerate() {
            let (left, right) = (column(x), column(x + 1));
            for (offset, pixel) in run.iter_mut().enumerate() {
                *pixel = left.lerp(right, offset as f32 / gap as f32).to_array().map(level);
            }
        }
    })
}

fn cast(screen: &mut Screen, rect: Rect, part: &Part, course: &Course, gap: usize) -> Result<()> {
    let samples = host_samples(part.held[part.shows.side() as usize])?;
    screen.rows(rect, |painter: &mut Painter, y, row| {
        let rays: Vec<_> = (0..row.len()).map(|x| course.ray([x, y].map(|at| (at * gap) as f32))).collect();
        with_samples!(samples, samples => Caster { part, course, samples }.row(painter, &rays, row));
    })
}

struct Caster<'a, T> {
    part: &'a Part<'a>,
    course: &'a Course,
    samples: &'a [T],
}

impl<T: Sample> Caster<'_, T> {
    fn grid(&self, band: &Band) -> Grid<'_, T> {
        Grid::new(self.part.header(), self.samples, band.sources[0].0, 0)
    }

    fn row(&self, painter: &mut Painter, rays: &[Option<Ray>], row: &mut [Pixel]) {
        let Part { view, tone, backdrop, .. } = self.part;
        if view.mode == Mode::Mip {
            painter.row(self.part, 0, row, |band, values| {
                let (grid, nearest) = (self.grid(&tone.bands[band]), view.sampler == Sampler::Nearest);
                for (value, ray) in values.iter_mut().zip(rays) {
                    *value = ray.map_or(0.0, |ray| ray.maximum(&grid, self.course.sign, nearest));
                }
            });
        }
        for (pixel, ray) in row.iter_mut().zip(rays) {
            match ray {
                None => *pixel = backdrop.pixel(),
                Some(ray) if view.mode != Mode::Mip => *pixel = self.add_bands(ray),
                Some(_) => {}
            }
        }
    }

    /// Casts each band alone, and adds them up.
    fn add_bands(&self, ray: &Ray) -> Pixel {
        let Part { view, tone, tables, backdrop, .. } = self.part;
        let all = tone.bands.iter().fold(Seen::NOTHING, |all, band| {
            let field =
                Field { course: self.course, grid: self.grid(band), gain: band.gain[0], offset: band.offset[0] };
            let seen = match &tables.transfer {
                Some(sums) => field.accumulate(
                    ray,
                    sums,
                    view.rays.shaded,
                    (tone.paint == Paint::Added).then_some(band.color.into()),
                ),
                None => field.surface(ray, band.color.into()),
            };
            Seen { color: all.color + seen.color, through: all.through * seen.through }
        });
        let behind = Vec3A::from(backdrop.color.map(f32::from)) / 255.0;
        (all.color + behind * all.through).extend(1.0).to_array().map(level)
    }
}
