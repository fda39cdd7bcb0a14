//! Runs the suite on our driver, with two virtual GPUs.

use std::path::{Path, PathBuf};
use std::process::Command;

use harness::{Build, Toolkit, run};

/// Fills a folder with what the suite cannot make itself.
fn inputs(folder: &str) -> PathBuf {
    let folder = harness::target(folder);
    std::fs::create_dir_all(&folder).unwrap();
    let build = Build::new(harness::source("tests/api/tests/answer.cu"), Toolkit::Cuda12)
        .with(&["-rdc=true", "-gencode=arch=compute_80,code=compute_80"]);
    for (phase, name) in [("c", "answer.o"), ("fatbin", "answer.fatbin")] {
        std::fs::copy(build.phase(phase), folder.join(name)).unwrap();
    }
    run(Command::new("ar").args(["rc", "answer.a", "answer.o"]).current_dir(&folder))
        .expect_success();
    harness::drm_stand_in(&folder);
    folder
}

fn suite() -> Command {
    let mut suite = harness::on_driver(env!("CARGO_BIN_EXE_api_suite"));
    suite.env("ZLUDA_VGPU_DEVICES", "2");
    suite
}

#[test]
#[ignore = "takes minutes; `cargo xtask test --full` runs it"]
fn the_driver_passes_the_slow_cases() {
    let mut suite = suite();
    let status = suite.env("API_SUITE_SECONDS", "3600").args(["--slow", "slow_"]).status();
    assert!(status.unwrap().success());
}

/// Fails on a wrong result, and when no case calls some implemented symbol.
fn whole_suite(inputs: &Path) -> Command {
    let mut suite = suite();
    suite.env("API_SUITE_INPUTS", inputs).env("LD_PRELOAD", inputs.join("drm.so"));
    suite.arg("--cover");
    suite
}

#[test]
fn the_driver_passes_the_api_suite() {
    let mut outcome = run(&mut whole_suite(&inputs("api-inputs")));
    // A log that is cut short must still show what failed.
    let lines = outcome.stdout.split_inclusive('\n');
    outcome.stdout = lines.filter(|line| !line.starts_with("ok ")).collect();
    outcome.expect_success();
}

/// The whole suite has these too. They are its part of `cargo xtask test --slice`.
#[test]
fn the_driver_passes_where_hips_differ() {
    run(suite().args(["uneven_mappings", "virtual_memory", "sticky_errors"])).expect_success();
}

/// Only on these does HIP migrate managed memory, or give registered memory a second address.
#[test]
fn host_memory_works_however_the_kernel_driver_shares_it() {
    for (kind, case) in [("migrating", "managed_memory"), ("aliased", "host_memory")] {
        run(suite().env("ZLUDA_VGPU_HOST_MEMORY", kind).arg(case)).expect_success();
    }
}

/// A debug build of the driver aborts if it waits while it holds a lock (zluda/src/sync.rs), and
/// checks its arithmetic for overflow.
#[test]
#[ignore = "builds the driver again; `cargo xtask test --full` runs it"]
fn no_lock_is_held_across_a_wait() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--quiet", "--package", "zluda"]).current_dir(harness::source(""));
    assert!(cargo.status().unwrap().success());
    let folder = inputs("api-checked");
    std::fs::copy(harness::target("debug/libcuda.so"), folder.join("libcuda.so.1")).unwrap();
    for companion in ["libzluda_vgpu.so", "zluda-worker"] {
        std::fs::copy(harness::product(companion), folder.join(companion)).unwrap();
    }
    assert!(whole_suite(&folder).env("LD_LIBRARY_PATH", &folder).status().unwrap().success());
}
