//! What differs on Windows.

use std::ffi::OsString;
use std::os::windows::ffi::OsStringExt;
use std::path::PathBuf;

use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleFileNameW,
    GetModuleHandleExW,
};

use crate::settings::setting;

pub const ROOT_VARIABLE: &str = "HIP_PATH";
pub const USUAL_ROOT: &str = r"C:\Windows\System32";

/// The system's folder, then `PATH`.
pub fn system_dirs() -> Vec<PathBuf> {
    let system = setting("SystemRoot").map(|root| PathBuf::from(root).join("System32"));
    system.into_iter().chain(setting("PATH").iter().flat_map(std::env::split_paths)).collect()
}

/// The library or program that an address is in. The file then stays loaded for good, since threads
/// and callbacks will point into it.
pub fn file_at(address: usize) -> Option<PathBuf> {
    let (mut module, mut name) = (std::ptr::null_mut(), vec![0; 1 << 15]);
    let flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
    // SAFETY: the address is only looked up, and the buffer has the length given.
    let length = unsafe {
        (GetModuleHandleExW(flags, address as *const u16, &mut module) != 0)
            .then(|| GetModuleFileNameW(module, name.as_mut_ptr(), name.len() as u32))?
    };
    Some(OsString::from_wide(&name[..length as usize]).into())
}
