//! `zluda compile`.

use std::collections::HashSet;
use std::fmt::Write as _;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::builder::PossibleValuesParser;
use comgr::Comgr;
use host::rocm::Rocm;
use jit::{Image, Jit, Module, Variant};
use ptx::Target;
use ptx::interface::KernelId;
use rayon::prelude::*;

use crate::inputs::Contents;

#[derive(clap::Args)]
#[command(after_help = "\
Exits with 1 when some kernel does not compile; the others are still written.

Examples:
  zluda compile kernels.ptx --arch gfx1100 -o objects
  zluda compile ./app --arch gfx1100 --kernel saxpy --emit asm -o -
  zluda compile kernels.ptx --arch gfx1100 --emit ir --after lower,ssa -o -")]
pub struct Arguments {
    /// PTX text, a fatbin, or an object, library or program that holds fatbins
    file: PathBuf,
    /// The GPU to compile for, such as gfx1100
    #[arg(long, value_parser = Target::parse)]
    arch: Target,
    /// A file for one kernel (`-` for standard output), or a folder that gets a file per kernel
    #[arg(short, long)]
    output: PathBuf,
    /// Compile only the kernel with this PTX name
    #[arg(long)]
    kernel: Option<String>,
    #[arg(long, value_enum, default_value_t = Emit::Object)]
    emit: Emit,
    /// With `--emit ir`, the steps after which to show the IR [default: the last]
    #[arg(long, value_name = "STEP", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(ptx::steps().chain([ALL_STEPS])))]
    after: Vec<String>,
}

const ALL_STEPS: &str = "all";

#[derive(Clone, Copy, clap::ValueEnum)]
enum Emit {
    /// An AMD code object
    Object,
    /// Our own IR
    Ir,
    /// LLVM IR, before optimisation
    Llvm,
    /// The code object, disassembled
    Asm,
}

struct Kernel {
    module: Arc<Module>,
    id: KernelId,
    name: String,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let Arguments { file, output, .. } = arguments;
    ensure!(
        arguments.after.is_empty() || matches!(arguments.emit, Emit::Ir),
        "--after needs --emit ir"
    );
    let contents =
        Contents::open(file).with_context(|| format!("cannot read {}", file.display()))?;
    let rocm = Rocm::find()?;
    let jit = Jit::new(&rocm, jit::capability().map_err(|message| anyhow!(message))?);
    let image = Image::from_bytes(contents.bytes())?.named(&file.to_string_lossy());

    let (mut kernels, mut errors) = load(&jit, image);
    if let Some(wanted) = &arguments.kernel {
        kernels.retain(|kernel| kernel.name == *wanted);
        kernels.truncate(1);
    }
    if kernels.is_empty() && errors.is_empty() {
        let name = arguments.kernel.iter().map(|name| format!(" named {name}")).collect::<String>();
        bail!("{} has no kernel{name}", file.display());
    }

    let to_folder = output.is_dir() || (kernels.len() > 1 && output != Path::new("-"));
    if to_folder {
        fs::create_dir_all(output)
            .with_context(|| format!("cannot create {}", output.display()))?;
    } else if kernels.len() > 1 && matches!(arguments.emit, Emit::Object) {
        bail!(
            "{} has {} kernels; choose one with --kernel, or give a folder",
            file.display(),
            kernels.len()
        );
    }
    // The code may be only for reading, so it is still written.
    if let Emit::Object | Emit::Asm = arguments.emit {
        jit.check_compiler(&arguments.arch).unwrap_or_else(host::log::warning);
    }
    let comgr =
        matches!(arguments.emit, Emit::Asm).then(|| Comgr::load(&rocm.comgr)).transpose()?;
    let progress = crate::output::progress(kernels.len(), "kernels");
    let results = kernels.par_iter().map(|kernel| emit(&jit, comgr.as_ref(), kernel, arguments));
    let results: Vec<_> = results.inspect(|_| progress.inc(1)).collect();
    drop(progress);
    let mut taken = HashSet::new();
    for (kernel, result) in kernels.iter().zip(results) {
        match result {
            Ok(bytes) if to_folder => {
                write(&output.join(file_name(&kernel.name, arguments.emit, &mut taken)), &bytes)?
            }
            Ok(bytes) => write(output, &bytes)?,
            Err(error) => errors.push(error),
        }
    }
    errors.iter().for_each(crate::output::complain);
    Ok(ExitCode::from(u8::from(!errors.is_empty())))
}

fn load(jit: &Jit, image: Image) -> (Vec<Kernel>, Vec<anyhow::Error>) {
    let (mut kernels, mut errors) = (Vec::new(), Vec::new());
    for module in image.modules().iter().map(|image| jit.load(image)) {
        match module {
            Ok(module) => {
                kernels.extend((0..).zip(&module.interface().kernels).map(|(id, kernel)| Kernel {
                    module: module.clone(),
                    id: KernelId(id),
                    name: kernel.name.clone(),
                }))
            }
            Err(error) => errors.push(error.into()),
        }
    }
    (kernels, errors)
}

fn emit(
    jit: &Jit,
    disassembler: Option<&Comgr>,
    kernel: &Kernel,
    arguments: &Arguments,
) -> Result<Vec<u8>> {
    let (Kernel { module, id, .. }, target) = (kernel, &arguments.arch);
    if let Emit::Ir = arguments.emit {
        return Ok(ir(kernel, arguments)?.into());
    }
    if let Emit::Llvm = arguments.emit {
        return Ok(jit.translate(module, *id, target, Variant::default())?.llvm.into());
    }
    let code = jit.compile(module, *id, target, Variant::default())?;
    let Some(comgr) = disassembler else { return Ok(code.elf().to_vec()) };
    let mut text = String::new();
    for function in comgr.disassemble(code.elf(), target.id())? {
        writeln!(text, "{}:", function.name)?;
        for instruction in function.instructions {
            writeln!(text, "    {:<72} ; {:#x}", instruction.text, instruction.address)?;
        }
    }
    Ok(text.into())
}

fn ir(kernel: &Kernel, Arguments { arch, after, .. }: &Arguments) -> Result<String> {
    let is_wanted = |step: &str| match &after[..] {
        [] => ptx::steps().last() == Some(step),
        steps => steps.iter().any(|wanted| wanted == step || wanted == ALL_STEPS),
    };
    let mut text = String::new();
    Jit::observe(&kernel.module, kernel.id, arch, &mut |step, ir| {
        if is_wanted(step) {
            text += &format!("; after {step}\n{ir}\n");
        }
    })?;
    Ok(text)
}

/// Kernel names come from the input, repeat across modules, and can be far too long for a file.
fn file_name(kernel: &str, emit: Emit, taken: &mut HashSet<String>) -> String {
    let stem: String =
        kernel.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).take(200).collect();
    let extension = match emit {
        Emit::Object => "hsaco",
        Emit::Ir => "ir",
        Emit::Llvm => "ll",
        Emit::Asm => "s",
    };
    let mut name = format!("{stem}.{extension}");
    for copy in 2.. {
        if taken.insert(name.clone()) {
            break;
        }
        name = format!("{stem}.{copy}.{extension}");
    }
    name
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let written = if path == Path::new("-") {
        std::io::stdout().write_all(bytes)
    } else {
        fs::write(path, bytes)
    };
    written.with_context(|| format!("cannot write {}", path.display()))
}
