//! Everything that depends on the operating system.

use std::path::Path;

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
