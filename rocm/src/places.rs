//! Per-user folders, and the folder that we were loaded from.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::OnceLock;

/// The folder under [`data_dir`] that set-up fills with ROCm.
pub const USER_ROCM: &str = "rocm-6.3.3";

/// What a Linux installation has in its folder, besides the libraries that programs ask for.
pub const OWN_FILES: [&str; 7] = [
    "zluda",
    "zluda-devices",
    "zluda-ptxas",
    "zluda-setup",
    "zluda-worker",
    "libzluda_audit.so",
    "libzluda_vgpu.so",
];

/// An environment variable; an empty one counts as unset.
pub fn setting(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// A variable that is on or off. `None` if it is unset, or has a bad value, which the user is told.
pub fn switch_setting(name: &str) -> Option<bool> {
    let value = setting(name)?;
    match value.to_string_lossy().trim().to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Some(true),
        "0" | "false" | "no" | "off" => Some(false),
        _ => {
            messages::warning(format_args!("{name} is {value:?}; it must be 1 or 0"));
            None
        }
    }
}

/// A variable that holds a path, made absolute. A `~` that no shell expanded is the home folder.
pub fn path_setting(name: &str) -> Option<PathBuf> {
    let path = PathBuf::from(setting(name)?);
    let at_home =
        path.strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    std::path::absolute(at_home.unwrap_or(path)).ok()
}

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
        .get_or_init(|| Some(crate::file_at(companion as *const () as usize)?.parent()?.to_owned()))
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
