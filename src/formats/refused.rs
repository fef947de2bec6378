//! Formats that are recognised only to say what to convert them to.

pub const CAMERA_RAW: &str =
    "camera raw files are not supported; develop it to a 16-bit TIFF, as with darktable or RawTherapee";

/// The offset and bytes that mark each format, and what to tell the user.
const MARKS: &[(usize, &[&[u8]], &str)] = &[
    (
        0,
        &[b"FUJIFILMCCD-RAW", b"IIRO", b"IIRS", b"MMOR", b"IIU\0", b"\0MRM", b"FOVb", b"II\x1a\0\0\0HEAPCCDR"],
        CAMERA_RAW,
    ),
    (4, &[b"ftypcrx "], CAMERA_RAW),
    (8, &[b"CR\x02\0"], CAMERA_RAW),
    (4, &[b"ftypavif", b"ftypavis"], "AVIF files are not supported; convert it to PNG, as with avifdec"),
    (
        4,
        &[b"ftyphei", b"ftyphev", b"ftypmif1", b"ftypmsf1"],
        "HEIC files are not supported; convert it to PNG or JPEG, as with heif-convert",
    ),
    (0, &[b"ZISRAWFILE"], "Zeiss CZI files are not supported; convert it to OME-TIFF, as with Bio-Formats' bfconvert"),
    (
        0,
        &[b"\xda\xce\xbe\x0a"],
        "Nikon ND2 files are not supported; convert it to OME-TIFF, as with Bio-Formats' bfconvert",
    ),
    (
        0,
        &[b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51"],
        "JPEG 2000 files, and the old Nikon ND2 built on them, are not supported; convert it to TIFF",
    ),
    (0, &[b"\0\0\0\x0cJXL "], "JPEG XL files are not supported; convert it to PNG, as with djxl"),
    (0, &[b"GIF87a", b"GIF89a"], "GIF files are not supported; convert it to PNG"),
    (0, &[b"\x89HDF\r\n"], "HDF5 files, such as MINC 2 and Imaris, are not supported; convert it to NIfTI or OME-TIFF"),
    (0, &[b"#?RADIANCE", b"#?RGBE"], "Radiance HDR files are not supported; convert it to OpenEXR"),
];
const LIF: &str = "Leica LIF files are not supported; convert it to OME-TIFF, as with Bio-Formats' bfconvert";

/// Why a file that starts with these bytes is refused, if it is.
pub fn reason(head: &[u8]) -> Option<&'static str> {
    let has = |offset: usize, mark: &[u8]| head.get(offset..).is_some_and(|rest| rest.starts_with(mark));
    let marked = MARKS.iter().find(|(offset, marks, _)| marks.iter().any(|mark| has(*offset, mark)));
    marked.map(|&(_, _, reason)| reason).or((has(0, b"\x70\0\0\0") && has(8, b"\x2a")).then_some(LIF))
}
