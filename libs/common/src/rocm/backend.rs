//! Finding and loading one of ROCm's libraries.

use std::ffi::{CStr, CString};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use parking_lot::Mutex;
use rocm_sys::Library;

use crate::{Error, Result, Stream, os, running};

const SETTING: &str = "ZLUDA_ROCM_LIBRARIES";
const CHOICES: &str = "rocblas, hipblaslt, rocfft, rocsparse, miopen, rccl, none";

pub struct Backend<L> {
    /// As AMD spells it.
    name: &'static str,
    stem: &'static str,
    majors: &'static [u32],
    path: OnceLock<std::result::Result<PathBuf, CString>>,
    library: OnceLock<Option<L>>,
    /// Whether it has kernels for each GPU that has been asked about.
    gpus: Mutex<Vec<(String, bool)>>,
}

fn has_file_for(path: &Path, gpu: &str, depth: u32) -> bool {
    let mut entries = std::fs::read_dir(path).into_iter().flatten().flatten();
    entries.any(|entry| {
        entry.file_name().to_string_lossy().split(['_', '-', '.']).any(|part| part == gpu)
            || depth > 1 && has_file_for(&entry.path(), gpu, depth - 1)
    })
}

impl<L: Library> Backend<L> {
    /// `majors` has the newest release first.
    pub(super) const fn new(
        name: &'static str,
        stem: &'static str,
        majors: &'static [u32],
    ) -> Self {
        let gpus = Mutex::new(Vec::new());
        Self { name, stem, majors, path: OnceLock::new(), library: OnceLock::new(), gpus }
    }

    fn search(&self) -> std::result::Result<PathBuf, String> {
        let name = self.name;
        if let Some(wanted) = host::settings::setting(SETTING) {
            let wanted = wanted.to_string_lossy().to_ascii_lowercase();
            let wanted: Vec<_> = wanted.split(',').map(str::trim).collect();
            if let Some(odd) = wanted.iter().find(|one| !CHOICES.split(", ").any(|c| c == **one)) {
                host::log::warning(format_args!("{SETTING} has {odd:?}; it may list {CHOICES}"));
            }
            if !wanted.iter().any(|one| one.eq_ignore_ascii_case(name)) {
                return Err(format!("it needs {name}, which {SETTING} does not list"));
            }
        }
        self.locate()
    }

    fn locate(&self) -> std::result::Result<PathBuf, String> {
        let name = self.name;
        let rocm = host::rocm::Rocm::find()
            .map_err(|_| format!("it needs {name}, and there is no ROCm"))?;
        let (dirs, files) = (rocm.library_dirs(), os::rocm_files(self.stem, self.majors));
        let mut paths = dirs.iter().flat_map(|dir| files.iter().map(|file| dir.join(file)));
        let found = paths.find(|path| path.exists());
        found.ok_or_else(|| format!("it needs {name}, which is not beside {}", rocm.hip.display()))
    }

    fn found(&self) -> &std::result::Result<PathBuf, CString> {
        self.path.get_or_init(|| self.search().map_err(|why| CString::new(why).unwrap_or_default()))
    }

    pub fn path(&self) -> Option<&Path> {
        self.found().as_deref().ok()
    }

    /// Why the library cannot be used. Asking does not load it.
    pub fn absence(&self) -> Option<&CStr> {
        self.found().as_ref().err().map(CString::as_c_str)
    }

    /// None if the library is absent.
    pub fn get(&self) -> Option<&L> {
        // The driver must have chosen the GPU, real or virtual, before anything else loads HIP.
        let path = self.path()?;
        let load = || {
            crate::started().ok()?;
            host::log::info(format_args!("using {}", path.display()));
            // SAFETY: the file is part of the user's ROCm. Only RCCL has NVIDIA's names.
            let library =
                unsafe { os::load(path, self.stem == "rccl").map(|library| L::resolve(library)) };
            library
                .inspect_err(|error| {
                    host::log::warning(format_args!("not using {}: {error}", self.name))
                })
                .ok()
        };
        self.library.get_or_init(load).as_ref()
    }

    /// Refuses the running call, unless the library is there.
    pub fn need(&self) -> Result<&L> {
        if let Some(library) = self.get() {
            return Ok(library);
        }
        let reason = self.absence().unwrap_or(c"ROCm's library does not load").to_string_lossy();
        let symbol = running::symbol();
        host::log::error(format_args!("not supported: {symbol}, because {reason}"));
        Err(Error::NotSupported)
    }

    /// Whether the library can serve the current GPU. `test` is given each GPU's name once.
    fn serves_gpu(&self, test: impl FnOnce(&str) -> bool) -> bool {
        let Ok(gpu) = Stream::select_gpu() else { return false };
        let mut known = self.gpus.lock();
        if let Some(&(_, answer)) = known.iter().find(|(name, _)| *name == gpu) {
            return answer;
        }
        let answer = test(&gpu);
        if !answer {
            host::log::warning(format_args!(
                "{} has no kernels for {gpu}; using zluda's",
                self.name
            ));
        }
        known.push((gpu, answer));
        answer
    }

    /// For a library built with Tensile, which aborts the process unless the folder named after it has
    /// kernels for the current GPU. The answer holds for calls by ROCm's other libraries too.
    pub fn has_kernel_files(&self) -> bool {
        self.serves_gpu(|gpu| {
            let variable = format!("{}_TENSILE_LIBPATH", self.stem.to_ascii_uppercase());
            let beside = || Some(self.locate().ok()?.with_file_name(self.stem));
            let folder = host::settings::path_setting(&variable).or_else(beside);
            folder.is_some_and(|folder| has_file_for(&folder, gpu, 3))
        })
    }

    /// As `get`, for a library that is built with Tensile.
    pub fn get_with_kernels(&self) -> Option<&L> {
        (self.path().is_some() && self.has_kernel_files()).then(|| self.get()).flatten()
    }

    /// As `get`, for a library whose kernels are inside it, so that only a trial shows their GPUs.
    pub fn get_if<'a>(&'a self, works: impl FnOnce(&'a L) -> bool) -> Option<&'a L> {
        self.get().filter(|&library| self.serves_gpu(|_| works(library)))
    }
}
