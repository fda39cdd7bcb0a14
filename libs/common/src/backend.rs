//! ROCm's libraries, loaded on first use from beside the HIP that the driver uses.

use std::ffi::{CStr, CString};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use libloading::Library;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{Argument, Error, List, Lock, Result, Stream, Twin, os, unsupported};

const SETTING: &str = "ZLUDA_ROCM_LIBRARIES";
const CHOICES: &str = "rocblas, hipblaslt, rocfft, rocsparse, miopen, rccl, none";

pub struct Backend {
    /// As AMD spells it.
    name: &'static str,
    stem: &'static str,
    majors: &'static [u32],
    /// What a status other than 0 means.
    error: fn(i32) -> Error,
    path: OnceLock<std::result::Result<PathBuf, CString>>,
    library: OnceLock<Option<Library>>,
    addresses: Lock<FxHashMap<Box<str>, Option<usize>>>,
    /// Whether it has kernels for each GPU that has been asked about.
    gpus: Lock<Vec<(String, bool)>>,
}

fn has_file_for(path: &Path, gpu: &str, depth: u32) -> bool {
    let mut entries = std::fs::read_dir(path).into_iter().flatten().flatten();
    entries.any(|entry| {
        entry.file_name().to_string_lossy().split(['_', '-', '.']).any(|part| part == gpu)
            || depth > 1 && has_file_for(&entry.path(), gpu, depth - 1)
    })
}

impl Backend {
    /// `majors` are the releases whose interface we know, the newest first.
    pub const fn new(
        name: &'static str,
        stem: &'static str,
        majors: &'static [u32],
        error: fn(i32) -> Error,
    ) -> Self {
        let addresses = Lock::new(FxHashMap::with_hasher(FxBuildHasher));
        Self {
            name,
            stem,
            majors,
            error,
            path: OnceLock::new(),
            library: OnceLock::new(),
            addresses,
            gpus: Lock::new(Vec::new()),
        }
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
        let hip = host::rocm::Rocm::find()
            .map_err(|_| format!("it needs {name}, and there is no ROCm"))?
            .hip;
        let files = os::rocm_files(self.stem, self.majors).into_iter();
        let found = files.map(|file| hip.with_file_name(file)).find(|path| path.exists());
        found.ok_or_else(|| format!("it needs {name}, which is not beside {}", hip.display()))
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

    fn library(&self) -> Option<&Library> {
        // The driver must have chosen the GPU, real or virtual, before anything else loads HIP.
        let path = self.path()?;
        let load = || {
            crate::started().ok()?;
            host::log::info(format_args!("using {}", path.display()));
            // SAFETY: the file is part of the user's ROCm. Only RCCL has NVIDIA's names.
            let library = unsafe { os::load(path, self.stem == "rccl") };
            library
                .inspect_err(|error| {
                    host::log::warning(format_args!("not using {}: {error}", self.name))
                })
                .ok()
        };
        self.library.get_or_init(load).as_ref()
    }

    pub fn is_usable(&self) -> bool {
        self.library().is_some()
    }

    /// Refuses the running call, unless the library is there.
    pub fn need(&self) -> Result {
        if self.is_usable() {
            return Ok(());
        }
        let reason = self.absence().unwrap_or(c"ROCm's library does not load").to_string_lossy();
        let symbol = crate::export::running();
        host::log::error(format_args!("not supported: {symbol}, because {reason}"));
        Err(Error::NotSupported)
    }

    /// Whether the library was installed with kernels for the current GPU, in the folder named
    /// after it. Tensile's libraries abort the process if it was not.
    pub fn has_kernels(&self, variable: &str) -> bool {
        let Some((library, gpu)) = self.path().zip(Stream::select_gpu().ok()) else { return false };
        let mut known = self.gpus.lock();
        if let Some(&(_, answer)) = known.iter().find(|(name, _)| *name == gpu) {
            return answer;
        }
        let folder = host::settings::path_setting(variable)
            .unwrap_or_else(|| library.with_file_name(self.stem));
        let answer = has_file_for(&folder, &gpu, 3);
        if !answer {
            host::log::warning(format_args!(
                "{} has no kernels for {gpu}; using zluda's",
                self.name
            ));
        }
        known.push((gpu, answer));
        answer
    }

    pub fn has(&self, function: &str) -> bool {
        self.address(function).is_some()
    }

    fn address(&self, function: &str) -> Option<usize> {
        let library = self.library()?;
        // SAFETY: only the address is taken.
        let look_up = || unsafe { library.get::<usize>(function.as_bytes()) }.ok().map(|f| *f);
        let mut addresses = self.addresses.lock();
        let known = addresses.get(function).copied();
        known.unwrap_or_else(|| *addresses.entry(function.into()).or_insert_with(look_up))
    }

    /// Gives `call` the function's address, and checks the status that it returns.
    pub fn invoke(&self, function: &str, call: impl FnOnce(usize) -> i32) -> Result {
        self.need()?;
        let Some(address) = self.address(function) else {
            return unsupported(format_args!("this {}, which lacks {function}", self.name));
        };
        match call(address) {
            0 => Ok(()),
            status => {
                host::log::info(format_args!("{function} returned {status}"));
                Err((self.error)(status))
            }
        }
    }

    /// Calls a function whose parameters are all integers and pointers.
    ///
    /// # Safety
    /// `words` must be valid arguments for it.
    pub unsafe fn call_with(&self, function: &str, words: &[u64]) -> Result {
        // In x86-64's conventions each such argument has a register or a stack slot of its own,
        // and the caller clears the stack, so arguments to spare do no harm.
        let mut w = [0; 28];
        w[..words.len()].copy_from_slice(words);
        macro_rules! spread {
            ($($index:literal)*) => { crate::call!(self, [function]($(w[$index]),*)) };
        }
        // SAFETY: the caller's promise.
        unsafe {
            spread!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27)
        }
    }
}

