//! ICC profiles, turned into tables that the CPU and the GPU read alike.

use glam::{DMat3, Vec4};
use moxcms::{ColorProfile, DataColorSpace, Layout, TransformOptions};

use crate::raster::Region;

/// Points along each side of the cube, five 8-bit levels apart. `kernels/paint.cuh` has the same number.
const CUBE_SIDE: usize = 52;
/// A profile that moves no colour by more than this is sRGB in other words, and is left out.
const SAME_AS_SRGB: f64 = 1.5 / 255.0;

pub(super) fn srgb_from_linear(light: f64) -> f64 {
    if light <= 0.003_130_8 { 12.92 * light.max(0.0) } else { 1.055 * light.min(1.0).powf(1.0 / 2.4) - 0.055 }
}

/// Linear sRGB for each of `colors`, not yet clipped: the clip is a crease that a table would round off.
fn linear_srgb(profile: &[u8], space: DataColorSpace, layout: Layout, colors: &[f32]) -> Option<Vec<[f32; 4]>> {
    let profile = ColorProfile::new_from_slice(profile).ok().filter(|profile| profile.color_space == space)?;
    // These primaries enclose every visible colour.
    let wide = ColorProfile::new_aces_aces_2065_1_linear();
    let options = TransformOptions { prefer_fixed_point: false, ..TransformOptions::default() };
    let mut light = vec![0.0; colors.len() / layout.channels() * 3];
    profile.create_transform_f32(layout, &wide, Layout::Rgb, options).ok()?.transform(colors, &mut light).ok()?;
    if space == DataColorSpace::Gray {
        return Some(light.chunks(3).map(|light| [light[1]; 4]).collect());
    }
    let narrow = DMat3::from_cols_array_2d(&wide.transform_matrix(&ColorProfile::new_srgb()).v).transpose().as_mat3();
    Some(light.chunks(3).map(|light| (narrow * glam::Vec3::from_slice(light)).extend(0.0).into()).collect())
}

/// The sRGB value of each of `count` evenly spaced greys, unless the profile is unusable or changes nothing.
pub(super) fn grey_curve(profile: &[u8], count: usize) -> Option<Vec<f64>> {
    let greys: Vec<f32> = (0..count).map(|step| step as f32 / (count - 1) as f32).collect();
    let light = linear_srgb(profile, DataColorSpace::Gray, Layout::Gray, &greys)?;
    let curve: Vec<f64> = light.iter().map(|light| srgb_from_linear(light[0].into())).collect();
    curve.iter().zip(greys).any(|(shown, grey)| (shown - f64::from(grey)).abs() > SAME_AS_SRGB).then_some(curve)
}

/// Linear sRGB on a lattice over the file's colours, red fastest, unless the profile is unusable or changes nothing.
pub(super) fn color_cube(profile: &[u8]) -> Option<Vec<[f32; 4]>> {
    let points = Region::of_size([CUBE_SIDE; 3]).voxels();
    let colors: Vec<f32> = points.flatten().map(|step| step as f32 / (CUBE_SIDE - 1) as f32).collect();
    let cube = linear_srgb(profile, DataColorSpace::Rgb, Layout::Rgb, &colors)?;
    let differs = |(light, color): (&[f32; 4], &[f32])| {
        // Beside a bright component, a trace more or less of a dark one is not seen.
        let veil = 0.05 * f64::from(color[0].max(color[1]).max(color[2])).powi(2);
        (0..3).any(|lane| {
            let own = linear_from_srgb(color[lane].into());
            (srgb_from_linear(f64::from(light[lane]) + veil) - srgb_from_linear(own + veil)).abs() > SAME_AS_SRGB
        })
    };
    cube.iter().zip(colors.chunks(3)).step_by(7).any(differs).then_some(cube)
}

fn linear_from_srgb(value: f64) -> f64 {
    if value <= 0.040_45 { value / 12.92 } else { ((value + 0.055) / 1.055).powf(2.4) }
}

/// Interpolates a [`color_cube`] at a colour whose components are 0..1.
#[inline(always)]
pub(super) fn through_cube(cube: &[[f32; 4]], color: [f32; 3]) -> [f32; 4] {
    let at = color.map(|value| value * (CUBE_SIDE - 1) as f32);
    let [r, g, b] = at.map(|at| (at as usize).min(CUBE_SIDE - 2));
    let along_red = |g: usize, b: usize| {
        let first = (b * CUBE_SIDE + g) * CUBE_SIDE + r;
        Vec4::from(cube[first]).lerp(cube[first + 1].into(), at[0] - r as f32)
    };
    let along_green = |b: usize| along_red(g, b).lerp(along_red(g + 1, b), at[1] - g as f32);
    along_green(b).lerp(along_green(b + 1), at[2] - b as f32).into()
}
