//! `cargo xtask apps`: real programs, as the registries serve them, run by the scripts in tests/apps.

use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::{build, execute};

/// A conda environment under the user's folder, with packages from PyPI added.
struct Environment {
    name: &'static str,
    conda: &'static [&'static str],
    pypi: &'static [&'static str],
}

const LLAMA: Environment =
    Environment { name: "llama", conda: &["llama.cpp=7880=cuda129*"], pypi: &[] };

/// Triton needs cuda.h. This also converts the model for llama.cpp.
const TORCH: Environment = Environment {
    name: "torch",
    conda: &["pytorch=2.10.0=cuda129*", "cuda-cudart-dev", "numpy"],
    pypi: &["gguf", "pytest", "sentencepiece", "transformers<5"],
};

/// numba-cuda does not import with NumPy 2.5.
const WHEELS: Environment = Environment {
    name: "wheels",
    conda: &["python=3.12", "pip"],
    pypi: &[
        "cupy-cuda12x[ctk]==14.3.0",
        "numba-cuda[cu12]==0.30.4",
        "warp-lang==1.20.1",
        "numpy<2.5",
        "scipy<1.19",
        "cffi",
        "filecheck",
        "ml_dtypes",
        "psutil",
        "pytest",
        "pytest-benchmark",
    ],
};

const TORCH_WHEEL: Environment = Environment {
    name: "torch-wheel",
    conda: &["python=3.12", "pip"],
    pypi: &["torch==2.16.0", "pytest"],
};

/// Each script `test_NAME.py`, and what it needs. The first environment's Python runs it.
const SCRIPTS: [(&str, &[&Environment]); 7] = [
    ("llama", &[&TORCH, &LLAMA]),
    ("cupy", &[&WHEELS]),
    ("warp", &[&WHEELS]),
    ("triton", &[&TORCH]),
    ("torch", &[&TORCH]),
    ("torch_wheel", &[&TORCH_WHEEL]),
    ("numba", &[&WHEELS]),
];

impl Environment {
    fn ensure(&self) -> Result<PathBuf> {
        let recipe = [self.conda, self.pypi].concat().join(" ");
        let folder = setup::data_dir()?.join("apps").join(self.name);
        // Conda environments cannot be moved, so this one is made in its final place.
        let stamp = folder.join(".zluda-recipe");
        if std::fs::read_to_string(&stamp).is_ok_and(|made| made == recipe) {
            return Ok(folder);
        }
        let packages = tempfile::tempdir_in(setup::data_dir()?)?;
        let mut create = Command::new("micromamba");
        create.args(
            "create --yes --quiet --override-channels --channel conda-forge --prefix".split(' '),
        );
        // Without an NVIDIA driver, the solver would choose builds for the CPU.
        create.env("CONDA_OVERRIDE_CUDA", "12.9").env("CONDA_PKGS_DIRS", packages.path());
        eprintln!("Installing {}", folder.display());
        execute(create.arg(&folder).args(self.conda)).context("this task needs micromamba")?;
        if !self.pypi.is_empty() {
            let mut pip = Command::new(folder.join("bin/python"));
            execute(
                pip.args("-m pip install --quiet --no-cache-dir --no-compile".split(' '))
                    .args(self.pypi),
            )?;
        }
        std::fs::write(stamp, recipe)?;
        Ok(folder)
    }
}

pub fn run(names: &[String], pytest_arguments: &[String]) -> Result<()> {
    let known = SCRIPTS.map(|(name, _)| name);
    ensure!(names.iter().all(|name| known.contains(&&**name)), "the applications are {known:?}");
    build::product()?;
    let mut failed = Vec::new();
    for (name, environments) in SCRIPTS {
        if !names.is_empty() && !names.iter().any(|wanted| wanted == name) {
            continue;
        }
        let folders = environments.iter().map(|it| it.ensure()).collect::<Result<Vec<_>>>()?;
        let mut test = Command::new(harness::product("zluda"));
        test.arg("--").arg(folders[0].join("bin/python")).args(["-B", "-m", "pytest"]);
        test.args(["-p", "no:cacheprovider", "-v"]).args(pytest_arguments);
        test.arg(harness::source(format!("tests/apps/test_{name}.py")));
        let start = Instant::now();
        let passed = execute(test.env("APPS_DIR", setup::data_dir()?.join("apps"))).is_ok();
        println!("{name}: {} in {:.0?}", if passed { "passed" } else { "FAILED" }, start.elapsed());
        failed.extend((!passed).then_some(name));
    }
    ensure!(failed.is_empty(), "these failed: {}", failed.join(", "));
    Ok(())
}
