//! `zluda check` on environments.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use harness::{Build, Cudart, Toolkit, run};
use serde_json::{Value, json};

use crate::{data, example, report, zluda};

/// Builds a library that imports these functions. `more` is C to add, and `options` are the linker's.
fn library(path: &Path, functions: &str, more: &str, options: &[&str]) {
    let calls =
        String::from_iter(functions.split_whitespace().map(|it| format!("void {it}(); {it}();")));
    let source = tempfile::NamedTempFile::with_suffix(".c").unwrap();
    fs::write(&source, format!("{more} void all() {{ {calls} }}")).unwrap();
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut build = Command::new("cc");
    build.args(["-shared", "-fPIC", "-Wl,--no-as-needed", "-o"]).arg(path).arg(source.path());
    run(build.args(options).current_dir(path.parent().unwrap())).expect_success();
}

/// Records a folder's files as pip does.
fn record(site: &Path, name: &str) {
    let files = fs::read_dir(site.join(name)).unwrap().map(|entry| entry.unwrap().file_name());
    let list = String::from_iter(files.map(|file| format!("{name}/{},,\n", file.display())));
    let folder = site.join(format!("{name}-1.0.dist-info"));
    fs::create_dir(&folder).and_then(|()| fs::write(folder.join("RECORD"), list)).unwrap();
}

fn verdicts(report: &Value) -> Value {
    let packages = report["packages"].as_array().unwrap().iter();
    json!(Vec::from_iter(packages.map(|it| json!([it["name"], it["verdict"], it["problems"]]))))
}

const LOADS_DRIVER: &str = r#"const char *driver = "libcuda.so.1";"#;

#[test]
fn each_package_gets_one_line() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let encodes = r#"const char *encoder = "libnvidia-encode.so.1";"#;
    library(&path("video/libvideo.so"), "cuCheckpointProcessRestore", encodes, &[]);
    library(&path("plain/libplain.so"), "puts", "", &[]);
    // The driver's functions of these names have 32-bit sizes, and are refused.
    library(&path("fine/libfine.so"), "cudaMemGetInfo cudaMemcpy2DAsync", LOADS_DRIVER, &[]);
    let machine_code = example("vector_add").with(&["-gencode=arch=compute_80,code=sm_80"]);
    fs::create_dir(path("closed")).unwrap();
    fs::copy(machine_code.phase("fatbin"), path("closed/kernels")).unwrap();
    ["video", "plain", "closed"].into_iter().for_each(|name| record(folder.path(), name));
    let conda = json!({"name": "fine", "version": "2", "files": ["fine/libfine.so"]});
    fs::create_dir(path("conda-meta")).unwrap();
    fs::write(path("conda-meta/fine.json"), conda.to_string()).unwrap();

    let expected = json!([
        ["closed 1.0", "cannot_run", ["it has no PTX in 1 of 1 module"]],
        ["video 1.0", "works_except", ["NVENC", "1 function (cuCheckpointProcessRestore)"]],
        ["fine 2", "works", []]
    ]);
    assert_eq!(verdicts(&report(zluda("check").arg(folder.path()), 1)), expected);
    let short = run(zluda("check").arg(folder.path())).expect_output(&["fine 2: works"]);
    assert_eq!(short.stdout.lines().count(), 5, "{short}");
    run(zluda("check").arg("--details").arg(folder.path())).expect_output(&["libvideo.so"]);
}

#[test]
fn only_what_a_program_would_load_counts() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    library(&path("libcublas.so.11"), "", "", &[]);
    library(&path("libcusolver.so.11"), "cublasInvented", "", &[]);
    library(&path("libapp118.so"), "cublasCreate_v2", LOADS_DRIVER, &["-L.", "-l:libcublas.so.11"]);
    library(&path("libapp126.so"), "cublasCreate_v2", LOADS_DRIVER, &[]);
    report(zluda("check").arg(folder.path()), 0);

    let options = ["-L.", "-l:libcusolver.so.11", "-Wl,-rpath,$ORIGIN"];
    library(&path("libapp130.so"), "", LOADS_DRIVER, &options);
    for named in [path(""), path("libapp130.so")] {
        run(zluda("check").arg(named)).expect_exit(1).expect_output(&["(cublasInvented)"]);
    }
}

#[test]
fn a_program_cannot_run_without_its_release_of_a_library() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    library(&path("libcublas.so.11"), "", "", &[]);
    library(&path("app/libapp.so"), "cublasCreate_v2", "", &["-L..", "-l:libcublas.so.11"]);
    let verdict = |path| verdicts(&report(zluda("check").arg(path), 1))[0].clone();
    let alone = verdict(path("app"));
    assert_eq!(alone[1], "cannot_run");
    assert_eq!(alone[2], json!(["it needs 1 missing file (libcublas.so.11)"]));
    assert_eq!(verdict(path(""))[1], "works_except");
}

