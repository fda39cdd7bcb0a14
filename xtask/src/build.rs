//! Building the product, and fetching what it and its examples need.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::{cargo, execute};

/// Packages with heavy dependencies and no need of speed, which stay out of release builds.
pub const TOOLS: [&str; 3] = ["setup", "xtask", "zluda_bindgen"];

const SETUP: &str = "zluda-setup";

const LINKS: [(&str, &str); 3] = [
    ("libcuda.so.1", "libcuda.so"),
    ("trace/libcuda.so.1", "../libzluda_dump.so"),
    ("trace/libcuda.so", "../libzluda_dump.so"),
];

/// Each name that programs load, and the file that it leads to from its folder.
pub fn links() -> impl Iterator<Item = (&'static str, String)> {
    let libraries = host::catalog::LIBRARIES.iter();
    let libraries = libraries.flat_map(|row| row.linux.iter().map(|&name| (name, row.file())));
    LINKS.map(|(link, file)| (link, file.to_owned())).into_iter().chain(libraries)
}

/// Building and testing select the same packages, so that they share their artefacts.
pub fn release_selection() -> Vec<&'static str> {
    ["--release", "--workspace"]
        .into_iter()
        .chain(TOOLS.into_iter().flat_map(|tool| ["--exclude", tool]))
        .collect()
}

pub fn product() -> Result<()> {
    setup::rocm_if_needed()?;
    execute(cargo().arg("build").args(release_selection()))?;
    fs::create_dir_all(harness::target("release/trace"))?;
    for (link, file) in links() {
        let link = harness::target("release").join(link);
        if !link.is_symlink() {
            std::os::unix::fs::symlink(file, link)?;
        }
    }

    // `zluda setup` runs this program, so that only it carries a network stack.
    execute(
        cargo().args(["build", "--quiet", "--bin", SETUP]).args(["-p", "setup", "-p", "xtask"]),
    )?;
    fs::copy(harness::target("debug").join(SETUP), harness::target("release").join(SETUP))?;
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
        pip.args(["--only-binary=:all:", "--python-version=3.12"]);
        // Options for pip may follow the requirement.
        pip.args(requirement.split(' ')).arg("--target");
        execute(pip.arg(staging))
    })
}
