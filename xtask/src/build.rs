//! Building the product, and fetching what it and its examples need.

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
