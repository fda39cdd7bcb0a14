//! Windows, which has neither `fork` nor file descriptors to share.

use std::ffi::{CStr, CString, OsString, c_char, c_int};
use std::io::{self, Write};
use std::os::windows::ffi::OsStringExt;
use std::os::windows::io::{AsRawHandle, BorrowedHandle, OwnedHandle};
use std::path::{Path, PathBuf};

use windows_sys::Win32::Globalization::{CP_ACP, MultiByteToWideChar};
use windows_sys::Win32::System::Threading::GetCurrentThreadId;

use crate::error::{Error, Result, unsupported};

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

/// Sets a variable for good. `getenv` reads the C runtime's own copy of the environment, so that sets it.
pub fn add_variable(name: &str, value: &str) {
    #[link(name = "ucrtbase", kind = "raw-dylib")]
    unsafe extern "C" {
        fn _putenv(setting: *const c_char) -> c_int;
    }
    let setting = CString::new(format!("{name}={value}")).expect("a variable has no NUL");
    // SAFETY: the runtime copies the string, under a lock.
    unsafe { _putenv(setting.as_ptr()) };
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

pub fn has_numa_node(node: c_int) -> bool {
    node == 0
}

/// CUDA's answer where NUMA is not supported.
pub fn numa_node_of(_: [c_int; 3]) -> c_int {
    -1
}

/// HIP's reserved addresses are not the host's here, so there are none of these.
pub enum HostPages {}
pub enum HostView {}

impl HostPages {
    pub fn new(_: usize, _: Option<c_int>, _: bool) -> Result<Self> {
        unsupported("mappings of host memory, on Windows")
    }

    pub fn import(_: c_int, _: usize) -> Result<Option<Self>> {
        no_descriptors()
    }

    pub fn export(&self) -> Result<c_int> {
        match *self {}
    }

    pub unsafe fn map(&self, _: u64) -> Result<HostView> {
        match *self {}
    }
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

/// Our own copy of the handle of memory that a graphics API exported.
pub struct ExportedMemory {
    raw: isize,
    _copy: Option<OwnedHandle>,
    pub identity: u64,
    pub is_plain_file: bool,
}

impl ExportedMemory {
    pub fn new(given: &cuda_types::CUDA_EXTERNAL_MEMORY_HANDLE_DESC) -> Result<Self> {
        use cuda_types::*;
        // SAFETY: the union holds only plain data.
        let handle = unsafe { given.handle.win32.handle };
        let copy = match given.type_ {
            CU_EXTERNAL_MEMORY_HANDLE_TYPE_NVSCIBUF => return unsupported("NvSci's memory"),
            CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD | CU_EXTERNAL_MEMORY_HANDLE_TYPE_DMABUF_FD => {
                return no_descriptors();
            }
            // These are global numbers, which nobody owns.
            CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32_KMT
            | CU_EXTERNAL_MEMORY_HANDLE_TYPE_D3D11_RESOURCE_KMT => None,
            _ if handle.is_null() => None,
            _ => {
                // SAFETY: the handle is only duplicated, which fails if it is closed.
                let copy = unsafe { BorrowedHandle::borrow_raw(handle) }.try_clone_to_owned();
                Some(copy.map_err(|_| Error::InvalidValue)?)
            }
        };
        let raw = copy.as_ref().map_or(handle, AsRawHandle::as_raw_handle) as isize;
        Ok(Self { raw, _copy: copy, identity: raw as u64, is_plain_file: false })
    }

    pub fn raw(&self) -> Result<isize> {
        match self.raw {
            0 => unsupported("images in memory that was imported by its name"),
            raw => Ok(raw),
        }
    }
}

/// A program keeps the handles that it imports, so nothing is ever handed over.
pub fn close(_: c_int) {}

pub enum SyncObject {}

impl SyncObject {
    pub fn import(_: c_int) -> Result<Self> {
        no_descriptors()
    }

    pub fn take(&self) -> io::Result<Self> {
        match *self {}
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
