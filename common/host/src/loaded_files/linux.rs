//! The files that this process has loaded, on Linux.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// The program and the libraries that it has loaded.
pub fn loaded_files() -> Vec<PathBuf> {
    unsafe extern "C" fn visit(
        loaded: *mut libc::dl_phdr_info,
        _: usize,
        files: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader describes a library, and `files` is the list below.
        let (name, files) =
            unsafe { (CStr::from_ptr((*loaded).dlpi_name), &mut *files.cast::<Vec<PathBuf>>()) };
        files.push(OsStr::from_bytes(name.to_bytes()).into());
        0
    }
    let mut files = Vec::from_iter(std::env::current_exe());
    // SAFETY: the list outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut files).cast()) };
    files
}
