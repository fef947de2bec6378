use std::f64::consts::TAU;

use fastrand::Rng;

use crate::raster::{Header, Raster, SampleType, Scale};

fn normal(random: &mut Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (TAU * random.f64()).cos()
}

/// Each sample from its place, its channel and a source of chance.
fn raster(header: Header, mut value: impl FnMut([f64; 3], usize, &mut Rng) -> f64) -> Raster {
    let (mut raster, mut random) = (Raster::zeroed(header.clone()).unwrap(), Rng::with_seed(7));
    let samples = raster.samples_mut();
    for (frame, channel) in (0..header.frames).flat_map(|frame| (0..header.channels).map(move |c| (frame, c))) {
        for at in header.region().voxels() {
            samples.set(header.index(at, channel, frame), value(at.map(|at| at as f64), channel, &mut random) as f32);
        }
    }
    raster
}

/// Waves, sharp squares and a band of fine stripes.
fn scene([x, y, _]: [f64; 3]) -> f64 {
    let squares = 50.0 * ((x / 21.0).floor() + (y / 17.0).floor()).rem_euclid(2.0);
    let stripes = if y < 50.0 { 30.0 * (2.4 * x).sin() * (2.6 * y).sin() } else { 0.0 };
    100.0 + 25.0 * (x / 9.0).sin() * (y / 13.0).cos() + squares + stripes
}

/// A ball of two tissues in the middle of a 48³ volume.
fn ball(at: [f64; 3]) -> f64 {
    let radius = at.iter().map(|at| (at - 24.0).powi(2)).sum::<f64>().sqrt();
    100.0 * f64::from(radius < 17.0) + 80.0 * f64::from(radius < 8.0)
}

fn rician(signal: f64, sigma: f64, random: &mut Rng) -> f64 {
    (signal + sigma * normal(random)).hypot(sigma * normal(random))
}

#[track_caller]
fn assert_sigma(raster: &Raster, group: usize, expected: f64, tolerance: f64) {
    let noise = raster.noise(group);
    assert!((noise.sigma / expected - 1.0).abs() < tolerance, "{noise:?}, expected {expected}");
}

#[test]
fn white_noise_is_told_from_edges_and_texture() {
    for (sigma, channels) in [(2.0, 1), (10.0, 3), (25.0, 1)] {
        let header = Header { channels, color: channels == 3, ..Header::new([128, 128, 1], SampleType::U8) };
        let noisy = raster(header, |at, _, random| scene(at) + sigma * normal(random));
        assert_sigma(&noisy, 0, sigma, 0.1);
        assert_eq!(noisy.noise(0).grain, 0.0);
    }
}

#[test]
fn rician_noise_is_found_beside_air_and_beside_a_mask() {
    for (sigma, masked) in [(4.0, false), (15.0, false), (4.0, true), (15.0, true)] {
        let noisy = raster(Header::new([48; 3], SampleType::I16), |at, _, random| {
            if masked && ball(at) == 0.0 { 0.0 } else { rician(ball(at), sigma, random) }
        });
        assert_sigma(&noisy, 0, sigma, 0.1);
    }
}

#[test]
fn air_alone_gives_the_sigma_behind_the_magnitudes() {
    assert_sigma(&raster(Header::new([32; 3], SampleType::F32), |_, _, random| rician(0.0, 9.0, random)), 0, 9.0, 0.1);
}

#[test]
fn clipped_highlights_and_shadows_do_not_lower_the_estimate() {
    for gain in [0.15, 1.8] {
        let header = Header::new([128, 128, 1], SampleType::U8);
        assert_sigma(&raster(header, |at, _, random| gain * scene(at) + 20.0 * normal(random)), 0, 20.0, 0.12);
    }
}

#[test]
fn holes_of_nan_are_left_out() {
    for holes in [0.01, 0.3] {
        let noisy = raster(Header::new([96, 96, 1], SampleType::F32), |[x, ..], _, random| {
            if random.f64() < holes { f64::NAN } else { x + 5.0 * normal(random) }
        });
        assert_sigma(&noisy, 0, 5.0, 0.1);
    }
}

#[test]
fn any_shape_has_an_estimate() {
    for size in [[500, 1, 1], [1, 1, 500], [3, 40, 40], [7, 7, 7], [20, 20, 1]] {
        let noisy = raster(Header::new(size, SampleType::F32), |_, _, random| 3e4 + 5.0 * normal(random));
        assert_sigma(&noisy, 0, 5.0, 0.2);
    }
}

#[test]
fn pictures_without_noise_have_none() {
    for size in [[1, 1, 1], [2, 1, 1], [64, 64, 1], [48; 3]] {
        for value in [|_| 0.0, |_| 7.0, |_| f64::NAN, |at| 20.0 + ball(at)] {
            assert_eq!(raster(Header::new(size, SampleType::F32), |at, _, _| value(at)).noise(0).sigma, 0.0);
        }
    }
}

#[test]
fn each_channel_of_a_series_has_its_own_in_stored_units() {
    let scale = Scale { slope: -0.5, intercept: 3.0 };
    let header = Header { channels: 2, frames: 3, scale, ..Header::new([24, 24, 8], SampleType::F32) };
    let noisy = raster(header, |_, channel, random| [1e-20, 1e20][channel] * normal(random));
    assert_sigma(&noisy, 0, 1e-20, 0.1);
    assert_sigma(&noisy, 1, 1e20, 0.1);
}

#[test]
fn noise_that_neighbours_share_is_counted_in_full() {
    // The mean of 2×2 samples of σ 20 has σ 10, and nearly nothing at the finest scale.
    let mut random = Rng::with_seed(3);
    let white: Vec<f64> = (0..161 * 161).map(|_| 20.0 * normal(&mut random)).collect();
    let noisy = raster(Header::new([160, 160, 1], SampleType::U8), |at, _, _| {
        let index = at[1] as usize * 161 + at[0] as usize;
        scene(at) + [0, 1, 161, 162].map(|step| white[index + step]).iter().sum::<f64>() / 4.0
    });
    assert_sigma(&noisy, 0, 10.0, 0.15);
    assert_eq!(noisy.noise(0).grain, 1.0);
}
