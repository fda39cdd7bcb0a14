//! What a user sees around a program's run: messages, the launcher, the cache, the workers.

mod cache;
mod cache_faults;
mod check;
mod code_quality;
mod compile_command;
mod compilers;
mod doctor;
mod input;
mod launcher;
mod link;
mod machines;
mod overrides;
mod refusals;
mod replay;
mod scene;
mod selftest;
mod settings;
mod smi;
mod terminal;
mod trace;
mod verdicts;
mod workers;

use std::path::PathBuf;
use std::process::Command;

use harness::{Build, Cudart, Toolkit};

fn zluda(tool: &str) -> Command {
    let mut command = Command::new(harness::product("zluda"));
    command.env_remove("LD_LIBRARY_PATH").env("ZLUDA_VGPU_STRICT", "1").arg(tool);
    command
}

/// Runs a tool with `--json`, and returns its report.
#[track_caller]
fn report(command: &mut Command, exit_code: i32) -> serde_json::Value {
    let outcome = harness::run(command.arg("--json")).expect_exit(exit_code);
    let report: serde_json::Value = serde_json::from_str(&outcome.stdout).unwrap();
    assert!(report["version"] == 1 && report["ok"] == (exit_code == 0), "{outcome}");
    report
}

fn example(name: &str) -> Build {
    Build::new(harness::source(format!("examples/{name}.cu")), Toolkit::Cuda12)
}

fn data(name: &str) -> PathBuf {
    harness::source("tests/programs/data").join(name)
}

fn vector_add() -> PathBuf {
    example("vector_add").program(Cudart::Static, &[])
}

/// Takes a module file, then kernels to launch in turn.
fn module_runner() -> PathBuf {
    Build::new(data("run_module.cu"), Toolkit::Cuda12).program(Cudart::Static, &["-lcuda"])
}

/// Launches `blur`, `store` and `sum`, which use a texture, a surface, variables and pointers.
fn pipeline() -> PathBuf {
    Build::new(data("pipeline.cu"), Toolkit::Cuda12).program(Cudart::Static, &[])
}
