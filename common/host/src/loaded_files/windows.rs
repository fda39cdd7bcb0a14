//! The files that this process has loaded, on Windows.

use std::ffi::{OsString, c_void};
use std::os::windows::ffi::OsStringExt;
use std::path::PathBuf;

use windows_sys::Win32::System::LibraryLoader::GetModuleFileNameW;
use windows_sys::Win32::System::Threading::GetCurrentProcess;

/// The program and the libraries that it has loaded.
pub fn loaded_files() -> Vec<PathBuf> {
    const MOST_MODULES: usize = 4096;
    #[link(name = "kernel32", kind = "raw-dylib")]
    unsafe extern "system" {
        fn K32EnumProcessModules(
            process: *mut c_void,
            modules: *mut *mut c_void,
            bytes: u32,
            needed: *mut u32,
        ) -> i32;
    }
    let (mut modules, mut name) = (vec![std::ptr::null_mut(); MOST_MODULES], vec![0; 1 << 15]);
    let bytes = size_of_val(&modules[..]) as u32;
    // SAFETY: the list has the size given. What the call does not fill stays null.
    unsafe { K32EnumProcessModules(GetCurrentProcess(), modules.as_mut_ptr(), bytes, &mut 0) };
    let file = |module| {
        // SAFETY: the buffer has the length given.
        let length = unsafe { GetModuleFileNameW(module, name.as_mut_ptr(), name.len() as u32) };
        OsString::from_wide(&name[..length as usize]).into()
    };
    modules.into_iter().filter(|module| !module.is_null()).map(file).collect()
}
