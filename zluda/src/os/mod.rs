//! Everything that depends on the operating system.

#[cfg(unix)]
pub mod device_file;
#[cfg(unix)]
mod host_pages;
mod shared_page;
#[cfg(unix)]
mod sync_object;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::path::Path;

#[cfg(unix)]
pub use host_pages::{HostPages, HostView, has_numa_node, numa_node_of};
pub use shared_page::SharedPage;
#[cfg(unix)]
pub use sync_object::SyncObject;
pub use system::*;

/// Loads a library for good, so that later requests for its soname find it.
///
/// # Safety
/// Its initialisers run.
pub unsafe fn preload(path: &Path) -> std::result::Result<(), libloading::Error> {
    // SAFETY: the caller vouches for the library.
    #[cfg(unix)]
    let library = unsafe { libloading::Library::new(path) };
    // SAFETY: the same. Without the flag, Windows does not look for its imports in its own folder.
    #[cfg(windows)]
    let library = unsafe {
        use libloading::os::windows::{LOAD_WITH_ALTERED_SEARCH_PATH, Library};
        Library::load_with_flags(path, LOAD_WITH_ALTERED_SEARCH_PATH)
    };
    library.map(std::mem::forget)
}
