//! What a user sees around a program's run: messages, the launcher, the cache, the workers.

mod code_quality;
mod compile_command;
mod launcher;
mod refusals;
mod settings;
mod workers;

use std::path::PathBuf;

use harness::{Build, Cudart, Toolkit};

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
