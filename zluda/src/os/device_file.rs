//! Making Python see NVIDIA's device file, for packages that take its absence to mean no GPU.
//!
//! The interpreter's imports of `stat` are pointed at ours. No other code is affected, and the file
//! still cannot be opened.

use std::error::Error;
use std::ffi::{CStr, c_char, c_int};

use goblin::elf::Elf;
use goblin::elf::program_header::PT_GNU_RELRO;

const DEVICE_FILE: &CStr = c"/dev/nvidiactl";
/// A function by which to find the interpreter, which is in the program or in a library.
const LANDMARK: &CStr = c"Py_IsInitialized";
const PAGE: usize = 4096;

unsafe extern "C" fn stat(path: *const c_char, out: *mut libc::stat) -> c_int {
    // SAFETY: the caller keeps the contract of `stat`.
    unsafe {
        let is_ours = !path.is_null() && CStr::from_ptr(path) == DEVICE_FILE;
        libc::stat(if is_ours { c"/dev/null".as_ptr() } else { path }, out)
    }
}

/// What a build for glibc before 2.33 calls. On x86-64 the structure has only one version.
unsafe extern "C" fn versioned_stat(_: c_int, path: *const c_char, out: *mut libc::stat) -> c_int {
    // SAFETY: the caller keeps the contract of `stat`.
    unsafe { stat(path, out) }
}

pub fn show_to_python() -> Result<(), Box<dyn Error>> {
    // SAFETY: the name is a C string.
    let landmark = unsafe { libc::dlsym(libc::RTLD_DEFAULT, LANDMARK.as_ptr()) }.addr();
    let file = std::fs::read(host::paths::file_at(landmark).ok_or("Python is not loaded")?)?;
    let elf = Elf::parse(&file)?;
    let name_of = |symbol: &goblin::elf::Sym| elf.dynstrtab.get_at(symbol.st_name);
    let symbol = elf.dynsyms.iter().find(|it| name_of(it) == LANDMARK.to_str().ok());
    let base = landmark - symbol.ok_or("its file has changed")?.st_value as usize;
    // The loader has made the whole pages of this segment read-only.
    let sealed = elf.program_headers.iter().find(|it| it.p_type == PT_GNU_RELRO);
    let sealed = sealed.map_or(0..0, |it| it.vm_range().start / PAGE..it.vm_range().end / PAGE);

    for relocation in elf.pltrelocs.iter().chain(elf.dynrelas.iter()) {
        let ours = match elf.dynsyms.get(relocation.r_sym).as_ref().and_then(name_of) {
            Some("stat" | "stat64") => stat as *const (),
            Some("__xstat" | "__xstat64") => versioned_stat as *const (),
            _ => continue,
        };
        let offset = relocation.r_offset as usize;
        let protect = |access| {
            let page = (base + offset) / PAGE * PAGE;
            // SAFETY: the page is the interpreter's, and stays readable.
            let failed = sealed.contains(&(offset / PAGE))
                && unsafe { libc::mprotect(page as *mut _, PAGE, libc::PROT_READ | access) } != 0;
            if failed { Err(std::io::Error::last_os_error()) } else { Ok(()) }
        };
        protect(libc::PROT_WRITE)?;
        // SAFETY: the loader put a function's address in this aligned word, and ours has the same type.
        unsafe { ((base + offset) as *mut *const ()).write_volatile(ours) };
        protect(0)?;
    }
    Ok(())
}
