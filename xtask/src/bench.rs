//! `cargo xtask bench`.

use std::process::Command;

use anyhow::Result;

use crate::{build, execute};

pub fn run(arguments: &[String]) -> Result<()> {
    build::install(&[setup::HOST_COMPILER, setup::CUDA_12])?;
    build::product()?;
    execute(Command::new(harness::product("bench")).args(arguments))
}
