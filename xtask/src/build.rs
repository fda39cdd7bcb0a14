//! Building the product, and fetching what it and its examples need.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::{cargo, execute};

/// Packages with heavy dependencies and no need of speed, which stay out of release builds.
pub const TOOLS: [&str; 3] = ["setup", "xtask", "zluda_bindgen"];

/// The driver, its compile worker, the virtual GPU, and the `zluda` command with its audit module.
const CORE: [&str; 5] = ["zluda", "jit", "zluda_vgpu", "launcher", "zluda_audit"];

const SETUP: &str = "zluda-setup";

const LINKS: [(&str, &str); 5] = [
    ("bin/ptxas", "../zluda-ptxas"),
    ("bin/nvidia-smi", "../zluda-smi"),
    ("libcuda.so.1", "libcuda.so"),
    ("trace/libcuda.so.1", "../libzluda_dump.so"),
    ("trace/libcuda.so", "../libzluda_dump.so"),
];

/// Each name that programs load, and the file that it leads to from its folder.
pub fn links() -> impl Iterator<Item = (&'static str, String)> {
    let libraries = host::catalog::all();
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

fn core_selection() -> Vec<&'static str> {
    ["--release"].into_iter().chain(CORE.into_iter().flat_map(|name| ["--package", name])).collect()
}

/// Builds the packages, and links each name that programs load to its file, if that is built.
fn build_and_link(selection: &[&str]) -> Result<()> {
    setup::rocm_if_needed()?;
    execute(cargo().arg("build").args(selection))?;
    for (link, file) in links() {
        let link = harness::target("release").join(link);
        fs::create_dir_all(link.with_file_name(""))?;
        if !link.is_symlink() && link.with_file_name(&file).exists() {
            std::os::unix::fs::symlink(file, link)?;
        }
    }
    Ok(())
}

/// Builds enough to run a program that uses only the driver.
pub fn core() -> Result<()> {
    build_and_link(&core_selection())
}

pub fn product() -> Result<()> {
    build_and_link(&release_selection())?;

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

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// Each crate that a selection builds, with its features.
    fn crates(selection: &[&str]) -> BTreeSet<String> {
        let mut tree = cargo();
        tree.args(["tree", "--edges=normal,build", "--prefix=none", "--format={p} with [{f}]"]);
        tree.args(selection.iter().filter(|&&word| word != "--release"));
        let lines = harness::run(&mut tree).expect_success().stdout;
        lines.lines().map(|line| line.trim_end_matches(" (*)").to_owned()).collect()
    }

    /// Cargo chooses features for the selected packages together, and builds a crate again when
    /// they differ.
    #[test]
    fn the_product_reuses_all_that_the_demo_builds() {
        let (core, product) = (crates(&core_selection()), crates(&release_selection()));
        let rebuilt: Vec<_> = core.difference(&product).collect();
        assert!(
            rebuilt.is_empty(),
            "the product adds features to {rebuilt:#?}; ask for them in the workspace's Cargo.toml"
        );
    }
}
