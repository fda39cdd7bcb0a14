//! Finds a ROCm installation, and chooses the GPU to use.

pub mod fault;
mod gpu;
mod install;

pub use gpu::{Gpu, amd_gpu_is_present};
pub use install::Rocm;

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
