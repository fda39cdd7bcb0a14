//! Building the product, and fetching what it and its examples need.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::{cargo, execute};

/// Packages with heavy dependencies and no need of speed, which stay out of release builds.
pub const TOOLS: [&str; 3] = ["setup", "xtask", "zluda_bindgen"];

/// Building and testing select the same packages, so that they share their artefacts.
pub fn release_selection() -> Vec<&'static str> {
    ["--release", "--workspace"]
        .into_iter()
        .chain(TOOLS.into_iter().flat_map(|tool| ["--exclude", tool]))
        .collect()
}

pub fn product() -> Result<()> {
    if rocm::Rocm::find().is_err() {
        setup::ROCM.ensure()?;
    }
    execute(cargo().arg("build").args(release_selection()))?;
    let soname = harness::target("release/libcuda.so.1");
    if !soname.is_symlink() {
        std::os::unix::fs::symlink("libcuda.so", soname)?;
    }
    Ok(())
}

pub fn install(environments: &[setup::Environment]) -> Result<()> {
    environments.iter().try_for_each(|environment| environment.ensure().map(drop))
}

/// Unpacks one Python package, without its dependencies, in the user's folder.
pub fn install_wheel(name: &str, requirement: &str) -> Result<PathBuf> {
    setup::install_once(&setup::data_dir()?.join(name), requirement, |staging, _| {
        let mut pip = Command::new("python3");
        pip.args("-m pip install --quiet --no-deps --no-compile --no-cache-dir".split(' '));
        // Only its files are wanted, so this machine's Python does not matter.
        pip.args(["--only-binary=:all:", "--python-version=3.12", requirement, "--target"]);
        execute(pip.arg(staging))
    })
}
