//! Measures the figures in docs/performance.md. `cargo xtask bench` builds and runs this.
//!
//! Each part is a file with a `run` function and a row in [`PARTS`]. It prints Markdown tables, and
//! says through [`Report::target`] whether each of its targets holds.

mod call_overhead;
mod convolution;
mod cycles_start;
mod front_end;
mod gemm;
mod generated_code;
mod graphs;
mod kernels;
mod library_call;
mod llama;
mod llama_start;
mod long_kernels;
mod processor_time;
mod ray_tracing;
mod report;
mod slabs;
mod start;
mod statistics;
mod virtual_gpu;

use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use clap::Parser;
use clap::builder::PossibleValuesParser;
use report::Report;

type Part = fn(&mut Report) -> Result<()>;

const PARTS: &[(&str, Part)] = &[
    ("generated-code", generated_code::run),
    ("slabs", slabs::run),
    ("gemm", gemm::run),
    ("convolution", convolution::run),
    ("llama", llama::run),
    ("ray-tracing", ray_tracing::run),
    ("front-end", front_end::run),
    ("start", start::run),
    ("llama-start", llama_start::run),
    ("cycles-start", cycles_start::run),
    ("long-kernels", long_kernels::run),
    ("call-overhead", call_overhead::run),
    ("graphs", graphs::run),
    ("virtual-gpu", virtual_gpu::run),
];

/// Measures speed, and fails if a target is missed
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Arguments {
    /// Without one, all run
    #[arg(value_parser = PossibleValuesParser::new(PARTS.iter().map(|part| part.0)))]
    part: Option<String>,
    /// Only the part's rows whose name holds one of these
    filters: Vec<String>,
    /// Only write the files of `zluda bench` into this package
    #[arg(long, hide = true, exclusive = true)]
    write: Option<std::path::PathBuf>,
}

fn main() -> Result<ExitCode> {
    let Arguments { part, filters, write } = Arguments::parse();
    if let Some(package) = write {
        return kernels::write(&package).map(|()| ExitCode::SUCCESS);
    }
    let mut holds = true;
    match PARTS.iter().find(|row| Some(row.0) == part.as_deref()) {
        Some((name, run)) => {
            let mut report = Report::new(name, filters);
            run(&mut report).with_context(|| format!("in {name}"))?;
            holds = report.holds();
        }
        // A driver reads its settings once, so each part gets a process.
        None => {
            for (name, _) in PARTS {
                holds &= Command::new(std::env::current_exe()?).arg(name).status()?.success();
            }
        }
    }
    Ok(ExitCode::from(u8::from(!holds)))
}
