//! Runs the compiler over the PTX that real packages ship. `cargo xtask corpus` installs them.

mod sample;
mod survey;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
enum Step {
    /// Parse every module and translate every kernel; then choose a sample
    Survey {
        /// A folder per package
        packages: Vec<PathBuf>,
        /// Where to write the sample
        #[arg(long)]
        sample: PathBuf,
        #[arg(long)]
        sample_size: usize,
    },
    /// Compile a sample to code objects with the ROCm that is found
    Compile { sample: PathBuf },
}

fn main() -> Result<ExitCode> {
    let passed = match Step::parse() {
        Step::Survey { packages, sample, sample_size } => {
            let (passed, candidates) = survey::run(&packages)?;
            sample::choose(candidates, sample_size, &sample)?;
            passed
        }
        Step::Compile { sample } => sample::compile(&sample)?,
    };
    Ok(ExitCode::from(u8::from(!passed)))
}
