//! An `LD_AUDIT` module that makes the dynamic loader choose our libraries.
//!
//! `LD_LIBRARY_PATH` loses to a program's `DT_RPATH` and to a `dlopen` by full path. An audit
//! module is asked first, whatever the request. See rtld-audit(7).

use std::ffi::{CStr, CString, c_char, c_uint};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::sync::OnceLock;

const OWN_NAME: &str = "libzluda_audit.so";

/// Each file beside this one, and the names that it answers to.
const REDIRECTS: [(&str, &[&str]); 1] = [("libcuda.so.1", &["libcuda.so.1", "libcuda.so"])];

/// The full path for each row of [`REDIRECTS`].
static PATHS: OnceLock<Vec<CString>> = OnceLock::new();

/// Returning 0 makes the loader drop this module.
#[unsafe(no_mangle)]
extern "C" fn la_version(_newest: c_uint) -> c_uint {
    // `dladdr` is not safe this early, but the variable that loaded us has our path.
    let modules = std::env::var_os("LD_AUDIT").unwrap_or_default();
    let Some(own) = std::env::split_paths(&modules).find(|path| path.ends_with(OWN_NAME)) else {
        return 0;
    };
    let path =
        |(file, _): &(&str, _)| CString::new(own.with_file_name(file).into_os_string().into_vec());
    PATHS.get_or_init(|| REDIRECTS.iter().flat_map(path).collect());
    1
}

/// # Safety
/// `name` must be a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_objsearch(
    name: *const c_char,
    _cookie: *mut usize,
    flag: c_uint,
) -> *const c_char {
    /// The name as it was asked for, before any folder is tried.
    const LA_SER_ORIG: c_uint = 1;
    if flag != LA_SER_ORIG {
        return name;
    }
    // SAFETY: the caller's promise.
    let asked = std::path::Path::new(std::ffi::OsStr::from_bytes(
        unsafe { CStr::from_ptr(name) }.to_bytes(),
    ));
    let row =
        REDIRECTS.iter().position(|(_, names)| names.iter().any(|name| asked.ends_with(name)));
    row.and_then(|row| PATHS.get()?.get(row)).map_or(name, |path| path.as_ptr())
}
