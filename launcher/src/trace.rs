//! `zluda trace`: runs a program with the tracer in the driver's place.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use crate::installation::{self, DRIVER, TRACER};
use crate::run;

#[derive(clap::Args)]
#[command(after_help = "\
Each process that uses CUDA gets a folder PROGRAM-PID in DIR.

Examples:
  zluda trace -o trace -- ./app
  zluda trace -o trace --capture 'gemm|softmax' -- python train.py
  zluda trace --driver /usr/lib/x86_64-linux-gnu/libcuda.so.1 -- ./app")]
pub struct Arguments {
    /// The folder to write to
    #[arg(short, long, value_name = "DIR", default_value = "zluda-trace")]
    output: PathBuf,
    /// Also save, for `zluda replay`, each launch of a kernel whose PTX name matches
    #[arg(long, value_name = "REGEX", value_parser = regex_lite::Regex::new)]
    capture: Option<regex_lite::Regex>,
    /// Trace this driver, such as NVIDIA's, and leave the program its own libraries
    #[arg(long, value_name = "FILE")]
    driver: Option<PathBuf>,
    /// The program and its arguments
    #[arg(last = true, required = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let mut folders = vec![installation::file(TRACER)?];
    folders[0].pop();
    let driver = match &arguments.driver {
        Some(driver) => std::path::absolute(driver)?,
        None => {
            folders.push(installation::folder()?);
            installation::file(DRIVER)?
        }
    };
    ensure!(driver.is_file(), "there is no driver at {}", driver.display());
    let output = std::path::absolute(&arguments.output)?;
    std::fs::create_dir_all(&output)
        .with_context(|| format!("cannot create {}", output.display()))?;

    let mut command = run::command(&arguments.command)?;
    command.env("ZLUDA_TRACE_DIR", output).env("ZLUDA_TRACE_DRIVER", driver);
    if let Some(pattern) = &arguments.capture {
        // An empty variable would count as unset.
        command.env("ZLUDA_TRACE_CAPTURE", format!("(?:{pattern})"));
    }
    run::become_program(command, &folders)
}
