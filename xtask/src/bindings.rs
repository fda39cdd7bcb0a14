//! `cargo xtask bindgen`: fetches the vendors' headers and runs the generator over them.

use anyhow::Result;
use harness::Toolkit;

use crate::{build, cargo, debian, execute};

/// conda-forge lags behind NVIDIA's own Python package.
const NEWEST_HEADERS: &str = "nvidia-cuda-runtime==13.5.76";

pub fn generate(check: bool) -> Result<()> {
    build::install(&[setup::CUDA_12, setup::CUDA_13])?;
    let newest = build::install_wheel("cuda-headers", NEWEST_HEADERS)?.join("nvidia/cu13/include");
    let mut generator = cargo();
    generator.args(["run", "--quiet", "--package", "zluda_bindgen", "--", "--cuda"]);
    generator.args(Toolkit::ALL.map(|toolkit| toolkit.folder("include"))).arg(newest);
    generator.arg("--hsa").arg(setup::ROCM.ensure()?.join("include"));
    execute(
        generator
            .arg("--hip")
            .arg(debian::rocm(debian::HIP)?.join("usr/include"))
            .args(check.then_some("--check")),
    )
}
