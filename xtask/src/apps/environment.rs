//! Installing packages from conda-forge and PyPI in the user's folder.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::execute;

/// A conda environment under the user's folder, with packages from PyPI added.
pub struct Environment {
    pub(super) name: &'static str,
    /// One that is named by its file is installed without its dependencies.
    pub(super) conda: &'static [&'static str],
    pub(super) pypi: &'static [&'static str],
}

fn pip_install(python: &Path, wheels: &[&str]) -> Command {
    let mut pip = Command::new(python);
    pip.args("-m pip install --quiet --no-cache-dir --no-compile".split(' ')).args(wheels);
    pip
}

impl Environment {
    pub fn ensure(&self) -> Result<PathBuf> {
        let recipe = [self.conda, self.pypi].concat().join(" ");
        let folder = setup::data_dir()?.join("apps").join(self.name);
        // Conda environments cannot be moved, so this one is made in its final place.
        let stamp = folder.join(".zluda-recipe");
        if std::fs::read_to_string(&stamp).is_ok_and(|made| made == recipe) {
            return Ok(folder);
        }
        let packages = tempfile::tempdir_in(setup::data_dir()?)?;
        eprintln!("Installing {}", folder.display());
        let cuda = self.conda.iter().find_map(|it| it.strip_prefix("cuda-version="));
        let conda = |step: &str| {
            let mut conda = Command::new("micromamba");
            conda.arg(step).arg("--prefix").arg(&folder).env("CONDA_PKGS_DIRS", packages.path());
            conda.args("--yes --quiet --override-channels --channel conda-forge".split(' '));
            // Without an NVIDIA driver, the solver would choose builds for the CPU.
            conda.env("CONDA_OVERRIDE_CUDA", cuda.unwrap_or("12.9"));
            conda
        };
        let (files, solved): (Vec<&str>, _) =
            self.conda.iter().partition(|it| it.ends_with(".conda"));
        execute(conda("create").args(solved)).context("micromamba is missing, or has failed")?;
        if !files.is_empty() {
            let urls = files.into_iter().map(setup::package_url).collect::<Result<Vec<_>>>()?;
            let list = packages.path().join("files.txt");
            std::fs::write(&list, format!("@EXPLICIT\n{}\n", urls.join("\n")))?;
            execute(conda("install").arg("--file").arg(list))?;
        }
        if !self.pypi.is_empty() {
            execute(&mut pip_install(&folder.join("bin/python"), self.pypi))?;
        }
        std::fs::write(stamp, recipe)?;
        Ok(folder)
    }
}

/// Installs wheels in a folder of their own, for `PYTHONPATH`. Options for pip may be among them.
pub fn wheels_apart(name: &str, python: &Path, wheels: &[&str]) -> Result<PathBuf> {
    let folder = setup::data_dir()?.join("apps").join(name);
    setup::install_once(&folder, &wheels.join(" "), |staging, _| {
        execute(pip_install(python, wheels).arg("--target").arg(staging))
    })
}
