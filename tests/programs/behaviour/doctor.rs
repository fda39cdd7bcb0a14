//! `zluda doctor` and `zluda setup`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use harness::run;
use serde_json::Value;

use crate::{report, zluda};

/// The first check that found a problem.
fn problem(report: &Value) -> &Value {
    let mut checks = report["checks"].as_array().unwrap().iter();
    let check = checks.find(|check| check["status"] == "problem").unwrap();
    assert!(check["cure"].as_str().is_some_and(|cure| !cure.is_empty()), "{check}");
    check
}

#[test]
fn a_working_machine_passes() {
    let hip = host::rocm::Rocm::find().unwrap().hip;
    let parts = [
        "libamdhip64",
        &format!("HIP {}.", hip.extension().unwrap().display()),
        "comgr ",
        "(gfx1100), the default",
        "right results",
        "0 problems",
    ];
    run(zluda("doctor").env("ZLUDA_DEVICE", "virtual")).expect_success().expect_output(&parts);
}

#[test]
fn a_cache_that_others_can_write_to_is_a_problem() {
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
    let report = report(zluda("doctor").env("ZLUDA_CACHE_DIR", folder.path()), 1);
    assert_eq!(problem(&report)["topic"], "cache");
}

#[test]
fn renaming_the_gpus_is_advised_against() {
    let mut doctor = zluda("doctor");
    doctor.env("ZLUDA_DEVICE", "virtual").env("HSA_OVERRIDE_GFX_VERSION", "10.3.0");
    run(&mut doctor).expect_success().expect_output(&["renames every GPU", "unset it"]);
}

#[test]
fn hidden_devices_are_a_problem() {
    let report = report(zluda("doctor").env("CUDA_VISIBLE_DEVICES", "-1"), 1);
    assert_eq!(problem(&report)["topic"], "devices");
    assert!(report.to_string().contains("CUDA_VISIBLE_DEVICES=-1"));
}

#[test]
fn a_rocm_that_does_not_load_is_a_problem() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["libamdhip64.so.6", "libamd_comgr.so.2"] {
        fs::write(folder.path().join(name), "not a library").unwrap();
    }
    let report = report(zluda("doctor").env("ZLUDA_ROCM_PATH", folder.path()), 1);
    assert!(problem(&report)["detail"].as_str().unwrap().contains("libamd_comgr.so.2"), "{report}");
}

#[test]
fn setup_says_where_it_cannot_write() {
    let file = tempfile::NamedTempFile::new().unwrap();
    run(zluda("setup").env("XDG_DATA_HOME", file.path()))
        .expect_exit(1)
        .expect_messages(&["cannot create", file.path().to_str().unwrap()]);
}
