use super::*;

const PATIENT: &str = "Doe^Jane";

/// An axial slice of two equal pixels, with no preamble and implicit types.
pub fn slice(series: u8, instance: u8, z: f64, value: u16, slope: f64) -> Vec<u8> {
    changed_slice(series, instance, z, value, slope, &[])
}

/// With more elements, or other values.
fn changed_slice(series: u8, instance: u8, z: f64, value: u16, slope: f64, changes: &[(u32, &[u8])]) -> Vec<u8> {
    let text = |text: String| format!("{text:<0$}", text.len().next_multiple_of(2)).into_bytes();
    let word = |value: u16| value.to_le_bytes().to_vec();
    let mut elements = std::collections::BTreeMap::from([
        (0x0008_0018, text(format!("1.{series}.{instance}"))),
        (0x0008_0060, text("CT".into())),
        (0x0010_0010, text(PATIENT.into())),
        (0x0020_000e, text(format!("1.{series}"))),
        (0x0020_0011, text(series.to_string())),
        (0x0020_0013, text(instance.to_string())),
        (0x0020_0032, text(format!("1\\2\\{z}"))),
        (0x0020_0037, text("1\\0\\0\\0\\1\\0".into())),
        (0x0028_0010, word(1)),
        (0x0028_0011, word(2)),
        (0x0028_0030, text("0.5\\0.25".into())),
        (0x0028_0100, word(16)),
        (0x0028_0101, word(12)),
        (0x0028_0103, word(1)),
        (0x0028_1053, text(slope.to_string())),
        (0x7fe0_0010, word(value).repeat(2)),
    ]);
    elements.extend(changes.iter().map(|&(tag, value)| (tag, value.to_vec())));
    let encode = |(tag, value): (u32, Vec<u8>)| {
        [&tag.rotate_left(16).to_le_bytes()[..], &(value.len() as u32).to_le_bytes(), &value].concat()
    };
    elements.into_iter().flat_map(encode).collect()
}

fn series(slices: &[(f64, u16, f64)]) -> Folder {
    let folder = Folder::new();
    for (&(z, value, slope), instance) in slices.iter().zip(1..) {
        folder.put(&instance.to_string(), slice(3, instance, z, value, slope));
    }
    folder.put("notes.txt", "a stray");
    folder
}

#[test]
fn slices_are_ordered_by_position_and_placed_in_ras() {
    let raster = open(series(&[(7.0, 30, 1.0), (3.0, 0x0fff, 1.0), (5.0, 20, 1.0)]).0.path());
    assert_eq!(values(&raster), [-1.0, -1.0, 20.0, 20.0, 30.0, 30.0]);
    let ras = [[-0.25, 0.0, 0.0, -1.0], [0.0, -0.5, 0.0, -2.0], [0.0, 0.0, 2.0, 3.0], [0.0, 0.0, 0.0, 1.0]];
    assert_eq!(raster.header().geometry.ras_from_voxel, Some(ras));
    assert!(raster.header().metadata.notices.is_empty() && !format!("{raster:?}").contains(PATIENT));
}

#[test]
fn uneven_gaps_give_a_warning_and_each_slice_has_its_own_slope() {
    let raster = open(series(&[(0.0, 10, 1.0), (1.0, 10, 0.5), (3.0, 10, 2.0)]).0.path());
    assert_eq!(values(&raster), [10.0, 10.0, 5.0, 5.0, 20.0, 20.0]);
    assert!(raster.header().metadata.notices[0].contains("uneven"));
}

#[test]
fn repeated_positions_are_frames() {
    let raster = open(series(&[(1.0, 2, 1.0), (0.0, 1, 1.0), (1.0, 4, 1.0), (0.0, 3, 1.0)]).0.path());
    assert_eq!((raster.header().frames, values(&raster)), (2, vec![1.0, 1.0, 2.0, 2.0, 3.0, 3.0, 4.0, 4.0]));
}

#[test]
fn several_series_are_listed_and_chosen_by_number() {
    let folder = series(&[(0.0, 1, 1.0), (1.0, 2, 1.0)]);
    folder.put("other", slice(7, 1, 0.0, 9, 1.0));
    assert!(refusal(folder.0.path()).ends_with("--series N\n3: CT (2x1x2); 7: CT (2x1x1)"));
    let chosen = crate::formats::open(folder.0.path(), &OpenOptions { series: Some(7), ..OpenOptions::default() });
    assert_eq!(values(&chosen.unwrap()), [9.0, 9.0]);
}

#[test]
fn a_truncated_slice_is_named_and_not_skipped() {
    let folder = series(&[(0.0, 1, 1.0), (1.0, 2, 1.0)]);
    folder.put("cut", &slice(3, 3, 2.0, 3, 1.0)[..150]);
    assert!(refusal(folder.0.path()).contains("cut: the file is truncated"));
}

#[test]
fn a_damaged_file_of_another_series_is_only_a_notice() {
    let (folder, other) = (series(&[(0.0, 1, 1.0), (1.0, 2, 1.0)]), slice(7, 1, 0.0, 9, 1.0));
    folder.put("cut", &other[..other.len() - 1]);
    let raster = open(folder.0.path());
    assert_eq!(values(&raster), [1.0, 1.0, 2.0, 2.0]);
    assert!(raster.header().metadata.notices[0].contains("cut: the file is truncated"));
}

#[test]
fn positions_that_differ_by_rounding_are_one_place() {
    let raster = open(series(&[(0.0, 1, 1.0), (1.0, 2, 1.0), (0.004, 3, 1.0), (0.996, 4, 1.0)]).0.path());
    assert_eq!((raster.header().size[2], raster.header().frames), (2, 2));
}

#[test]
fn slices_off_the_grid_give_a_warning() {
    for (change, cause) in [((0x0028_0030, &b"1\\1 "[..]), "pixel spacing"), ((0x0020_0032, b"9\\2\\1 "), "sideways")] {
        let folder = series(&[(0.0, 1, 1.0), (2.0, 2, 1.0)]);
        folder.put("odd", changed_slice(3, 9, 1.0, 0, 1.0, &[change]));
        assert!(open(folder.0.path()).header().metadata.notices[0].contains(cause));
    }
}

#[test]
fn only_the_stored_bits_of_a_long_word_count() {
    let changes: [(u32, &[u8]); 3] =
        [(0x0028_0100, &[32, 0]), (0x0028_0101, &[24, 0]), (0x7fe0_0010, &[0xfb, 0xff, 0xff, 0, 7, 0, 0, 0xaa])];
    assert_eq!(values(&open(&Folder::new().put("a", changed_slice(1, 1, 0.0, 0, 1.0, &changes)))), [-5.0, 7.0]);
}

#[test]
fn a_few_compressed_bytes_cannot_promise_a_huge_frame() {
    let side = 20_000u16.to_le_bytes();
    let changes: [(u32, &[u8]); 4] =
        [(0x0002_0010, b"1.2.840.10008.1.2.4.90"), (0x0028_0010, &side), (0x0028_0011, &side), (0x7fe0_0010, &[])];
    let mut bytes = changed_slice(1, 1, 0.0, 0, 1.0, &changes);
    bytes.truncate(bytes.len() - 4);
    // An undefined length, an empty table of offsets, one fragment, and the end.
    bytes
        .extend([u32::MAX, 0xe000_fffe, 0, 0xe000_fffe, 4, 0x51ff_4fff, 0xe0dd_fffe, 0].map(u32::to_le_bytes).concat());
    assert!(refusal(&Folder::new().put("a", bytes)).contains("promises 800000000 bytes"));
}
