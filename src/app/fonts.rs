//! Finds a system font for letters that the built-in ones lack, so that a file's name shows in any script.

use std::path::PathBuf;
use std::sync::LazyLock;

use egui::epaint::text::{FallbackRequest, FontData, FontInsert};
use skrifa::{FontRef, MetadataProvider};
use walkdir::WalkDir;

const FOLDERS: [&str; 5] =
    ["/usr/share/fonts", "/usr/local/share/fonts", "/System/Library/Fonts", "/Library/Fonts", "C:/Windows/Fonts"];

/// Plain faces first, and of those the small files, which are quick to rule out.
static FILES: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let entries = FOLDERS.map(PathBuf::from).into_iter().chain(dirs::font_dir()).flat_map(WalkDir::new).flatten();
    let mut files: Vec<(bool, u64, PathBuf)> = entries
        .filter_map(|entry| {
            let name = entry.file_name().to_str()?.to_lowercase();
            let styled = ["bold", "italic", "oblique", "light", "thin", "black", "serif"]
                .iter()
                .any(|style| name.contains(style));
            let is_font = [".ttf", ".otf", ".ttc"].iter().any(|extension| name.ends_with(extension));
            is_font.then_some((styled, entry.metadata().ok()?.len(), entry.into_path()))
        })
        .collect();
    files.sort();
    files.into_iter().map(|(.., path)| path).collect()
});

/// egui asks once for each letter that none of its fonts has.
pub fn find(request: &FallbackRequest<'_>) -> Option<FontInsert> {
    let letter = request.cluster.chars().next().filter(|letter| letter.is_alphanumeric())?;
    FILES.iter().find_map(|path| {
        let bytes = std::fs::read(path).ok()?;
        FontRef::from_index(&bytes, 0).ok()?.charmap().map(letter)?;
        Some(FontInsert::new(&path.to_string_lossy(), FontData::from_owned(bytes), Vec::new()))
    })
}
