//! Everything that depends on the operating system.

use std::path::{Path, PathBuf};

use libloading::Library;

pub const DRIVER: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

/// The file names that a ROCm library may have, the newest first.
pub fn rocm_files(stem: &str, majors: &[u32]) -> Vec<String> {
    if cfg!(windows) {
        return vec![format!("{stem}.dll"), format!("lib{stem}.dll")];
    }
    majors.iter().map(|major| format!("lib{stem}.so.{major}")).collect()
}

/// Whether the process already has a library of this name.
#[cfg(unix)]
pub fn is_loaded(name: &str) -> bool {
    let flags = libc::RTLD_NOLOAD | libc::RTLD_LAZY;
    // SAFETY: nothing is loaded, so nothing runs.
    unsafe { libloading::os::unix::Library::open(Some(name), flags) }.is_ok()
}

#[cfg(windows)]
pub fn is_loaded(name: &str) -> bool {
    libloading::os::windows::Library::open_already_loaded(name).is_ok()
}

/// With `apart`, the library's calls to its own functions do not reach ours of the same names.
///
/// # Safety
/// Its initialisers run.
#[cfg(unix)]
pub unsafe fn load(path: &Path, apart: bool) -> Result<Library, libloading::Error> {
    let flags = libc::RTLD_LAZY | if apart { libc::RTLD_DEEPBIND } else { 0 };
    // SAFETY: the caller vouches for the library.
    unsafe { libloading::os::unix::Library::open(Some(path), flags) }.map(Into::into)
}

/// # Safety
/// Its initialisers run.
#[cfg(windows)]
pub unsafe fn load(path: &Path, _apart: bool) -> Result<Library, libloading::Error> {
    use libloading::os::windows;
    // SAFETY: the caller vouches for the library.
    unsafe { windows::Library::load_with_flags(path, windows::LOAD_WITH_ALTERED_SEARCH_PATH) }
        .map(Into::into)
}

/// Where the loader looks for the program's own libraries. Its `DT_RUNPATH` does not apply to ours.
#[cfg(unix)]
pub fn program_folders() -> Vec<PathBuf> {
    use std::ffi::{CStr, OsStr};
    use std::os::unix::ffi::OsStrExt;
    // `Dl_serinfo` has its size and a count, and then for each folder a name and flags: two words each.
    let mut words = vec![0_usize; 2];
    // SAFETY: the first request gives the size that the second needs, and the names lie in the buffer.
    unsafe {
        let program = libc::dlopen(std::ptr::null(), libc::RTLD_LAZY);
        if libc::dlinfo(program, libc::RTLD_DI_SERINFOSIZE, words.as_mut_ptr().cast()) != 0 {
            return Vec::new();
        }
        words.resize(2 + words[0].div_ceil(size_of::<usize>()), 0);
        if libc::dlinfo(program, libc::RTLD_DI_SERINFO, words.as_mut_ptr().cast()) != 0 {
            return Vec::new();
        }
        let names = words[2..].iter().step_by(2).take(words[1] as u32 as usize);
        names.map(|&name| OsStr::from_bytes(CStr::from_ptr(name as _).to_bytes()).into()).collect()
    }
}

/// Windows looks there for every library.
#[cfg(windows)]
pub fn program_folders() -> Vec<PathBuf> {
    Vec::new()
}
