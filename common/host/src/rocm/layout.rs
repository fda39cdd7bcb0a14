//! What ROCm's files are called, and where they lie. A name may have one `*`, which stands for any text.

use std::path::{Path, PathBuf};

/// Each list is in order of preference.
pub struct Layout {
    pub hip: &'static [&'static str],
    pub comgr: &'static [&'static str],
    pub hiprtc: &'static [&'static str],
    /// Where the libraries may sit under an installation's top folder.
    pub library_dirs: &'static [&'static str],
    /// Where pip puts packages under a Python environment, or under its `--target`.
    pub package_dirs: &'static [&'static str],
    /// Where they sit in one of AMD's wheels.
    pub wheel_dir: &'static str,
}

pub const LINUX: Layout = Layout {
    hip: &["libamdhip64.so.7", "libamdhip64.so.6"],
    comgr: &["libamd_comgr.so.3", "libamd_comgr.so.2"],
    hiprtc: &["libhiprtc.so.7", "libhiprtc.so.6"],
    library_dirs: &["lib", "lib64", "lib/x86_64-linux-gnu", "usr/lib/x86_64-linux-gnu", ""],
    package_dirs: &["", "lib/python3*/site-packages", "lib/python3*/dist-packages"],
    wheel_dir: "lib",
};

pub const WINDOWS: Layout = Layout {
    hip: &["amdhip64_7.dll", "amdhip64_6.dll"],
    // AMD's graphics driver has used the names with an underscore, and the SDK those with its release.
    // The plain name is the present SDK's. It comes last, since HIP 5 left one in the system's folder.
    comgr: &[
        "amd_comgr_drivers.dll",
        "amd_comgr_3.dll",
        "amd_comgr07*.dll",
        "amd_comgr_2.dll",
        "amd_comgr06*.dll",
        "amd_comgr.dll",
    ],
    hiprtc: &[],
    library_dirs: &["bin", ""],
    package_dirs: &["", "Lib/site-packages"],
    wheel_dir: "bin",
};

pub const NATIVE: &Layout = if cfg!(windows) { &WINDOWS } else { &LINUX };

/// The wheel that has HIP and comgr.
pub const CORE_WHEEL: &str = "_rocm_sdk_core";
/// The wheels that have rocBLAS and the others. Some are named after a family of GPUs.
pub const LIBRARY_WHEELS: &str = "_rocm_sdk_libraries*";

/// What exists under `root` and matches a relative path, the last in alphabetical order first.
pub fn matching(root: &Path, pattern: &str) -> Vec<PathBuf> {
    let mut found = vec![root.to_owned()];
    for name in pattern.split_terminator('/') {
        found = found.iter().flat_map(|dir| entries_named(dir, name)).collect();
    }
    found.retain(|path| path.exists());
    found.sort_by(|first, second| second.cmp(first));
    found
}

fn entries_named(dir: &Path, name: &str) -> Vec<PathBuf> {
    let Some((start, end)) = name.split_once('*') else { return vec![dir.join(name)] };
    let matches = |name: &str| name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end));
    let entries = dir.read_dir().into_iter().flatten().flatten();
    entries.filter(|it| matches(&it.file_name().to_string_lossy())).map(|it| it.path()).collect()
}
