//! `cargo xtask fuzz`.

use std::fs;

use anyhow::Result;

use crate::{build, cargo, execute};

#[derive(clap::Subcommand)]
pub enum Generator {
    /// Run generated CUDA kernels, and compare them with a model on the host
    #[command(disable_help_flag = true)]
    Kernels {
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
}

impl Generator {
    pub fn run(&self) -> Result<()> {
        let Self::Kernels { arguments } = self;
        prepare()?;
        execute(std::process::Command::new(harness::product("fuzz-kernels")).args(arguments))
    }
}

fn prepare() -> Result<()> {
    build::install(&[setup::HOST_COMPILER, setup::CUDA_12])?;
    build::product()
}

pub fn run(targets: &[String], minutes: u64) -> Result<()> {
    prepare()?;
    let (corpora, found) = (harness::target("fuzz/corpus"), harness::target("fuzz/found"));
    execute(std::process::Command::new(harness::product("fuzz-seeds")).arg(&corpora))?;
    fs::create_dir_all(&found)?;
    for corpus in fs::read_dir(&corpora)? {
        let corpus = corpus?;
        let name = corpus.file_name().to_string_lossy().into_owned();
        if !targets.is_empty() && !targets.contains(&name) {
            continue;
        }
        // The readers are safe Rust, so checks on overflow and bounds do a sanitizer's work.
        let mut fuzz = cargo();
        fuzz.args("fuzz run --fuzz-dir tests/fuzz --sanitizer none --debug-assertions".split(' '));
        fuzz.args(["--release", "--features", "libfuzzer,libfuzzer-sys/link_libfuzzer"]);
        fuzz.args(["--codegen-units", "16", "--target-dir"]).arg(harness::target("fuzz"));
        fuzz.arg("fuzzer").arg(corpus.path()).args(["--", "-timeout=10", "-max_len=16384"]);
        fuzz.arg(format!("-max_total_time={}", 60 * minutes));
        fuzz.arg(format!("-artifact_prefix={}-", found.join(&name).display()));
        execute(fuzz.env("FUZZ_TARGET", name))?;
    }
    Ok(())
}
