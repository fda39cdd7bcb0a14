//! Our driver against the recordings, and the cases against the instruction table.

use std::collections::BTreeSet;

use harness::{on_driver, run};
use selftest::{Side, Suite};

#[test]
fn every_case_gives_nvidias_results() {
    let status = on_driver(env!("CARGO_BIN_EXE_conformance")).arg("check").status().unwrap();
    assert!(status.success());
}

#[test]
fn only_an_nvidia_gpu_can_record() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["cases", "recordings"] {
        std::fs::create_dir(folder.path().join(name)).unwrap();
    }
    std::fs::write(folder.path().join("cases/one.cases"), "not.b32 >b32, <b32;").unwrap();
    let outcome = run(on_driver(env!("CARGO_BIN_EXE_conformance"))
        .args(["record", "one", "--folder"])
        .arg(folder.path()));
    assert!(outcome.stdout.contains("only an NVIDIA GPU can record"), "{outcome}");
    assert!(!folder.path().join("recordings/one.bin").exists());
}

#[test]
fn every_accepted_opcode_and_modifier_has_a_recorded_case() {
    let mut covered = BTreeSet::new();
    for suite in Suite::all(selftest::folder()).unwrap() {
        for (case, _) in
            suite.expectations().unwrap().iter().filter(|(_, results)| results.is_some())
        {
            let source = ptx::Source { name: case.name.clone(), text: case.ptx(Side::Check) };
            covered.extend(ptx::support::used(&source).unwrap_or_else(|error| panic!("{error}")));
        }
    }
    let missing: Vec<_> = ptx::support::accepted().difference(&covered).cloned().collect();
    assert!(missing.is_empty(), "no case uses {}", missing.join(" "));
}

#[test]
fn every_suite_is_built_in() {
    let names = |suites: Vec<Suite>| suites.into_iter().map(|suite| suite.name).collect::<Vec<_>>();
    assert_eq!(names(Suite::built_in().unwrap()), names(Suite::all(selftest::folder()).unwrap()));
}
