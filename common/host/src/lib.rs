//! What our code needs from the machine and the process that it runs in.
//!
//! Nothing here loads a library or knows a GPU's interface, so the launcher can ask as cheaply as the
//! driver.

pub mod app_files;
pub mod app_profiles;
pub mod catalog;
#[cfg(unix)]
pub mod descriptor;
#[cfg_attr(unix, path = "loaded_files/linux.rs")]
#[cfg_attr(windows, path = "loaded_files/windows.rs")]
pub mod loaded_files;
pub mod log;
pub mod paths;
pub mod process;
pub mod rocm;
pub mod settings;
#[cfg_attr(unix, path = "system/linux.rs")]
#[cfg_attr(windows, path = "system/windows.rs")]
mod system;
