//! Runs the compiler over the PTX that real packages ship. `cargo xtask corpus` installs them.

mod sample;
mod survey;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
enum Step {
    /// Parse every module and translate every kernel
    Survey {
        /// A folder per package
        packages: Vec<PathBuf>,
    },
    /// Draw a seeded sample of kernels
    Choose { size: usize, sample: PathBuf, packages: Vec<PathBuf> },
    /// Compile a sample to code objects with the ROCm that is found
    Compile { sample: PathBuf },
}

fn main() -> Result<ExitCode> {
    let passed = match Step::parse() {
        Step::Survey { packages } => survey::run(&packages)?,
        Step::Choose { size, sample, packages } => {
            sample::choose(&packages, size, &sample).map(|()| true)?
        }
        Step::Compile { sample } => sample::compile(&sample)?,
    };
    Ok(ExitCode::from(u8::from(!passed)))
}
