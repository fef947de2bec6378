//! JPEG's scans and bands, and the density of a print.

use libjpeg_turbo_rs::{Encoder, PixelFormat, Subsampling, decompress};

use super::*;
use crate::raster::Density;
use crate::raster::SampleType::U8;

const END: [u8; 2] = [0xff, 0xd9];

fn encoder(raster: &Raster) -> Encoder<'_> {
    let Header { size: [width, height, _], color, .. } = *raster.header();
    Encoder::new(raster.samples().bytes(), width, height, if color { PixelFormat::Rgb } else { PixelFormat::Grayscale })
}

#[test]
fn half_a_jpeg_is_refused_even_with_an_end_marker_but_a_grey_one_opens() {
    let folder = Folder::new();
    let mut raster = filled(Header { size: [64, 200, 1], ..picture(3, U8) });
    let bytes = std::fs::read(folder.save("a.jpg", &raster)).unwrap();
    assert!(refusal(&folder.put("a.jpg", [&bytes[..bytes.len() / 2], &END].concat())).contains("truncated"));
    raster.samples_mut().bytes_mut().fill(128);
    assert_eq!(values(&open(&folder.save("a.jpg", &raster))), values(&raster));
}

#[test]
fn a_progressive_jpeg_is_refused_if_cut_within_a_scan_and_gives_a_warning_if_cut_between_two() {
    let folder = Folder::new();
    for (channels, restart) in [(1, 0), (3, 0), (3, 2)] {
        let raster = filled(Header { size: [61, 45, 1], ..picture(channels, U8) });
        let bytes = encoder(&raster).quality(90).progressive(true).restart_blocks(restart).encode().unwrap();
        assert_eq!(open(&folder.put("a.jpg", &bytes)).header().metadata.notices, [""; 0]);
        let cut = |len: usize| folder.put("a.jpg", [&bytes[..len], &END].concat());
        let places = |from: usize, markers: &'static [u8]| {
            let bytes = &bytes;
            (from..bytes.len() - 1).filter(move |&at| bytes[at] == 0xff && markers.contains(&bytes[at + 1]))
        };
        assert!(places(0, &[0xda]).count() >= 6);
        for scan in places(0, &[0xda]) {
            let start = scan + 2 + usize::from(bytes[scan + 3]);
            let end = places(start, &[0xc4, 0xd9, 0xda, 0xdd]).next().unwrap();
            for len in [scan + 4, start, start.midpoint(end)] {
                assert!(refusal(&cut(len)).contains("truncated"), "{len} of the scan at {scan}");
            }
            let notices = open(&cut(end)).header().metadata.notices.concat();
            assert_eq!(notices.contains("may be truncated"), end + 2 < bytes.len());
        }
    }
}

#[test]
fn a_jpeg_of_many_bands_has_the_pixels_of_one_that_is_encoded_whole() {
    for (size, channels) in [([1001, 2101, 1], 3), ([65500, 291, 1], 1)] {
        let header = Header { size, ..picture(channels, U8) };
        let samples = (0..header.sample_count()).map(|index| (index / 97 % 251) as u8).collect();
        let raster = Raster::new(header, crate::raster::Samples::U8(samples));
        let whole = encoder(&raster).quality(95).subsampling(Subsampling::S444).encode().unwrap();
        let banded = std::fs::read(Folder::new().save("a.jpg", &raster)).unwrap();
        assert!(decompress(&banded).unwrap().data == decompress(&whole).unwrap().data, "{size:?}");
    }
}

#[test]
fn a_density_comes_out_as_it_went_in_and_is_no_spacing() {
    let (folder, raster) = (Folder::new(), filled(picture(3, U8)));
    // JFIF's unit and counts, and the pixels per metre that they come to.
    for (unit, [x, y], per_metre) in [(1, [300, 72], [11811, 2835]), (2, [118, 59], [11800, 5900]), (0, [2, 1], [2, 1])]
    {
        let original = encoder(&raster).density(unit, x, y).encode().unwrap();
        let read = open(&folder.put("a.jpg", &original));
        let png = ::png::Decoder::new(std::io::Cursor::new(std::fs::read(folder.save("b.png", &read)).unwrap()));
        let found = png.read_info().unwrap().info().pixel_dims.unwrap();
        assert_eq!(([found.xppu, found.yppu], found.unit == ::png::Unit::Meter), (per_metre, unit > 0));
        for name in ["b.jpg", "b.png", "b.tif"] {
            let copy = open(&folder.save(name, &read));
            assert_eq!(copy.header().geometry, Geometry::default());
            assert_eq!(std::fs::read(folder.save("c.jpg", &copy)).unwrap()[13..18], original[13..18], "{name}");
        }
    }
}

#[test]
fn a_quarter_turn_turns_the_density() {
    let raster = filled(picture(1, U8));
    let exif = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0";
    let bytes = encoder(&raster).density(1, 200, 100).exif_data(exif).encode().unwrap();
    let read = open(&Folder::new().put("a.jpg", bytes));
    assert_eq!(read.header().metadata.density, Density::new([100.0, 200.0], Some(25.4)));
}
