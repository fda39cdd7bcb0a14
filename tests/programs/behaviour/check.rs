//! `zluda check`.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use harness::{Build, Cudart, Toolkit, run};
use serde_json::json;

use crate::{data, example, report, vector_add, zluda};

#[test]
fn a_program_that_can_run_passes_without_rocm() {
    let empty = tempfile::tempdir().unwrap();
    run(zluda("check").arg(vector_add()).env("XDG_DATA_HOME", empty.path()))
        .expect_success()
        .expect_output(&["vector_add", "1 of 1 kernel will compile"]);
}

#[test]
fn each_kernel_gets_a_verdict_with_its_reason() {
    let parts = [
        "first",
        ":23:",
        "wgmma.commit_group.sync.aligned;",
        "wgmma",
        "2 of 4 kernels will compile",
    ];
    run(zluda("check").arg(data("mixed.ptx"))).expect_exit(1).expect_output(&parts);

    let report = report(zluda("check").arg(data("mixed.ptx")), 1);
    let kernels = report["files"][0]["modules"][0]["kernels"].as_array().unwrap();
    let verdicts: Vec<_> =
        kernels.iter().map(|it| json!([it["name"], it["ok"], it["line"]])).collect();
    let expected = json!([
        ["first", true, null],
        ["committing", false, 23],
        ["hopper_only", false, 29],
        ["last", true, null]
    ]);
    assert_eq!(json!(verdicts), expected);
    assert_eq!(report["summary"]["refused_kernels"], 2);
}

#[test]
fn machine_code_alone_is_reported_with_its_architectures() {
    let build = example("vector_add").with(&["-gencode=arch=compute_80,code=sm_80"]);
    for phase in ["fatbin", "cubin"] {
        let report = report(zluda("check").arg(build.phase(phase)), 1);
        assert_eq!(report["files"][0]["modules"][0]["sass_only"], json!(["sm_80"]));
    }
}

#[test]
fn imports_that_we_lack_are_named() {
    let build = Build::new(data("unsupported_call.cu"), Toolkit::Cuda12);
    for file in [build.program(Cudart::Static, &["-lcuda"]), build.phase("c")] {
        let report = report(zluda("check").arg(file), 1);
        let missing = report["files"][0]["missing_functions"].as_array().unwrap();
        assert!(
            missing.len() == 1 && missing[0]["name"] == "cuCheckpointProcessRestore",
            "{report}"
        );
    }
}

#[test]
fn library_functions_that_we_lack_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let source = "void cublasCreate_v2(), cublasUint8gemmBias(), cublasInvented(), cube();
        void all() { cublasCreate_v2(), cublasUint8gemmBias(), cublasInvented(), cube(); }";
    fs::write(folder.path().join("user.c"), source).unwrap();
    run(Command::new("cc").args(["-c", "user.c"]).current_dir(&folder)).expect_success();
    let report = report(zluda("check").arg(folder.path()), 1);
    let missing = report["files"][0]["missing_functions"].as_array().unwrap();
    let names: Vec<_> = missing.iter().map(|function| &function["name"]).collect();
    assert_eq!(names, ["cublasInvented", "cublasUint8gemmBias"]);
}

#[test]
fn a_folder_is_searched_for_fatbins_wherever_they_sit() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    fs::create_dir_all(path("site/deep")).unwrap();
    let fatbin = fs::read(example("vector_add").phase("fatbin")).unwrap();
    fs::write(
        path("site/deep/windows.dll"),
        [&b"MZ odd"[..], &[0; 1001], &fatbin, b"tail"].concat(),
    )
    .unwrap();
    fs::write(path("site/kernels"), &fatbin).unwrap();
    fs::copy(example("vector_add").phase("ptx"), path("site/text.ptx")).unwrap();
    let objects = ["vector_add", "histogram"].map(|name| example(name).phase("c"));
    run(Command::new("ar").arg("rc").arg(path("site/static.a")).args(objects)).expect_success();
    // None of these counts.
    fs::write(path("site/module.py"), "print('.version')").unwrap();
    fs::copy("/bin/sh", path("site/plain")).unwrap();
    for (target, link) in [
        ("..", "site/deep/loop"),
        ("gone", "site/dangling"),
        ("kernels", "site/twin"),
        ("deep", "site/alias"),
    ] {
        symlink(target, path(link)).unwrap();
    }

    let report = report(zluda("check").arg("site").current_dir(&folder), 0);
    let files = report["files"].as_array().unwrap().iter();
    let found: Vec<_> =
        files.map(|it| json!([it["path"], it["modules"].as_array().unwrap().len()])).collect();
    let expected = json!([
        ["site/deep/windows.dll", 1],
        ["site/kernels", 1],
        ["site/static.a", 2],
        ["site/text.ptx", 1]
    ]);
    assert_eq!(json!(found), expected);
}

#[test]
fn unreadable_input_exits_with_2_and_the_rest_is_still_checked() {
    let folder = tempfile::tempdir().unwrap();
    let fatbin = fs::read(example("vector_add").phase("fatbin")).unwrap();
    fs::write(folder.path().join("cut"), &fatbin[..fatbin.len() / 2]).unwrap();
    fs::write(folder.path().join("prose"), "Nothing to see here.").unwrap();
    fs::write(folder.path().join("empty"), "").unwrap();
    for (name, reason) in
        [("cut", "damaged"), ("prose", "not PTX"), ("empty", "not PTX"), ("absent", "No such file")]
    {
        run(zluda("check").arg(folder.path().join(name)).arg(vector_add()))
            .expect_exit(2)
            .expect_output(&[name, reason, "1 of 1 kernel will compile; 1 unreadable file"]);
    }
}
