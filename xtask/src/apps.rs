//! `cargo xtask apps`: real programs, as the registries serve them, run by the scripts in tests/apps.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::{build, debian, execute};

/// A conda environment under the user's folder, with packages from PyPI added.
pub struct Environment {
    name: &'static str,
    conda: &'static [&'static str],
    pypi: &'static [&'static str],
}

/// The recording holds the hashes of this build, and of the model as this `gguf` writes it.
pub const LLAMA: Environment = Environment {
    name: "llama",
    conda: &["llama.cpp=7880=cuda129_heccb243_0", "python=3.12", "pip"],
    pypi: &["gguf==0.19.0", "huggingface_hub", "ml_dtypes", "pytest", "safetensors"],
};

/// Triton needs cuda.h.
const TORCH: Environment = Environment {
    name: "torch",
    conda: &["pytorch=2.10.0=cuda129*", "cuda-cudart-dev", "numpy"],
    pypi: &["pytest", "transformers==5.27.1"],
};

const WARP: &str = "warp-lang==1.20.1";

/// numba-cuda does not import with NumPy 2.5.
const WHEELS: Environment = Environment {
    name: "wheels",
    conda: &["python=3.12", "pip"],
    pypi: &[
        "cupy-cuda12x[ctk]==14.3.0",
        "numba-cuda[cu12]==0.30.4",
        WARP,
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

const BLENDER: Environment = Environment {
    name: "blender",
    conda: &["python=3.13", "pip"],
    pypi: &["bpy==5.3.1", "pytest"],
};

const JAX: Environment = Environment {
    name: "jax",
    conda: &["python=3.12", "pip"],
    pypi: &["jax[cuda12]==0.12.1", "pytest"],
};

const COLMAP: Environment = Environment {
    name: "colmap",
    conda: &["python=3.12", "pip"],
    pypi: &["pycolmap-cuda12==4.2.1", "pillow", "pytest"],
};

const PYCUDA: Environment = Environment {
    name: "pycuda",
    conda: &["pycuda=2025.1.2", "cuda-nvcc-impl", "cuda-version=12.9", "python=3.12", "pip"],
    pypi: &["drjit==1.5.0", "pytest"],
};

const PACKAGES: Environment = Environment {
    name: "packages",
    conda: &["python=3.12", "pip"],
    pypi: &[
        "openmm[cuda12]==8.6.1",
        "xgboost==3.4.1",
        "faiss-gpu==1.15.1",
        "taichi==1.7.4",
        "pytest",
    ],
};

/// This script runs on Debian's ROCm, which has the libraries.
const ON_ROCM_LIBRARIES: &str = "rocsparse";

/// This one runs on two GPUs, and on the ROCm that has RCCL.
pub const DISTRIBUTED: &str = "distributed";

/// Each script `test_NAME.py`, and the environment that it runs in.
const SCRIPTS: &[(&str, &Environment)] = &[
    ("llama", &LLAMA),
    ("cupy", &WHEELS),
    (ON_ROCM_LIBRARIES, &WHEELS),
    ("warp", &WHEELS),
    ("triton", &TORCH),
    ("torch", &TORCH),
    ("attention", &TORCH),
    (DISTRIBUTED, &TORCH),
    ("torch_wheel", &TORCH_WHEEL),
    ("numba", &WHEELS),
    ("blender", &BLENDER),
    ("jax", &JAX),
    ("colmap", &COLMAP),
    ("pycuda", &PYCUDA),
    ("drjit", &PYCUDA),
    ("packages", &PACKAGES),
];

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
        let mut create = Command::new("micromamba");
        create.args(
            "create --yes --quiet --override-channels --channel conda-forge --prefix".split(' '),
        );
        // Without an NVIDIA driver, the solver would choose builds for the CPU.
        create.env("CONDA_OVERRIDE_CUDA", "12.9").env("CONDA_PKGS_DIRS", packages.path());
        eprintln!("Installing {}", folder.display());
        execute(create.arg(&folder).args(self.conda)).context("this task needs micromamba")?;
        if !self.pypi.is_empty() {
            execute(&mut pip_install(&folder.join("bin/python"), self.pypi))?;
        }
        std::fs::write(stamp, recipe)?;
        Ok(folder)
    }
}

fn pytest(python: &Path, script: &str, arguments: &[String]) -> Command {
    let wrapper = (script == DISTRIBUTED).then(harness::two_gpus);
    let words = Vec::from_iter(wrapper.into_iter().chain([harness::product("zluda")]));
    let mut test = Command::new(&words[0]);
    test.args(&words[1..]).arg("--").arg(python);
    test.args(["-m", "pytest", "-p", "no:cacheprovider", "-v"]).args(arguments);
    test.arg(harness::source(format!("tests/apps/test_{script}.py")));
    test
}

/// Warp, which is one wheel, on the system's Python.
pub fn quick(pytest_arguments: &[String]) -> Result<()> {
    build::product()?;
    let wheels = [WARP, "numpy", "pytest"];
    let folder = setup::data_dir()?.join("apps/quick");
    let folder = setup::install_once(&folder, &wheels.join(" "), |staging, _| {
        execute(pip_install("python3".as_ref(), &wheels).arg("--target").arg(staging))
    })?;
    execute(pytest("python3".as_ref(), "warp", pytest_arguments).env("PYTHONPATH", folder))
}

pub fn run(names: &[String], pytest_arguments: &[String]) -> Result<()> {
    let known = Vec::from_iter(SCRIPTS.iter().map(|row| row.0));
    ensure!(names.iter().all(|name| known.contains(&&**name)), "the applications are {known:?}");
    build::product()?;
    let mut failed = Vec::new();
    for &(name, environment) in SCRIPTS {
        if !names.is_empty() && !names.iter().any(|wanted| wanted == name) {
            continue;
        }
        let programs = environment.ensure()?.join("bin");
        let mut test = pytest(&programs.join("python"), name, pytest_arguments);
        if name == "pycuda" {
            // It runs the environment's nvcc.
            let path = std::env::var_os("PATH").unwrap_or_default();
            let folders = [programs].into_iter().chain(std::env::split_paths(&path));
            test.env("PATH", std::env::join_paths(folders)?);
        }
        if name == ON_ROCM_LIBRARIES {
            test = debian::on_its_rocm(debian::WITH_LIBRARIES, &test)?;
        } else if name == DISTRIBUTED {
            test = debian::on_its_rocm(debian::WITH_LIBRARIES_7, &test)?;
        }
        let start = Instant::now();
        let passed = execute(test.env("APPS_DIR", setup::data_dir()?.join("apps"))).is_ok();
        println!("{name}: {} in {:.0?}", if passed { "passed" } else { "FAILED" }, start.elapsed());
        failed.extend((!passed).then_some(name));
    }
    ensure!(failed.is_empty(), "these failed: {}", failed.join(", "));
    Ok(())
}
