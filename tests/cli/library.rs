//! The library's surface, and files of format version 1, which every later release must open.

use std::path::Path;

use filterscope::{Device, Error, Image, Recipe};

use crate::succeed;

fn fixture(name: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name).into_os_string().into_string().unwrap()
}

#[test]
fn the_library_opens_filters_and_saves() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("row.nii");
    let row = Image::from_samples([4, 1, 1], vec![0.0, 3.0, 9.0, 0.0]).unwrap();
    Recipe::new(&["box:radius=1"]).unwrap().run(&row, Device::Cpu).unwrap().save(&path).unwrap();
    let saved = Image::open(&path).unwrap();
    assert_eq!((saved.size(), saved.channels(), saved.frames()), ([4, 1, 1], 1, 1));
    for (x, mean) in [1.0, 4.0, 4.0, 3.0].into_iter().enumerate() {
        assert!((saved.value([x, 0, 0], 0, 0).unwrap() - mean).abs() < 1e-5);
    }
    assert_eq!(saved.value([4, 0, 0], 0, 0), None);
    assert!(matches!(saved.save(&path), Err(Error::File { .. })));
    assert!(matches!(Image::from_samples([2, 2, 1], vec![0.0]), Err(Error::Usage(_))));
}

#[test]
fn a_recipe_of_version_1_opens_whole() {
    let steps = [
        "median:radius=1x1x0,channels=0",
        "gaussian:sigma=1.5mm,mix=0.5",
        "nlm:h=0.8n,noise=3%,search=3,rician=true",
        "knn:h=12.5,show=edges",
    ];
    assert_eq!(Recipe::open(fixture("recipe-v1.toml")).unwrap(), Recipe::new(&steps).unwrap());
}

#[test]
fn a_screenshot_of_version_1_draws_itself_again() {
    let (folder, screenshot) = (tempfile::tempdir().unwrap(), fixture("screenshot-v1.png"));
    assert_eq!(Recipe::open(&screenshot).unwrap(), Recipe::new(&["gaussian:sigma=1.5"]).unwrap());
    succeed(folder.path(), &["render", "sample:head", "--recipe", &screenshot, "--device", "cpu", "-o", "again.png"]);
    let [stored, again] =
        [screenshot.into(), folder.path().join("again.png")].map(|path| image::open(path).unwrap().into_rgb8());
    assert_eq!(stored.dimensions(), again.dimensions());
    assert!(stored.iter().zip(again.iter()).all(|(stored, again)| stored.abs_diff(*again) <= 2));
}