/// Calls a backend's function, whose parameters are taken to have the arguments' types.
/// It needs an `unsafe` block.
#[macro_export]
macro_rules! call {
    (@type $argument:expr) => { _ };
    ($backend:expr, $function:ident $arguments:tt) => {
        $crate::call!($backend, [stringify!($function)] $arguments)
    };
    ($backend:expr, [$function:expr]($($argument:expr),* $(,)?)) => {
        $backend.invoke($function, |address| {
            #[allow(clippy::missing_transmute_annotations)]
            let function: unsafe extern "C" fn($($crate::call!(@type $argument)),*) -> i32 =
                std::mem::transmute(address);
            function($($argument),*)
        })
    };
}

/// A backend's handle or descriptor, which is destroyed with this.
pub struct Owned {
    pub raw: u64,
    backend: &'static Backend,
    destroy: &'static str,
}

impl Owned {
    /// `create` makes the object at the address given, and `destroy` takes it as its one argument.
    pub fn new(
        backend: &'static Backend,
        destroy: &'static str,
        create: impl FnOnce(*mut u64) -> Result,
    ) -> Result<Self> {
        let mut raw = 0;
        create(&raw mut raw)?;
        Ok(Self { raw, backend, destroy })
    }

    /// For an object whose `create` takes no other argument.
    pub fn plain(
        backend: &'static Backend,
        create: &'static str,
        destroy: &'static str,
    ) -> Result<Self> {
        // SAFETY: the result has room.
        Self::new(backend, destroy, |out| unsafe { call!(backend, [create](out)) })
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // Once the process is exiting, HIP may be gone.
        if crate::started().is_ok() {
            // SAFETY: the object is ours.
            let _ = unsafe { call!(self.backend, [self.destroy](self.raw)) };
        }
    }
}

/// A backend's handle, made when it is first needed, and used by one call at a time.
#[derive(Clone, Default)]
pub struct Session(Arc<Lock<Option<Owned>>>);

impl Session {
    pub fn with<T>(
        &self,
        create: impl FnOnce() -> Result<Owned>,
        action: impl FnOnce(u64) -> Result<T>,
    ) -> Result<T> {
        match &mut *self.0.lock() {
            Some(handle) => action(handle.raw),
            none => action(none.insert(create()?).raw),
        }
    }
}

/// A twin's arguments, kept so that a graph can repeat the call.
pub struct Forwarded {
    twin: &'static Twin,
    words: Vec<u64>,
    /// The position and value of each scalar that was on the host.
    scalars: Vec<(usize, u128)>,
}

impl Forwarded {
    /// `translate` gives ROCm's value for an argument with a role of the library's own.
    ///
    /// # Safety
    /// `words` must be the arguments of the running call.
    pub unsafe fn new(
        twin: &'static Twin,
        words: &[u64],
        (stream, scalars_on_device): (Stream, bool),
        mut translate: impl FnMut(&str, u64) -> Result<u64>,
    ) -> Result<Self> {
        let (mut words, mut scalars) = (words.to_vec(), Vec::new());
        for ((position, word), role) in words.iter_mut().enumerate().zip(twin.roles()) {
            match (role, role.strip_prefix("scalar").and_then(|bytes| bytes.parse().ok())) {
                ("" | "handle" | "size", _) => {}
                ("result", _) | (_, Some(_)) if scalars_on_device => {}
                ("result", _) if stream.is_capturing()? => {
                    return unsupported("a result on the host, during a capture");
                }
                ("result", _) => {}
                (_, Some(bytes)) => {
                    // SAFETY: the caller's promise.
                    let scalar: List<u8> = unsafe { Argument::from_raw(*word as *mut u8) }?;
                    let bytes = scalar.read(bytes)?.into_iter();
                    scalars.push((
                        position,
                        bytes.rfold(0, |bits, byte| bits << 8 | u128::from(byte)),
                    ));
                }
                _ => *word = translate(role, *word)?,
            }
        }
        Ok(Self { twin, words, scalars })
    }

    /// # Safety
    /// `handle` must be the backend's, and the program's other arguments still valid.
    pub unsafe fn call(&self, backend: &Backend, handle: u64) -> Result {
        let mut words = self.words.clone();
        words[0] = handle;
        for (position, bits) in &self.scalars {
            words[*position] = std::ptr::from_ref(bits).expose_provenance() as u64;
        }
        // SAFETY: a twin has these parameters.
        unsafe { backend.call_with(self.twin.name, &words) }
    }
}
