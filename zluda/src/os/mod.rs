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

/// Runs `action` with another value in a variable, if that variable is set at all.
pub fn with_variable_replaced<T>(name: &str, value: &str, action: impl FnOnce() -> T) -> T {
    let Some(old) = std::env::var_os(name) else { return action() };
    // SAFETY: for a variable that exists, the C library swaps one pointer and frees nothing, so
    // another thread's getenv sees one value or the other.
    unsafe { std::env::set_var(name, value) };
    let result = action();
    // SAFETY: as above.
    unsafe { std::env::set_var(name, old) };
    result
}
