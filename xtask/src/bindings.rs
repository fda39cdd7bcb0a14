//! `cargo xtask bindgen`: fetches the vendors' headers and runs the generator over them.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use harness::Toolkit;

use crate::{build, cargo, debian, execute};

/// conda-forge lags behind NVIDIA's own Python package.
const NEWEST_HEADERS: &str = "nvidia-cuda-runtime==13.5.76";

pub fn generate(check: bool) -> Result<()> {
    build::install(&[setup::CUDA_12, setup::CUDA_13])?;
    let mut generator = cargo();
    generator.args(["run", "--quiet", "--package", "zluda_bindgen", "--", "--cuda"]);
    generator.args(Toolkit::ALL.map(|toolkit| toolkit.folder("include"))).arg(newest_headers()?);
    execute(
        generator
            .arg("--hip")
            .arg(debian::rocm()?.join("usr/include"))
            .args(check.then_some("--check")),
    )
}

fn newest_headers() -> Result<PathBuf> {
    let folder = setup::install_once(
        &setup::data_dir()?.join("cuda-headers"),
        NEWEST_HEADERS,
        |staging, _| {
            let pip = ["-m", "pip", "install", "--quiet", "--no-deps", NEWEST_HEADERS, "--target"];
            execute(Command::new("python3").args(pip).arg(staging))
        },
    )?;
    Ok(folder.join("nvidia/cu13/include"))
}
