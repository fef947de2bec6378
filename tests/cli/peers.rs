//! Files that other programs write and read. The cases are in `peers.py`.

use crate::{filterscope, python};

fn check(case: &str) {
    let folder = tempfile::tempdir().unwrap();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/peers.py");
    let binary = filterscope(folder.path()).get_program().to_owned();
    let output = python().arg(script).arg(binary).arg(case).current_dir(folder.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
#[ignore = "needs nibabel"]
fn python_nibabel_finds_nifti_unchanged() {
    check("nifti");
}

#[test]
#[ignore = "needs SimpleITK"]
fn python_simpleitk_finds_each_voxel_in_its_place() {
    check("itk");
}

#[test]
#[ignore = "needs tifffile and imagecodecs"]
fn python_tifffile_finds_samples_and_axes_unchanged() {
    check("tiff");
}

#[test]
#[ignore = "needs pydicom and imagecodecs"]
fn python_dicom_is_decoded_in_every_syntax_and_leaves_its_patient_behind() {
    check("dicom");
}

#[test]
#[ignore = "needs Pillow"]
fn python_pillow_finds_photos_upright_with_their_exif_profile_and_dpi() {
    check("photos");
}