#[test]
fn a_wrapper_is_not_taken_for_the_library_that_it_wraps() {
    let machine_code = example("vector_add").with(&["-gencode=arch=compute_80,code=sm_80"]);
    for name in ["cufft_ops.so", "libnccl_ops.cpython-312-x86_64-linux-gnu.so"] {
        let folder = tempfile::tempdir().unwrap();
        library(&folder.path().join("libapp.so"), "", LOADS_DRIVER, &[]);
        fs::copy(machine_code.phase("fatbin"), folder.path().join(name)).unwrap();
        let report = report(zluda("check").arg(folder.path()), 1);
        assert_eq!(report["packages"][0]["verdict"], "cannot_run", "{name}");
    }
}

#[test]
fn the_drivers_name_is_found_in_any_section_of_constants() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("libapp.so");
    library(&path, "", LOADS_DRIVER, &["-O2", "-Wl,--unique=.rodata.*"]);
    assert_eq!(report(zluda("check").arg(path), 0)["packages"][0]["verdict"], "works");
}

#[test]
fn link_time_ir_is_no_machine_code() {
    let ir = example("vector_add").with(&["-dc", "-gencode=arch=compute_80,code=lto_80"]);
    assert_eq!(
        report(zluda("check").arg(ir.phase("fatbin")), 0)["summary"]["sass_only_modules"],
        0
    );
}

#[test]
fn the_machine_code_of_a_device_link_is_no_obstacle() {
    let program = example("vector_add").with(&["-rdc=true"]).program(Cudart::Static, &[]);
    assert_eq!(report(zluda("check").arg(program), 0)["packages"][0]["verdict"], "works");
}

#[test]
fn machine_code_without_kernels_is_no_loss() {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("host.cu");
    fs::write(&source, "int main() { return cudaFree(0); }").unwrap();
    let build = Build::new(source, Toolkit::Cuda12).with(&["-gencode=arch=compute_80,code=sm_80"]);
    let report = report(zluda("check").arg(build.program(Cudart::Static, &[])), 0);
    assert_eq!(report["packages"][0]["verdict"], "works");
}

#[test]
fn packed_files_are_read() {
    let folder = tempfile::tempdir().unwrap();
    let packed = zstd::encode_all(&fs::read(data("mixed.ptx")).unwrap()[..], 1).unwrap();
    fs::write(folder.path().join("mixed.ptx.zst"), &packed).unwrap();
    fs::write(folder.path().join("other.tar.zst"), "not even packed").unwrap();
    run(zluda("check").arg(folder.path())).expect_exit(1).expect_output(&["2 of 4 kernels"]);
    fs::write(folder.path().join("cut.ptx.zst"), &packed[..packed.len() / 2]).unwrap();
    run(zluda("check").arg(folder.path())).expect_exit(2).expect_output(&["cut.ptx.zst"]);
}

#[test]
fn folders_that_link_to_each_other_are_searched_once() {
    let folder = tempfile::tempdir().unwrap();
    for (from, to) in (0..12).flat_map(|from| (0..12).map(move |to| (from, to))) {
        fs::create_dir_all(folder.path().join(from.to_string())).unwrap();
        symlink(format!("../{to}"), folder.path().join(format!("{from}/{to}"))).unwrap();
    }
    fs::copy(data("mixed.ptx"), folder.path().join("7/mixed.ptx")).unwrap();
    assert_eq!(report(zluda("check").arg(folder.path()), 1)["summary"]["kernels"], 4);
}

#[test]
fn large_modules_get_the_same_answers_from_fewer_translations() {
    let function = |kind: &str, name: &str, body: &str| {
        format!("{kind} {name}()\n{{\n.reg .b32 %r<2>;\n{body}\nret;\n}}\n")
    };
    let refused = "wgmma.fence.sync.aligned;";
    let mut text =
        ".version 8.0\n.target sm_90a\n.address_size 64\n.extern .func absent();\n".to_owned();
    text += &function(".func", "good", "");
    text += &function(".func", "bad", refused);
    let bodies = [
        "mov.u32 %r1, %tid.x;",
        "call.uni\ngood,\n(\n);",
        refused,
        "call.uni\nbad,\n(\n);",
        "call.uni absent, ();",
        "{ .reg .pred p; setp.eq.u32 p, %r1, 0; @p wgmma.commit_group.sync.aligned; }",
    ];
    for (index, body) in bodies.iter().cycle().take(3 * bodies.len()).enumerate() {
        text += &function(".visible .entry", &format!("k{index}"), body);
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text + "//" + &" ".repeat(9 << 20) + "\n").unwrap();
    let check = |options: &[&str]| {
        let report = report(zluda("check").args(options).arg(file.path()), 1);
        let kernels = report["files"][0]["modules"][0]["kernels"].as_array().unwrap().iter();
        let answers = Vec::from_iter(kernels.map(|it| it["ok"].as_bool().unwrap()));
        (answers, report["summary"]["translated_kernels"].as_u64().unwrap())
    };
    let expected = [true, true, false, false, false, false].repeat(3);
    assert_eq!([check(&[]), check(&["--all"])], [(expected.clone(), 14), (expected, 18)]);
}
