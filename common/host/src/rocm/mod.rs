//! Finds a ROCm installation, and chooses the GPU to use.

pub mod fault;
mod gpu;
mod install;
mod layout;
mod version;

pub use gpu::{Gpu, Node, amd_gpu_is_present, has_wsl_gpu, nodes};
pub use install::Rocm;
pub use version::{Version, check_compiler};

/// What the driver and `zluda doctor` say of a GPU whose link carries no atomics.
pub const NO_ATOMICS: &str = "its link to the processor carries no atomics, so a kernel's atomics on \
                              managed or pinned memory are lost";
pub const CURE_FOR_NO_ATOMICS: &str =
    "if a program needs them, use a slot that is wired to the processor, with no virtual machine";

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
    #[error(
        "{target} needs ROCm {least} or later, and not {found}: {reason}. {}",
        version::cure(target)
    )]
    TooOld { target: String, found: Version, least: Version, reason: &'static str },
    #[error(
        "this ROCm's comgr leaves out waits that {target} needs, so results can be wrong. {}",
        version::cure(target)
    )]
    OldCompiler { target: String },
}

/// A folder that has these files, each with its text.
#[cfg(test)]
fn tree(files: &[(&str, &str)]) -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let file = root.path().join(name);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, format!("{text}\n")).unwrap();
    }
    root
}
