//! What cannot run is refused with the right code and a message that helps.

use std::fs;
use std::process::Command;

use harness::{Build, Cudart, Toolkit, on_driver, run};

use crate::{data, example, module_runner, zluda};

const MACHINE_CODE: [&str; 2] =
    ["-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90,code=sm_90"];
const CURE: &str = "-gencode arch=compute_80,code=compute_80";

#[test]
fn a_program_without_ptx_is_told_how_to_add_it() {
    for toolkit in Toolkit::ALL {
        let program = Build { toolkit, ..example("vector_add") }
            .with(&MACHINE_CODE)
            .program(Cudart::Static, &[]);
        let outcome = run(&mut on_driver(program));
        assert_eq!(outcome.status.code(), Some(1), "{outcome}");
        outcome.expect_messages(&["cudaErrorNoKernelImageForDevice", "sm_80, sm_90", CURE]);
    }
}

#[test]
fn modules_without_ptx_have_no_binary_for_the_gpu() {
    for phase in ["fatbin", "cubin"] {
        let module = example("vector_add").with(&MACHINE_CODE[..1]).phase(phase);
        let outcome = run(on_driver(module_runner()).arg(module)).expect_messages(&["sm_80", CURE]);
        assert_eq!(outcome.stdout, "load: CUDA_ERROR_NO_BINARY_FOR_GPU\n");
    }
}

#[test]
fn a_program_with_nvidias_cufft_in_it_is_told_to_link_the_shared_one() {
    let build = Build::new(data("static_cufft.cu"), Toolkit::Cuda12).with(&MACHINE_CODE);
    let (program, cure) = (build.program(Cudart::Static, &["-lcuda"]), "shared library (-lcufft)");
    assert_eq!(run(&mut on_driver(&program)).expect_messages(&[cure]).stdout, "1\n");
    run(zluda("check").arg(program)).expect_exit(1).expect_output(&["cannot run", cure]);
}

#[test]
fn a_kernel_that_cannot_compile_fails_alone() {
    let kernels = ["first", "committing", "hopper_only", "last"];
    let outcome = run(on_driver(module_runner()).arg(data("mixed.ptx")).args(kernels));
    let expected = "first: 1\ncommitting: CUDA_ERROR_INVALID_PTX\nhopper_only: CUDA_ERROR_INVALID_PTX\nlast: 7\n";
    assert_eq!(outcome.stdout, expected, "{outcome}");
    outcome.expect_messages(&[
        "committing",
        ":23:",
        "wgmma.commit_group.sync.aligned;",
        "hopper_only",
        ":29:",
        "wgmma.fence",
    ]);
}

#[test]
fn a_damaged_module_is_an_invalid_image() {
    let whole = fs::read(example("vector_add").phase("fatbin")).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, &whole[..whole.len() / 2]).unwrap();
    let outcome =
        run(on_driver(module_runner()).arg(file.path())).expect_messages(&["damaged fatbin"]);
    assert_eq!(outcome.stdout, "load: CUDA_ERROR_INVALID_IMAGE\n");
}

#[test]
fn an_unsupported_call_is_named_once() {
    let program = Build::new(data("unsupported_call.cu"), Toolkit::Cuda12)
        .program(Cudart::Static, &["-lcuda"]);
    let outcome = run(&mut on_driver(program));
    assert_eq!(outcome.stdout, "801\n801\n");
    assert_eq!(outcome.stderr.matches("cuCheckpointProcessRestore").count(), 1, "{outcome}");
}

#[test]
fn a_cubin_with_line_information_runs_from_the_ptx_in_it() {
    let build = Build::new(data("answer.cu"), Toolkit::Cuda12).with(&["-arch=sm_80", "-lineinfo"]);
    let outcome = run(on_driver(module_runner()).arg(build.phase("cubin")).arg("answer"));
    assert_eq!(outcome.stdout, "answer: 42\n", "{outcome}");
}

#[test]
fn a_package_without_ptx_is_told_which_build_has_some() {
    let folder = tempfile::tempdir().unwrap();
    let packages = folder.path().join("site-packages");
    fs::create_dir(&packages).unwrap();
    let built = example("vector_add").with(&MACHINE_CODE).program(Cudart::Static, &[]);
    for (name, cure) in [
        ("libtorch_cuda.so", "conda-forge"),
        ("libonnxruntime_providers_cuda.so", "onnxruntime-gpu==1.22.0"),
        ("unknown", "Another version"),
    ] {
        let named = packages.join(name);
        run(Command::new("cp").arg(&built).arg(&named)).expect_success();
        let ran = run(&mut on_driver(&named)).expect_messages(&[name, "has no PTX", cure]);
        let checked = run(zluda("check").arg(named)).expect_output(&["cannot run", cure]);
        assert!(!(ran.stderr + &checked.stdout).contains("nvcc"));
    }
    assert!(!run(&mut on_driver(built)).stderr.contains("conda-forge"));
}

#[test]
fn libraries_that_a_program_asks_for_in_vain_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let source = "#include <dlfcn.h>
        int main(int count, char **names) { while (*++names) dlopen(*names, RTLD_LAZY); }";
    fs::write(folder.path().join("load.c"), source).unwrap();
    run(Command::new("cc").args(["load.c", "-ldl"]).current_dir(&folder)).expect_success();
    let load = |names: &[&str]| {
        let mut command = zluda("--");
        command.arg(folder.path().join("a.out")).args(names);
        command
    };
    run(&mut load(&["libnvcuvid.so.1", "libnvidia-encode.so.1", "libnvrtc.so.99"]))
        .expect_success()
        .expect_messages(&["NVDEC", "NVENC", "NVRTC (libnvrtc.so.99)", "cuda-nvrtc-dev"]);
    let cure = harness::installed("cuda-compilers-12").join("lib");
    let cured = run(load(&["libnvrtc.so.99", "libnvrtc.so"]).env("LD_LIBRARY_PATH", cure));
    assert_eq!(cured.stderr, "");

    let source = r#"#include <dlfcn.h>
        void *found;
        __attribute__((constructor)) void look() { found = dlopen("libnvcuvid.so.1", RTLD_LAZY); }"#;
    fs::write(folder.path().join("look.c"), source).unwrap();
    for (name, is_told) in [("libplayer.so", true), ("libnvjpeg.so.12", false)] {
        let library = folder.path().join(name);
        let mut cc = Command::new("cc");
        run(cc.args(["-shared", "-fPIC", "look.c", "-o"]).arg(&library).current_dir(&folder))
            .expect_success();
        assert_eq!(run(load(&[]).arg(library)).expect_success().stderr.contains("NVDEC"), is_told);
    }
}

#[test]
fn newer_ptx_is_a_warning_only_where_kernels_may_be_empty() {
    let build = example("vector_add").with(&["-gencode=arch=compute_120,code=compute_120"]);
    let program = build.program(Cudart::Static, &[]);
    let warns = |capability| {
        let outcome = run(on_driver(&program).env("ZLUDA_COMPUTE_CAPABILITY", capability));
        outcome.expect_success().stderr.contains("compute_120")
    };
    assert_eq!(["", "7.5"].map(warns), [false, true]);
}
