//! `zluda doctor`: each thing that a launch depends on, and the cure for each that is wrong.

mod hardware;
mod probe;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use host::rocm::{Gpu, Rocm};
use serde::Serialize;

use crate::output::{Format, Report, Status, count};
use crate::{cache, installation};

/// ROCm's libraries, and NVIDIA's that run over each.
const LIBRARIES: [(&str, &str); 6] = [
    ("rocblas", "cuBLAS uses built-in kernels"),
    ("hipblaslt", "cuBLASLt does without it"),
    ("rocfft", "cuFFT uses slower built-in kernels"),
    ("rocsparse", "cuSPARSE uses slower built-in kernels, and lacks the calls for blocks"),
    ("MIOpen", "cuDNN uses slower built-in kernels"),
    ("rccl", "NCCL works for one rank only"),
];

#[derive(clap::Args)]
#[command(after_help = "Exits with 1 if it finds a problem.\n\nExample:\n  zluda doctor")]
pub struct Arguments {
    #[command(flatten)]
    format: Format,
    /// The test launch, which is made in a child in case it crashes.
    #[arg(long, hide = true)]
    probe: bool,
}

#[derive(Serialize)]
pub struct Examination {
    zluda: &'static str,
    checks: Vec<Check>,
}

#[derive(Debug, Serialize)]
struct Check {
    topic: &'static str,
    status: Status,
    detail: String,
    cure: Option<String>,
}

impl Check {
    fn ok(topic: &'static str, detail: impl ToString) -> Self {
        Self { topic, status: Status::Ok, detail: detail.to_string(), cure: None }
    }

    fn note(topic: &'static str, detail: impl ToString, cure: impl ToString) -> Self {
        Self { status: Status::Note, ..Self::problem(topic, detail, cure) }
    }

    fn problem(topic: &'static str, detail: impl ToString, cure: impl ToString) -> Self {
        Self { status: Status::Problem, cure: Some(cure.to_string()), ..Self::ok(topic, detail) }
    }
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    if arguments.probe { probe::serve() } else { arguments.format.print(&examine()) }
}

pub fn examine() -> Examination {
    let mut checks = vec![own_files(), settings()];
    checks.extend(renamed_gpus());
    let rocm = Rocm::find();
    checks.push(match &rocm {
        Ok(Rocm { hip, comgr, .. }) => {
            Check::ok("rocm", format!("{}\n{}", hip.display(), comgr.display()))
        }
        Err(error) => Check::problem("rocm", error, "run `zluda setup`"),
    });
    if cfg!(unix) {
        checks.extend(hardware::gpus("/".as_ref()));
    }
    match Gpu::choose() {
        Ok(Gpu::Amd) if cfg!(unix) => checks.extend(hardware::permissions("/".as_ref())),
        Ok(_) => {}
        Err(error) => checks.push(Check::problem("gpu", error, "correct it or unset it")),
    }
    checks.extend(rocm.iter().flat_map(libraries));
    checks.push(cache_check());
    if rocm.is_ok() {
        checks.extend(probe::run());
    }
    Examination { zluda: env!("CARGO_PKG_VERSION"), checks }
}

fn own_files() -> Check {
    let missing: Vec<_> =
        installation::files().filter(|name| installation::file(name).is_err()).collect();
    match installation::folder() {
        Ok(folder) if missing.is_empty() => {
            Check::ok("zluda", format!("{} in {}", env!("CARGO_PKG_VERSION"), folder.display()))
        }
        _ => Check::problem(
            "zluda",
            format!("not beside this program: {}", missing.join(", ")),
            "unpack the whole package again, or in the source folder run `cargo xtask`",
        ),
    }
}

fn settings() -> Check {
    const PREFIXES: [&str; 6] = ["ZLUDA_", "CUDA_VISIBLE", "CUDA_MODULE", "HIP_", "HSA_", "ROCR_"];
    let all =
        std::env::vars_os().map(|(name, value)| format!("{}={}", name.display(), value.display()));
    let mut set: Vec<_> =
        all.filter(|it| PREFIXES.iter().any(|prefix| it.starts_with(prefix))).collect();
    set.sort();
    Check::ok("settings", if set.is_empty() { "none".to_owned() } else { set.join("\n") })
}

fn renamed_gpus() -> Option<Check> {
    host::settings::setting("HSA_OVERRIDE_GFX_VERSION").map(|_| {
        Check::note(
            "settings",
            "HSA_OVERRIDE_GFX_VERSION renames every GPU, so one of another generation gets the wrong code",
            "unset it: zluda compiles for each GPU by its own name",
        )
    })
}

fn libraries(rocm: &Rocm) -> Vec<Check> {
    let folders = rocm.library_dirs().into_iter().filter_map(|folder| folder.read_dir().ok());
    let files: Vec<_> = folders.flatten().flatten().map(|entry| entry.path()).collect();
    let find = |(name, without): (&str, &str)| {
        let starts = match cfg!(windows) {
            true => vec![format!("{name}.dll"), format!("lib{name}.dll")],
            false => vec![format!("lib{name}.so.")],
        };
        let is_it = |path: &&std::path::PathBuf| {
            let file = path.file_name().unwrap_or_default().to_string_lossy();
            starts.iter().any(|start| file.starts_with(start))
        };
        match files.iter().filter(is_it).max() {
            Some(path) => Check::ok("libraries", path.display()),
            None => Check::note(
                "libraries",
                format!("no {name}: {without}"),
                format!("if your programs need it, install a ROCm that has {name}"),
            ),
        }
    };
    LIBRARIES.map(find).into()
}

fn cache_check() -> Check {
    let usage = cache::open().and_then(|cache| {
        tempfile::tempfile_in(cache.folder())?.write_all(&[0; 4096])?;
        cache::Usage::of(&cache)
    });
    match usage {
        Ok(usage) => Check::ok("cache", usage),
        Err(error) => Check::problem(
            "cache",
            format!("{error:#}; every start will compile its kernels again"),
            "set ZLUDA_CACHE_DIR to a folder with room in it that only you can write to",
        ),
    }
}

impl Examination {
    fn problems(&self) -> usize {
        self.checks.iter().filter(|check| check.status == Status::Problem).count()
    }
}

impl Report for Examination {
    fn exit_code(&self) -> u8 {
        u8::from(self.problems() > 0)
    }

    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        for Check { topic, status, detail, cure } in &self.checks {
            let cure = cure.iter().map(|cure| format!("\ncure: {cure}")).collect::<String>();
            let text = format!("{detail}{cure}").replace('\n', &format!("\n{:13}", ""));
            status.write(out, format_args!("{topic:<13}{text}"))?;
        }
        writeln!(out, "{} found", count(self.problems(), "problem"))
    }
}
