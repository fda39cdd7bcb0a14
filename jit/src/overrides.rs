//! Users' replacements for kernels, from the folder that `ZLUDA_OVERRIDE_DIR` names.
//!
//! A file is `KERNEL.HASH.ptx` or `KERNEL.HASH.TARGET.hsaco`. See docs/tools.md.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use ptx::interface::{KernelId, VariableId};
use ptx::{Diagnostic, DiagnosticKind, Target};

use crate::module::short_hash;
use crate::{Code, Error, Image, Jit, Job, Module, Variant};

/// Leaves room in a file name for the rest.
const LONGEST_STEM: usize = 180;

/// A kernel's name as it stands in file names. One that would not fit, or that has unusual
/// characters, is cut and given a hash of the whole.
pub fn file_stem(kernel: &str) -> String {
    let plain = |c: &char| c.is_ascii_alphanumeric() || "_$".contains(*c);
    match kernel.chars().filter(plain).take(LONGEST_STEM).collect::<String>() {
        stem if stem == kernel => stem,
        stem => format!("{stem}-{}", short_hash([kernel])),
    }
}

struct File {
    path: PathBuf,
    /// Of the PTX that it replaces.
    hash: String,
    /// `None` for PTX.
    processor: Option<String>,
}

/// By file stem.
#[derive(Default)]
pub(crate) struct Overrides(HashMap<String, Vec<File>>);

impl Overrides {
    pub fn open() -> Self {
        let Some(folder) = host::settings::path_setting("ZLUDA_OVERRIDE_DIR") else {
            return Self::default();
        };
        let mut overrides = Self::default();
        match fs::read_dir(&folder) {
            Ok(entries) => entries.flatten().for_each(|entry| overrides.add(entry.path())),
            Err(error) => host::log::warning(format_args!(
                "cannot read ZLUDA_OVERRIDE_DIR ({}): {error}",
                folder.display()
            )),
        }
        overrides
    }

    fn add(&mut self, path: PathBuf) {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let (stem, hash, processor) = match name.split('.').collect::<Vec<_>>()[..] {
            [stem, hash, "ptx"] => (stem, hash, None),
            [stem, hash, processor, "hsaco"] => (stem, hash, Some(processor.to_owned())),
            [.., "ptx" | "hsaco"] => {
                return host::log::warning(format_args!(
                    "{} is not used: an override is named KERNEL.HASH.ptx or KERNEL.HASH.TARGET.hsaco",
                    path.display()
                ));
            }
            _ => return,
        };
        self.0.entry(stem.to_owned()).or_default().push(File {
            path,
            hash: hash.to_ascii_lowercase(),
            processor,
        });
    }

    /// Whether any file is for a kernel of this name.
    pub fn names(&self, kernel: &str) -> bool {
        self.0.contains_key(&file_stem(kernel))
    }

    /// A code object is preferred to PTX, but cannot be recompiled as a variant.
    fn find(
        &self,
        module: &Module,
        kernel: &str,
        target: &Target,
        variant: Variant,
    ) -> Result<Option<&File>, Error> {
        let Some(files) = self.0.get(&file_stem(kernel)) else { return Ok(None) };
        let (hash, processor) = (module.ptx_hash()?, target.id().split(':').next());
        let fits = |file: &&File| {
            file.processor.is_none()
                || (file.processor.as_deref() == processor && variant == Variant::default())
        };
        let found = files
            .iter()
            .filter(|file| file.hash == hash)
            .filter(fits)
            .max_by_key(|file| file.processor.is_some());
        if found.is_none() {
            for file in files {
                let reason = match file.hash == hash {
                    true => format!("it does not suit this launch on {}", target.id()),
                    false => {
                        format!("it replaces other PTX than this program's, whose hash is {hash}")
                    }
                };
                host::log::warning(format_args!(
                    "{} is not used: {reason}. Compiling the original.",
                    file.path.display()
                ));
            }
        }
        Ok(found)
    }
}

impl Jit {
    pub(crate) fn replacement(&self, job: Job) -> Result<Option<Code>, Error> {
        let (Job { module, kernel, target, variant }, name) = (job, job.name());
        let Some(file) = self.overrides.find(module, name, target, variant)? else {
            return Ok(None);
        };
        host::log::info(format_args!("{name}: using {}", file.path.display()));
        let bytes = fs::read(&file.path).map_err(|error| unusable(&file.path, error))?;
        let variable = |name: &str| {
            let index =
                module.interface().variables.iter().position(|variable| variable.name == name);
            index
                .map(|index| VariableId(index as u32))
                .ok_or_else(|| format!("the original has no variable {name}"))
        };
        let code = match file.processor {
            Some(_) => Code::hand_made(name, bytes, variable),
            None => {
                let name_of_file = file.path.to_string_lossy();
                let replacement = Image::from_bytes(&bytes)
                    .and_then(|image| self.load(&image.named(&name_of_file)))
                    .map_err(|error| unusable(&file.path, error))?;
                let (theirs, ours) = (replacement.interface(), module.interface());
                let same = |other: &ptx::interface::Kernel| {
                    other.name == name && other.parameters == module.kernel(kernel).parameters
                };
                let index = theirs.kernels.iter().position(same);
                let index = index.ok_or_else(|| {
                    unusable(
                        &file.path,
                        format!("it has no kernel {name} with the original's parameters"),
                    )
                })?;
                let job = Job { module: &replacement, kernel: KernelId(index as u32), ..job };
                let mut code = self.original(job, || self.build(job))?;
                let rebind = |id: &mut VariableId| {
                    variable(&theirs.variables[id.0 as usize].name).map(|found| *id = found)
                };
                match theirs.references.is_empty() || theirs.references == ours.references {
                    true => code.abi.addresses.iter_mut().try_for_each(rebind).map(|()| code),
                    false => {
                        Err("its texture and surface references differ from the original's"
                            .to_owned())
                    }
                }
            }
        };
        code.map(Some).map_err(|reason| unusable(&file.path, reason))
    }
}

/// The user asked for this code, so running the original instead would mislead them.
fn unusable(path: &Path, reason: impl std::fmt::Display) -> Error {
    let message = format!("cannot use the override {}: {reason}", path.display());
    Diagnostic { kind: DiagnosticKind::Link, message, kernel: None, location: None }.into()
}
