//! The tracer.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use harness::{Build, Cudart, Toolkit, product, run};
use serde_json::Value;

use crate::{data, example, module_runner, pipeline, zluda};

/// The folder of the one process that was traced into `root`.
pub struct Trace(pub PathBuf);

impl Trace {
    pub fn within(root: &Path) -> Self {
        let mut folders: Vec<_> =
            fs::read_dir(root).unwrap().map(|it| it.unwrap().path()).collect();
        assert_eq!(folders.len(), 1, "{folders:?}");
        Self(folders.remove(0))
    }

    pub fn files(&self, folder: &str) -> Vec<PathBuf> {
        let mut files: Vec<_> =
            fs::read_dir(self.0.join(folder)).unwrap().map(|it| it.unwrap().path()).collect();
        files.sort();
        files
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.0.join(name)).unwrap()
    }

    /// Asserts that for each row, some line of the log has all its parts.
    #[track_caller]
    fn expect_lines(&self, rows: &[&[&str]]) {
        let log = self.text("calls.log");
        for parts in rows {
            let has_all = |line: &str| parts.iter().all(|part| line.contains(part));
            assert!(log.lines().any(has_all), "no line has {parts:?}\n{log}");
        }
    }

    fn timed_kernels(&self) -> Vec<String> {
        let timeline: Value = serde_json::from_str(&self.text("timeline.json")).unwrap();
        let events =
            timeline["traceEvents"].as_array().unwrap().iter().filter(|it| it["ph"] == "X");
        let name = |event: &Value| {
            assert!(event["dur"].as_f64().unwrap() > 0.0 && event["ts"].is_number(), "{event}");
            event["name"].as_str().unwrap().to_owned()
        };
        events.map(name).collect()
    }
}

#[test]
fn calls_through_look_ups_and_private_tables_are_logged() {
    for (toolkit, cudart) in [(Toolkit::Cuda12, Cudart::Static), (Toolkit::Cuda13, Cudart::Shared)]
    {
        let program = Build { toolkit, ..example("vector_add") }.program(cudart, &[]);
        let folder = tempfile::tempdir().unwrap();
        run(zluda("trace").current_dir(&folder).args(["-o", "here", "--"]).arg(program))
            .expect_success();
        let trace = Trace::within(&folder.path().join("here"));
        trace.expect_lines(&[
            &["cuGetProcAddress_v2(symbol: \"cuMemAlloc\"", "= CUDA_SUCCESS"],
            &["cuDeviceGetAttribute(", "attrib: CU_DEVICE_ATTRIBUTE_WARP_SIZE", "*pi: 32"],
            &["cuMemAlloc_v2(", "bytesize: ", "*dptr: 0x"],
            &["cuLaunchKernel(", "blockDimX: 256"],
            &["HANDSHAKE[1](", "= 0"],
        ]);
        let modules = trace.files("modules");
        assert!(fs::read_to_string(&modules[0]).unwrap().contains(".entry"), "{modules:?}");
    }
}

#[test]
fn the_library_path_alone_is_enough_and_failures_are_logged() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(module_runner());
    command.env("LD_LIBRARY_PATH", product("trace")).env("ZLUDA_TRACE_DIR", folder.path());
    run(command.arg(data("mixed.ptx")).args(["first", "absent"])).expect_output(&["first: 1"]);
    let trace = Trace::within(folder.path());
    trace.expect_lines(&[&["cuModuleGetFunction(", "\"absent\"", "= CUDA_ERROR_NOT_FOUND"]]);
    assert_eq!(fs::read(&trace.files("modules")[0]).unwrap(), fs::read(data("mixed.ptx")).unwrap());
}

#[test]
fn kernels_are_timed_and_structures_decoded() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = zluda("trace");
    // Naming our own driver takes the road that NVIDIA's does.
    command.arg("--driver").arg(product("libcuda.so.1")).arg("-o").arg(folder.path());
    run(command.arg("--").arg(pipeline())).expect_success();
    let trace = Trace::within(folder.path());
    assert_eq!(trace.timed_kernels(), ["blur", "store", "sum"]);
    let table = trace.text("kernels.txt");
    let is_row = |line: &&str| line.trim_start().starts_with("1 ");
    assert_eq!(table.lines().filter(is_row).count(), 3, "{table}");
    trace.expect_lines(&[&["cuArray3DCreate_v2(", "Width: 16", "CU_AD_FORMAT_SIGNED_INT32"]]);
}

#[test]
fn a_crash_loses_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let outcome =
        run(zluda("trace").arg("-o").arg(folder.path()).arg("--").arg(pipeline()).arg("crash"));
    assert_eq!(outcome.status.signal(), Some(libc::SIGABRT), "{outcome}");
    let trace = Trace::within(folder.path());
    let log = trace.text("calls.log");
    assert!(log.trim_end().ends_with("cuCtxSynchronize() = CUDA_SUCCESS"), "{log}");
    assert_eq!(trace.timed_kernels(), ["blur"]);
}
