//! Linux.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, IntoRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::{AtomicPtr, Ordering};

use crate::error::{Error, Result, require, unsupported};

/// As cudart's handshake identifies a thread.
pub fn thread_id() -> usize {
    // SAFETY: pthread_self has no preconditions.
    unsafe { libc::pthread_self() as usize }
}

pub fn path(name: &CStr) -> &Path {
    Path::new(OsStr::from_bytes(name.to_bytes()))
}

unsafe extern "C" {
    safe static environ: AtomicPtr<*mut c_char>;
}

fn entries() -> impl Iterator<Item = &'static AtomicPtr<c_char>> {
    let array = environ.load(Ordering::Acquire);
    // SAFETY: the environment is an array that ends with a null pointer, and none is freed here.
    let slot = move |index| unsafe { AtomicPtr::from_ptr(array.add(index)) };
    let slots = (0..).take_while(move |_| !array.is_null()).map(slot);
    slots.take_while(|slot| !slot.load(Ordering::Acquire).is_null())
}

/// Makes a variable the last in the environment. Returns its entry, and those that it replaces.
///
/// The program's other threads may be reading the environment, and `setenv` would free the array
/// under them. So this publishes a changed copy with one atomic store, and frees nothing. A thread
/// that *changes* the environment meanwhile is a race, but it already is one with HIP's own reading.
fn publish(name: &str, value: &str) -> (*mut c_char, Vec<*mut c_char>) {
    let prefix = format!("{name}=");
    let is_it = |&entry: &*mut c_char| {
        // SAFETY: each entry is a C string.
        unsafe { CStr::from_ptr(entry) }.to_bytes().starts_with(prefix.as_bytes())
    };
    let (originals, mut copy): (Vec<_>, Vec<_>) =
        entries().map(|slot| slot.load(Ordering::Acquire)).partition(is_it);
    let ours = CString::new(format!("{prefix}{value}")).expect("a variable has no NUL").into_raw();
    copy.extend([ours, std::ptr::null_mut()]);
    environ.store(copy.leak().as_mut_ptr(), Ordering::Release);
    (ours, originals)
}

/// Sets a variable for good, where the program's `getenv` finds it.
pub fn add_variable(name: &str, value: &str) {
    publish(name, value);
}

/// Runs `action` with a variable set in the environment.
pub fn with_variable<T>(name: &str, value: &str, action: impl FnOnce() -> T) -> T {
    let (ours, originals) = publish(name, value);
    let result = action();
    // `action` may have published another copy.
    match (originals.first(), entries().find(|slot| slot.load(Ordering::Acquire) == ours)) {
        (Some(&original), Some(slot)) => slot.store(original, Ordering::Release),
        // SAFETY: the variable is the last, so this only stores a null pointer in its place. Readers
        // see the array end there or one entry later.
        (None, _) => unsafe { std::env::remove_var(name) },
        (Some(_), None) => {}
    }
    result
}

/// Puts this thread's copy of a library's thread-local variables back as it was when the thread began.
///
/// # Safety
/// Nothing may still be using them.
pub unsafe fn reset_thread_locals(mut library: &str) {
    unsafe extern "C" fn visit(
        loaded: *mut libc::dl_phdr_info,
        _: usize,
        name: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader describes a library, and `name` is `library`. The segment is the image of
        // the thread's block, which the loader gives only if the thread has one.
        unsafe {
            let (loaded, name) = (&*loaded, *name.cast::<&str>());
            let file = path(CStr::from_ptr(loaded.dlpi_name)).file_name().unwrap_or_default();
            let block = loaded.dlpi_tls_data.cast::<u8>();
            if block.is_null() || !file.as_bytes().starts_with(name.as_bytes()) {
                return 0;
            }
            let segments = std::slice::from_raw_parts(loaded.dlpi_phdr, loaded.dlpi_phnum.into());
            for image in segments.iter().filter(|segment| segment.p_type == libc::PT_TLS) {
                block.write_bytes(0, image.p_memsz as usize);
                block.copy_from((loaded.dlpi_addr + image.p_vaddr) as _, image.p_filesz as usize);
            }
            1
        }
    }
    // SAFETY: `visit` gets the argument that it expects.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut library).cast()) };
}

/// Whether we could write this much there.
pub fn has_room(folder: &Path, bytes: u64) -> bool {
    let Ok(folder) = CString::new(folder.as_os_str().as_bytes()) else { return false };
    // SAFETY: zeroes are a valid `statvfs`, and the path is a C string.
    unsafe {
        let mut disk: libc::statvfs = std::mem::zeroed();
        // A file system without a size reports no blocks at all.
        libc::access(folder.as_ptr(), libc::W_OK) == 0
            && (libc::statvfs(folder.as_ptr(), &mut disk) != 0
                || disk.f_blocks == 0
                || disk.f_bavail.saturating_mul(disk.f_frsize) >= bytes)
    }
}

