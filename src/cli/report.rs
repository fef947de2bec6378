//! `report`: benchmark results as one HTML page.

use std::io::Write;
use std::path::PathBuf;

use super::Common;
use crate::bench::{self, Results};
use crate::error::Result;
use crate::formats;

#[derive(clap::Args)]
pub struct Arguments {
    /// Files from `filterscope bench -o`, up to 8
    #[arg(required = true, value_name = "RESULTS.json")]
    results: Vec<PathBuf>,
    /// The page to write
    #[arg(short, long, value_name = "PAGE.html")]
    output: PathBuf,
    /// Replace an existing file
    #[arg(long)]
    force: bool,
}

pub fn run(arguments: Arguments, _common: &Common) -> anyhow::Result<()> {
    let runs = arguments.results.iter().map(|path| Results::open(path)).collect::<Result<Vec<_>>>()?;
    let page = bench::page(&runs, "")?;
    Ok(formats::write_whole(&arguments.output, arguments.force, |file| file.write_all(page.as_bytes()))?)
}
