//! `zluda precompile`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use jit::{Jit, Variant};
use ptx::Target;
use ptx::interface::KernelId;
use rayon::prelude::*;
use regex_lite::Regex;
use serde::Serialize;

use crate::inputs::{self, Contents};
use crate::installation::{self, DriverChoice};
use crate::output::{self, Format, Report, Status, count};

#[derive(clap::Args)]
#[command(after_help = "\
Kernels are otherwise compiled when they are first launched. Exits with 1 if some do not compile.

Examples:
  zluda precompile ./app
  zluda precompile --kernel 'mul_mat|flash_attn' lib/libggml-cuda.so")]
pub struct Arguments {
    /// PTX, fatbins, programs, libraries, or folders to search for them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The GPUs to compile for [default: this machine's]
    #[arg(long, value_parser = Target::parse)]
    arch: Vec<Target>,
    /// Only the kernels whose PTX name matches
    #[arg(long, value_name = "REGEX", value_parser = Regex::new)]
    kernel: Option<Regex>,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Outcome {
    targets: Vec<String>,
    compiled: usize,
    errors: Vec<String>,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    crate::cache::open()?;
    let mut targets = arguments.arch.clone();
    if targets.is_empty() {
        let ids = installation::targets(&DriverChoice::default().start()?);
        targets = ids.iter().map(|id| Target::parse(id)).collect::<Result<_, _>>()?;
    }
    targets.dedup();
    let jit =
        Jit::new(&host::rocm::Rocm::find()?, jit::capability().map_err(|text| anyhow!(text))?);
    targets.iter().try_for_each(|target| jit.check_compiler(target))?;
    let (mut compiled, mut errors) = (0, Vec::new());
    for path in inputs::find(&arguments.paths) {
        let name = path.to_string_lossy();
        let contents = Contents::open(&path).with_context(|| format!("cannot read {name}"))?;
        // Named as the driver names text in memory, since the name is part of the cache's key.
        let images =
            contents.modules(jit::UNNAMED).with_context(|| format!("cannot read {name}"))?;
        let progress = output::progress(0, "kernels").with_message(name.escape_debug().to_string());
        let compile = |image| {
            let module = match jit.load(image) {
                Ok(module) => module,
                Err(error) => return vec![Err(error)],
            };
            let wanted = |name| arguments.kernel.as_ref().is_none_or(|it| it.is_match(name));
            let kernels = (0..).zip(&module.interface().kernels).filter(|(_, it)| wanted(&it.name));
            let jobs: Vec<_> = kernels
                .flat_map(|(id, _)| targets.iter().map(move |it| (KernelId(id), it)))
                .collect();
            progress.inc_length(jobs.len() as u64);
            let compile =
                |(id, target)| jit.compile(&module, id, target, Variant::default()).map(drop);
            jobs.into_par_iter().map(compile).inspect(|_| progress.inc(1)).collect()
        };
        for result in images.par_iter().flat_map_iter(compile).collect::<Vec<_>>() {
            match result {
                Ok(()) => compiled += 1,
                Err(error) => errors.push(format!("{name}: {error}")),
            }
        }
    }
    errors.dedup();
    let targets = targets.iter().map(|target| target.id().to_owned()).collect();
    arguments.format.print(&Outcome { targets, compiled, errors })
}

impl Report for Outcome {
    fn exit_code(&self) -> u8 {
        u8::from(!self.errors.is_empty())
    }

    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        self.errors.iter().try_for_each(|error| Status::Problem.write(out, error))?;
        writeln!(
            out,
            "{} in the cache for {}",
            count(self.compiled, "kernel"),
            self.targets.join(", ")
        )
    }
}
