//! The way of each pixel through a volume, for oblique planes and rays. `kernels/frustum.cuh` has the same layout.

use bytemuck::{Pod, Zeroable};
use glam::{DMat3, DVec3};

use super::orientation::Orientation;
use super::pane::middle_of;
use super::viewer::Drawing;
use super::{ClipDirection, Projection, Sampler};

/// Towards the main lamp, which is above the viewer's left shoulder: right, down and inwards.
const LAMP: DVec3 = DVec3::new(-0.45, -0.6, -0.66);
/// How far around a surface its shadow is looked for, as a share of the volume's longest side.
const SHADOW_REACH: f64 = 0.018;
/// The most reads along each side of a pixel of an oblique plane that is zoomed out.
const MOST_READS: f64 = 8.0;

/// Pixel (x, y) of a drawing looks at `origin + x · right + y · down + t · step`, where an oblique plane has t = 0.
///
/// A ray's whole t fall on the slices across the axis that it is nearest to, so a ray along an axis meets every sample.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Frustum {
    pub origin: [f32; 3],
    pub right: [f32; 3],
    pub down: [f32; 3],
    pub step: [f32; 3],
    /// The corners of the box that is seen.
    pub low: [f32; 3],
    pub high: [f32; 3],
    /// No t below near · (x, y, 1) is seen.
    pub near: [f32; 3],
    /// What a central difference along each stored axis adds to the slope, in RAS and per hundredth of the longest side.
    pub slopes: [[f32; 3]; 3],
    /// Unit vectors in RAS: to the viewer, to the lamp, and halfway between.
    pub eye: [f32; 3],
    pub light: [f32; 3],
    pub halfway: [f32; 3],
    /// [`SHADOW_REACH`] in samples.
    pub reach: [f32; 3],
    /// Of a step, in hundredths of the longest side.
    pub length: f32,
    /// The share of the window from which on the volume is solid.
    pub level: f32,
    /// Of the slope from stored to real values.
    pub sign: f32,
}

impl Frustum {
    /// In samples of a copy that is reduced by `factor`, with `stride` slices to a step.
    pub fn new(drawing: &Drawing, factor: usize, stride: f64) -> Self {
        let pane = drawing.pane;
        let header = drawing.header();
        let rays = &drawing.view.rays;
        let orientation = Orientation::of(header);
        let size = DVec3::from(header.size.map(|size| size as f64));
        // Of two samples equally near, the one further along the screen.
        let middle = if drawing.view.sampler == Sampler::Nearest { 0.501 } else { 0.5 };
        let mut origin = DVec3::from(pane.voxel_from_screen(drawing.rect.start.map(|pixel| pixel as f64 + middle)));
        let DMat3 { x_axis: mut right, y_axis: mut down, z_axis: inwards } = pane.steps;
        let axis = inwards.abs().max_position();
        let step = inwards / inwards[axis].abs() * stride;
        let (mut low, mut high, mut near) = (DVec3::splat(-0.5), size - 0.5, DVec3::new(0.0, 0.0, -1e9));
        if pane.projection == Projection::Rays {
            let first = if step[axis] > 0.0 { 0.0 } else { size[axis] - 1.0 };
            origin += step * ((first - origin[axis]) / step[axis]);
            [right, down] = [right, down].map(|sideways| sideways - step * (sideways[axis] / step[axis]));
            let normal = match rays.clip_direction {
                ClipDirection::Screen => None,
                ClipDirection::Sagittal => Some(orientation.stored_from_ras.x_axis),
                ClipDirection::Coronal => Some(orientation.stored_from_ras.y_axis),
                ClipDirection::Axial => Some(orientation.stored_from_ras.z_axis),
            };
            if let Some(normal) = normal {
                let cut = normal.abs() * size * rays.clip;
                let nearer = if step.dot(normal) > 1e-9 { -normal } else { normal };
                if nearer.element_sum() > 0.0 { high -= cut } else { low += cut }
            } else if rays.clip > 0.0 {
                let depth = pane.steps.inverse().row(2);
                let cut = (rays.clip - 0.5) * depth.abs().dot(size) - depth.dot(origin - middle_of(header.size));
                near = DVec3::new(-depth.dot(right), -depth.dot(down), cut) / depth.dot(step);
            }
        }

        let factor = factor as f64;
        let spacing = orientation.spacing;
        let ras_from_stored = orientation.ras_from_stored();
        let hundredth = (size * spacing).max_element() / 100.0;
        let toward = |screen: DVec3| (ras_from_stored * pane.steps * screen).normalize().as_vec3().to_array();
        let vector = |vector: DVec3| (vector / factor).as_vec3().to_array();
        let point = |point: DVec3| vector(point + 0.5 - 0.5 * factor);
        Self {
            origin: point(origin),
            right: vector(right),
            down: vector(down),
            step: vector(step * factor),
            low: point(low),
            high: point(high),
            near: vector(near),
            slopes: [0, 1, 2].map(|axis| vector(ras_from_stored.inverse().row(axis) * hundredth / 2.0)),
            eye: toward(DVec3::NEG_Z),
            light: toward(LAMP),
            halfway: toward(LAMP + DVec3::NEG_Z),
            reach: vector(SHADOW_REACH * 100.0 * hundredth / spacing),
            length: ((ras_from_stored * step).length() * factor / hundredth) as f32,
            level: drawing.view.solid_level() as f32,
            sign: header.scale.slope.signum() as f32,
        }
    }

    /// The most columns of samples that the rays of so many pixels pass between. `None` unless they run along an axis.
    pub fn columns(&self, [width, height]: [usize; 2]) -> Option<usize> {
        let sideways = || (0..3).filter(|&axis| self.step[axis].abs() < 1e-7);
        let spread =
            |axis: usize| self.right[axis].abs() * (width - 1) as f32 + self.down[axis].abs() * (height - 1) as f32;
        (sideways().count() == 2).then(|| sideways().map(|axis| (spread(axis) + 3.01) as usize).product())
    }

    /// The reads across and down a pixel of an oblique plane, whose mean it takes.
    pub fn reads(&self, sampler: Sampler) -> [usize; 2] {
        let most = if sampler == Sampler::Nearest { 1.0 } else { MOST_READS };
        [self.right, self.down]
            .map(|step| (f64::from(glam::Vec3::from(step).length()) - 1e-3).ceil().clamp(1.0, most) as usize)
    }
}
