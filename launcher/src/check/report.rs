//! What `zluda check` found, and its text. The field names are those of its JSON.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::output::{Report, Status, count, heading};

/// Kernels of one file and outcome that are listed without `--all`.
const LISTED: usize = 20;

#[derive(Serialize)]
pub struct Findings {
    summary: Summary,
    files: Vec<File>,
    #[serde(skip)]
    listed: usize,
}

#[derive(Default, Serialize)]
struct Summary {
    kernels: usize,
    refused_kernels: usize,
    invalid_modules: usize,
    sass_only_modules: usize,
    missing_functions: usize,
    unreadable_files: usize,
}

#[derive(Default, Serialize)]
pub struct File {
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    /// Why it cannot be read.
    pub error: Option<String>,
    /// `zluda --` loads one of our libraries in its place.
    pub replaced: bool,
    pub modules: Vec<Module>,
    pub missing_functions: Vec<MissingFunction>,
}

#[derive(Default, Serialize)]
pub struct Module {
    pub error: Option<String>,
    /// What it holds, if that is no PTX.
    pub sass_only: Option<Vec<String>>,
    pub kernels: Vec<Kernel>,
}

#[derive(Serialize)]
pub struct Kernel {
    name: String,
    ok: bool,
    error: Option<String>,
    line: Option<u32>,
    #[serde(skip)]
    text: String,
}

#[derive(Serialize)]
pub struct MissingFunction {
    pub name: String,
    pub reason: String,
}

fn lossy<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

impl Kernel {
    pub fn new(name: &str, error: Option<ptx::Diagnostic>) -> Self {
        Self {
            name: name.to_owned(),
            ok: error.is_none(),
            text: error.as_ref().map_or_else(|| name.to_owned(), ToString::to_string),
            line: error.as_ref().and_then(|error| Some(error.location.as_ref()?.line)),
            error: error.map(|error| error.message),
        }
    }
}

impl File {
    pub fn new(path: &Path) -> Self {
        Self { path: path.to_owned(), ..Self::default() }
    }

    pub fn matters(&self) -> bool {
        self.error.is_some()
            || self.replaced
            || !self.modules.is_empty()
            || !self.missing_functions.is_empty()
    }

    fn kernels(&self) -> impl Iterator<Item = &Kernel> + Clone {
        self.modules.iter().flat_map(|module| &module.kernels)
    }

    fn write(&self, out: &mut dyn Write, listed: usize) -> io::Result<()> {
        heading(out, self.path.display())?;
        if let Some(error) = &self.error {
            return Status::Problem.write(out, format_args!("cannot read it: {error}"));
        } else if self.replaced {
            return Status::Ok.write(out, "`zluda --` uses its own library in this one's place");
        } else if self.modules.is_empty() {
            Status::Note.write(out, "it holds no GPU code")?;
        }
        for (ok, status, verb) in [(true, Status::Ok, "will"), (false, Status::Problem, "will not")]
        {
            let kernels = self.kernels().filter(|kernel| kernel.ok == ok);
            kernels.clone().take(listed).try_for_each(|kernel| status.write(out, &kernel.text))?;
            if let more @ 1.. = kernels.skip(listed).count() {
                status.write(out, format_args!("and {more} more {verb} compile (see --all)"))?;
            }
        }
        for error in self.modules.iter().flat_map(|module| &module.error) {
            Status::Problem.write(out, error)?;
        }
        let sass: Vec<_> = self.modules.iter().flat_map(|module| &module.sass_only).collect();
        if !sass.is_empty() {
            let holds: BTreeSet<_> =
                sass.iter().copied().flatten().map(|it| (it.len(), it)).collect();
            let holds = holds.into_iter().map(|(_, name)| name.clone()).collect();
            let (modules, error) = (count(sass.len(), "module"), jit::Error::NoPtx { holds });
            Status::Problem.write(out, format_args!("SASS only, in {modules}: {error}"))?;
            if let Some(advice) = host::app_profiles::advice_without_ptx(&self.path) {
                Status::Note.write(out, advice)?;
            }
        }
        for MissingFunction { name, reason } in &self.missing_functions {
            Status::Problem.write(out, format_args!("it imports {name}: {reason}"))?;
        }
        Ok(())
    }
}

impl Findings {
    pub fn new(files: Vec<File>, all: bool) -> Self {
        let modules = || files.iter().flat_map(|file| &file.modules);
        let kernels = || files.iter().flat_map(File::kernels);
        let summary = Summary {
            kernels: kernels().count(),
            refused_kernels: kernels().filter(|kernel| !kernel.ok).count(),
            invalid_modules: modules().filter(|module| module.error.is_some()).count(),
            sass_only_modules: modules().filter(|module| module.sass_only.is_some()).count(),
            missing_functions: files.iter().map(|file| file.missing_functions.len()).sum(),
            unreadable_files: files.iter().filter(|file| file.error.is_some()).count(),
        };
        Self { summary, files, listed: if all { usize::MAX } else { LISTED } }
    }
}

impl Summary {
    fn obstacles(&self) -> [(usize, &'static str); 3] {
        [
            (self.invalid_modules, "invalid module"),
            (self.sass_only_modules, "SASS-only module"),
            (self.missing_functions, "missing function"),
        ]
    }
}

impl Report for Findings {
    fn exit_code(&self) -> u8 {
        let summary = &self.summary;
        let obstructed = summary.obstacles().iter().any(|(number, _)| *number > 0);
        match summary.unreadable_files {
            0 => u8::from(summary.refused_kernels > 0 || obstructed),
            _ => 2,
        }
    }

    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        self.files.iter().try_for_each(|file| file.write(out, self.listed))?;
        let Summary { kernels, refused_kernels, unreadable_files, .. } = self.summary;
        write!(out, "{} of {} will compile", kernels - refused_kernels, count(kernels, "kernel"))?;
        let others =
            self.summary.obstacles().into_iter().chain([(unreadable_files, "unreadable file")]);
        for (number, noun) in others.filter(|(number, _)| *number > 0) {
            write!(out, "; {}", count(number, noun))?;
        }
        writeln!(out)
    }
}
