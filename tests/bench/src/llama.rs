//! llama.cpp's CUDA build on our driver, against its own HIP build.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use harness::{installed, product, source};

use crate::report::{Report, geometric_mean};
use crate::statistics::{Dispatch, Log};

/// As `programs/ggml_operation.cpp` takes them. The attention is that of Llama 3 8B, and then
/// that of a model with heads of 64.
const OPERATIONS: &[&str] = &[
    "product q4_0 4096 1 4096",
    "product q4_K 4096 1 4096",
    "product q6_K 4096 1 4096",
    "product q8_0 4096 1 4096",
    "product q4_K 4096 4 4096",
    "product q4_0 6144 128 1024",
    "product q4_K 6144 128 1024",
    "product q5_K 6144 128 1024",
    "product q6_K 6144 128 1024",
    "product q8_0 6144 128 1024",
    "product q4_K 4096 512 1024",
    "product q4_K 6144 16 1024",
    "attention f16 128 32 8 1 4096",
    "attention f16 128 32 8 2 4096",
    "attention q8_0 128 32 8 1 4096",
    "attention f16 128 32 8 128 512",
    "attention f16 64 32 8 128 512",
];

/// Neither the default ROCm nor Debian's build of the back end serves the second.
const CHIPS: [&str; 2] = ["gfx1100", "gfx1201"];

const HIP_BACK_END: &str = "/usr/lib/x86_64-linux-gnu/ggml/backends0/libggml-hip.so";

/// The root mean square of the difference between two results, over that of one. Both sides round
/// activations to 8 bits for a product, and sum attention in f16, each in its own order.
const MOST_ERROR: f64 = 0.01;

/// An operation's launches and result.
struct Run {
    launches: Vec<Dispatch>,
    result: Vec<f64>,
}

impl Run {
    fn sum(&self, figure: fn(&Dispatch) -> u64) -> u64 {
        self.launches.iter().map(figure).sum()
    }

    fn main_kernel(&self) -> &Dispatch {
        self.launches.iter().max_by_key(|launch| launch.cycles).expect("a run has launches")
    }

    fn error_from(&self, other: &Self) -> f64 {
        let differences = self.result.iter().zip(&other.result).map(|(a, b)| (a - b).powi(2));
        (differences.sum::<f64>() / other.result.iter().map(|it| it * it).sum::<f64>()).sqrt()
    }
}

/// Links the program with one build of ggml.
fn build(program: &Path, include: &Path, lib: &Path) {
    let mut compile = Command::new("c++");
    compile.args(["-O1", "-std=c++17"]).arg(source("tests/bench/programs/ggml_operation.cpp"));
    compile.arg("-I").arg(include).arg("-L").arg(lib).args(["-lggml", "-lggml-base"]);
    // What ggml itself needs is there only when the program runs.
    compile.args(["-Wl,--allow-shlib-undefined", "-Xlinker", "-rpath", "-Xlinker"]).arg(lib);
    harness::run(compile.arg("-o").arg(program)).expect_success();
}

fn on_our_driver(program: &Path, chip: &str) -> Command {
    let mut command = Command::new(product("zluda"));
    command.arg("--").arg(program);
    if chip == CHIPS[0] {
        return command;
    }
    harness::over_system(&installed("rocm-debian-7"), "/usr/lib/x86_64-linux-gnu", &command)
}

fn on_hip(program: &Path, chip: &str) -> Command {
    let debian = installed("llama-debian");
    let mut first = format!("LD_PRELOAD={}", product("libzluda_vgpu.so").display());
    if chip != CHIPS[0] {
        first += &format!(":{}:{HIP_BACK_END}", debian.join(chip).join("kernels.so").display());
    }
    harness::over_system(&debian, "/usr", Command::new("env").arg(first).arg(program))
}

fn measure(mut command: Command, chip: &str, operation: &str) -> Result<Run> {
    let (log, file) = (Log::new()?, tempfile::NamedTempFile::new()?);
    command.arg(file.path()).args(operation.split(' ')).envs(log.settings());
    command.env("ZLUDA_DEVICE", "virtual").env("ZLUDA_VGPU_ARCH", chip);
    harness::run(command.env("ZLUDA_VGPU_STRICT", "0")).expect_success();
    let (launches, bytes) = (log.take()?, fs::read(file)?);
    ensure!(!launches.is_empty(), "{operation} launched nothing");
    let words = bytes.as_chunks().0.iter();
    Ok(Run { launches, result: words.map(|&word| f32::from_le_bytes(word).into()).collect() })
}

pub fn run(report: &mut Report) -> Result<()> {
    let (folder, conda, debian) =
        (tempfile::tempdir()?, installed("apps/llama"), installed("llama-debian"));
    // Debian's other headers are for a newer C library than the compiler's.
    let headers = folder.path().join("include");
    fs::create_dir(&headers)?;
    for name in ["ggml.h", "ggml-alloc.h", "ggml-backend.h"] {
        fs::copy(debian.join("usr/include").join(name), headers.join(name))?;
    }
    let [cuda, hip] = ["cuda", "hip"].map(|name| folder.path().join(name));
    build(&cuda, &conda.join("include"), &conda.join("lib"));
    build(&hip, &headers, &debian.join("usr/lib/x86_64-linux-gnu"));

    println!("\nEach pair is ours, then the HIP build's.");
    println!("Cycles are an estimate. Registers and the busiest unit are the main kernel's.");
    let columns = "Operation,Ratio,Cycles,Instructions,Scratch accesses,Registers,Busiest,Error";
    report.table(&Vec::from_iter(columns.split(',')));
    let (mut ratios, mut spills) = (Vec::new(), 0.0);
    for (chip, operation) in
        CHIPS.iter().flat_map(|chip| OPERATIONS.iter().map(move |it| (chip, it)))
    {
        let name = format!("{chip} {operation}");
        if !report.wants(&name) {
            continue;
        }
        let runs @ [ours, theirs] = &[
            measure(on_our_driver(&cuda, chip), chip, operation)?,
            measure(on_hip(&hip, chip), chip, operation)?,
        ];
        let error = ours.error_from(theirs);
        ensure!(
            ours.result.len() == theirs.result.len() && error <= MOST_ERROR,
            "the two results of {name} differ by {error}"
        );
        let pair = |figure: &dyn Fn(&Run) -> String| runs.each_ref().map(figure).join(" / ");
        let ratio = ours.sum(|it| it.cycles) as f64 / theirs.sum(|it| it.cycles) as f64;
        report.row(&[
            name,
            format!("{ratio:.2}"),
            pair(&|run| run.sum(|it| it.cycles).to_string()),
            pair(&|run| run.sum(|it| it.instructions).to_string()),
            pair(&|run| run.sum(|it| it.scratch).to_string()),
            pair(&|run| run.main_kernel().vgprs.to_string()),
            pair(&|run| run.main_kernel().limit()),
            format!("{error:.0e}"),
        ]);
        ratios.push(ratio);
        spills += f64::from(ours.sum(|it| it.scratch) > theirs.sum(|it| it.scratch));
    }
    println!("\nThe geometric mean is {:.2}.", geometric_mean(&ratios));
    report.target("the worst ratio of cycles", ratios.into_iter().fold(0.0, f64::max), ..=1.15);
    report.target("the number of operations in which we spill more", spills, ..=0.0);
    Ok(())
}
