//! Our other files, which are beside this program, and using the driver among them.

use std::ffi::{CStr, c_char, c_int};
use std::path::PathBuf;

use anyhow::{Context, Result};
use cuda_base::loader::Cuda;

pub const DRIVER: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
pub const TRACER: &str = if cfg!(windows) { "trace/nvcuda.dll" } else { "trace/libcuda.so.1" };
#[cfg(unix)]
pub const AUDIT: &str = "libzluda_audit.so";
#[cfg(unix)]
pub const SETUP: &str = "zluda-setup";
#[cfg(windows)]
pub const REDIRECT: &str = "zluda_redirect.dll";

/// Every file that should be there.
#[cfg(unix)]
pub fn files() -> impl Iterator<Item = &'static str> {
    let libraries = host::catalog::all().map(|library| library.soname());
    [DRIVER, TRACER].into_iter().chain(host::paths::OWN_FILES).chain(libraries)
}

#[cfg(windows)]
pub fn files() -> impl Iterator<Item = &'static str> {
    let libraries = host::catalog::all().flat_map(|library| library.windows).copied();
    let own = [DRIVER, TRACER, REDIRECT, "nvapi64.dll"];
    let programs = ["zluda-worker.exe", "zluda-devices.exe", "zluda-ptxas.exe"];
    own.into_iter().chain(programs).chain(libraries)
}

pub fn file(name: &str) -> Result<PathBuf> {
    host::paths::companion(name)
        .with_context(|| format!("{name} is not beside this program; `cargo xtask` builds it"))
}

pub fn folder() -> Result<PathBuf> {
    let mut driver = file(DRIVER)?;
    driver.pop();
    Ok(driver)
}

#[derive(clap::Args, Default)]
pub struct DriverChoice {
    /// Use this driver, such as NVIDIA's libcuda.so.1, and not ours
    #[arg(long, value_name = "FILE")]
    driver: Option<PathBuf>,
}

impl DriverChoice {
    pub fn path(&self) -> Result<PathBuf> {
        self.driver.clone().map_or_else(|| file(DRIVER), Ok)
    }

    /// Loads the driver, and makes its first device current.
    pub fn start(&self) -> Result<Cuda> {
        // SAFETY: it is our driver, or the user says that it is one.
        let cuda = unsafe { Cuda::load(self.path()?) }?;
        cuda.start().context("the driver does not start")?;
        Ok(cuda)
    }
}

/// Whether a device of our driver can do atomics on host memory.
pub fn has_link_atomics(cuda: &Cuda, device: c_int) -> bool {
    cuda.symbol("zludaDeviceHasLinkAtomics").is_none_or(|address| {
        // SAFETY: that export has this signature.
        unsafe { std::mem::transmute::<usize, extern "C" fn(c_int) -> bool>(address)(device) }
    })
}

/// The target ID of each device of our driver.
pub fn targets(cuda: &Cuda) -> Vec<String> {
    let Some(address) = cuda.symbol("zludaDeviceTarget") else { return Vec::new() };
    // SAFETY: that export has this signature, and returns null or a lasting C string.
    unsafe {
        let target = std::mem::transmute::<usize, extern "C" fn(c_int) -> *const c_char>(address);
        let ids = (0..).map(|device| target(device)).take_while(|id| !id.is_null());
        ids.map(|id| CStr::from_ptr(id).to_string_lossy().into_owned()).collect()
    }
}
