//! Hooks each copy of NVRTC and nvJitLink that the program loads, so that it gives PTX.
//!
//! The loader binds a program's static imports before any DLL starts. So the hooks go into the
//! functions themselves, and not into a table of their addresses.

use std::cell::Cell;
use std::ffi::{CStr, OsString, c_char, c_void};
use std::os::windows::ffi::OsStringExt;
use std::path::PathBuf;
use std::ptr::null_mut;
use std::sync::{Mutex, MutexGuard, PoisonError};

use detours_sys2 as detours;
use windows_sys::Win32::System::LibraryLoader::GetModuleFileNameW;

/// `LDR_DLL_LOADED_NOTIFICATION_DATA`, as far as the module.
#[repr(C)]
struct Loaded {
    flags: u32,
    names: [usize; 2],
    module: *mut c_void,
}

#[link(name = "ntdll", kind = "raw-dylib")]
unsafe extern "system" {
    fn LdrRegisterDllNotification(
        flags: u32,
        notify: unsafe extern "system" fn(u32, &Loaded, usize),
        context: usize,
        cookie: &mut usize,
    ) -> i32;
}

/// The modules that have their hooks. The loader may announce a static import after we have found it.
fn hooked() -> MutexGuard<'static, Vec<usize>> {
    static HOOKED: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    HOOKED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Hooks the copies that are loaded, and arranges for those to come.
///
/// # Safety
/// The process must have no other thread yet.
pub unsafe fn watch() {
    unsafe extern "system" fn notify(reason: u32, dll: &Loaded, _: usize) {
        const LOADED: u32 = 1;
        if reason == LOADED {
            // SAFETY: the loader has not yet given the module to the program.
            unsafe { hook(dll.module) };
        } else {
            hooked().retain(|&module| module != dll.module.addr());
        }
    }
    // SAFETY: the caller's promise, and this DLL is never unloaded.
    unsafe {
        let mut module = detours::DetourEnumerateModules(null_mut());
        while !module.is_null() {
            hook(module.cast());
            module = detours::DetourEnumerateModules(module);
        }
        LdrRegisterDllNotification(0, notify, 0, &mut 0);
    }
}

/// # Safety
/// `module` must be loaded, and not yet in use.
unsafe fn hook(module: *mut c_void) {
    let mut path = vec![0; 1 << 15];
    // SAFETY: the buffer has the length given.
    let length = unsafe { GetModuleFileNameW(module, path.as_mut_ptr(), path.len() as u32) };
    let path = PathBuf::from(OsString::from_wide(&path[..length as usize]));
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if !nvrtc_hooks::has_hooks(&name) || hooked().contains(&module.addr()) {
        return;
    }
    hooked().push(module.addr());
    let path = path.to_string_lossy();
    // SAFETY: the caller's promise.
    if let Err(error) = unsafe { patch(&path, module) } {
        host::log::warning(format_args!("{path} will give cubins, which cannot run here: {error}"));
    }
}

/// # Safety
/// As for [`hook`].
unsafe fn patch(path: &str, module: *mut c_void) -> Result<(), String> {
    // SAFETY: the addresses come from the module's own exports, and nothing runs in them.
    unsafe {
        let mut functions = exports(module);
        let hooks = nvrtc_hooks::hooks(path, &functions);
        let hooks = hooks.ok_or("the process has too many copies of it")?;
        // Aliases share a body, which takes one hook.
        let mut bodies: Vec<_> = functions
            .iter()
            .zip(hooks)
            .filter_map(|(it, hook)| Some((it.1, Cell::new(it.1), hook?)))
            .collect();
        bodies.sort();
        bodies.dedup_by_key(|body| body.0);
        detours::DetourTransactionBegin();
        for (_, original, hook) in &bodies {
            detours::DetourAttach(original.as_ptr().cast(), *hook as _);
        }
        let status = detours::DetourTransactionCommit();
        if status != 0 {
            return Err(format!("error {status}"));
        }
        // The hooks must call the functions as they were, which Detours has moved.
        for (_, address) in &mut functions {
            *address =
                bodies.iter().find(|body| body.0 == *address).map_or(*address, |it| it.1.get());
        }
        nvrtc_hooks::hooks(path, &functions);
    }
    Ok(())
}

/// # Safety
/// `module` must stay loaded while the names are in use.
unsafe fn exports<'a>(module: *mut c_void) -> Vec<(&'a str, usize)> {
    unsafe extern "system" fn add(
        list: *mut c_void,
        _: u32,
        name: *const u8,
        code: *mut c_void,
    ) -> i32 {
        // SAFETY: `list` is the one below, and a name is null or a C string.
        unsafe {
            let name =
                name.cast::<c_char>().as_ref().and_then(|name| CStr::from_ptr(name).to_str().ok());
            (*list.cast::<Vec<(&str, usize)>>()).extend(name.map(|name| (name, code as usize)));
        }
        1
    }
    let mut list = Vec::new();
    // SAFETY: the caller's promise.
    unsafe { detours::DetourEnumerateExports(module.cast(), (&raw mut list).cast(), Some(add)) };
    list
}
