//! Names what a batch writes, and refuses names that clash.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use super::inputs::own_name;
use super::{Item, Request, record};
use crate::error::{Error, Result};
use crate::formats::{default_extension, input_files, output_files, split_name};

/// The extensions of the files that BIDS keeps beside a scan.
pub(super) const SIDECARS: [&str; 3] = ["json", "bval", "bvec"];
pub(super) const QC_SUFFIX: &str = ".qc.png";

pub(super) fn single(request: &Request) -> Item {
    let (input, output) = (request.inputs[0].clone(), request.output.clone());
    Item { qc: qc_path(request, &own_name(&output)), input, output, sidecars: Vec::new() }
}

/// `name` is the input's path within the output folder.
pub(super) fn in_folder(request: &Request, input: PathBuf, name: &Path) -> Item {
    // The dots in a DICOM folder's name start no extension.
    let stem = |path: &Path| {
        if input.is_dir() { path.components().collect() } else { path.with_file_name(split_name(path).0) }
    };
    let extension = match &request.save.format {
        Some(format) => format.trim_start_matches('.').to_owned(),
        None => default_extension(&input),
    };
    let (from, to): (PathBuf, PathBuf) = (stem(&input), stem(name));
    let sidecars =
        SIDECARS.map(|kind| [from.with_added_extension(kind), request.output.join(to.with_added_extension(kind))]);
    let name = to.with_added_extension(extension);
    Item {
        output: request.output.join(&name),
        sidecars: sidecars.into_iter().filter(|[source, _]| source.symlink_metadata().is_ok()).collect(),
        qc: qc_path(request, &name),
        input,
    }
}

fn qc_path(request: &Request, name: &Path) -> Option<PathBuf> {
    let mut path = request.qc.as_ref()?.join(name).into_os_string();
    path.push(QC_SUFFIX);
    Some(path.into())
}

/// Refuses two files under one name, and an output in the place of an input.
pub(super) fn check(request: &Request, items: &[Item], report: Option<&Path>) -> Result<()> {
    let mut read: HashMap<PathBuf, &Path> = HashMap::new();
    for item in items {
        let own = input_files(&item.input);
        let files = own.iter().chain(item.sidecars.iter().map(|[source, _]| source));
        read.extend(
            files.filter(|file| file.exists()).flat_map(|file| places(file)).map(|place| (place, &*item.input)),
        );
    }
    let alone = request.inputs.len() == 1 && request.patterns.is_empty() && request.inputs[0].is_file();
    let in_place = alone && request.save.force && !request.skip_existing;

    // Many file systems take names that differ in letter case for one, and results get copied to those.
    let mut written: HashMap<String, (PathBuf, &Path)> = HashMap::new();
    let mut claim = |target: &Path, source, may_replace_input: bool| {
        let [place, destination] = places(target);
        if let Some(input) = read.get(&place).or(read.get(&destination)).filter(|_| !may_replace_input) {
            let advice = if alone && !request.save.force { ", or use --force" } else { "" };
            let (target, input) = (target.display(), input.display());
            return Err(Error::Failed(format!("{target} would replace the input {input}; write elsewhere{advice}")));
        }
        match written.insert(place.to_string_lossy().to_lowercase(), (target.to_owned(), source)) {
            Some((first, other)) => Err(clash([&first, target], [other, source])),
            None => Ok(()),
        }
    };
    let mut copies = HashMap::new();
    for item in items {
        for file in output_files(&item.output, &request.save)? {
            claim(&file, &*item.input, in_place)?;
        }
        item.qc.iter().try_for_each(|picture| claim(picture, &*item.input, false))?;
        // `scan.nii` and `scan.png` may share `scan.json`, and a sidecar that is in its place stays as it is.
        for [source, target] in &item.sidecars {
            let real = real_path(source);
            if real != real_path(target) && copies.insert(target, real.clone()) != Some(real) {
                claim(target, &**source, false)?;
            }
        }
    }
    claim(&request.output.join(record::NAME), Path::new("the recipe"), false)?;
    report.map_or(Ok(()), |report| claim(report, Path::new("the report"), false))
}

fn clash([first, second]: [&Path; 2], sources: [&Path; 2]) -> Error {
    let [one, other] = sources.map(Path::display);
    let case = if first == second { "" } else { " (letter case aside)" };
    Error::Failed(format!(
        "{one} and {other} would both be written to the same name, {}{case}; rename one, or run them apart",
        first.display()
    ))
}

/// Where a name stands, and where it leads if it is a link.
fn places(path: &Path) -> [PathBuf; 2] {
    let name = path.file_name().unwrap_or_default();
    [real_path(path.parent().unwrap_or(path)).join(name), real_path(path)]
}

/// A path from the root and through no link, whose last parts need not exist.
pub(super) fn real_path(path: &Path) -> PathBuf {
    let path = Path::new(".").join(path);
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.components().next_back()) {
        (Some(folder), Some(Component::Normal(name))) => {
            let within = real_path(folder).join(name);
            within.canonicalize().unwrap_or(within)
        }
        (Some(folder), Some(Component::ParentDir)) => real_path(folder).parent().unwrap_or(&path).to_owned(),
        _ => path.clone(),
    })
}
