//! An `LD_AUDIT` module that makes the dynamic loader choose our libraries.
//!
//! `LD_LIBRARY_PATH` loses to a program's `DT_RPATH` and to a `dlopen` by full path. An audit
//! module is asked first, whatever the request. See rtld-audit(7).

mod interpose;
mod missing;

use std::ffi::{CStr, CString, OsStr, c_char, c_uint};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use host::catalog::{self, Library};

/// Our file comes first, then the other name that it answers to.
const DRIVER: [&str; 2] = ["libcuda.so.1", "libcuda.so"];

struct Plan {
    driver: Option<CString>,
    /// The full path of each library that is installed.
    libraries: Vec<(&'static Library, CString)>,
    /// The tracer loads this one, and must get it.
    traced_driver: Option<PathBuf>,
    /// The program runs on our driver, and is not merely traced on another.
    needs_ptx: bool,
}

static PLAN: OnceLock<Plan> = OnceLock::new();

#[unsafe(no_mangle)]
extern "C" fn la_version(_newest: c_uint) -> c_uint {
    // The launcher lists the folders that hold our files. The first to have a file wins.
    let folders = std::env::var_os("ZLUDA_AUDIT_FOLDERS").unwrap_or_default();
    let path = |file: &str| {
        let mut paths = std::env::split_paths(&folders).map(|folder| folder.join(file));
        let path = paths.find(|path| path.is_absolute() && path.exists())?;
        CString::new(path.into_os_string().into_vec()).ok()
    };
    PLAN.get_or_init(|| Plan {
        driver: path(DRIVER[0]),
        libraries: catalog::all().filter_map(|row| Some((row, path(row.soname())?))).collect(),
        traced_driver: std::env::var_os("ZLUDA_TRACE_DRIVER").map(PathBuf::from),
        needs_ptx: std::env::split_paths(&folders).any(|it| it.join("libzluda_audit.so").exists()),
    });
    1
}

/// # Safety
/// `name` must be a C string, and `asker` the loader's record, which is each cookie's first value.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_objsearch(
    name: *const c_char,
    asker: &&interpose::Loaded,
    flag: c_uint,
) -> *const c_char {
    /// The name as it was asked for, before any folder is tried.
    const LA_SER_ORIG: c_uint = 1;
    let Some(plan) = PLAN.get().filter(|_| flag == LA_SER_ORIG) else { return name };
    // SAFETY: the caller's promise.
    let asked = Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(name) }.to_bytes()));
    if plan.traced_driver.as_deref() == Some(asked) {
        return name;
    }
    let file = asked.file_name().and_then(OsStr::to_str).unwrap_or_default();
    let ours = match DRIVER.contains(&file) {
        true => plan.driver.as_ref(),
        false => plan.libraries.iter().find(|(row, _)| row.answers_to(file)).map(|(_, path)| path),
    };
    if ours.is_none() && plan.needs_ptx {
        // SAFETY: the caller's promise.
        missing::note_request(file, &unsafe { asker.path() });
    }
    ours.map_or(name, |path| path.as_ptr())
}

/// # Safety
/// The loader must have just mapped `library`.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_objopen(library: &interpose::Loaded, _: usize, _: *mut usize) -> c_uint {
    if PLAN.get().is_some_and(|plan| plan.needs_ptx) {
        // SAFETY: the caller's promise.
        unsafe { interpose::hook(library) };
    }
    0
}
