//! Everything that depends on the operating system.

#[cfg(unix)]
mod sync_object;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::path::Path;

#[cfg(unix)]
pub use sync_object::SyncObject;
pub use system::*;

/// Loads a library for good, so that later requests for its soname find it.
///
/// # Safety
/// Its initialisers run.
pub unsafe fn preload(path: &Path) -> std::result::Result<(), libloading::Error> {
    // SAFETY: the caller vouches for the library.
    unsafe { libloading::Library::new(path) }.map(std::mem::forget)
}
