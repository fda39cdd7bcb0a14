//! `zluda selftest`. The conformance crate's own test runs all the cases.

use std::fs;

use harness::run;
use serde_json::Value;

use crate::{report, zluda};

#[test]
fn it_writes_a_report_from_any_folder() {
    let folder = tempfile::tempdir().unwrap();
    run(zluda("selftest").arg("popc").current_dir(&folder))
        .expect_success()
        .expect_output(&["0 failed"]);
    let report = fs::read(folder.path().join("zluda-selftest.json")).unwrap();
    let report: Value = serde_json::from_slice(&report).unwrap();
    assert!(report["passed"].as_u64() >= Some(2) && report["ok"] == true, "{report}");
    assert!(report["machine"].to_string().contains("libamdhip64"), "{report}");
}

#[test]
fn a_case_that_fails_is_named() {
    let folder = tempfile::tempdir().unwrap();
    // A worker that dies without an answer fails every compile.
    harness::write_script(&folder.path().join("worker"), "#!/bin/sh\nexit 0");
    let mut command = zluda("selftest");
    command.args(["popc", "-o", "out.json"]).current_dir(&folder);
    command.env("ZLUDA_WORKER", "./worker").env("ZLUDA_CACHE_SIZE", "0");
    let report = report(&mut command, 1);
    assert!(report["failures"][0]["instruction"].as_str().unwrap().contains("popc"), "{report}");
    assert_eq!(report["passed"], 0);
}
