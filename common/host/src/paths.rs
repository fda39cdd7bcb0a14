//! Per-user folders, and the folder that we were loaded from.

use std::path::PathBuf;
use std::sync::OnceLock;

use crate::settings::{path_setting, setting};
pub use crate::system::{file_at, system_dirs};

/// The folder under [`data_dir`] that set-up fills with ROCm.
pub const USER_ROCM: &str = "rocm-6.3.3";

/// The folder under [`data_dir`] in which we tell users to install AMD's wheels.
pub const USER_WHEELS: &str = "rocm-wheels";

/// What a Linux installation has in its folder, besides the libraries that programs ask for.
pub const OWN_FILES: [&str; 8] = [
    "zluda",
    "zluda-devices",
    "zluda-ptxas",
    "zluda-setup",
    "zluda-smi",
    "zluda-worker",
    "libzluda_audit.so",
    "libzluda_vgpu.so",
];

/// Where set-up installs things. `None` when the user has no home folder.
pub fn data_dir() -> Option<PathBuf> {
    user_dir("XDG_DATA_HOME", ".local/share")
}

/// Where compiled code is kept. `None` when the user has no home folder.
pub fn cache_dir() -> Option<PathBuf> {
    path_setting("ZLUDA_CACHE_DIR").or_else(|| user_dir("XDG_CACHE_HOME", ".cache"))
}

fn user_dir(variable: &str, under_home: &str) -> Option<PathBuf> {
    if cfg!(windows) {
        return path_setting("LOCALAPPDATA").map(|base| base.join("zluda"));
    }
    // The XDG specification says to ignore relative paths.
    let base = setting(variable).map(PathBuf::from).filter(|dir| dir.is_absolute());
    Some(base.or_else(|| Some(std::env::home_dir()?.join(under_home)))?.join("zluda"))
}

/// Finds one of our files beside the library or program that this code is part of.
pub fn companion(file_name: &str) -> Option<PathBuf> {
    // Remembered, because a relative path stops being right when the program changes folder.
    static OWN_DIR: OnceLock<Option<PathBuf>> = OnceLock::new();
    let dir = OWN_DIR
        .get_or_init(|| Some(file_at(companion as *const () as usize)?.parent()?.to_owned()))
        .as_deref()?;
    // Cargo puts test programs one level below the files it builds.
    let above = dir.parent().filter(|_| dir.ends_with("deps"));
    above.into_iter().chain([dir]).map(|dir| dir.join(file_name)).find(|path| path.is_file())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn companions_sit_beside_the_running_code() {
        let program = std::env::current_exe().unwrap();
        let name = program.file_name().unwrap().to_str().unwrap();
        assert_eq!(companion(name), Some(program.clone()));
        assert_eq!(companion("no such file"), None);
    }
}
