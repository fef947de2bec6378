//! Planes at any angle.

use glam::Vec3A;

use super::Screen;
use super::grid::{Grid, snapped};
use super::paint::Painter;
use crate::error::Result;
use crate::raster::{Sample, with_samples};
use crate::view::course::Course;
use crate::view::viewer::{Part, host_samples};
use crate::view::{Edge, Sampler};

pub fn draw(screen: &mut Screen, part: &Part) -> Result<()> {
    let course = Course::new(part, 1, 1.0);
    let samples = [host_samples(part.held[0])?, host_samples(part.held[1])?];
    let bands: Vec<_> = part.tone.bands.iter().chain(&part.tone.alpha).collect();
    screen.rows(part.rect, |painter: &mut Painter, y, row| {
        let width = row.len();
        painter.row(part, y, row, |band, values| {
            values.fill(0.0);
            let stride = values.len() / width;
            for &(source, weight) in &bands[band].sources {
                for lane in 0..source.lanes {
                    with_samples!(samples[source.side as usize], samples => {
                        let grid = Grid::new(part.held[source.side as usize].header, samples, source, lane);
                        for (x, value) in values[lane..].iter_mut().step_by(stride).enumerate() {
                            *value += weight * mean(part, &course, &grid, [x, y]);
                        }
                    });
                }
            }
        });
        for (x, pixel) in row.iter_mut().enumerate().filter(|_| part.view.edge == Edge::Blank) {
            let at = course.start([x as f32, y as f32]);
            if at.cmplt(course.low.into()).any() || at.cmpgt(course.high.into()).any() {
                *pixel = part.backdrop.pixel();
            }
        }
    })
}

fn mean<T: Sample>(part: &Part, course: &Course, grid: &Grid<T>, pixel: [usize; 2]) -> f32 {
    let reads = course.reads(part.view.sampler);
    let within = |axis: usize, read: usize| pixel[axis] as f32 + (read as f32 + 0.5) / reads[axis] as f32 - 0.5;
    let read = |at: Vec3A| {
        let at = if part.view.sampler == Sampler::Nearest { snapped(at) } else { at };
        if part.view.edge == Edge::Wrap { grid.wrapped(at) } else { grid.linear(at) }
    };
    let row = |j| (0..reads[0]).map(|i| read(course.start([within(0, i), within(1, j)]))).sum::<f32>();
    (0..reads[1]).map(row).sum::<f32>() / (reads[0] * reads[1]) as f32
}
