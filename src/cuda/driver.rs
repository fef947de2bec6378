//! Finds the driver, and turns its result codes into errors.

use std::sync::OnceLock;

use cudarc::driver::sys::{self, CUresult};

use crate::error::{Error, Result};

/// CUDA 12.1, whose compiler made the PTX. A driver refuses PTX newer than itself.
const OLDEST_DRIVER: i32 = 12_010;

/// The first fault. A fault poisons its context, so it ends CUDA for the process.
static FAULT: OnceLock<String> = OnceLock::new();

/// Calls a driver function, and turns its result code into a `Result`. The caller supplies `unsafe`.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::cuda::driver::check(stringify!($function), cudarc::driver::sys::$function($($argument),*))
    };
}
pub(super) use call;

pub(super) fn check(function: &str, code: CUresult) -> Result<()> {
    match code {
        CUresult::CUDA_SUCCESS => Ok(()),
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => Err(Error::DeviceMemory),
        _ => Err(Error::Device(FAULT.get_or_init(|| format!("CUDA failed: {function} returned {code:?}")).clone())),
    }
}

/// Fails once CUDA has had a fault.
pub(super) fn healthy() -> Result<()> {
    FAULT.get().map_or(Ok(()), |fault| Err(Error::Device(fault.clone())))
}

/// The CUDA version that the driver supports, as 1000 · major + 10 · minor.
pub(super) fn version() -> Result<i32> {
    // SAFETY: this only tries to load the library.
    if !unsafe { sys::is_culib_present() } {
        return Err(Error::Device("no NVIDIA driver is installed".into()));
    }
    let mut version = 0;
    // SAFETY: the library is there, every driver has this function, and it writes one int.
    unsafe { call!(cuDriverGetVersion(&mut version)) }?;
    Ok(version)
}

/// Refuses a driver that cannot load the kernels.
fn require_recent(version: i32) -> Result<()> {
    if version >= OLDEST_DRIVER {
        return Ok(());
    }
    let (major, minor) = (version / 1000, version % 1000 / 10);
    Err(Error::Device(format!("the NVIDIA driver supports only CUDA {major}.{minor}; install driver 530 or newer")))
}

/// The number of GPUs, at least 1, or why CUDA is unusable. The first call starts the driver.
pub fn device_count() -> Result<usize> {
    static COUNT: OnceLock<Result<usize>> = OnceLock::new();
    let start = || -> Result<usize> {
        require_recent(version()?)?;
        let mut count = 0;
        // SAFETY: the driver is recent enough to have these functions, and the second writes one int.
        unsafe {
            match sys::cuInit(0) {
                CUresult::CUDA_ERROR_NO_DEVICE => {}
                code => check("cuInit", code).and_then(|()| call!(cuDeviceGetCount(&mut count)))?,
            }
        }
        if count == 0 { Err(Error::Device("the NVIDIA driver finds no GPU".into())) } else { Ok(count as usize) }
    };
    COUNT.get_or_init(start).clone()
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_old_driver_is_refused_with_its_version() {
        assert!(super::require_recent(11_040).unwrap_err().to_string().contains("only CUDA 11.4"));
        assert!(super::require_recent(12_010).is_ok());
    }
}
