//! Finds what the driver needs on this machine: a ROCm installation, the GPU to use, and our own
//! companion files. Nothing is loaded here, so the launcher can ask as cheaply as the driver.

mod gpu;
mod install;
mod places;
mod settings;
#[cfg_attr(unix, path = "linux.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

pub use gpu::{Gpu, amd_gpu_is_present};
pub use install::Rocm;
pub use places::{OWN_FILES, USER_ROCM, cache_dir, companion, data_dir};
pub use settings::*;
pub use system::file_at;

/// Its `Display` form is the message for the user.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "ROCm (HIP 6 or 7, with comgr) was not found. Tried:\n{}\nInstall ROCm, set \
         ZLUDA_ROCM_PATH to its folder, or fetch it with `zluda setup` (in the source folder, `cargo xtask`).",
        tried.iter().map(|place| format!("  {place}")).collect::<Vec<_>>().join("\n")
    )]
    NotFound { tried: Vec<String> },
    #[error("ZLUDA_DEVICE is {0:?}; it must be `amd`, `virtual` or `auto`")]
    BadDevice(String),
}
