//! The layout of the workspace, and which of its crates may depend on which.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

/// A crate's folder, and the folders of the crates that it may depend on, on any system. `NAME/*` is
/// every crate below that folder. The first row that matches a crate is its rule.
///
/// Every crate may also use those in `common`, unless it is in [`PURE`].
const RULES: &[(&str, &[&str])] = &[
    ("common/*", &[]),
    // Declarations.
    ("cuda_types", &[]),
    ("cuda_base", &["cuda_types"]),
    ("hip_runtime_sys", &[]),
    // The compiler.
    ("ptx_parser", &[]),
    ("ptx/device_lib", &[]),
    ("ptx", &["ptx_parser", "ptx/device_lib"]),
    ("comgr", &[]),
    ("jit/fatbin", &[]),
    ("jit", &["comgr", "jit/fatbin", "ptx"]),
    // It knows the graphics APIs, and not HIP.
    ("zluda/graphics", &["cuda_types"]),
    // The driver and its tracer. Nothing depends on either.
    (
        "zluda",
        &[
            "cuda_base",
            "cuda_types",
            "hip_runtime_sys",
            "jit",
            "libs/cudart13",
            "ptx",
            "ptx/device_lib",
            "zluda/graphics",
        ],
    ),
    ("zluda_dump/replay", &["cuda_base", "cuda_types", "ptx", "ptx_parser"]),
    ("zluda_dump", &["cuda_base", "cuda_types", "jit", "zluda_dump/replay"]),
    // The libraries reach the driver as programs do, and know neither HIP nor the compiler.
    ("libs/rocm_sys", &[]),
    ("libs/types", &[]),
    ("libs/cudart13", &["cuda_types"]),
    // OptiX edits the PTX that programs give it.
    (
        "libs/optix",
        &["cuda_base", "cuda_types", "libs/common", "libs/kernel_builder", "ptx_parser"],
    ),
    ("libs/exports/*", &["libs/*"]),
    ("libs/common", &["cuda_base", "cuda_types", "libs/rocm_sys", "libs/types"]),
    (
        "libs/*",
        &[
            "cuda_base",
            "cuda_types",
            "libs/common",
            "libs/gemm",
            "libs/kernel_builder",
            "libs/rocm_sys",
            "libs/types",
        ],
    ),
    // The virtual GPU knows neither PTX nor CUDA, so it cannot share the compiler's mistakes.
    ("vgpu/isa", &[]),
    ("vgpu/timing", &["vgpu/isa"]),
    ("vgpu/core", &["vgpu/isa", "vgpu/timing"]),
    ("vgpu/hsa", &["vgpu/core"]),
    // The `zluda` command and its parts.
    ("launcher/setup", &[]),
    ("launcher/bench", &["comgr", "cuda_base", "cuda_types", "hip_runtime_sys"]),
    ("launcher/selftest", &["cuda_base", "cuda_types"]),
    ("launcher/nvrtc_hooks", &["jit", "jit/fatbin", "ptx"]),
    ("launcher/audit", &["launcher/nvrtc_hooks"]),
    ("launcher/windows/inject", &[]),
    ("launcher/windows/redirect", &["launcher/nvrtc_hooks", "launcher/windows/inject"]),
    ("launcher/wine/linux_calls", &[]),
    (
        "launcher/wine/bridge",
        &[
            "cuda_base",
            "cuda_types",
            "launcher/wine/linux_calls",
            "libs/cudart13",
            "zluda/graphics",
        ],
    ),
    (
        "launcher",
        &[
            "comgr",
            "cuda_base",
            "jit",
            "jit/fatbin",
            "launcher/bench",
            "launcher/selftest",
            "launcher/windows/inject",
            "ptx",
            "zluda_dump/replay",
        ],
    ),
    // These do not ship.
    ("tests/harness", &[]),
    ("tests/*", &["*"]),
    ("xtask/bindgen", &[]),
    ("xtask", &["launcher/setup", "tests/harness"]),
];

