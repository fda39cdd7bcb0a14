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

const PTXAS: &str = if cfg!(windows) { "zluda-ptxas.exe" } else { "zluda-ptxas" };

const VARIABLES: [(&str, Value); 5] = [
    // CuPy's usual cache may hold real cubins for the compute capability that we report.
    ("CUPY_CACHE_DIR", Value::Cached("cupy")),
    // llama.cpp can fuse kernels into one whose output overlaps its input. That gives NaNs on any GPU
    // too small to start all the blocks at once.
    ("GGML_CUDA_DISABLE_FUSION", Value::Text("1")),
    // Triton runs its own copy of ptxas, whose cubins we cannot load.
    ("TRITON_PTXAS_PATH", Value::Ours(PTXAS)),
    ("TRITON_PTXAS_BLACKWELL_PATH", Value::Ours(PTXAS)),
    // Triton links its launchers with the driver that ldconfig lists.
    ("TRITON_LIBCUDA_PATH", Value::Ours("")),
];

/// How the name of a library without PTX begins, and where to get a build that has some.
const BUILDS_WITH_PTX: [(&str, &str); 1] = [(
    "libtorch_cuda",
    "this build of PyTorch has no PTX, as those on PyPI have none. conda-forge's works: \
     CONDA_OVERRIDE_CUDA=12.9 conda install -c conda-forge 'pytorch=2.10.0=cuda129*'",
)];

/// What to tell the user of a file whose GPU code has no PTX.
pub fn advice_without_ptx(file: &Path) -> Option<&'static str> {
    let name = file.file_name()?.to_string_lossy();
    BUILDS_WITH_PTX.iter().find(|row| name.starts_with(row.0)).map(|row| row.1)
}

/// Sets the variables that the user has not. A script may start any program, so all are set.
pub fn apply(command: &mut Command, folder: &Path) {
    if crate::settings::or_warn(crate::settings::switch_setting("ZLUDA_PROFILES")) == Some(false) {
        return;
    }
    for (variable, value) in VARIABLES.iter().filter(|row| std::env::var_os(row.0).is_none()) {
        let value = match value {
            Value::Text(text) => Some(PathBuf::from(text)),
            Value::Ours(file) => Some(folder.join(file)),
            Value::Cached(name) => crate::paths::cache_dir().map(|cache| cache.join(name)),
        };
        command.envs(value.map(|value| (variable, value)));
    }
}
