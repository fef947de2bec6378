//! `compare` and `tune`.

use image::GrayImage;
use tempfile::tempdir;

use crate::apply::{noisy_png, words};
use crate::{fail, json, succeed};

#[test]
fn two_flat_pictures_compare_as_the_formulas_say() {
    let folder = tempdir().unwrap();
    let folder = folder.path();
    for (name, side, level) in [("a.png", 20, 100), ("b.png", 20, 151), ("c.png", 21, 100)] {
        GrayImage::from_pixel(side, side, [level].into()).save(folder.join(name)).unwrap();
    }
    let found = json(folder, &words("compare a.png b.png --json"));
    let luminance = (2.0 * 100.0 * 151.0 + 2.55 * 2.55) / (100.0 * 100.0 + 151.0 * 151.0 + 2.55 * 2.55);
    for (field, expected) in [("psnr", 20.0 * 5f64.log10()), ("ssim", luminance), ("max_abs", 51.0)] {
        assert!((found[field].as_f64().unwrap() - expected).abs() < 1e-4, "{found}");
    }
    assert!(json(folder, &words("compare a.png a.png --json"))["psnr"].is_null());
    assert!(fail(folder, &words("compare a.png c.png"), 1).contains("21x21x1"));
}

#[test]
fn a_tuned_recipe_removes_the_noise_and_is_not_replaced_unasked() {
    let folder = tempdir().unwrap();
    let (folder, tune) = (folder.path(), words("tune noisy.png -f nlm:search=3 -o recipe.toml"));
    noisy_png(&folder.join("noisy.png"), 64);
    GrayImage::from_pixel(64, 64, [128].into()).save(folder.join("clean.png")).unwrap();
    assert!(succeed(folder, &tune).trim().ends_with("n,search=3"));
    succeed(folder, &words("apply noisy.png --recipe recipe.toml -o out.png"));
    // The noise leaves 26.7 dB, and the mean of 49 samples would gain 16.9.
    assert!(json(folder, &words("compare clean.png out.png --json"))["psnr"].as_f64().unwrap() > 41.0);
    assert!(fail(folder, &tune, 1).contains("--force"));
    assert!(fail(folder, &words("tune noisy.png"), 2).contains("name a filter"));
}
