//! Choosing ROCm and the GPU.

use harness::{on_driver, run};

use crate::{data, module_runner, vector_add};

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

#[test]
fn a_bad_device_setting_is_named() {
    let outcome = run(on_driver(vector_add()).env("ZLUDA_DEVICE", "nvidia"));
    assert_eq!(outcome.status.code(), Some(1), "{outcome}");
    outcome.expect_messages(&["ZLUDA_DEVICE", "nvidia"]);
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
    let marks = ["frobnicate", "virtual GPU", "first: compiled in", "loaded a module"];
    for (level, shown) in
        [("off", 0), ("error", 1), ("", 2), (" Warn", 2), ("INFO", 3), ("debug", 4)]
    {
        let cache = tempfile::tempdir().unwrap();
        let mut command = on_driver(module_runner());
        command
            .env("ZLUDA_LOG", level)
            .env("ZLUDA_DEVICE", "virtual")
            .env("ZLUDA_CACHE_DIR", cache.path());
        let outcome = run(command.arg(data("mixed.ptx")).args(["first", "misspelt"]));
        let found = marks.map(|mark| outcome.stderr.contains(mark));
        assert_eq!(found, [0, 1, 2, 3].map(|index| index < shown), "{outcome}");
    }
    run(on_driver(vector_add()).env("ZLUDA_LOG", "loud")).expect_messages(&["ZLUDA_LOG", "loud"]);
}
