//! What a GPU is, as the driver describes it. Asking makes no context.

use std::ffi::CStr;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};
use serde::{Deserialize, Serialize};

use super::driver::{self, call};
use super::gpu::attribute;
use super::telemetry;
use crate::error::Result;

/// It is stored in result files, so no field may change its name or meaning.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Properties {
    pub ordinal: usize,
    pub name: String,
    pub driver: Option<String>,
    /// The newest CUDA that the driver supports.
    pub cuda: String,
    pub compute_capability: String,
    pub multiprocessors: u32,
    /// For f32. The driver does not tell, so it is missing for an architecture newer than this program.
    pub cores_per_multiprocessor: Option<u32>,
    pub clock_mhz: Option<f64>,
    pub memory_clock_mhz: Option<f64>,
    pub memory_bytes: u64,
    pub bus_bits: u32,
    pub l2_bytes: u32,
    pub constant_bytes: u32,
    pub shared_bytes_per_multiprocessor: u32,
    pub shared_bytes_per_block: u32,
    pub registers_per_multiprocessor: u32,
    pub threads_per_multiprocessor: u32,
    pub threads_per_block: u32,
    pub largest_texture_2d: u32,
    pub largest_texture_3d: u32,
    /// A watchdog ends kernels that run for seconds.
    pub has_watchdog: bool,
    pub power_limit_watts: Option<f64>,
    /// Generation and lanes: the most that card and mainboard have in common.
    pub pcie: Option<[u32; 2]>,
    /// f32, with a multiply-add as two.
    pub peak_gflops: Option<f64>,
    pub peak_memory_gb_per_s: Option<f64>,
    /// In each direction.
    pub peak_pcie_gb_per_s: Option<f64>,
}

impl Properties {
    /// Of every GPU, or why CUDA is unusable.
    pub fn all() -> Result<Vec<Self>> {
        (0..driver::device_count()?).map(Self::of).collect()
    }

    fn of(ordinal: usize) -> Result<Self> {
        let (mut device, mut name, mut memory_bytes) = (0, [0u8; 256], 0);
        // SAFETY: the driver has started, and each call writes no more than it is given room for.
        unsafe {
            call!(cuDeviceGet(&mut device, ordinal as i32))?;
            call!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, device))?;
            call!(cuDeviceTotalMem_v2(&mut memory_bytes, device))?;
        }
        let get = |which| attribute(device, which).map(|value| value as u32);
        let megahertz = |which| get(which).map(|kilohertz| (kilohertz > 0).then(|| f64::from(kilohertz) / 1e3));
        let major = get(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = get(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let multiprocessors = get(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        let clock_mhz = megahertz(Attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?;
        let memory_clock_mhz = megahertz(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)?;
        let bus_bits = get(Attribute::CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)?;
        let (cores, version, card) = (cores(major, minor), driver::version()?, telemetry::card(device));
        let pcie =
            card.as_ref().and_then(|card| Some([card.max_pcie_link_gen().ok()?, card.max_pcie_link_width().ok()?]));
        Ok(Self {
            ordinal,
            name: text(&name),
            driver: card.as_ref().and_then(|card| card.nvml().sys_driver_version().ok()),
            cuda: format!("{}.{}", version / 1000, version % 1000 / 10),
            compute_capability: format!("{major}.{minor}"),
            multiprocessors,
            cores_per_multiprocessor: cores,
            clock_mhz,
            memory_clock_mhz,
            memory_bytes: memory_bytes as u64,
            bus_bits,
            l2_bytes: get(Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?,
            constant_bytes: get(Attribute::CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY)?,
            shared_bytes_per_multiprocessor: get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)?,
            shared_bytes_per_block: get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?,
            registers_per_multiprocessor: get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR)?,
            threads_per_multiprocessor: get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
            threads_per_block: get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            largest_texture_2d: get(Attribute::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_HEIGHT)?,
            largest_texture_3d: get(Attribute::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH)?,
            has_watchdog: get(Attribute::CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT)? != 0,
            power_limit_watts: card.and_then(|card| card.enforced_power_limit().ok()).map(telemetry::from_milli),
            pcie,
            peak_gflops: cores.zip(clock_mhz).map(|(cores, mhz)| 2.0 * f64::from(cores * multiprocessors) * mhz / 1e3),
            // Memory moves data on both edges of its clock.
            peak_memory_gb_per_s: memory_clock_mhz.map(|mhz| 2.0 * mhz * f64::from(bus_bits) / 8e3),
            peak_pcie_gb_per_s: pcie.and_then(pcie_gb_per_s),
        })
    }
}

/// Where the card sits, which is how NVML finds it: the two number their devices differently.
pub(super) fn bus_id(device: sys::CUdevice) -> Result<String> {
    let mut id = [0u8; 32];
    // SAFETY: the driver has started, and writes no more than it is given room for.
    unsafe { call!(cuDeviceGetPCIBusId(id.as_mut_ptr().cast(), 31, device)) }?;
    Ok(text(&id))
}

fn text(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into_owned()
}

/// f32 multiply-adds per clock and multiprocessor.
fn cores(major: u32, minor: u32) -> Option<u32> {
    match (major, minor) {
        (3, _) => Some(192),
        (6 | 8, 0) | (7, _) => Some(64),
        (5..=12, _) => Some(128),
        _ => None,
    }
}

/// The rate of the lanes, less their line code: 8b/10b in the first two generations, 128b/130b, and then 242B/256B.
fn pcie_gb_per_s([generation, lanes]: [u32; 2]) -> Option<f64> {
    let gigabits = match generation {
        1 | 2 => 2.0 * f64::from(generation),
        3..=5 => f64::from(1 << generation) * 128.0 / 130.0,
        6 | 7 => f64::from(1 << generation) * 242.0 / 256.0,
        _ => return None,
    };
    (lanes > 0).then(|| gigabits * f64::from(lanes) / 8.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cores_add_up_to_those_of_known_cards() {
        // GTX 980, P100, GTX 1080, V100, A100, RTX 3090 and H100 SXM.
        let cards = [(5, 2, 16), (6, 0, 56), (6, 1, 20), (7, 0, 80), (8, 0, 108), (8, 6, 82), (9, 0, 132)];
        let totals = cards.map(|(major, minor, multiprocessors)| cores(major, minor).unwrap() * multiprocessors);
        assert_eq!(totals, [2048, 3584, 2560, 5120, 6912, 10496, 16896]);
        assert_eq!(cores(20, 0), None);
    }

    #[test]
    fn sixteen_lanes_have_their_published_rates() {
        let rates = [2, 3, 4, 5].map(|generation| (pcie_gb_per_s([generation, 16]).unwrap() * 10.0).round());
        assert_eq!(rates, [80.0, 158.0, 315.0, 630.0]);
        assert_eq!(pcie_gb_per_s([4, 0]), None);
    }
}
