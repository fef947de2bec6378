//! What one ray sees. `kernels/rays.cu` does the same, with the same numbers.

use glam::{Mat3A, Vec3A, Vec4, Vec4Swizzles};

use super::paint::saturate;
use super::voxels::{Voxels, snapped};
use crate::raster::{Region, Sample};
use crate::view::frustum::Frustum;
use crate::view::transfer::{Sums, TRANSFER_ENTRIES};

/// Once this little light gets through, nothing behind is seen.
const OPAQUE: f32 = 0.02;
/// A step that adds less than this to its pixel is not worth six reads for its shading.
const FAINT: f32 = 0.002;
/// The light on what has no surface to shade.
const UNSHADED: f32 = 0.75;

/// The part of a ray within the box and behind the clip plane: start + t · step, for t from `enter` to `leave`.
#[derive(Clone, Copy)]
pub struct Ray {
    start: Vec3A,
    step: Vec3A,
    enter: f32,
    leave: f32,
}

impl Frustum {
    #[inline(always)]
    pub(super) fn start(&self, [x, y]: [f32; 2]) -> Vec3A {
        Vec3A::from(self.origin) + Vec3A::from(self.right) * x + Vec3A::from(self.down) * y
    }

    pub(super) fn ray(&self, pixel: [f32; 2]) -> Option<Ray> {
        let (start, step) = (self.start(pixel), Vec3A::from(self.step));
        let (mut enter, mut leave) = (Vec3A::from(self.near).dot(Vec3A::new(pixel[0], pixel[1], 1.0)), f32::MAX);
        for axis in 0..3 {
            let [low, high] = [self.low[axis], self.high[axis]].map(|side| side - start[axis]);
            if step[axis] != 0.0 {
                let (a, b) = (low / step[axis], high / step[axis]);
                (enter, leave) = (enter.max(a.min(b)), leave.min(a.max(b)));
            } else if low > 0.0 || high < 0.0 {
                return None;
            }
        }
        (enter < leave).then_some(Ray { start, step, enter, leave })
    }
}

impl Ray {
    #[inline(always)]
    fn at(&self, t: f32) -> Vec3A {
        self.start + self.step * t
    }

    /// The whole t after `enter`.
    #[inline(always)]
    fn steps(&self) -> impl Iterator<Item = f32> + use<> {
        (self.enter.floor() as i32 + 1..self.leave.ceil() as i32).map(|t| t as f32)
    }

    /// The stored value whose real value is highest, or NaN where all are missing.
    pub fn maximum<T: Sample>(&self, voxels: &Voxels<T>, sign: f32, nearest: bool) -> f32 {
        let read = |t: f32| sign * voxels.linear(if nearest { snapped(self.at(t)) } else { self.at(t) });
        sign * self.steps().map(read).fold(read(self.enter), f32::max)
    }
}

/// Colour already multiplied by opacity, and the light that gets through.
#[derive(Clone, Copy)]
pub struct Seen {
    pub color: Vec3A,
    pub through: f32,
}

impl Seen {
    pub const NOTHING: Self = Self { color: Vec3A::ZERO, through: 1.0 };

    /// Where a ray enters within the solid, the cut shows the values.
    fn cut_face(color: Vec3A, share: f32) -> Self {
        Self { color: color * (0.2 + 0.8 * saturate(share)), through: 0.0 }
    }
}

/// A band as shares of its window. Missing samples are NaN, and a ray passes through them.
pub struct Field<'a, T> {
    pub frustum: &'a Frustum,
    pub voxels: Voxels<'a, T>,
    pub gain: f32,
    pub offset: f32,
}

