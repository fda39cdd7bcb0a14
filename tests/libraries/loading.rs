//! What holds for every library: names, versions, refusals, and being the one that is loaded.

use std::ffi::{CStr, CString, c_char};
use std::fs;
use std::process::Command;

use harness::{Toolkit, on_driver, product, run};
use host::catalog::LIBRARIES;

use crate::program::{Program, folder};
use crate::releases::Release;

pub const TESTS: [(&str, fn()); 5] = [
    ("wheels_built_for_other_gpus_are_passed_over", wheels_built_for_other_gpus_are_passed_over),
    ("every_symbol_has_nvidias_version", every_symbol_has_nvidias_version),
    ("refusals_can_be_asked_for", refusals_can_be_asked_for),
    (
        "misuse_is_an_error_and_refusals_are_named_once",
        misuse_is_an_error_and_refusals_are_named_once,
    ),
    ("the_launcher_wins_over_rpath_and_full_paths", the_launcher_wins_over_rpath_and_full_paths),
];

const MISUSE: Program = Program("misuse", &["cublas", "cusparse"]);

fn every_symbol_has_nvidias_version() {
    for library in LIBRARIES {
        let (file, soname) = (product(library.soname()), library.soname());
        let elf =
            run(Command::new("readelf").args(["--wide", "--dynamic", "--dyn-syms"]).arg(file));
        let elf = elf.expect_output(&[&format!("soname: [{soname}]"), " zludaRefusal"]).stdout;
        let version = if library.versioned { format!("@@{soname}") } else { String::new() };
        for (name, _) in Release::named(library.name).symbols() {
            assert!(elf.contains(&format!(" {name}{version}\n")), "{soname} lacks {name}{version}");
        }
    }
}

fn refusals_can_be_asked_for() {
    // SAFETY: the library is ours.
    let cublas = unsafe { libloading::Library::new(product("libcublas.so.12")) }.unwrap();
    let refusal = |name: &str| {
        let name = CString::new(name).unwrap();
        // SAFETY: this is the function's type, and it returns null or a C string.
        unsafe {
            let ask = cublas
                .get::<extern "C" fn(*const c_char) -> *const c_char>(b"zludaRefusal")
                .unwrap();
            ask(name.as_ptr()).as_ref().map(|reason| CStr::from_ptr(reason).to_str().unwrap())
        }
    };
    assert_eq!(refusal("cublasGemmEx"), None);
    assert_eq!(refusal("cublasSaxpy_v2"), None);
    assert_eq!(refusal("cublasUint8gemmBias"), Some("it is not implemented"));
    assert_eq!(refusal("cublasNothing"), Some("the library has no such function"));
}

fn misuse_is_an_error_and_refusals_are_named_once() {
    let mut command = on_driver(MISUSE.build(Toolkit::Cuda13, &[]));
    let outcome =
        run(command.env("ZLUDA_ROCM_LIBRARIES", "rocfft,rocblass").arg("calls")).expect_success();
    for message in [
        "ZLUDA_ROCM_LIBRARIES has \"rocblass\"",
        "not supported: cublasLoggerConfigure, because zluda has no logger of NVIDIA's",
        "not supported: cublasGemmEx with the cudaDataType 28",
    ] {
        assert_eq!(outcome.stderr.matches(message).count(), 1, "{message}\n{outcome}");
    }
    let mut command = on_driver(MISUSE.build(Toolkit::Cuda13, &[]));
    let outcome = run(command.env("ZLUDA_ROCM_LIBRARIES", "rocfft").arg("blocks")).expect_success();
    let message =
        "cusparseSbsr2csr, because it needs rocSPARSE, which ZLUDA_ROCM_LIBRARIES does not list";
    assert_eq!(outcome.stderr.matches(message).count(), 1, "{outcome}");
}

/// NVIDIA's stubs stand for a program's own copy of the library. Every call to one fails.
fn the_launcher_wins_over_rpath_and_full_paths() {
    let theirs = harness::target("programs/bundled");
    fs::create_dir_all(&theirs).unwrap();
    for (stub, name) in
        [("libcublas.so", "libcublas.so.13"), ("libcublasLt.so", "libcublasLt.so.13.3.0.5")]
    {
        fs::copy(folder(Toolkit::Cuda13, "lib/stubs").join(stub), theirs.join(name)).unwrap();
    }
    let rpath = format!("-Wl,--disable-new-dtags,-rpath,{}", theirs.display());
    let program = MISUSE.build(Toolkit::Cuda13, &[&rpath]);
    let run_with =
        |command: &mut Command| run(command.env("BUNDLED", &theirs).args(["linked", "opened"]));
    run_with(&mut on_driver(&program)).expect_output(&["linked: FAILED", "opened: FAILED"]);
    run_with(Command::new(product("zluda")).arg("--").arg(&program))
        .expect_success()
        .expect_output(&["linked: passed", "opened: passed"]);
}

fn wheels_built_for_other_gpus_are_passed_over() {
    let packages = tempfile::tempdir().unwrap();
    let [core, libraries] =
        ["_rocm_sdk_core", "_rocm_sdk_libraries/lib"].map(|it| packages.path().join(it));
    fs::create_dir(&core).and_then(|()| fs::create_dir_all(&libraries)).unwrap();
    let hip = host::rocm::Rocm::find().unwrap().hip;
    std::os::unix::fs::symlink(hip.parent().unwrap(), core.join("lib")).unwrap();
    for file in ["librocsparse.so.1", "libMIOpen.so.1", "librocblas.so.5"] {
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-fPIC", "-o"]).arg(libraries.join(file));
        run(cc.arg(harness::source("tests/libraries/programs/lacks_gpu.c"))).expect_success();
    }
    for (program, part, library) in [
        (Program("sparse", &["cusparse"]), "products", "rocSPARSE"),
        (Program("dnn", &["cudnn"]), "graphs", "rocBLAS"),
    ] {
        let mut command = on_driver(program.build(Toolkit::Cuda13, &[]));
        run(command.env("ZLUDA_ROCM_PATH", packages.path()).arg(part))
            .expect_success()
            .expect_output(&[&format!("{part}: passed")])
            .expect_messages(&[&format!("{library} has no kernels for")]);
    }
}
