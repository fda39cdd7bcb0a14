//! What particular applications need. Only this and [`app_files`](crate::app_files) know their names.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::settings::{or_warn, switch_setting};

enum Value {
    Text(&'static str),
    /// One of our files, or with "" their folder.
    Ours(&'static str),
    /// A folder in our cache.
    Cached(&'static str),
}

const PTXAS: &str = if cfg!(windows) { "zluda-ptxas.exe" } else { "zluda-ptxas" };

struct Profile {
    /// It applies to a process that has loaded one of these. Each is how a file's name begins, in lower
    /// case and without `lib`, and may come after the name of its folder.
    files: &'static [&'static str],
    variables: &'static [(&'static str, Value)],
    capability: Option<u32>,
}

const PROFILES: &[Profile] = &[
    // Cycles has cubins for 8.6, and takes its PTX only for a capability that has none.
    Profile { files: &["blender", "bpy/__init__"], variables: &[], capability: Some(80) },
    // Open Image Denoise has no PTX. Without its CUDA device, programs use another.
    Profile {
        files: &["openimagedenoise"],
        variables: &[("OIDN_DEVICE_CUDA", Value::Text("0"))],
        capability: None,
    },
    Profile {
        files: &["ggml"],
        // Until April 2026, llama.cpp could fuse kernels into one whose output overlaps its input.
        // Those builds stop fusing at any value, and later ones read this one as no.
        variables: &[("GGML_CUDA_DISABLE_FUSION", Value::Text("0"))],
        // Below this, one token's attention takes a kernel that needs more shared memory than the LDS.
        capability: Some(89),
    },
    // nvcc passes this to ptxas, which then keeps the PTX in each cubin.
    Profile {
        files: &["pycuda/_driver"],
        variables: &[("PTXAS_FLAGS", Value::Text("-lineinfo"))],
        capability: None,
    },
    // Python copies its environment as it starts, so only the launcher can set the rest.
    // The usual caches may hold cubins without PTX, for the compute capability that we report.
    Profile {
        files: &[],
        variables: &[
            ("CUPY_CACHE_DIR", Value::Cached("cupy")),
            ("PYCUDA_CACHE_DIR", Value::Cached("pycuda")),
        ],
        capability: None,
    },
    Profile {
        files: &[],
        variables: &[
            // Triton runs its own copy of ptxas, whose cubins we cannot load.
            ("TRITON_PTXAS_PATH", Value::Ours(PTXAS)),
            ("TRITON_PTXAS_BLACKWELL_PATH", Value::Ours(PTXAS)),
            // Triton links its launchers with the driver that ldconfig lists.
            ("TRITON_LIBCUDA_PATH", Value::Ours("")),
        ],
        capability: None,
    },
];

/// JAX starts CUDA to check its version, and then uses the CPU unless Python sees NVIDIA's device file.
const LOOKS_FOR_DEVICE_FILE: &str = "cuda_plugin_extension";

/// None, if the user has turned them off.
fn profiles() -> &'static [Profile] {
    match or_warn(switch_setting("ZLUDA_PROFILES")) {
        Some(false) => &[],
        _ => PROFILES,
    }
}

impl Profile {
    /// Its variables that the user has not set.
    fn unset(&self) -> impl Iterator<Item = &'static (&'static str, Value)> + use<> {
        self.variables.iter().filter(|(name, _)| std::env::var_os(name).is_none())
    }
}

pub(crate) fn is_named(file: &Path, pattern: &str) -> bool {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let (folder, start) = pattern.split_once('/').unwrap_or(("", pattern));
    name(file).trim_start_matches("lib").starts_with(start)
        && (folder.is_empty() || file.parent().is_some_and(|parent| name(parent) == folder))
}

/// What the driver does for a process, however that was started.
#[derive(Default)]
pub struct Needs {
    pub variables: Vec<(&'static str, &'static str)>,
    pub capability: Option<u32>,
    pub device_file: bool,
}

/// Those of this process, by the files that it has loaded so far.
pub fn needs() -> Needs {
    let loaded = crate::loaded_files::loaded_files();
    let is_loaded = |pattern: &&str| loaded.iter().any(|file| is_named(file, pattern));
    let device_file = !profiles().is_empty() && is_loaded(&LOOKS_FOR_DEVICE_FILE);
    let mut needs = Needs { device_file, ..Needs::default() };
    for profile in profiles().iter().filter(|it| it.files.iter().any(is_loaded)) {
        needs.capability = needs.capability.or(profile.capability);
        needs.variables.extend(profile.unset().filter_map(|(name, value)| match value {
            Value::Text(text) => Some((*name, *text)),
            Value::Ours(_) | Value::Cached(_) => None,
        }));
    }
    needs
}

/// What to say as a process loads this file, if a variable defeats its profile.
pub fn warning_on_load(file: &Path) -> Option<&'static str> {
    let is_defeated = is_named(file, LOOKS_FOR_DEVICE_FILE)
        && crate::settings::setting("JAX_SKIP_CUDA_CONSTRAINTS_CHECK").is_some();
    is_defeated.then_some(
        "JAX will not see the GPU while JAX_SKIP_CUDA_CONSTRAINTS_CHECK is set, because that check \
         is what starts the driver; unset it",
    )
}

/// PyCUDA fails if its folder does not exist.
fn folder_in_cache(name: &str) -> Option<PathBuf> {
    let (folder, mut builder) = (crate::paths::cache_dir()?.join(name), std::fs::DirBuilder::new());
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(&folder).ok().map(|()| folder)
}

/// Sets the variables of every profile, since a script may start any program.
pub fn apply(command: &mut Command, folder: &Path) {
    for (variable, value) in profiles().iter().flat_map(Profile::unset) {
        let value = match value {
            Value::Text(text) => Some(PathBuf::from(text)),
            Value::Ours(file) => Some(folder.join(file)),
            Value::Cached(name) => folder_in_cache(name),
        };
        command.envs(value.map(|value| (variable, value)));
    }
}
