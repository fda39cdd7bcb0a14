//! Other pairs of a GPU and a ROCm, and machines with an integrated GPU. See other_gpu.c.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use harness::{Build, Cudart, Outcome, Toolkit, on_driver, run};
use host::rocm::Rocm;

use crate::{data, zluda};

static OTHER_GPU: LazyLock<PathBuf> = LazyLock::new(|| {
    let library = harness::target("programs/other_gpu.so");
    let mut compile = Command::new("cc");
    run(compile.args(["-shared", "-fPIC", "-o"]).arg(&library).arg(data("other_gpu.c")))
        .expect_success();
    library
});

fn hip_state() -> Command {
    let build = Build::new(data("hip_state.cu"), Toolkit::Cuda12);
    let mut command = on_driver(build.program(Cudart::Static, &["-lcuda", "-ldl"]));
    command.env("ZLUDA_DEVICE", "virtual");
    command
}

/// Lists the devices of a machine with two GPUs, on buses 3 and 4.
fn devices(settings: &[(&str, &str)]) -> Outcome {
    let mut command = hip_state();
    command.env("LD_PRELOAD", &*OTHER_GPU).env("ZLUDA_VGPU_DEVICES", "2");
    run(command.envs(settings.iter().copied())).expect_success()
}

#[test]
fn rdna4_is_used_only_with_a_compiler_that_waits_for_its_hazards() {
    let for_rdna4 = |tool, arguments: &[&str]| {
        let kernels = harness::source("tests/api/src/ptx/kernels.ptx");
        run(zluda(tool).arg(kernels).args(["--arch", "gfx1201"]).args(arguments))
    };
    let compiled = for_rdna4("compile", &["--emit", "asm", "-o", "-"]).expect_success();
    let (precompiled, rdna4) = (for_rdna4("precompile", &[]), ("OTHER_TARGET", "gfx1201"));
    if compiled.stdout.contains("s_wait_alu") {
        assert!(compiled.stderr.is_empty() && precompiled.status.success(), "{precompiled}");
        devices(&[rdna4]).expect_output(&["buses: 3 4\n"]);
    } else {
        compiled.expect_messages(&["comgr leaves out waits"]);
        precompiled.expect_exit(2).expect_messages(&["comgr leaves out waits", "pip install"]);
        let parts = ["gfx1201 needs ROCm 6.4", "pip install", "device-gfx1201"];
        devices(&[rdna4]).expect_output(&["init: 100"]).expect_messages(&parts);
        devices(&[rdna4, ("ZLUDA_ALLOW_OLD_ROCM", "1")])
            .expect_output(&["buses: 3 4\n"])
            .expect_messages(&["6.3 is too old for gfx1201", "comgr is too old for gfx1201"]);
    }
}

#[test]
fn an_integrated_gpu_beside_a_card_is_hidden_unless_asked_for() {
    let first = ("OTHER_INTEGRATED", "0");
    for (settings, buses) in [
        (&[first][..], "buses: 4\n"),
        (&[first, ("ZLUDA_INTEGRATED_GPU", "1")], "buses: 4 3\n"),
        (&[first, ("CUDA_VISIBLE_DEVICES", "1")], "buses: 3\n"),
        (&[("OTHER_INTEGRATED", "01")], "buses: 3 4\n"),
    ] {
        devices(settings).expect_output(&[buses]);
    }
}

#[test]
fn a_gpu_with_waves_of_64_is_not_used_under_a_borrowed_name() {
    devices(&[("OTHER_WAVE64", "0")])
        .expect_output(&["buses: 4\n"])
        .expect_messages(&["HSA_OVERRIDE_GFX_VERSION"]);
}

#[test]
fn an_error_that_the_program_handled_is_not_left_in_hip() {
    run(hip_state().arg(Rocm::find().unwrap().hip))
        .expect_success()
        .expect_output(&["allocate: 2\n", "HIP's last error: 0\n"]);
}
