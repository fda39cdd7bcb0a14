//! The one table of what particular applications need. Nothing else here knows their names.

use std::path::{Path, PathBuf};
use std::process::Command;

enum Value {
    Text(&'static str),
    /// One of our files, or with "" their folder.
    Ours(&'static str),
    /// A folder in our cache.
    Cached(&'static str),
}

const VARIABLES: [(&str, Value); 5] = [
    // CuPy's prebuilt CUB is for sm_100. Its 64-bit scan needs over 64 KiB of shared memory, and CuPy
    // takes no notice when that launch fails.
    ("CUPY_ACCELERATORS", Value::Text("")),
    // Its usual cache may hold real cubins for the compute capability that we report.
    ("CUPY_CACHE_DIR", Value::Cached("cupy")),
    // Triton runs its own copy of ptxas, whose cubins we cannot load.
    ("TRITON_PTXAS_PATH", Value::Ours("zluda-ptxas")),
    ("TRITON_PTXAS_BLACKWELL_PATH", Value::Ours("zluda-ptxas")),
    // Triton links its launchers with the driver that ldconfig lists.
    ("TRITON_LIBCUDA_PATH", Value::Ours("")),
];

/// Sets the variables that the user has not. A script may start any program, so all are set.
pub fn apply(command: &mut Command, folder: &Path) {
    for (variable, value) in VARIABLES.iter().filter(|row| std::env::var_os(row.0).is_none()) {
        let value = match value {
            Value::Text(text) => Some(PathBuf::from(text)),
            Value::Ours(file) => Some(folder.join(file)),
            Value::Cached(name) => rocm::cache_dir().map(|cache| cache.join(name)),
        };
        command.envs(value.map(|value| (variable, value)));
    }
}
