//! Installs pinned conda-forge packages in a per-user folder, without root and without conda.
//!
//! An [`Environment`] is a file in `locks/`: a comment with the specifications that were solved,
//! then a SHA-256 and a file name per package. Nothing is solved at install time, so every machine
//! gets the same bytes.

mod cxx_runtime;
mod download;
mod relocate;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use host::rocm::{Gpu, Version, has_wsl_gpu};

pub use download::package_url;

/// Holds the lock that a folder was installed from, and is written last.
const STAMP: &str = ".zluda-lock";

#[derive(Clone, Copy)]
pub struct Environment {
    /// Its folder under [`host::paths::data_dir`].
    pub name: &'static str,
    pub lock: &'static str,
}

macro_rules! locked {
    ($name:literal) => {
        Environment { name: $name, lock: include_str!(concat!("../locks/", $name, ".txt")) }
    };
}

pub const ROCM: Environment = locked!("rocm-6.3.3");
const ROCM_VERSION: Version = Version(6, 3);
pub const CUDA_12: Environment = locked!("cuda-12.8");
pub const CUDA_13: Environment = locked!("cuda-13");
/// NVRTC and nvJitLink.
pub const COMPILERS_12: Environment = locked!("cuda-compilers-12");
pub const COMPILERS_13: Environment = locked!("cuda-compilers-13");
/// The headers of NVIDIA's libraries, the stubs that programs link against, and cuRAND.
pub const LIBRARIES_12: Environment = locked!("cuda-libraries-12");
pub const LIBRARIES_13: Environment = locked!("cuda-libraries-13");
/// nvcc 12.8 rejects the headers of newer C and C++ libraries, so it gets its own.
pub const HOST_COMPILER: Environment = locked!("gcc-12");
/// For building Rust's standard library for Windows, where rustup cannot fetch it.
pub const RUST_SOURCE: Environment = locked!("rust-src-1.95.0");

pub fn data_dir() -> Result<PathBuf> {
    host::paths::data_dir().context("there is no home folder; set XDG_DATA_HOME")
}

/// Installs or updates the per-user ROCm, unless the machine has another.
pub fn rocm_if_needed() -> Result<()> {
    let ours = data_dir()?.join(ROCM.name);
    match host::rocm::Rocm::find() {
        Ok(found) if !found.hip.starts_with(ours) => Ok(()),
        _ => rocm().map(drop),
    }
}

/// Installs or updates the per-user ROCm, unless it cannot serve the machine's GPUs.
pub fn rocm() -> Result<PathBuf> {
    if Gpu::choose()? == Gpu::Amd {
        check_gpus("/".as_ref())
            .context("the ROCm that set-up fetches does not suit this machine")?;
    }
    ROCM.ensure()
}

/// `root` is `/` but in tests.
fn check_gpus(root: &Path) -> Result<()> {
    ensure!(
        !has_wsl_gpu(root),
        "it cannot reach WSL2's GPU. Follow AMD's guide to ROCm on WSL, or set ZLUDA_DEVICE=virtual"
    );
    Ok(ROCM_VERSION.check_machine(root)?)
}

impl Environment {
    /// Installs it unless it is there, and returns its folder.
    pub fn ensure(self) -> Result<PathBuf> {
        // Only ROCm is loaded into other people's processes.
        let private_runtime = (self.name == ROCM.name).then_some(cxx_runtime::PRIVATE_NAME);
        let recipe = [self.lock, private_runtime.unwrap_or_default()].concat();
        install_once(&data_dir()?.join(self.name), &recipe, |staging, prefix| {
            let packages: Vec<_> = self.packages().collect();
            for (index, (sha256, file)) in packages.iter().enumerate() {
                let label = format!("{} [{}/{}]", self.name, index + 1, packages.len());
                download::unpack(file, sha256, staging, &label)
                    .with_context(|| format!("cannot install {file}"))?;
                relocate::package(staging, prefix)?;
            }
            private_runtime.map_or(Ok(()), |_| cxx_runtime::make_private(&staging.join("lib")))
        })
    }

    fn packages(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.lock
            .lines()
            .filter(|line| !line.starts_with('#'))
            .filter_map(|line| line.split_once(' '))
    }
}

/// Makes `prefix` whole or not at all. `fill` gets a staging folder and the final path, and runs
/// only if `prefix` was not already made from the same `recipe`.
pub fn install_once(
    prefix: &Path,
    recipe: &str,
    fill: impl FnOnce(&Path, &Path) -> Result<()>,
) -> Result<PathBuf> {
    let installed = || fs::read_to_string(prefix.join(STAMP)).is_ok_and(|stamp| stamp == recipe);
    if !installed() {
        let parent = prefix.parent().context("cannot install at the root")?;
        fs::create_dir_all(parent)
            .with_context(|| format!("cannot create {}", parent.display()))?;
        let turn = File::create(parent.join(".installing"))?;
        turn.lock()?;
        if !installed() {
            eprintln!("Installing {}", prefix.display());
            let scratch = tempfile::TempDir::with_prefix_in(".partial-", parent)?;
            let staging = scratch.path().join("new");
            fs::create_dir(&staging)?;
            fill(&staging, prefix)?;
            fs::write(staging.join(STAMP), recipe)?;
            if prefix.exists() {
                fs::rename(prefix, scratch.path().join("old"))?;
            }
            fs::rename(staging, prefix)?;
        }
    }
    Ok(prefix.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rocm_goes_where_the_driver_looks() {
        assert_eq!(ROCM.name, host::paths::USER_ROCM);
        assert!(ROCM.name.starts_with(&format!("rocm-{ROCM_VERSION}.")));
    }

    #[test]
    fn rocm_is_not_fetched_for_a_gpu_that_it_cannot_serve() {
        const NODE: &str = "sys/class/kfd/kfd/topology/nodes/1/properties";
        let complaint = |file: &str, version: u32| {
            let root = tempfile::tempdir().unwrap();
            let file = root.path().join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, format!("gfx_target_version {version}\ndrm_render_minor 128")).unwrap();
            check_gpus(root.path()).err().map(|error| error.to_string())
        };
        assert_eq!(complaint(NODE, 110000), None);
        assert!(complaint(NODE, 120001).unwrap().contains("device-gfx1201"));
        assert!(complaint(NODE, 110501).unwrap().contains("device-gfx1151"));
        assert!(complaint("dev/dxg", 0).unwrap().contains("WSL2"));
    }

    #[test]
    fn a_folder_is_replaced_only_by_a_whole_newer_one() {
        let root = tempfile::tempdir().unwrap();
        let prefix = root.path().join("env");
        let install = |recipe, text: &str, outcome: Result<()>| {
            let result = install_once(&prefix, recipe, |staging, _| {
                fs::write(staging.join("file"), text)?;
                outcome
            });
            (result.is_ok(), fs::read_to_string(prefix.join("file")).unwrap())
        };
        assert_eq!(install("1", "first", Ok(())), (true, "first".into()));
        assert_eq!(install("1", "again", Ok(())), (true, "first".into()));
        assert_eq!(
            install("2", "broken", Err(anyhow::anyhow!("no network"))),
            (false, "first".into())
        );
        assert_eq!(install("2", "second", Ok(())), (true, "second".into()));
    }
}
