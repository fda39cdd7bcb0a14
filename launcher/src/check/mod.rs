//! `zluda check`: will it run? Needs neither a GPU nor ROCm.

mod forms;
mod imports;
mod kernels;
mod owners;
mod report;
mod survey;
mod verdict;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use ptx::Target;

use crate::inputs::{self, Contents};
use crate::output::{self, Format};
use imports::Providers;
use kernels::Translator;
use owners::Owners;
use report::{Detail, File, Findings};

#[derive(clap::Args)]
#[command(after_help = "\
Exits with 0 when all can run, 1 when some cannot, and 2 when an input cannot be read.

Examples:
  zluda check ./app kernels.ptx
  zluda check --details .venv
  zluda check --json .venv > report.json")]
pub struct Arguments {
    /// PTX, fatbins, programs, libraries, archives, or folders to search for them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The GPU to check for
    #[arg(long, value_parser = Target::parse, default_value = "gfx1100")]
    arch: Target,
    /// List each file with its findings
    #[arg(long)]
    details: bool,
    /// Translate and list every kernel, which takes minutes for a large environment
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    format: Format,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let (named, providers) = (&arguments.paths, Providers::load()?);
    let capability = jit::capability().map_err(|message| anyhow!(message))?;
    let mut paths = inputs::find(named);
    survey::add_linked(&mut paths, named, &providers);
    let progress = output::progress(paths.len(), "files");
    let mut files = survey::files(&paths, named, &providers);

    let mut translator = Translator::new(&arguments.arch, capability, arguments.all);
    for file in &mut files {
        let name = file.path.to_string_lossy();
        progress.set_message(name.escape_debug().to_string());
        if !file.replaced && file.unused.is_none() {
            let read = Contents::open(&file.path)
                .and_then(|contents| Ok(translator.modules(&contents.modules(&name)?, &progress)));
            match read {
                Ok(modules) => file.modules = modules,
                Err(error) => file.error = Some(format!("{error:#}")),
            }
        }
        progress.inc(1);
    }
    drop(progress);

    let mut owners = Owners::default();
    files.retain(|file| file.matters() || file.is_named);
    for file in &mut files {
        file.package = owners.of(&file.path).unwrap_or_else(|| origin(file, named));
    }
    let detail = match arguments {
        Arguments { all: true, .. } => Detail::AllKernels,
        Arguments { details: true, .. } => Detail::AllFiles,
        _ => Detail::NamedFiles,
    };
    arguments.format.print(&Findings::new(files, detail, survey::has_nvrtc(&paths)))
}

/// What a file that no package has installed is reported under: the path that led to it.
fn origin(file: &File, named: &[PathBuf]) -> String {
    let programs = Vec::from_iter(named.iter().filter(|path| path.is_file()));
    let sole_program = programs.first().copied().filter(|_| programs.len() == 1);
    let origin = named.iter().find(|path| file.path.starts_with(path)).or(sole_program);
    Path::display(origin.unwrap_or(&file.path)).to_string()
}
