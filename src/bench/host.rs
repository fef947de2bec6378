//! The machine's description. It names no user, host or path, since it is shared with the results.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use super::units::{MISSING, bytes, figure, or_missing, short};
use crate::cpu;
use crate::cuda::Properties;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Host {
    pub cpu: Cpu,
    pub memory_bytes: Option<u64>,
    pub os: String,
    pub gpus: Vec<Properties>,
    /// Why CUDA is unusable.
    pub cuda_error: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cpu {
    pub model: Option<String>,
    pub cores: Option<usize>,
    /// Those that work runs on.
    pub threads: usize,
    pub simd: String,
}

/// A heading, and labelled values.
pub type Section = (String, Vec<(&'static str, String)>);

impl Host {
    /// `cuda_error` is why a GPU could not be opened, if that was tried.
    pub fn describe(cuda_error: Option<String>) -> Self {
        let wanted = RefreshKind::nothing()
            .with_cpu(CpuRefreshKind::nothing())
            .with_memory(MemoryRefreshKind::nothing().with_ram());
        let system = System::new_with_specifics(wanted).ok();
        let model = system.as_ref().and_then(|system| system.cpus().first()).map(|cpu| cpu.brand().trim().to_owned());
        let os = System::long_os_version().unwrap_or_else(|_| std::env::consts::OS.into());
        let gpus = Properties::all();
        Self {
            cpu: Cpu {
                model: model.filter(|model| !model.is_empty()),
                cores: System::physical_core_count().ok(),
                threads: cpu::threads(),
                simd: cpu::level().name().into(),
            },
            memory_bytes: system.map(|system| system.total_memory()).filter(|&bytes| bytes > 0),
            os: format!("{os}, {}", std::env::consts::ARCH),
            cuda_error: cuda_error.or_else(|| gpus.as_ref().err().map(ToString::to_string)),
            gpus: gpus.unwrap_or_default(),
        }
    }

    pub fn cpu_name(&self) -> &str {
        self.cpu.model.as_deref().unwrap_or("CPU")
    }

    pub fn sections(&self) -> Vec<Section> {
        let cpu = vec![
            ("Cores", or_missing(self.cpu.cores, |cores| cores.to_string())),
            ("Threads in use", self.cpu.threads.to_string()),
            ("SIMD", self.cpu.simd.clone()),
            ("Memory", or_missing(self.memory_bytes, |total| bytes(total as f64))),
            ("System", self.os.clone()),
        ];
        let unusable = self.cuda_error.iter().map(|why| ("CUDA is unusable".into(), vec![("Cause", why.clone())]));
        let gpus = self.gpus.iter().map(|gpu| (format!("cuda:{}  {}", gpu.ordinal, gpu.name), gpu_rows(gpu)));
        [(format!("cpu  {}", self.cpu_name()), cpu)].into_iter().chain(gpus).chain(unusable).collect()
    }
}

fn gpu_rows(gpu: &Properties) -> Vec<(&'static str, String)> {
    let size = |value: u32| bytes(value.into());
    let with = |value: Option<f64>, unit: &str| or_missing(value, |value| format!("{} {unit}", short(value)));
    let shared = [gpu.shared_bytes_per_multiprocessor, gpu.shared_bytes_per_block].map(size);
    vec![
        ("Driver", format!("{}, CUDA {}", gpu.driver.as_deref().unwrap_or(MISSING), gpu.cuda)),
        ("Compute capability", gpu.compute_capability.clone()),
        ("SMs", gpu.multiprocessors.to_string()),
        ("Cores per SM", or_missing(gpu.cores_per_multiprocessor, |cores| cores.to_string())),
        ("Clock", with(gpu.clock_mhz, "MHz")),
        ("Memory", bytes(gpu.memory_bytes as f64)),
        ("Memory clock", with(gpu.memory_clock_mhz, "MHz")),
        ("Bus width", format!("{} bits", gpu.bus_bits)),
        ("L2 cache", size(gpu.l2_bytes)),
        ("Constant memory", size(gpu.constant_bytes)),
        ("Shared memory", format!("{} per SM, {} per block", shared[0], shared[1])),
        ("Registers", format!("{} per SM", gpu.registers_per_multiprocessor)),
        ("Threads", format!("{} per SM, {} per block", gpu.threads_per_multiprocessor, gpu.threads_per_block)),
        ("Largest texture", format!("{}² or {}³", gpu.largest_texture_2d, gpu.largest_texture_3d)),
        ("Kernel watchdog", if gpu.has_watchdog { "on" } else { "off" }.into()),
        ("Power limit", with(gpu.power_limit_watts, "W")),
        ("PCIe", or_missing(gpu.pcie, |[generation, lanes]| format!("generation {generation}, {lanes} lanes"))),
        ("Peak arithmetic", or_missing(gpu.peak_gflops, |peak| format!("{} TFLOP/s in f32", figure(peak / 1e3)))),
        ("Peak memory", with(gpu.peak_memory_gb_per_s, "GB/s")),
        ("Peak transfer", with(gpu.peak_pcie_gb_per_s, "GB/s each way")),
    ]
}

impl Display for Host {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (heading, rows)) in self.sections().iter().enumerate() {
            writeln!(out, "{}{heading}", if index > 0 { "\n" } else { "" })?;
            rows.iter().try_for_each(|(label, value)| writeln!(out, "  {label:20}{value}"))?;
        }
        Ok(())
    }
}
