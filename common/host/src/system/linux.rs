//! What differs on Linux.

use std::ffi::{CStr, OsStr};
use std::fs;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::settings::setting;

pub const ROOT_VARIABLE: &str = "ROCM_PATH";
pub const USUAL_ROOT: &str = "/opt/rocm";

/// The folders that the dynamic loader searches, in its order.
pub fn system_dirs() -> Vec<PathBuf> {
    let mut dirs: Vec<PathBuf> =
        setting("LD_LIBRARY_PATH").iter().flat_map(std::env::split_paths).collect();
    let mut lists: Vec<PathBuf> = fs::read_dir("/etc/ld.so.conf.d")
        .into_iter()
        .flatten()
        .flatten()
        .map(|e| e.path())
        .collect();
    lists.sort();
    lists.insert(0, "/etc/ld.so.conf".into());
    for list in lists.iter().filter_map(|list| fs::read_to_string(list).ok()) {
        dirs.extend(list.lines().map(str::trim).filter(|l| l.starts_with('/')).map(PathBuf::from));
    }
    dirs.extend(["/usr/lib64", "/usr/lib"].map(PathBuf::from));
    dirs
}

/// The library or program that an address is in.
pub fn file_at(address: usize) -> Option<PathBuf> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` only looks the address up, and fills `info` when it succeeds.
    let info = unsafe {
        (libc::dladdr(address as *const _, info.as_mut_ptr()) != 0).then(|| info.assume_init())?
    };
    // The kernel knows the mapping's full path. The loader only knows what it was told.
    mapped_file(info.dli_fbase as usize).or_else(|| {
        // SAFETY: the name is a C string that lives as long as this code is loaded.
        let name = unsafe { CStr::from_ptr(info.dli_fname) };
        Path::new(OsStr::from_bytes(name.to_bytes())).canonicalize().ok()
    })
}

fn mapped_file(base: usize) -> Option<PathBuf> {
    let maps = std::fs::read("/proc/self/maps").ok()?;
    let start = format!("{base:08x}-");
    let line = maps.split(|&byte| byte == b'\n').find(|line| line.starts_with(start.as_bytes()))?;
    let path = &line[line.iter().position(|&byte| byte == b'/')?..];
    Some(OsStr::from_bytes(path).into())
}
