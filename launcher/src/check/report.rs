//! What `zluda check` found, and its text. The field names are those of its JSON.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use host::app_files::{Role, role};
use serde::Serialize;

use super::verdict::{Package, Verdict};
use crate::output::{Report, Status, count, heading};

/// Kernels of one file and outcome that are listed without `--all`.
const LISTED: usize = 20;

/// What the text has besides the verdicts.
#[derive(PartialEq)]
pub enum Detail {
    NamedFiles,
    AllFiles,
    AllKernels,
}

#[derive(Serialize)]
pub struct Findings {
    summary: Summary,
    packages: Vec<Package>,
    files: Vec<File>,
    #[serde(skip)]
    detail: Detail,
}

#[derive(Serialize)]
pub struct Summary {
    pub kernels: usize,
    translated_kernels: usize,
    pub refused_kernels: usize,
    pub invalid_modules: usize,
    pub sass_only_modules: usize,
    missing_functions: usize,
    pub unreadable_files: usize,
}

#[derive(Default, Serialize)]
pub struct File {
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    /// Why it cannot be read.
    pub error: Option<String>,
    /// `zluda --` loads one of our libraries in its place.
    pub replaced: bool,
    /// Why no program will load it. Such a file is not examined.
    pub unused: Option<&'static str>,
    pub package: String,
    pub modules: Vec<Module>,
    pub missing_functions: Vec<MissingFunction>,
    /// The libraries of another release of CUDA that it links with, and that are nowhere.
    pub missing_libraries: Vec<String>,
    /// What it can use and zluda lacks, such as NVENC.
    pub absent_features: Vec<&'static str>,
    #[serde(skip)]
    pub uses_cuda: bool,
    #[serde(skip)]
    pub uses_nvrtc: bool,
    /// The user has named the file, and not its folder.
    #[serde(skip)]
    pub is_named: bool,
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
    pub name: String,
    pub ok: bool,
    /// If not, it has only [forms](super::forms) that have compiled in other kernels.
    pub translated: bool,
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
            translated: true,
            text: error.as_ref().map_or_else(|| name.to_owned(), ToString::to_string),
            line: error.as_ref().and_then(|error| Some(error.location.as_ref()?.line)),
            error: error.map(|error| error.message),
        }
    }

    pub fn untranslated(name: &str) -> Self {
        Self { translated: false, ..Self::new(name, None) }
    }
}

impl File {
    pub fn new(path: &Path, is_named: bool) -> Self {
        Self { path: path.to_owned(), is_named, ..Self::default() }
    }

    pub fn leave_out(&mut self, reason: &'static str) {
        *self = Self { unused: Some(reason), ..Self::new(&self.path, false) };
    }

    pub fn matters(&self) -> bool {
        self.error.is_some()
            || self.replaced
            || self.unused.is_some()
            || self.uses_cuda
            || !self.absent_features.is_empty()
            || matches!(role(&self.path), Some(Role::Indirect))
            || !self.modules.is_empty()
            || !self.missing_functions.is_empty()
    }

    pub fn kernels(&self) -> impl Iterator<Item = &Kernel> + Clone {
        self.modules.iter().flat_map(|module| &module.kernels)
    }

    fn write(&self, out: &mut dyn Write, listed: usize) -> io::Result<()> {
        heading(out, self.path.display())?;
        if let Some(error) = &self.error {
            return Status::Problem.write(out, format_args!("cannot read it: {error}"));
        } else if self.replaced {
            return Status::Ok.write(out, "`zluda --` uses its own library in this one's place");
        } else if let Some(reason) = self.unused {
            return Status::Ok.write(out, format_args!("not checked: {reason}"));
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
            let error = jit::Error::NoPtx { holds, file: self.path.canonicalize().ok() };
            let modules = count(sass.len(), "module");
            Status::Problem.write(out, format_args!("SASS only, in {modules}: {error}"))?;
        }
        for feature in &self.absent_features {
            Status::Note.write(out, format_args!("it can use {feature}, which zluda lacks"))?;
        }
        for library in &self.missing_libraries {
            Status::Problem
                .write(out, format_args!("it links with {library}, which is missing"))?;
        }
        for MissingFunction { name, reason } in &self.missing_functions {
            Status::Problem.write(out, format_args!("it imports {name}: {reason}"))?;
        }
        Ok(())
    }
}

impl Findings {
    pub fn new(files: Vec<File>, detail: Detail, has_nvrtc: bool) -> Self {
        let mut by_package = BTreeMap::<_, Vec<_>>::new();
        for file in files.iter().filter(|file| file.matters()) {
            by_package.entry(&file.package).or_default().push(file);
        }
        let packages = by_package.iter().map(|(name, files)| Package::new(name, files, has_nvrtc));
        let mut packages: Vec<_> = packages.collect();
        packages.sort_by_key(|package| package.verdict);
        Self { summary: Summary::of(files.iter()), packages, files, detail }
    }
}

impl Summary {
    pub fn of<'a>(files: impl Iterator<Item = &'a File> + Clone) -> Self {
        let modules = || files.clone().flat_map(|file| &file.modules);
        let kernels = || files.clone().flat_map(File::kernels);
        Self {
            kernels: kernels().count(),
            translated_kernels: kernels().filter(|kernel| kernel.translated).count(),
            refused_kernels: kernels().filter(|kernel| !kernel.ok).count(),
            invalid_modules: modules().filter(|module| module.error.is_some()).count(),
            sass_only_modules: modules().filter(|module| module.sass_only.is_some()).count(),
            missing_functions: files.clone().map(|file| file.missing_functions.len()).sum(),
            unreadable_files: files.clone().filter(|file| file.error.is_some()).count(),
        }
    }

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
        let obstructed = summary.obstacles().iter().any(|(number, _)| *number > 0)
            || self.packages.iter().any(|package| package.verdict == Verdict::CannotRun);
        match summary.unreadable_files {
            0 => u8::from(summary.refused_kernels > 0 || obstructed),
            _ => 2,
        }
    }

    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let listed = if self.detail == Detail::AllKernels { usize::MAX } else { LISTED };
        let is_shown = |file: &&File| {
            self.detail != Detail::NamedFiles || file.is_named || file.error.is_some()
        };
        self.files.iter().filter(is_shown).try_for_each(|file| file.write(out, listed))?;
        if self.packages.is_empty() {
            return writeln!(out, "Nothing here uses CUDA");
        }
        heading(out, "Verdicts")?;
        self.packages.iter().try_for_each(|package| package.write(out))?;
        let Summary { kernels, translated_kernels, refused_kernels, unreadable_files, .. } =
            self.summary;
        write!(out, "{} of {} will compile", kernels - refused_kernels, count(kernels, "kernel"))?;
        if translated_kernels < kernels {
            write!(
                out,
                " ({translated_kernels} were translated, and cover the others' instructions)"
            )?;
        }
        let others =
            self.summary.obstacles().into_iter().chain([(unreadable_files, "unreadable file")]);
        for (number, noun) in others.filter(|(number, _)| *number > 0) {
            write!(out, "; {}", count(number, noun))?;
        }
        writeln!(out)
    }
}
