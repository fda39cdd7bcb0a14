//! `cargo xtask`: everything that `cargo build` alone does not do.

mod apps;
mod bench;
mod bindings;
mod build;
mod corpus;
mod debian;
mod demo;
mod fuzz;
mod package;
mod test;
mod windows;

use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::{Parser, Subcommand};

/// With no task, fetches ROCm if there is none and builds target/release
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
struct Arguments {
    #[command(subcommand)]
    task: Option<Task>,
}

#[derive(Subcommand)]
enum Task {
    /// Set up, build, and run the examples
    Demo,
    /// Set up, build, and run the tests
    Test {
        /// Also run the slow suites, other chips and scheduling seeds, Debian's newer ROCms, RCCL, graphics and Wine (needs Debian, pip, micromamba and libclang)
        #[arg(long)]
        full: bool,
        /// Run the tests on Debian's ROCm of this major version (needs Debian and user namespaces)
        #[arg(long, conflicts_with = "full")]
        rocm: Option<test::Rocm>,
        /// Run the suites that execute machine code on another of the virtual GPU's chips
        #[arg(long, conflicts_with_all = ["full", "slice"], value_parser = test::CHIPS)]
        arch: Option<String>,
        /// Only the tests that most depend on ROCm's version, and a few on each other chip
        #[arg(long, conflicts_with_all = ["full", "cargo_arguments"])]
        slice: bool,
        /// Only the tests of OpenGL and Vulkan (needs Mesa and Xvfb, as docs/graphics.md says)
        #[arg(long, conflicts_with_all = ["full", "rocm", "arch", "slice", "cargo_arguments"])]
        graphics: bool,
        /// Passed to `cargo test`, such as a filter on test names
        #[arg(last = true)]
        cargo_arguments: Vec<String>,
    },
    /// Run clippy on all code, with warnings denied
    Clippy,
    /// Write packages to target/dist
    Dist {
        /// Without one, both
        system: Option<package::System>,
    },
    /// Build, and install the `zluda` command in PREFIX/bin
    Install {
        #[arg(long)]
        prefix: std::path::PathBuf,
    },
    /// Install real packages (8 GB) and run the compiler over their PTX (needs Debian and pip)
    Corpus {
        /// How many kernels to compile to code objects, for three GPUs with both ROCm versions
        #[arg(long, default_value_t = 500)]
        sample: usize,
        /// Only the packages whose name holds this
        filter: Option<String>,
    },
    /// Install real applications (25 GB) and run them; this takes an hour (needs micromamba)
    Apps {
        /// Any of llama, cupy, rocsparse, warp, triton, torch, attention, distributed, torch_wheel, numba, blender, jax, colmap, pycuda, drjit and packages [default: all]
        names: Vec<String>,
        /// Only a slice that takes a minute (needs pip, and not micromamba)
        #[arg(long, conflicts_with = "names")]
        quick: bool,
        /// Passed to pytest, such as `-k sort`
        #[arg(last = true)]
        pytest_arguments: Vec<String>,
    },
    /// Fuzz everything that reads users' files (needs cargo-fuzz), or the compiler
    #[command(args_conflicts_with_subcommands = true)]
    Fuzz {
        /// Any of ptx_text, containers, stored and machine_code [default: all]
        #[arg(value_parser = ["ptx_text", "containers", "stored", "machine_code"], hide_possible_values = true)]
        targets: Vec<String>,
        /// For each target
        #[arg(long, default_value_t = 15)]
        minutes: u64,
        #[command(subcommand)]
        generator: Option<fuzz::Generator>,
    },
    /// Measure speed; `cargo xtask bench -- --help` lists the parts
    Bench {
        /// A part, then filters on its rows
        arguments: Vec<String>,
    },
    /// Build the Windows product in target/windows/zluda (needs mingw-w64)
    Windows {
        /// Also test it under Wine
        #[arg(long)]
        test: bool,
        /// Only type-check and lint it, which needs neither mingw-w64 nor Wine
        #[arg(long, conflicts_with = "test")]
        check: bool,
    },
    /// Regenerate the bindings from the vendors' headers (fetches 4 GB; needs Debian, pip, nm and libclang)
    Bindgen {
        /// Fail if they are out of date, and write nothing
        #[arg(long)]
        check: bool,
    },
}

fn main() -> Result<()> {
    match Arguments::parse().task {
        None => build::product(),
        Some(Task::Demo) => demo::run(),
        Some(Task::Test { slice: true, rocm, .. }) => test::slice(rocm),
        Some(Task::Test { graphics: true, .. }) => test::graphics(),
        Some(Task::Test { full: true, cargo_arguments, .. }) => test::full(&cargo_arguments),
        Some(Task::Test { rocm, arch, cargo_arguments, .. }) => {
            test::run(rocm, arch.as_deref(), &cargo_arguments)
        }
        Some(Task::Clippy) => test::clippy(),
        Some(Task::Dist { system }) => package::dist(system),
        Some(Task::Install { prefix }) => package::install(&prefix),
        Some(Task::Corpus { sample, filter }) => corpus::run(sample, filter.as_deref()),
        Some(Task::Apps { quick: true, pytest_arguments, .. }) => apps::quick(&pytest_arguments),
        Some(Task::Apps { names, pytest_arguments, .. }) => apps::run(&names, &pytest_arguments),
        Some(Task::Fuzz { generator: Some(generator), .. }) => generator.run(),
        Some(Task::Fuzz { targets, minutes, .. }) => fuzz::run(&targets, minutes),
        Some(Task::Bench { arguments }) => bench::run(&arguments),
        Some(Task::Windows { check: true, .. }) => windows::check(),
        Some(Task::Windows { test: true, .. }) => windows::test(),
        Some(Task::Windows { .. }) => windows::build().map(drop),
        Some(Task::Bindgen { check }) => bindings::generate(check),
    }
}

fn cargo() -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(harness::source(""));
    // `cargo run` describes this package in variables that would make build scripts run again.
    for (name, _) in std::env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"]
            .iter()
            .any(|prefix| name.to_string_lossy().starts_with(prefix))
        {
            cargo.env_remove(name);
        }
    }
    cargo
}

/// Runs a command on our terminal.
fn execute(command: &mut Command) -> Result<()> {
    let status = command
        .status()
        .with_context(|| format!("cannot run {}", command.get_program().display()))?;
    let words: Vec<_> = [command.get_program()]
        .into_iter()
        .chain(command.get_args())
        .map(|word| word.to_string_lossy())
        .collect();
    ensure!(status.success(), "`{}` failed ({status})", words.join(" "));
    Ok(())
}
