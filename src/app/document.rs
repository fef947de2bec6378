//! The open file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::formats::{self, OpenOptions};
use crate::raster::{Header, Raster, SampleType, Samples};

pub const SCENE: &str = "sample:scene";
pub const SCENE_SIZE: [usize; 2] = [960, 540];

#[derive(Clone)]
pub struct Document {
    pub path: PathBuf,
    /// Its statistics and first noise estimate are at hand, so panels may ask for them.
    pub raster: Arc<Raster>,
    /// The same picture without noise.
    pub reference: Option<Arc<Raster>>,
    /// Labels and values.
    pub description: Vec<(&'static str, String)>,
    /// What it took to open it.
    pub options: OpenOptions,
}

impl Document {
    /// Takes a while, so it belongs in a task.
    pub fn new(path: PathBuf, raster: Raster, options: OpenOptions) -> Self {
        let description = formats::describe(&raster);
        raster.noise(0);
        let sample = path.to_str().filter(|name| name.starts_with("sample:"));
        let reference = sample.and_then(formats::clean_sample).map(Arc::new);
        Self { path, raster: Arc::new(raster), reference, description, options }
    }

    pub fn name(&self) -> String {
        file_name(&self.path)
    }

    pub fn is_scene(&self) -> bool {
        self.path == Path::new(SCENE)
    }

    /// A name for files made from this one, with no character that a file system refuses.
    pub fn stem(&self) -> String {
        formats::split_name(&self.path).0.to_string_lossy().replace(':', "-")
    }
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

/// One frame of the live scene, from its RGBA pixels.
pub fn scene_raster(pixels: Vec<u8>) -> Raster {
    let mut header = Header {
        channels: 4,
        color: true,
        alpha: true,
        ..Header::new([SCENE_SIZE[0], SCENE_SIZE[1], 1], SampleType::U8)
    };
    (header.metadata.photo, header.metadata.format) = (true, "live scene");
    Raster::new(header, Samples::U8(pixels))
}
