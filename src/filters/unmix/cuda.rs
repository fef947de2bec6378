//! Launches `kernels/unmix.cu`.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Mutex, PoisonError};

use bytemuck::{Pod, Zeroable};

use super::model::{Model, Row};
use super::{Method, Unmixer};
use crate::cuda::{Buffer, Gpu, Grid, Module, Pointer, module};
use crate::error::Result;
use crate::filters::CudaJob;
use crate::filters::device::KernelJob;

const MODULE: Module = module!("unmix");
/// For each method, the kernels for up to 4, 8, 12 and 16 endmembers.
const KERNELS: [[&str; 4]; 3] = [
    ["unmix_exact_4", "unmix_exact_8", "unmix_exact_12", "unmix_exact_16"],
    ["unmix_sca_4", "unmix_sca_8", "unmix_sca_12", "unmix_sca_16"],
    ["unmix_isra_4", "unmix_isra_8", "unmix_isra_12", "unmix_isra_16"],
];
/// As in the kernel.
const THREADS: [usize; 3] = [128, 1, 1];

/// `Model` of the kernel.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct KernelModel {
    rows: Pointer,
    planes: Pointer,
    slope: f64,
    intercept: f64,
    lengths: Row,
    bands: i32,
    endmembers: i32,
    iterations: i32,
    absorbance: i32,
    residual: i32,
    padding: i32,
}

/// The rows of S and then their planes, which are too large for a kernel's arguments. Each GPU gets them on first use.
#[derive(Default)]
pub(super) struct Tables(Mutex<HashMap<usize, Buffer>>);

impl Tables {
    fn on(&self, gpu: &Gpu, model: &Model) -> Result<Pointer> {
        Ok(match self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(gpu.ordinal()) {
            Entry::Occupied(sent) => sent.get().pointer(),
            Entry::Vacant(place) => {
                let mut bytes = bytemuck::cast_slice(&model.rows).to_vec();
                bytes.resize(padded_bands(model) * size_of::<Row>(), 0);
                bytes.extend(model.bands.iter().flat_map(|&band| (band as i32).to_ne_bytes()));
                bytes.resize(padded_bands(model) * (size_of::<Row>() + size_of::<i32>()), 0);
                let buffer = gpu.allocate(bytes.len())?;
                gpu.upload_direct(buffer.pointer(), &bytes)?;
                place.insert(buffer).pointer()
            }
        })
    }
}

/// The kernel reads four bands at a time.
fn padded_bands(model: &Model) -> usize {
    model.bands.len().next_multiple_of(4)
}

pub(super) fn run(unmixer: &Unmixer, job: CudaJob, gpu: &Gpu) -> Result<()> {
    let model = &unmixer.model;
    let rows = unmixer.tables.on(gpu, model)?;
    let arguments = KernelModel {
        rows,
        planes: rows.offset(padded_bands(model) * size_of::<Row>()),
        slope: unmixer.scale.slope,
        intercept: unmixer.scale.intercept,
        lengths: model.lengths,
        bands: model.bands.len() as i32,
        endmembers: model.count as i32,
        iterations: unmixer.iterations as i32,
        absorbance: unmixer.absorbance.into(),
        residual: unmixer.residual.into(),
        padding: 0,
    };
    let kernel = MODULE.kernel(KERNELS[unmixer.method as usize][(model.count - 1) / 4]);
    let (grid, job) = (Grid::covering([job.region.len(), 1, 1], THREADS, THREADS), KernelJob::from(job));
    match unmixer.method {
        Method::Exact => gpu.launch(kernel, grid, &[&job, &arguments, &model.gram]),
        Method::Sca | Method::Isra => gpu.launch(kernel, grid, &[&job, &arguments, &model.gram_f32()]),
    }
}
