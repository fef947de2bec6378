//! What the window remembers from one run to the next. Whatever is missing or damaged falls back to its default.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::formats;
use crate::pipeline::Recipe;

const VERSION: u32 = 1;
const RECENT_FILES: usize = 10;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Preferences {
    version: u32,
    /// In logical pixels.
    pub window_size: [f64; 2],
    pub recent_files: Vec<PathBuf>,
    /// The text of a recipe file, which carries its own version.
    last_recipe: String,
}

impl Default for Preferences {
    fn default() -> Self {
        Self { version: VERSION, window_size: [1280.0, 800.0], recent_files: Vec::new(), last_recipe: String::new() }
    }
}

/// `FILTERSCOPE_HOME`, or else the system's place for settings.
pub fn folder() -> Option<PathBuf> {
    std::env::var_os("FILTERSCOPE_HOME").map(PathBuf::from).or_else(|| Some(dirs::config_dir()?.join("filterscope")))
}

impl Preferences {
    pub fn load(folder: &Path) -> Self {
        let text = std::fs::read_to_string(folder.join("window.toml")).unwrap_or_default();
        let mut loaded: Self = toml::from_str(&text).unwrap_or_default();
        if !loaded.window_size.iter().all(|side| (200.0..20_000.0).contains(side)) {
            loaded.window_size = Self::default().window_size;
        }
        loaded
    }

    /// A newer release's file is left as it is.
    pub fn save(&self, folder: &Path) -> anyhow::Result<()> {
        if self.version <= VERSION {
            let text = toml::to_string(self)?;
            std::fs::create_dir_all(folder)?;
            formats::write_whole(&folder.join("window.toml"), true, |file| file.write_all(text.as_bytes()))?;
        }
        Ok(())
    }

    pub fn opened(&mut self, path: &Path) {
        // A built-in sample is no file, and TOML cannot hold a path that is not Unicode.
        let Some(path) = std::path::absolute(path).ok().filter(|path| path.exists() && path.to_str().is_some()) else {
            return;
        };
        self.recent_files.retain(|recent| *recent != path);
        self.recent_files.insert(0, path);
        self.recent_files.truncate(RECENT_FILES);
    }

    pub fn last_recipe(&self) -> Option<Recipe> {
        Recipe::from_toml(&self.last_recipe).ok().filter(|recipe| !recipe.steps.is_empty())
    }

    pub fn keep_recipe(&mut self, recipe: &Recipe) {
        if !recipe.steps.is_empty() {
            self.last_recipe = recipe.to_toml();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn size_files_and_recipe_come_back_and_damage_gives_the_defaults() {
        let folder = tempfile::tempdir().unwrap();
        let mut kept = Preferences { window_size: [900.0, 640.0], ..Preferences::default() };
        kept.opened(folder.path());
        kept.keep_recipe(&Recipe::from_steps(&["box:radius=3"]).unwrap());
        kept.save(folder.path()).unwrap();
        let loaded = Preferences::load(folder.path());
        assert_eq!((loaded.window_size, &loaded.recent_files), ([900.0, 640.0], &vec![folder.path().to_owned()]));
        assert_eq!(loaded.last_recipe().unwrap().to_string(), "box:radius=3");

        for damage in [&b"\xff\x00["[..], b"window-size = [nan, -1]", b"recent-files = 3"] {
            std::fs::write(folder.path().join("window.toml"), damage).unwrap();
            assert_eq!(Preferences::load(folder.path()), Preferences::default());
        }
    }
}
