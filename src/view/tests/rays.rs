use super::{Picture, gpu, noise, photo, raster};
use crate::cpu::Cancel;
use crate::error::Error;
use crate::pipeline::Device;
use crate::raster::{Header, Raster, SampleType, Scale};
use crate::view::state::Rays;
use crate::view::{Choice, ClipDirection, Compare, Mode, Quality, Sampler, Section, Stop, Transfer, View, Viewer};

/// Falls evenly from 1 in the middle to 0 at 12 mm from it, on voxels of 1 × 1 × 2 mm.
fn ball(channels: usize) -> Raster {
    let mut header = Header { channels, ..photo([25, 25, 13], SampleType::F32, 1) };
    header.geometry.spacing_mm = Some([1.0, 1.0, 2.0]);
    raster(header, |[x, y, z], channel| {
        (1.0 - (x as f64 - 12.0 - 3.0 * channel as f64).hypot(y as f64 - 12.0).hypot(2.0 * z as f64 - 12.0) / 12.0)
            .max(0.0)
    })
}

on_both!(a_projection_is_the_maximum_along_its_axis, gpu_a_projection_is_the_maximum_along_its_axis, |device| {
    for slope in [1.0, -1.0] {
        let scale = Scale { slope, intercept: 127.5 - slope * 127.5 };
        let source = noise(Header { scale, ..photo([7, 6, 5], SampleType::U8, 3) }, 1);
        // A cut halfway passes through the middle slice.
        for (clip, clip_direction, first) in
            [(0.0, ClipDirection::Screen, 0), (0.5, ClipDirection::Screen, 2), (0.5, ClipDirection::Axial, 2)]
        {
            let view =
                View { mode: Mode::Mip, rays: Rays { clip, clip_direction, ..Rays::default() }, ..View::default() };
            for ([x, y], pixel) in Picture::of(device, &source, &view).pixels() {
                let most = |channel| (first..5).map(|z| source.value([x, y, z], channel, 0) as u8).max().unwrap();
                assert_eq!(pixel[..3], [0, 1, 2].map(most));
            }
        }
    }
});

on_both!(
    an_isosurface_of_a_ball_is_round_from_everywhere,
    gpu_an_isosurface_of_a_ball_is_round_from_everywhere,
    |device| {
        let source = ball(1);
        for orbit in [[0.0, 0.0], [40.0, 25.0], [-100.0, -70.0]] {
            let rays = Rays { orbit, iso_level: 0.25, ..Rays::default() };
            let picture = Picture::of(
                device,
                &source,
                &View { mode: Mode::Iso, zoom: Some(2.0), size: Some([50, 50]), rays, ..View::for_raster(&source) },
            );
            for ([x, y], pixel) in picture.pixels() {
                let from_middle = (x as f64 - 24.5).hypot(y as f64 - 24.5);
                assert!(
                    (from_middle - 18.0).abs() < 1.3 || (pixel[0] > 0) == (from_middle < 18.0),
                    "({x}, {y}) of {orbit:?}"
                );
            }
            assert!(picture.at(17, 17)[0] > picture.at(33, 33)[0] + 50, "the lamp is at the upper left");
        }
    }
);

on_both!(an_even_fog_follows_beers_law, gpu_an_even_fog_follows_beers_law, |device| {
    let source = raster(photo([40, 3, 20], SampleType::U8, 1), |_, _| 100.0);
    let transfer = vec![Stop { at: 0.5, color: [255, 102, 0], opacity: 0.02 }];
    let view =
        View { mode: Mode::Composite, rays: Rays { transfer, shaded: false, ..Rays::default() }, ..View::default() };
    // The rays span 19.5 of the 40 samples of the longest side.
    let expected = 1.0 - 0.98f64.powf(100.0 * 19.5 / 40.0);
    let pixel = Picture::of(device, &source, &view).at(9, 1);
    assert!(
        (f64::from(pixel[0]) - 255.0 * expected).abs() < 1.0 && (f64::from(pixel[1]) - 102.0 * expected).abs() < 1.0,
        "{pixel:?}"
    );
});

