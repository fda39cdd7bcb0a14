//! Windows, which has neither `fork` nor file descriptors to share.

use std::ffi::{CStr, OsString, c_int};
use std::io::{self, Write};
use std::os::windows::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use windows_sys::Win32::Globalization::{CP_ACP, MultiByteToWideChar};
use windows_sys::Win32::System::Threading::GetCurrentThreadId;

use crate::error::{Result, unsupported};

/// As cudart's handshake identifies a thread.
pub fn thread_id() -> usize {
    // SAFETY: takes no arguments.
    unsafe { GetCurrentThreadId() as usize }
}

/// Programs name files in their code page.
pub fn path(name: &CStr) -> PathBuf {
    let (bytes, mut wide) = (name.count_bytes() as i32, vec![0; name.count_bytes()]);
    // SAFETY: both have the length given.
    let length = unsafe {
        MultiByteToWideChar(CP_ACP, 0, name.as_ptr().cast(), bytes, wide.as_mut_ptr(), bytes)
    };
    OsString::from_wide(&wide[..length as usize]).into()
}

/// Runs `action` with one more variable in the environment, which must not be there yet.
pub fn with_variable<T>(name: &str, value: &str, action: impl FnOnce() -> T) -> T {
    // SAFETY: Windows guards the environment with a lock.
    unsafe { std::env::set_var(name, value) };
    let result = action();
    // SAFETY: as for setting it.
    unsafe { std::env::remove_var(name) };
    result
}

/// No code runs on a thread after its thread-local destructors.
///
/// # Safety
/// As on Linux.
pub unsafe fn reset_thread_locals(_library: &str) {}

/// Windows ends every other thread before it tells a DLL of the exit, so nothing can be waited for.
pub fn at_exit(_: extern "C" fn()) {}

pub fn after_fork(_: unsafe extern "C" fn()) {}

/// Whether HIP's threads have been ended, and DLLs are being told of the exit.
pub fn is_shutting_down() -> bool {
    #[link(name = "ntdll", kind = "raw-dylib")]
    unsafe extern "system" {
        safe fn RtlDllShutdownInProgress() -> u8;
    }
    RtlDllShutdownInProgress() != 0
}

/// Each module may have a C library of its own, so this writes to the process's handles.
pub fn print(stream: device_lib::Stream, bytes: &[u8]) {
    let _ = match stream {
        device_lib::Stream::Stdout => {
            io::stdout().write_all(bytes).and_then(|()| io::stdout().flush())
        }
        device_lib::Stream::Stderr => io::stderr().write_all(bytes),
    };
}

fn no_descriptors<T>() -> Result<T> {
    unsupported("sharing by file descriptor, on Windows")
}

pub fn shared_size(_: c_int) -> Result<usize> {
    no_descriptors()
}

pub fn share_note(_: &[u8]) -> Result<c_int> {
    no_descriptors()
}

pub fn read_note(_: c_int, _: &mut [u8]) -> Result {
    no_descriptors()
}

/// No import succeeds, so no descriptor is ever handed over.
pub fn close(_: c_int) {}

pub enum SyncObject {}

impl SyncObject {
    pub fn import(_: c_int) -> Result<Self> {
        no_descriptors()
    }

    pub fn signal(&self, _: u64) -> io::Result<()> {
        match *self {}
    }

    pub fn wait(&self, _: u64) -> io::Result<()> {
        match *self {}
    }

    pub fn reset(&self) -> io::Result<()> {
        match *self {}
    }
}

/// What HIP needs there is not known for Windows.
pub fn has_room(_folder: &Path, _bytes: u64) -> bool {
    true
}
