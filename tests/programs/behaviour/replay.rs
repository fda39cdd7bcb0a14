//! Capture and replay.

use std::fs;
use std::path::Path;

use harness::run;
use serde_json::{Value, json};

use crate::trace::Trace;
use crate::{data, pipeline, report, zluda};

fn capture(pattern: &str, folder: &Path) -> Trace {
    run(zluda("trace").args(["--capture", pattern, "-o"]).arg(folder).arg("--").arg(pipeline()))
        .expect_success();
    Trace::within(folder)
}

fn edit(file: &Path, change: impl FnOnce(&mut Value)) {
    let mut capture = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    change(&mut capture);
    fs::write(file, capture.to_string()).unwrap();
}

/// It is also the proof that version 1 of the format still opens, so it is never made again.
#[test]
fn a_capture_from_an_nvidia_gpu_gives_the_same_results() {
    let report = report(zluda("replay").arg(data("capture-v1")), 0);
    let launches = report["launches"].as_array().unwrap();
    assert!(launches.iter().all(|it| it["captured_on"].as_str().unwrap().starts_with("NVIDIA H")));
    assert_eq!(
        launches.iter().map(|it| &it["kernel"]).collect::<Vec<_>>(),
        ["blur", "store", "sum"]
    );
}

#[test]
fn only_matching_launches_are_captured() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(capture("^s", folder.path()).files("captures").len(), 2);
    run(zluda("replay").arg(folder.path())).expect_success().expect_output(&["2 of 2 captures"]);
}

#[test]
fn the_first_kernel_and_offset_that_differ_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let captures = capture("", folder.path()).files("captures");
    // Half of the threads leave half of the rows, and of the sum, undone.
    edit(&captures[1], |store| store["shape"]["block"] = json!([16, 8, 1]));
    edit(&captures[2], |sum| sum["shape"]["block"] = json!([128, 1, 1]));

    let parts = ["store: first difference at offset 512 of level 0 of array 0", "1 not run"];
    run(zluda("replay").arg(folder.path())).expect_exit(1).expect_output(&parts);
    let report = report(zluda("replay").arg("--keep-going").arg(folder.path()), 1);
    let difference = |index: usize| &report["launches"][index]["difference"];
    assert!(difference(0).is_null() && difference(2)["place"] == "the variable total", "{report}");
}

#[test]
fn a_capture_that_cannot_be_read_exits_with_2() {
    let folder = tempfile::tempdir().unwrap();
    let replay = || run(zluda("replay").arg(folder.path())).expect_exit(2);
    replay().expect_messages(&["no captures"]);
    let trace = capture("sum", folder.path());
    trace.files("blobs").iter().for_each(|blob| fs::write(blob, "junk").unwrap());
    replay().expect_messages(&["is damaged"]);
    edit(&trace.files("captures")[0], |sum| sum["version"] = json!(99));
    replay().expect_messages(&["its version is 99"]);
}
