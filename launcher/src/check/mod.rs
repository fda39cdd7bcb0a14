//! `zluda check`: will it run? Needs neither a GPU nor ROCm.

mod imports;
mod report;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use indicatif::ProgressBar;
use jit::Image;
use ptx::interface::KernelId;
use ptx::{Options, Program, Target};
use rayon::prelude::*;

use crate::inputs::{self, Contents};
use crate::output::{self, Format};
use imports::Providers;
use report::{File, Findings, Kernel, Module};

#[derive(clap::Args)]
#[command(after_help = "\
Exits with 0 when all can run, 1 when some cannot, and 2 when an input cannot be read.

Examples:
  zluda check ./app kernels.ptx
  zluda check --json .venv > report.json")]
pub struct Arguments {
    /// PTX, fatbins, programs, libraries, archives, or folders to search for them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The GPU to check for
    #[arg(long, value_parser = Target::parse, default_value = "gfx1100")]
    arch: Target,
    /// List every kernel, however many a file has
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    format: Format,
}

struct Checker<'a> {
    target: &'a Target,
    capability: u32,
    providers: Providers,
    progress: ProgressBar,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let paths = inputs::find(&arguments.paths);
    let checker = Checker {
        target: &arguments.arch,
        capability: jit::capability().map_err(|message| anyhow!(message))?,
        providers: Providers::load()?,
        progress: output::progress(paths.len(), "files"),
    };
    let files = paths.iter().map(|path| checker.file(path));
    let files =
        files.filter(|file| file.matters() || arguments.paths.contains(&file.path)).collect();
    drop(checker);
    arguments.format.print(&Findings::new(files, arguments.all))
}

impl Checker<'_> {
    fn file(&self, path: &Path) -> File {
        let name = path.to_string_lossy();
        self.progress.set_message(name.escape_debug().to_string());
        let mut file = File::new(path);
        file.replaced = self.providers.replaces(path);
        if !file.replaced {
            let read = Contents::open(path).and_then(|contents| {
                file.missing_functions = self.providers.missing(contents.bytes());
                Ok(contents.modules(&name)?.par_iter().map(|image| self.module(image)).collect())
            });
            match read {
                Ok(modules) => file.modules = modules,
                Err(error) => file.error = Some(format!("{error:#}")),
            }
        }
        self.progress.inc(1);
        file
    }

    fn module(&self, image: &Image) -> Module {
        let program = image.sources(self.capability).and_then(|sources| Ok(Program::new(sources)?));
        let program = match program {
            Ok(program) => program,
            Err(jit::Error::NoPtx { holds }) => {
                return Module { sass_only: Some(holds), ..Module::default() };
            }
            Err(error) => return Module { error: Some(error.to_string()), ..Module::default() },
        };
        let options = Options { target: self.target, data_layout: "", variant: Default::default() };
        let kernel = |(index, kernel): (usize, &ptx::interface::Kernel)| {
            self.progress.tick();
            let error = program.translate(KernelId(index as u32), &options).err();
            Kernel::new(&kernel.name, error)
        };
        let kernels = program.interface().kernels.par_iter().enumerate().map(kernel).collect();
        Module { kernels, ..Module::default() }
    }
}
