//! Calls Linux libraries from an ordinary DLL under Wine on x86-64.
//!
//! A Wine thread is a Linux thread with its C library's state intact, so a call needs only the other
//! calling convention. `loader` finds the dynamic loader, and `callback` serves the way back.

#![cfg(windows)]

mod callback;
mod loader;

use std::ffi::{CStr, CString, c_char, c_int, c_void};

pub use callback::{Caller, for_linux, original};
pub use loader::Library;
use windows_sys::Win32::Globalization::{CP_ACP, MultiByteToWideChar};
use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleA, GetProcAddress};
use windows_sys::Win32::System::Memory::{GetProcessHeap, HeapFree};

/// Calls the Linux function at an address. The types are those of the arguments.
#[macro_export]
macro_rules! call {
    ($address:expr, ($($argument:expr => $type:ty),*) -> $result:ty) => {
        std::mem::transmute::<usize, unsafe extern "sysv64" fn($($type),*) -> $result>($address)($($argument),*)
    };
}

fn export(dll: &CStr, name: &CStr) -> Option<usize> {
    // SAFETY: both are C strings.
    let function =
        unsafe { GetProcAddress(GetModuleHandleA(dll.as_ptr().cast()), name.as_ptr().cast()) };
    function.map(|function| function as usize)
}

/// Linux's name for a file that a program has named in its code page. The file need not exist.
pub fn linux_path(path: &CStr) -> Option<CString> {
    let convert = export(c"kernel32.dll", c"wine_get_unix_file_name")?;
    let mut wide = vec![0_u16; path.count_bytes() + 1];
    // SAFETY: the buffer has the length given, and Wine returns a C string on the heap, or null.
    unsafe {
        MultiByteToWideChar(
            CP_ACP,
            0,
            path.as_ptr().cast(),
            -1,
            wide.as_mut_ptr(),
            wide.len() as i32,
        );
        let convert =
            std::mem::transmute::<usize, extern "C" fn(*const u16) -> *const c_char>(convert);
        let name = Some(convert(wide.as_ptr())).filter(|name| !name.is_null())?;
        let owned = CStr::from_ptr(name).to_owned();
        HeapFree(GetProcessHeap(), 0, name.cast());
        Some(owned)
    }
}

/// A new Linux descriptor for the file behind a handle.
pub fn descriptor(handle: *mut c_void) -> Option<c_int> {
    const READ_DATA: u32 = 1;
    type Convert = extern "C" fn(usize, u32, &mut c_int, usize) -> i32;
    let (convert, mut descriptor) = (export(c"ntdll.dll", c"wine_server_handle_to_fd")?, -1);
    // SAFETY: that is its signature.
    let convert = unsafe { std::mem::transmute::<usize, Convert>(convert) };
    (convert(handle.addr(), READ_DATA, &mut descriptor, 0) == 0).then_some(descriptor)
}

pub fn close(descriptor: c_int) {
    // SAFETY: the library is already loaded, and that is the function's signature.
    unsafe {
        if let Some(close) = Library::open("libc.so.6").ok().and_then(|it| it.symbol("close")) {
            call!(close, (descriptor => c_int) -> c_int);
        }
    }
}