/// `exiting` will run before the destructors of the libraries loaded so far.
pub fn at_exit(exiting: extern "C" fn()) {
    // SAFETY: this library is never unloaded, so the function stays valid.
    unsafe { libc::atexit(exiting) };
}

pub fn after_fork(in_child: unsafe extern "C" fn()) {
    // SAFETY: this library is never unloaded, so the function stays valid.
    unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
}

/// Exit handlers say so here.
pub fn is_shutting_down() -> bool {
    false
}

/// Writes through C's streams, so that device output keeps its place among the program's own.
pub fn print(stream: device_lib::Stream, bytes: &[u8]) {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
        static stderr: *mut libc::FILE;
    }
    // SAFETY: the slice is readable, and the streams are the C library's.
    unsafe {
        let file = if stream == device_lib::Stream::Stdout { stdout } else { stderr };
        libc::fwrite(bytes.as_ptr().cast(), 1, bytes.len(), file);
    }
}

pub(super) fn duplicate(descriptor: c_int) -> Result<File> {
    require(descriptor >= 0, Error::Unknown)?;
    // SAFETY: the program lends the descriptor for this call. A closed one fails to duplicate.
    let borrowed = unsafe { BorrowedFd::borrow_raw(descriptor) };
    Ok(borrowed.try_clone_to_owned().map_err(|_| Error::Unknown)?.into())
}

/// The size of the memory behind a descriptor that another process exported.
pub fn shared_size(descriptor: c_int) -> Result<usize> {
    let size = duplicate(descriptor)?.seek(SeekFrom::End(0)).map_err(|_| Error::InvalidValue)?;
    Ok(size as usize)
}

/// Our own copy of the descriptor of memory that a graphics API exported.
pub struct ExportedMemory {
    file: host::descriptor::Kept,
    /// Tells it from other memory, for as long as it is open.
    pub identity: u64,
    /// It is no GPU's buffer, so it may be a software driver's.
    pub is_plain_file: bool,
}

impl ExportedMemory {
    pub fn new(given: &cuda_types::CUDA_EXTERNAL_MEMORY_HANDLE_DESC) -> Result<Self> {
        use cuda_types::{
            CU_EXTERNAL_MEMORY_HANDLE_TYPE_DMABUF_FD, CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD,
        };
        match given.type_ {
            CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD => {}
            CU_EXTERNAL_MEMORY_HANDLE_TYPE_DMABUF_FD => {
                return unsupported("importing a dma-buf, except as an opaque file descriptor");
            }
            _ => return unsupported("external memory of Windows or NvSci, on Linux"),
        }
        // SAFETY: the type says which member is set.
        let descriptor = unsafe { given.handle.fd };
        require(given.size <= shared_size(descriptor)? as u64, Error::InvalidValue)?;
        let file = duplicate(descriptor)?;
        let identity = file.metadata().map_err(|_| Error::InvalidValue)?.ino();
        // SAFETY: the descriptor is open. Only a file in memory has seals to ask about.
        let is_plain_file = unsafe { libc::fcntl(descriptor, libc::F_GET_SEALS) } >= 0;
        let file = host::descriptor::Kept::new(file).map_err(|_| Error::OperatingSystem)?;
        Ok(Self { file, identity, is_plain_file })
    }

    pub fn raw(&self) -> Result<isize> {
        Ok(self.file.get().map_err(|_| Error::OperatingSystem)?.as_raw_fd() as isize)
    }
}

/// A descriptor that another process can read `note` from.
pub fn share_note(note: &[u8]) -> Result<c_int> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"zluda".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(Error::OperatingSystem);
    }
    // SAFETY: the descriptor is new, so nothing else owns it.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    file.write_all(note).map_err(|_| Error::OperatingSystem)?;
    Ok(file.into_raw_fd())
}

pub fn read_note(descriptor: c_int, note: &mut [u8]) -> Result {
    let mut file = duplicate(descriptor)?;
    let read: io::Result<()> = file.rewind().and_then(|()| file.read_exact(note));
    read.map_err(|_| Error::InvalidValue)
}

/// Closes a descriptor that the program has handed over.
pub fn close(descriptor: c_int) {
    // SAFETY: the descriptor is ours now.
    unsafe { libc::close(descriptor) };
}
