//! Choosing ROCm and the GPU.

use harness::{on_driver, run};

use crate::{data, module_runner, vector_add, zluda};

#[test]
fn the_virtual_gpu_announces_itself_once_and_in_its_name() {
    let outcome = run(on_driver(vector_add()).env("ZLUDA_DEVICE", "virtual")).expect_success();
    assert!(outcome.stdout.contains("passed on zluda virtual gfx1100"), "{outcome}");
    assert_eq!(
        outcome.stderr.lines().filter(|line| line.contains("virtual")).count(),
        1,
        "{outcome}"
    );
}

#[test]
fn asking_for_an_amd_gpu_never_gives_the_virtual_one() {
    let outcome = run(on_driver(vector_add()).env("ZLUDA_DEVICE", "amd"));
    assert!(!outcome.stdout.contains("virtual"), "{outcome}");
    assert!(outcome.status.success() || outcome.stderr.contains("cudaErrorNoDevice"), "{outcome}");
}

/// Each setting with a value of its own, spellings that it takes, and whether a bad one stops the
/// program.
const SPELLINGS: [(&str, &[&str], bool); 14] = [
    ("CUDA_MODULE_LOADING", &["LAZY", "eager "], true),
    ("ZLUDA_CACHE_SIZE", &["500M", "1 gib"], false),
    ("ZLUDA_COMPILE_TIMEOUT", &["90", "90.5 s", "1e18"], false),
    ("ZLUDA_COMPUTE_CAPABILITY", &["8.9", "SM_89"], true),
    ("ZLUDA_DEVICE", &["Auto", " VIRTUAL\r"], true),
    ("ZLUDA_INTEGRATED_GPU", &["On", "0"], false),
    ("ZLUDA_LOG", &["Warning", "error "], false),
    ("ZLUDA_LOOK_AHEAD", &["OFF", "yes"], false),
    ("ZLUDA_PROFILES", &["False", "1"], false),
    ("ZLUDA_VGPU_ARCH", &["GFX1100 "], true),
    ("ZLUDA_VGPU_DEVICES", &[" 2"], true),
    ("ZLUDA_VGPU_SEED", &["7 "], true),
    ("ZLUDA_VGPU_STRICT", &["True", "on"], true),
    ("ZLUDA_VGPU_TIMEOUT", &["60s"], true),
];

#[test]
fn settings_take_the_usual_spellings_and_a_bad_value_is_named() {
    for (name, spellings, is_fatal) in SPELLINGS {
        let with = |value: &str| {
            let cache = tempfile::tempdir().unwrap();
            let mut command = zluda("--");
            command.env("ZLUDA_DEVICE", "virtual").env("ZLUDA_CACHE_DIR", cache.path());
            run(command.arg(vector_add()).env(name, value))
        };
        let complaint = format!("{name} is \"");
        for value in spellings {
            let outcome = with(value).expect_success();
            assert!(!outcome.stderr.contains(&complaint), "{outcome}");
        }
        let outcome = with("-bad").expect_messages(&[&format!("{complaint}-bad")]);
        outcome.expect_exit(is_fatal.into());
    }
}

#[test]
fn devices_can_be_hidden() {
    for (visible, passes) in [("0", true), ("1,0", true), ("", false), ("-1", false), ("2", false)]
    {
        let mut command = on_driver(vector_add());
        command.env("ZLUDA_DEVICE", "virtual").env("ZLUDA_VGPU_DEVICES", "2");
        let outcome = run(command.env("CUDA_VISIBLE_DEVICES", visible));
        assert_eq!(outcome.status.success(), passes, "{outcome}");
        assert_eq!(outcome.stderr.contains("cudaErrorNoDevice"), !passes, "{outcome}");
    }
}

#[test]
fn a_rocm_path_without_rocm_is_named() {
    let empty = tempfile::tempdir().unwrap();
    let mut command = on_driver(vector_add());
    command.env("ZLUDA_ROCM_PATH", empty.path()).env("XDG_DATA_HOME", empty.path());
    let outcome = run(&mut command)
        .expect_messages(&[&format!("ZLUDA_ROCM_PATH ({})", empty.path().display())]);
    // The search goes on, and ends well only where the system has a ROCm of its own.
    if !outcome.status.success() {
        outcome.expect_messages(&["/opt/rocm", "zluda/rocm-6.3.3", "cargo xtask", "cudaError"]);
    }
}

#[test]
fn each_log_level_adds_to_the_one_below() {
    let marks = ["wgmma.commit_group", "virtual GPU", "first: compiled in", "loaded a module"];
    for (level, shown) in
        [("off", 0), ("error", 1), ("", 2), (" Warn", 2), ("INFO", 3), ("debug", 4)]
    {
        let cache = tempfile::tempdir().unwrap();
        let mut command = on_driver(module_runner());
        command
            .env("ZLUDA_LOG", level)
            .env("ZLUDA_DEVICE", "virtual")
            .env("ZLUDA_CACHE_DIR", cache.path());
        let outcome = run(command.arg(data("mixed.ptx")).args(["first", "committing"]));
        let found = marks.map(|mark| outcome.stderr.contains(mark));
        assert_eq!(found, [0, 1, 2, 3].map(|index| index < shown), "{outcome}");
    }
}

#[test]
fn the_driver_applies_the_profile_of_a_file_that_is_loaded() {
    let folder = tempfile::tempdir().unwrap();
    let log_as = |name: &str, settings: &[(&str, &str)]| {
        let program = folder.path().join(name);
        std::fs::copy(vector_add(), &program).unwrap();
        let mut command = on_driver(program);
        run(command.env("ZLUDA_LOG", "info").envs(settings.iter().copied())).expect_success().stderr
    };
    assert!(log_as("blender", &[]).contains("capability 8.0"));
    assert!(log_as("blender", &[("ZLUDA_COMPUTE_CAPABILITY", "8.9")]).contains("capability 8.9"));
    assert!(log_as("blender", &[("ZLUDA_PROFILES", "0")]).contains("capability 8.6"));
    let (name, message) = ("OIDN_DEVICE_CUDA", "setting OIDN_DEVICE_CUDA=0");
    assert!(log_as("libOpenImageDenoise", &[]).contains(message));
    assert!(!log_as("libOpenImageDenoise", &[(name, "1")]).contains(message));
    assert!(!log_as("other", &[]).contains(message));
}
