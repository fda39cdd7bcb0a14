//! `zluda_redirect.dll`, which `zluda.exe` puts into a program along with our other DLLs.
//!
//! That alone settles requests by bare name. Two hooks do the rest: every form of `LoadLibrary` ends
//! in `LdrLoadDll`, and every form of `CreateProcess` in `CreateProcessInternalW`.

#![cfg(windows)]

mod compilers;

use std::ffi::{CStr, OsString, c_void};
use std::os::windows::ffi::OsStringExt;
use std::os::windows::io::BorrowedHandle;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use detours_sys2 as detours;
use inject::Plan;
use windows_sys::Win32::Foundation::UNICODE_STRING;
use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleA, GetProcAddress};
use windows_sys::Win32::System::Threading::{CREATE_SUSPENDED, PROCESS_INFORMATION, ResumeThread};

static PLAN: OnceLock<Plan> = OnceLock::new();

/// The hooked functions, as they were.
static LOAD: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
static CREATE: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());

/// The loader ignores case, adds `.dll` to a name with no dot, and drops a final dot.
fn ours(asked: &Path) -> Option<&'static PathBuf> {
    let plan = PLAN.get().filter(|plan| plan.exempt != asked)?;
    let name = asked.file_name()?.to_str()?.trim_end();
    let name = if name.contains('.') {
        name.trim_end_matches('.').to_owned()
    } else {
        format!("{name}.dll")
    };
    plan.dlls
        .iter()
        .find(|dll| dll.file_name().is_some_and(|file| file.eq_ignore_ascii_case(&name)))
}

unsafe extern "system" fn load(
    search: usize,
    flags: usize,
    name: &UNICODE_STRING,
    module: usize,
) -> i32 {
    type Load = unsafe extern "system" fn(usize, usize, &UNICODE_STRING, usize) -> i32;
    // SAFETY: this is `LdrLoadDll`'s signature, and the name has the length that it gives.
    unsafe {
        let original = std::mem::transmute::<*mut c_void, Load>(LOAD.load(Relaxed));
        let asked = (name.Length > 0)
            .then(|| std::slice::from_raw_parts(name.Buffer, usize::from(name.Length / 2)));
        let Some(dll) = asked.and_then(|asked| ours(OsString::from_wide(asked).as_ref())) else {
            return original(search, flags, name, module);
        };
        let mut path = inject::wide(dll);
        let bytes = size_of_val(&path[..]) as u16;
        let name =
            UNICODE_STRING { Length: bytes - 2, MaximumLength: bytes, Buffer: path.as_mut_ptr() };
        original(search, flags, &name, module)
    }
}

unsafe extern "system" fn create(
    token: usize,
    program: usize,
    line: usize,
    process_rights: usize,
    thread_rights: usize,
    inherit: i32,
    flags: u32,
    environment: usize,
    folder: usize,
    start: usize,
    child: *mut PROCESS_INFORMATION,
    new_token: usize,
) -> i32 {
    type Create = unsafe extern "system" fn(
        usize,
        usize,
        usize,
        usize,
        usize,
        i32,
        u32,
        usize,
        usize,
        usize,
        *mut PROCESS_INFORMATION,
        usize,
    ) -> i32;
    // SAFETY: this is `CreateProcessInternalW`'s signature, and success fills `child`.
    unsafe {
        let original = std::mem::transmute::<*mut c_void, Create>(CREATE.load(Relaxed));
        let suspended = flags | CREATE_SUSPENDED;
        let created = original(
            token,
            program,
            line,
            process_rights,
            thread_rights,
            inherit,
            suspended,
            environment,
            folder,
            start,
            child,
            new_token,
        );
        if let Some(plan) = PLAN.get().filter(|_| created != 0) {
            if let Err(error) = plan.inject(BorrowedHandle::borrow_raw((*child).hProcess)) {
                host::log::error(format_args!("a child process will not use our DLLs: {error}"));
            }
            if flags != suspended {
                ResumeThread((*child).hThread);
            }
        }
        created
    }
}

/// Detours requires each DLL that it injects to have an export.
#[unsafe(no_mangle)]
extern "system" fn DllMain(_: usize, reason: u32, _: usize) -> i32 {
    const PROCESS_ATTACH: u32 = 1;
    let Some(plan) = (reason == PROCESS_ATTACH).then(Plan::injected).flatten() else { return 1 };
    PLAN.get_or_init(|| plan);
    let hooks: [(&CStr, &CStr, _, *mut c_void); 2] = [
        (c"ntdll.dll", c"LdrLoadDll", &LOAD, load as _),
        (c"kernelbase.dll", c"CreateProcessInternalW", &CREATE, create as _),
    ];
    // SAFETY: the process has no other thread yet, and each hook has its function's signature.
    let status = unsafe {
        detours::DetourRestoreAfterWith();
        detours::DetourTransactionBegin();
        for (module, name, original, hook) in hooks {
            let function =
                GetProcAddress(GetModuleHandleA(module.as_ptr().cast()), name.as_ptr().cast());
            original.store(function.map_or(std::ptr::null_mut(), |it| it as _), Relaxed);
            detours::DetourAttach(original.as_ptr(), hook);
        }
        // It reports a failure of the steps before it.
        detours::DetourTransactionCommit()
    };
    if status != 0 {
        host::log::error(format_args!("cannot redirect this program's DLLs (error {status})"));
    }
    // SAFETY: the process has no other thread yet.
    unsafe { compilers::watch() };
    (status == 0).into()
}