#[test]
fn orbiting_a_quarter_turn_gives_the_next_section() {
    let source = noise(photo([7, 7, 7], SampleType::U8, 1), 2);
    let picture = |section, orbit| {
        let view = View { mode: Mode::Mip, section, rays: Rays { orbit, ..Rays::default() }, ..View::default() };
        Picture::of(&Device::Cpu, &source, &view)
    };
    assert!(picture(Section::Coronal, [90.0, 0.0]) == picture(Section::Sagittal, [0.0; 2]));
    assert!(picture(Section::Coronal, [0.0, -90.0]) == picture(Section::Axial, [0.0; 2]));
}

#[test]
fn a_draft_is_close_to_the_full_picture_and_rays_can_be_cancelled() {
    let source = ball(1);
    let (view, size) = (View { mode: Mode::Mip, ..View::for_raster(&source) }, [400, 400]);
    let draw = |quality, cancel: &Cancel| {
        let mut bytes = vec![0; 4 * size[0] * size[1]];
        let held = [(&source).into(); 2];
        crate::cpu::with_threads(1, || Viewer::default().draw_cpu(held, &view, size, quality, cancel, &mut bytes))??;
        Ok::<_, Error>(Picture { size, bytes })
    };
    let [draft, full] = [Quality::Draft, Quality::Full].map(|quality| draw(quality, &Cancel::default()).unwrap());
    assert!(draft.furthest_from(&full) <= 3);
    assert!(matches!(draw(Quality::Full, &Cancel::when(|| true)), Err(Error::Cancelled)));
}

/// A turn too small to see takes the kernels for any direction.
#[test]
#[ignore = "needs a GPU"]
fn gpu_rays_along_an_axis_see_what_others_do() {
    let device = gpu();
    // Clear at both ends of its long side, and in some columns throughout.
    let value = |[x, y, z]: [usize; 3]| if (37..90).contains(&(y + z)) && x > 5 { x * y * z % 97 + y } else { 0 };
    let deep = raster(photo([14, 150, 11], SampleType::U8, 1), |at, _| value(at) as f64);
    for source in [ball(2), deep] {
        for (index, mode) in [Mode::Mip, Mode::Composite, Mode::Iso].into_iter().cycle().take(24).enumerate() {
            let mut view = View { mode, size: Some([75, 61]), ..View::for_raster(&source) };
            view.set_transfer(Transfer::ALL[index / 3 % 3]);
            (view.zoom, view.rays.clip) = (Some([2.3, 7.9][index / 12]), [0.0, 0.41][index % 2]);
            view.sampler = [Sampler::Bilinear, Sampler::Nearest][index / 6 % 2];
            let [turn, lift] = [[0.0, 0.0], [90.0, 0.0], [180.0, 0.0], [30.0, 90.0]][index % 4];
            let [straight, turned] = [0.0, 1e-4].map(|off| {
                view.rays.orbit = [turn + off, lift - off];
                Picture::of(&device, &source, &view)
            });
            let unlike = straight.share_unlike(&turned);
            assert!(unlike < 0.002, "{unlike} of {view:?}");
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_rays_and_oblique_planes_agree_with_the_cpu() {
    let device = gpu();
    for source in [ball(1), ball(2)] {
        for (index, &mode) in Mode::ALL.iter().cycle().take(12).enumerate() {
            let mut view =
                View { mode, section: Section::Oblique, compare: Compare::Split, ..View::for_raster(&source) };
            view.set_transfer(Transfer::ALL[index / 4]);
            (view.zoom, view.tilt) = (Some([1.7, 0.6, 1.0][index / 4]), [20.0 * index as f64, 33.0]);
            (view.rays.clip, view.rays.clip_direction) = (0.2 * (index / 4) as f64, ClipDirection::ALL[index % 3]);
            let unlike = Picture::of(&device, &source, &view).share_unlike(&Picture::of(&Device::Cpu, &source, &view));
            assert!(unlike < 0.01, "{unlike} of {view:?}");
        }
    }
}
