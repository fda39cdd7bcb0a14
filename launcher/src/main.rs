//! The `zluda` command: the launcher, and a tool per module. It knows the driver only as a library.

mod bench;
mod cache;
mod check;
mod compile;
mod doctor;
mod inputs;
mod installation;
mod output;
mod precompile;
mod replay;
#[cfg_attr(windows, path = "run_windows.rs")]
mod run;
mod selftest;
mod trace;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

const EXAMPLES: &str = "\
Examples:
  zluda -- ./app --its-option       run a CUDA program
  zluda check ./app                 will it run?
  zluda doctor                      is this machine ready?
  zluda trace -o trace -- ./app     why did it fail?";

/// Runs CUDA programs on AMD GPUs
#[derive(Parser)]
#[command(name = "zluda", version, after_help = EXAMPLES)]
#[command(arg_required_else_help = true, args_conflicts_with_subcommands = true)]
struct Arguments {
    #[command(subcommand)]
    tool: Option<Tool>,
    /// The program to run with this driver, and its arguments
    #[arg(last = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

#[derive(Subcommand)]
enum Tool {
    /// Say which of a program's kernels and calls will work, without running it
    Check(check::Arguments),
    /// Examine this machine's ROCm, GPUs and cache, and make a test launch
    Doctor(doctor::Arguments),
    /// Fetch ROCm's libraries into your home folder; needs no root
    #[command(after_help = "Example:\n  zluda setup && zluda doctor")]
    #[cfg(unix)]
    Setup,
    /// Run a program, and log its calls, modules and kernel times
    Trace(trace::Arguments),
    /// Run captured launches again, and find the first whose results differ
    Replay(replay::Arguments),
    /// Compare this GPU's results with NVIDIA's, and write a report to attach to a bug
    Selftest(selftest::Arguments),
    /// Time our code beside native HIP's, for the same kernels on this GPU
    Bench(bench::Arguments),
    /// Compile PTX, a fatbin or a program's kernels to files
    Compile(compile::Arguments),
    /// Compile a program's kernels into the cache, ahead of its first run
    Precompile(precompile::Arguments),
    /// Show, trim or clear the cache of compiled kernels
    Cache(cache::Arguments),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(zluda completions bash)")]
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let result = match arguments.tool {
        None => run::run(&arguments.command),
        Some(Tool::Check(arguments)) => check::run(&arguments),
        Some(Tool::Doctor(arguments)) => doctor::run(&arguments),
        #[cfg(unix)]
        Some(Tool::Setup) => setup(),
        Some(Tool::Trace(arguments)) => trace::run(&arguments),
        Some(Tool::Replay(arguments)) => replay::run(&arguments),
        Some(Tool::Selftest(arguments)) => selftest::run(&arguments),
        Some(Tool::Bench(arguments)) => bench::run(&arguments),
        Some(Tool::Compile(arguments)) => compile::run(&arguments),
        Some(Tool::Precompile(arguments)) => precompile::run(&arguments),
        Some(Tool::Cache(arguments)) => cache::run(&arguments),
        Some(Tool::Completions { shell }) => completions(shell),
    };
    result.unwrap_or_else(|error| {
        output::complain(format_args!("{error:#}"));
        ExitCode::from(2)
    })
}

/// It is a program of its own, so that this one carries no network stack.
#[cfg(unix)]
fn setup() -> Result<ExitCode> {
    let status = std::process::Command::new(installation::file(installation::SETUP)?).status()?;
    Ok(ExitCode::from(u8::from(!status.success())))
}

fn completions(shell: clap_complete::Shell) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "zluda", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
