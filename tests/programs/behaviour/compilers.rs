//! NVRTC, nvJitLink and ptxas give images that we can load, where cubins were asked for.

use std::path::Path;
use std::process::Command;

use harness::{Build, Toolkit, on_driver, product, run};

use crate::{data, module_runner, zluda};

fn answer_of(image: &Path) -> String {
    run(on_driver(module_runner()).arg(image).arg("answer")).stdout
}

#[test]
fn the_programs_own_nvrtc_and_nvjitlink_give_ptx() {
    let (folder, toolkit) = (tempfile::tempdir().unwrap(), harness::installed("cuda-compilers-12"));
    let [include, libraries] =
        ["include", "lib"].map(|it| toolkit.join("targets/x86_64-linux").join(it));
    let mut build = Command::new("c++");
    // As conda-forge builds, with no procedure linkage table for the loader to watch.
    build.args(["-std=c++17", "-fno-plt", "-o", "make"]).arg(data("make_cubins.cpp"));
    build.arg("-I").arg(include).arg("-L").arg(&libraries).args(["-lnvrtc", "-lnvJitLink"]);
    run(build.args(["-Xlinker", "-rpath", "-Xlinker"]).arg(libraries).current_dir(&folder))
        .expect_success();

    let outcome = run(zluda("--").arg("./make").current_dir(&folder)).expect_success();
    assert!(
        outcome.stdout.matches("error").count() >= 1 && outcome.stdout.contains("six"),
        "{outcome}"
    );
    for image in ["compiled", "linked", "optimised", "mixed"] {
        assert_eq!(answer_of(&folder.path().join(image)), "answer: 42\n", "{image}\n{outcome}");
    }
    run(Command::new(folder.path().join("make")).current_dir(&folder)).expect_success();
    assert_eq!(answer_of(&folder.path().join("linked")), "load: CUDA_ERROR_NO_BINARY_FOR_GPU\n");
}

#[test]
fn our_ptxas_takes_the_usual_options_and_finds_mistakes() {
    let (folder, ptx) =
        (tempfile::tempdir().unwrap(), Build::new(data("answer.cu"), Toolkit::Cuda12));
    let script =
        r#""$TRITON_PTXAS_PATH" -v --opt-level 0 --fmad=false --gpu-name=sm_86 "$0" -o out"#;
    let ptx = ptx.with(&["-arch=compute_80"]).phase("ptx");
    run(zluda("--").args(["sh", "-c", script]).arg(ptx).current_dir(&folder)).expect_success();
    assert_eq!(answer_of(&folder.path().join("out")), "answer: 42\n");
    // XLA takes the first on the path.
    run(zluda("--").args(["ptxas", "--version"])).expect_output(&["stand-in", "V12.8"]);

    let wrong = folder.path().join("wrong.ptx");
    std::fs::write(
        &wrong,
        ".version 8.0\n.target sm_80\n.address_size 64\n.entry k() { mov.b32 , ; }",
    )
    .unwrap();
    run(Command::new(product("zluda-ptxas")).arg(wrong))
        .expect_exit(1)
        .expect_messages(&["wrong.ptx:4:"]);
}

#[test]
fn the_cubins_that_a_program_has_nvcc_make_keep_their_ptx() {
    let folder = tempfile::tempdir().unwrap();
    let compiler = harness::installed("gcc-12").join("bin/x86_64-conda-linux-gnu-g++");
    for phase in ["-cubin", "-fatbin"] {
        let mut nvcc = zluda("--");
        nvcc.arg(harness::installed("cuda-12.8").join("bin/nvcc")).arg("-ccbin").arg(&compiler);
        nvcc.args([phase, "-gencode=arch=compute_86,code=sm_86", "-o", "out"]);
        run(nvcc.arg(data("answer.cu")).current_dir(&folder)).expect_success();
        assert_eq!(answer_of(&folder.path().join("out")), "answer: 42\n");
    }
}
