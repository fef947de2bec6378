//! Denoises a scan: `cargo run --release --example denoise -- sample:head head.nii.gz`

use filterscope::{Device, Image, Recipe};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, input, output] = &std::env::args_os().collect::<Vec<_>>()[..] else {
        return Err("usage: denoise INPUT OUTPUT".into());
    };
    let scan = Image::open(input)?;
    let clean = Recipe::new(&["nlm:search=2,rician=true"])?.run(&scan, Device::Auto)?;
    clean.save(output)?;

    let middle = scan.size().map(|length| length / 2);
    println!("at {middle:?}: {:?} became {:?}", scan.value(middle, 0, 0), clean.value(middle, 0, 0));
    Ok(())
}
