//! One call to a library, on our kernels and on ROCm's.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use harness::{Build, Cudart, Toolkit, installed, product, source};

use crate::statistics::{Dispatch, Log};

/// What a call's kernels cost together. The gaps between launches are not counted.
pub struct Cost {
    launches: Vec<Dispatch>,
    result: Vec<f32>,
}

impl Cost {
    fn sum(&self, figure: fn(&Dispatch) -> u64) -> u64 {
        self.launches.iter().map(figure).sum()
    }

    pub fn cycles(&self) -> f64 {
        self.sum(|launch| launch.cycles) as f64
    }

    pub fn has_scratch(&self) -> bool {
        self.sum(|launch| launch.scratch_bytes) > 0
    }

    /// The cycles, the instructions and the launches, each as ours beside theirs.
    pub fn beside(&self, theirs: &Self) -> [String; 3] {
        let figures: [fn(&Dispatch) -> u64; 3] = [|it| it.cycles, |it| it.instructions, |_| 1];
        figures.map(|figure| format!("{} / {}", self.sum(figure), theirs.sum(figure)))
    }
}

/// `programs/library_call.cpp`, which says how a call is written.
pub struct Caller(PathBuf);

impl Caller {
    pub fn new() -> Self {
        let headers = installed("cuda-libraries-13");
        let includes = ["include", "targets/x86_64-linux/include"]
            .map(|folder| format!("-I{}", headers.join(folder).display()));
        let ours = format!("-L{}", product("libcuda.so.1").with_file_name("").display());
        let build = Build::new(source("tests/bench/programs/library_call.cpp"), Toolkit::Cuda13);
        let build = build.with(&["-std=c++17", &includes[0], &includes[1]]);
        Self(build.program(Cudart::Static, &[&ours, "-lcublas", "-lcudnn"]))
    }

    fn run(&self, call: &str, on_rocm: bool) -> Result<Cost> {
        let (log, file) = (Log::new()?, tempfile::NamedTempFile::new()?);
        let mut command = harness::on_driver(&self.0);
        command.arg(file.path()).args(call.split(' ')).envs(log.settings());
        command.env("ZLUDA_DEVICE", "virtual").env("ZLUDA_VGPU_STRICT", "0");
        if on_rocm {
            // Debian's MIOpen lacks the sources of these kernels.
            command.env("MIOPEN_DEBUG_CONV_WINOGRAD", "0").env_remove("ZLUDA_ROCM_LIBRARIES");
            command = harness::over_system(&installed("rocm-debian-libraries-7"), "/usr", &command);
        } else {
            command.env("ZLUDA_ROCM_LIBRARIES", "none");
        }
        harness::run(&mut command).expect_success();
        let (launches, bytes) = (log.take()?, fs::read(file)?);
        // Our kernels step in silently where ROCm's library declines.
        let is_right = |launch: &Dispatch| launch.kernel.starts_with("zluda_") != on_rocm;
        ensure!(
            !launches.is_empty() && launches.iter().all(is_right),
            "{call} ran on the wrong side"
        );
        let result = bytes.as_chunks().0.iter().map(|&word| f32::from_le_bytes(word)).collect();
        Ok(Cost { launches, result })
    }

    pub fn ours(&self, call: &str) -> Result<Cost> {
        self.run(call, false)
    }

    /// Ours and ROCm's, if their results differ by at most `error` of the largest element.
    pub fn both(&self, call: &str, error: f32) -> Result<[Cost; 2]> {
        let [ours, theirs] = [self.run(call, false)?, self.run(call, true)?];
        let largest = theirs.result.iter().fold(0.0, |most, value| value.abs().max(most));
        let agree = |(a, b): (&f32, &f32)| (a - b).abs() <= error * largest;
        ensure!(
            largest > 0.0 && ours.result.iter().zip(&theirs.result).all(agree),
            "the two results of {call} differ"
        );
        Ok([ours, theirs])
    }
}

/// What one rounding to a call's type can change. The inputs are such that sums in f32 are exact.
pub fn rounding(call: &str) -> f32 {
    match call.split(' ').next() {
        Some("f16") => 1.0 / 1024.0,
        Some("bf16") => 1.0 / 128.0,
        _ => 0.0,
    }
}
