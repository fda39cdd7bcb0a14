//! NVRTC and nvJitLink, which alone write and read link-time IR. NVIDIA's cuFFT needs them too.

use std::ffi::{CStr, CString, c_int};
use std::mem::ManuallyDrop;
use std::path::PathBuf;

use host::loaded_files::loaded_files;
use libloading::Library;
use library_common::{Error, Result, os, unsupported, version};

struct Description {
    /// It begins the names of its files and functions.
    name: &'static str,
    /// Its folder among NVIDIA's wheels for CUDA 12.
    wheel: &'static str,
    /// The functions that give its messages and that destroy its handle.
    log: &'static str,
    destroy: &'static str,
}

const NVRTC: Description = Description {
    name: "nvrtc",
    wheel: "cuda_nvrtc",
    log: "GetProgramLog",
    destroy: "DestroyProgram",
};

const NVJITLINK: Description =
    Description { name: "nvJitLink", wheel: "nvjitlink", log: "GetErrorLog", destroy: "Destroy" };

/// One of the two libraries, and the handle of its work.
struct Compiler {
    about: &'static Description,
    /// They are not made to be unloaded.
    library: ManuallyDrop<Library>,
    handle: usize,
}

impl Description {
    fn file(&self, toolkit: u32) -> String {
        match self.name {
            "nvrtc" if cfg!(windows) => format!("nvrtc64_{toolkit}0_0.dll"),
            name if cfg!(windows) => format!("{name}_{toolkit}0_0.dll"),
            name => format!("lib{name}.so.{toolkit}"),
        }
    }

    /// NVIDIA's cuFFT looks beside itself. Ours is elsewhere, so it looks where the program would, and
    /// beside the program's runtime and its NVRTC.
    fn open(&'static self) -> Result<Compiler> {
        let (file, loaded) = (self.file(toolkit()), loaded_files());
        let neighbours = loaded.iter().filter(|path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            name.contains("cudart") || name.contains(NVRTC.name)
        });
        let beside = neighbours.filter_map(|path| {
            let folder = path.parent()?;
            let wheel = folder.ancestors().nth(2)?.join(self.wheel).join(folder.file_name()?);
            Some([folder.to_owned(), wheel])
        });
        let mut folders =
            [PathBuf::new()].into_iter().chain(os::program_folders()).chain(beside.flatten());
        // SAFETY: a library of this name is NVIDIA's.
        match folders.find_map(|folder| unsafe { os::load(&folder.join(&file), false) }.ok()) {
            Some(it) => Ok(Compiler { about: self, library: ManuallyDrop::new(it), handle: 0 }),
            None => unsupported(format_args!(
                "callbacks, without {file}. Put the folder of the CUDA toolkit that has it on the library path"
            )),
        }
    }
}

/// The release of CUDA that made the program's IR: that of its NVRTC, or else the one that came with
/// this cuFFT. They differ for a program that takes the newest cuFFT that it finds, as CuPy does.
fn toolkit() -> u32 {
    let own = version()[0] + 1;
    [own, 12, 13].into_iter().find(|&toolkit| os::is_loaded(&NVRTC.file(toolkit))).unwrap_or(own)
}

impl Compiler {
    /// Returns the function's status, or None if there is no such function.
    ///
    /// # Safety
    /// The arguments must suit the function. Each of theirs takes up to six integers or pointers.
    unsafe fn try_call(&self, function: &str, arguments: &[usize]) -> Option<c_int> {
        type Function = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize) -> c_int;
        let [a, b, c, d, e, f] = std::array::from_fn(|at| arguments.get(at).copied().unwrap_or(0));
        let symbol = format!("{}{function}", self.about.name);
        // SAFETY: the caller's promise. A C function ignores arguments that it does not take.
        unsafe { Some(self.library.get::<Function>(symbol.as_bytes()).ok()?(a, b, c, d, e, f)) }
    }

    /// # Safety
    /// As for [`Self::try_call`].
    unsafe fn call(&self, function: &str, arguments: &[usize]) -> Result {
        // SAFETY: the caller's promise.
        let why = match unsafe { self.try_call(function, arguments) } {
            Some(0) => return Ok(()),
            Some(status) => {
                let log = self.result(self.about.log).unwrap_or_default();
                let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
                format!("returned {status}. {}", log.trim())
            }
            None => "is missing; callbacks need CUDA 12.6 or later".to_owned(),
        };
        host::log::error(format_args!("for a cuFFT callback, {}{function} {why}", self.about.name));
        Err(Error::Internal)
    }

    /// What the pair of functions `NAMESize` and `NAME` give.
    fn result(&self, function: &str) -> Option<Vec<u8>> {
        let (handle, mut size) = (Some(self.handle).filter(|&it| it != 0)?, 0_usize);
        // SAFETY: the handle is live, and each result has room.
        unsafe {
            let ask = |name: &str, out| self.try_call(name, &[handle, out]).filter(|&it| it == 0);
            ask(&format!("{function}Size"), (&raw mut size) as usize)?;
            let mut bytes = vec![0_u8; size + 1];
            ask(function, bytes.as_mut_ptr() as usize)?;
            bytes.truncate(size);
            Some(bytes)
        }
    }
}

impl Drop for Compiler {
    fn drop(&mut self) {
        let handle = (&raw mut self.handle) as usize;
        if self.handle != 0 {
            // SAFETY: the handle is live.
            unsafe { self.try_call(self.about.destroy, &[handle]) };
        }
    }
}

/// Compiles `source` with these options, links it with the IR of `inputs`, and returns PTX.
pub fn link(
    source: &str,
    options: &[String],
    inputs: &[&[u8]],
    capability: i32,
) -> Result<CString> {
    const ANY_INPUT: usize = 10;
    let text = |text: &str| CString::new(text).map_err(|_| Error::InvalidValue);
    let list = |options: &[&CStr]| Vec::from_iter(options.iter().map(|option| option.as_ptr()));
    let (source, architecture) = (text(source)?, text(&format!("-arch=sm_{capability}"))?);
    let given = options.iter().map(|option| text(option)).collect::<Result<Vec<_>>>()?;
    let mut compiling = list(&[c"-dlto", c"-rdc=true", &architecture]);
    compiling.extend(given.iter().map(|option| option.as_ptr()));
    let linking = list(&[c"-lto", c"-ptx", &architecture]);
    let (mut nvrtc, mut linker, name) = (NVRTC.open()?, NVJITLINK.open()?, c"callback".as_ptr());
    // SAFETY: the strings and lists outlive the calls, and the handles have room.
    unsafe {
        let out = (&raw mut nvrtc.handle) as usize;
        nvrtc.call("CreateProgram", &[out, source.as_ptr() as _, name as _])?;
        nvrtc.call("CompileProgram", &[nvrtc.handle, compiling.len(), compiling.as_ptr() as _])?;
        let ours = nvrtc.result("GetLTOIR").ok_or(Error::Internal)?;
        let out = (&raw mut linker.handle) as usize;
        linker.call("Create", &[out, linking.len(), linking.as_ptr() as _])?;
        for ir in [&[&*ours], inputs].concat() {
            linker.call(
                "AddData",
                &[linker.handle, ANY_INPUT, ir.as_ptr() as _, ir.len(), name as _],
            )?;
        }
        linker.call("Complete", &[linker.handle])?;
    }
    let ptx = linker.result("GetLinkedPtx").ok_or(Error::Internal)?;
    Ok(CStr::from_bytes_until_nul(&[&*ptx, &[0]].concat()).unwrap_or_default().to_owned())
}
