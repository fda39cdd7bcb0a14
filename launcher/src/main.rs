//! The `zluda` command. It knows the driver only as a file to point the loader at.

mod compile;
mod installation;
mod run;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

const EXAMPLES: &str = "\
Examples:
  zluda -- ./app --its-option
  zluda compile ./app --arch gfx1100 --kernel saxpy --emit asm -o -";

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
    /// Compile PTX, a fatbin or a program's kernels without running them
    Compile(compile::Arguments),
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let result = match arguments.tool {
        Some(Tool::Compile(arguments)) => compile::run(&arguments),
        None => run::run(&arguments.command),
    };
    result.unwrap_or_else(|error| {
        eprintln!("zluda: {error:#}");
        ExitCode::from(2)
    })
}
