//! Warns when a kernel's source does not match the PTX that is embedded for it.

use std::fs;
use std::io;

/// A file, followed by each file that it includes, in order and recursively.
fn with_includes(name: &str) -> io::Result<String> {
    let text = fs::read_to_string(format!("kernels/{name}"))?;
    let mut all = text.clone();
    for included in text.lines().filter_map(|line| line.strip_prefix("#include \"")?.split('"').next()) {
        all += &with_includes(included)?;
    }
    Ok(all)
}

fn fnv1a(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3))
}

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=kernels");
    for entry in fs::read_dir("kernels")? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        let Some(stem) = name.strip_suffix(".cu") else { continue };
        let ptx = fs::read_to_string(format!("kernels/ptx/{stem}.ptx")).unwrap_or_default();
        let hash = format!("{:016x}", fnv1a(&with_includes(&name)?));
        if !ptx.lines().next().is_some_and(|stamp| stamp.ends_with(&hash)) {
            println!("cargo::warning=kernels/{name} does not match its PTX; run `python3 tools/ptx.py`");
        }
    }
    Ok(())
}