impl<T: Sample> Field<'_, T> {
    #[inline(always)]
    fn at(&self, at: Vec3A) -> f32 {
        self.voxels.linear(at) * self.gain + self.offset
    }

    /// For shading, which needs a slope at the edge of a hole too: missing samples count as the window's low end.
    #[inline(always)]
    fn filled(&self, at: Vec3A) -> f32 {
        let [sum, weight] = self.voxels.weighted(at);
        sum * self.gain + weight * self.offset
    }

    /// Two lamps and a highlight, on the surface that the gradient is normal to. Where there is hardly any, no shading.
    fn lit(&self, at: Vec3A, color: Vec3A) -> Vec3A {
        let frustum = self.frustum;
        let differences = Vec3A::AXES.map(|axis| self.filled(at + axis) - self.filled(at - axis));
        let slope = Mat3A::from_cols_array_2d(&frustum.slopes) * Vec3A::from(differences);
        let square = slope.length_squared() + 1e-20;
        let (uphill, sure) = (slope / square.sqrt(), saturate(square * 4e3));
        // A surface that is seen edge-on faces the lower values, whatever the rounding.
        let normal = if uphill.dot(frustum.eye.into()) > 1e-3 { uphill } else { -uphill };
        let diffuse = 0.2 + 0.6 * saturate(normal.dot(frustum.light.into())) + 0.3 * normal.dot(frustum.eye.into());
        let shine = saturate(normal.dot(frustum.halfway.into())).powi(32);
        color * (UNSHADED + sure * (diffuse - UNSHADED)) + 0.16 * sure * shine
    }

    /// The share of the light that reaches a point of a surface, from how much of its surroundings is solid.
    fn exposure(&self, at: Vec3A) -> f32 {
        let around = Region::of_size([3; 3]).voxels().filter(|&corner| corner != [1; 3]);
        let solid = around.map(|corner| {
            let offset = Vec3A::from(corner.map(|step| step as f32 - 1.0)) * Vec3A::from(self.frustum.reach);
            saturate((self.filled(at + offset) - self.frustum.level) * 8.0 + 0.5)
        });
        (1.9 - solid.sum::<f32>() * (1.6 / 26.0)).min(1.0)
    }

    pub fn surface(&self, ray: &Ray, color: Vec3A) -> Seen {
        let (level, share) = (self.frustum.level, self.at(ray.at(ray.enter)));
        if share >= level {
            return Seen::cut_face(color, share);
        }
        let Some(mut inside) = ray.steps().find(|&t| self.at(ray.at(t)) >= level) else { return Seen::NOTHING };
        let mut outside = ray.enter.max(inside - 1.0);
        for _ in 0..6 {
            let middle = 0.5 * (outside + inside);
            *(if self.at(ray.at(middle)) >= level { &mut inside } else { &mut outside }) = middle;
        }
        Seen { color: self.lit(ray.at(inside), color) * self.exposure(ray.at(inside)), through: 0.0 }
    }

    /// A `tint` takes the place of the transfer function's colours.
    pub fn accumulate(&self, ray: &Ray, sums: &Sums, shaded: bool, tint: Option<Vec3A>) -> Seen {
        let index = |share: f32| (saturate(share) * (TRANSFER_ENTRIES - 1) as f32 + 0.5) as i32 as usize;
        let between = |low: usize, high: usize| Vec4::from(sums.entries[high + 1]) - Vec4::from(sums.entries[low]);
        let hue = |sum: Vec4| tint.unwrap_or(Vec3A::from(sum.xyz()) / sum.w);
        let share = self.at(ray.at(ray.enter));
        let first = index(share);
        if shaded && share >= self.frustum.level && between(first, first).w > 0.0 {
            return Seen::cut_face(hue(between(first, first)), share);
        }
        let mut seen = Seen::NOTHING;
        let mut last = (!share.is_nan()).then_some(first);
        let mut exposed = 1.0;
        for t in ray.steps() {
            let share = self.at(ray.at(t));
            if share.is_nan() {
                last = None;
                continue;
            }
            let next = index(share);
            // No values lie between a hole and the sample after it.
            let leaves_hole = last.is_none();
            let from = last.replace(next).unwrap_or(next);
            let (low, high) = (from.min(next), from.max(next));
            let from = from as f32;
            if high < sums.first_seen || between(low, high).w <= 0.0 {
                continue;
            }
            let (sum, span) = (between(low, high), (t - ray.enter).min(1.0));
            let stopped = seen.through * (1.0 - (-sum.w * self.frustum.length * span / (high + 1 - low) as f32).exp());
            // Shading where the step is nearest to the solid's surface leaves no trace of where the steps fall.
            let crossing =
                saturate((self.frustum.level * (TRANSFER_ENTRIES - 1) as f32 - from) / (next as f32 - from + 1e-3));
            let at = ray.at(t - span + span * if leaves_hole { 0.5 } else { crossing });
            let mut color = hue(sum);
            if shaded {
                color = if stopped > FAINT { self.lit(at, color) } else { color * UNSHADED };
                if seen.through >= 0.5 && seen.through - stopped < 0.5 {
                    exposed = self.exposure(at);
                }
            }
            seen = Seen { color: seen.color + color * stopped, through: seen.through - stopped };
            if seen.through <= OPAQUE {
                break;
            }
        }
        Seen { color: seen.color * exposed, ..seen }
    }
}
