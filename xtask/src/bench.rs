//! `cargo xtask bench`.

use std::process::Command;

use anyhow::Result;

use crate::{apps, build, debian, execute};

/// The parts that compare our libraries with ROCm's, which are a large download.
const ON_LIBRARIES: [&str; 2] = ["gemm", "convolution"];

pub fn run(arguments: &[String]) -> Result<()> {
    build::install(&[setup::HOST_COMPILER, setup::CUDA_12])?;
    if arguments.first().is_none_or(|part| ON_LIBRARIES.contains(&part.as_str())) {
        build::install(&[setup::CUDA_13, setup::LIBRARIES_13])?;
        debian::rocm(debian::WITH_LIBRARIES_7)?;
    }
    if arguments.first().is_none_or(|part| part == "llama") {
        apps::LLAMA.ensure()?;
        debian::llama()?;
        debian::rocm(debian::HIP_7)?;
    }
    build::product()?;
    execute(Command::new(harness::product("bench")).args(arguments))
}