/// These use nothing from `common`, and so know nothing of settings, paths or the C boundary.
const PURE: [&str; 8] = [
    "common/*",
    "cuda_types",
    "hip_runtime_sys",
    "jit/fatbin",
    "ptx",
    "ptx/device_lib",
    "ptx_parser",
    "vgpu/isa",
];

const MOST_TOP_LEVEL_FOLDERS: usize = 18;

struct Crate {
    folder: String,
    /// The folders of what it is built from. What only its tests use is left out.
    dependencies: Vec<String>,
}

fn workspace() -> Vec<Crate> {
    let mut command = Command::new(env!("CARGO"));
    command.args(["metadata", "--format-version=1", "--no-deps"]);
    let output = harness::run(&mut command).expect_success().stdout;
    let metadata: Value = serde_json::from_str(&output).unwrap();
    let root = metadata["workspace_root"].as_str().unwrap();
    let relative = |path: &Path| path.strip_prefix(root).unwrap().display().to_string();
    let describe = |package: &Value| {
        let manifest = Path::new(package["manifest_path"].as_str().unwrap());
        let dependencies = package["dependencies"].as_array().unwrap().iter();
        let paths = dependencies
            .filter(|dependency| dependency["kind"] != "dev")
            .filter_map(|dependency| dependency["path"].as_str());
        Crate {
            folder: relative(manifest.parent().unwrap()),
            dependencies: paths.map(|path| relative(path.as_ref())).collect(),
        }
    };
    metadata["packages"].as_array().unwrap().iter().map(describe).collect()
}

fn matches(pattern: &str, folder: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == folder, |start| folder.starts_with(start))
}

fn matches_any(patterns: &[&str], folder: &str) -> bool {
    patterns.iter().any(|pattern| matches(pattern, folder))
}

fn violations(Crate { folder, dependencies }: &Crate) -> Vec<String> {
    let Some((_, allowed)) = RULES.iter().find(|(pattern, _)| matches(pattern, folder)) else {
        return vec![format!("{folder} has no row")];
    };
    let ships = !matches_any(&["tests/*", "xtask", "xtask/*"], folder);
    let may_use = |dependency: &str| {
        let is_common = matches("common/*", dependency) && !matches_any(&PURE, folder);
        let ships_a_test = ships && matches("tests/*", dependency);
        (is_common || matches_any(allowed, dependency)) && !ships_a_test
    };
    let forbidden = dependencies.iter().filter(|dependency| !may_use(dependency));
    forbidden.map(|dependency| format!("{folder} depends on {dependency}")).collect()
}

#[test]
fn crates_depend_only_on_what_their_rows_allow() {
    let crates = workspace();
    assert_eq!(crates.iter().flat_map(violations).collect::<Vec<_>>(), [""; 0]);

    // Dependencies for Linux alone and for Windows alone are both seen.
    let launcher = crates.iter().find(|it| it.folder == "launcher").unwrap();
    for dependency in ["launcher/selftest", "launcher/windows/inject"] {
        assert!(launcher.dependencies.iter().any(|it| it == dependency), "{dependency}");
    }
}

#[test]
fn the_rules_can_be_broken() {
    for (folder, dependency, violation) in [
        ("newcomer", "cuda_types", "newcomer has no row"),
        ("ptx", "common/host", "ptx depends on common/host"),
        ("libs/blas", "jit", "libs/blas depends on jit"),
        ("launcher", "tests/harness", "launcher depends on tests/harness"),
    ] {
        let wrong = Crate { folder: folder.into(), dependencies: vec![dependency.into()] };
        assert_eq!(violations(&wrong), [violation]);
    }
}

#[test]
fn there_are_few_top_level_folders() {
    let entries = std::fs::read_dir(harness::source("")).unwrap().map(Result::unwrap);
    let folders: Vec<_> = entries
        .filter(|entry| entry.path().is_dir())
        .map(|entry| entry.file_name().into_string().unwrap())
        .filter(|name| !name.starts_with('.') && name != "target")
        .collect();
    assert!(folders.len() <= MOST_TOP_LEVEL_FOLDERS, "{folders:?}");
}
