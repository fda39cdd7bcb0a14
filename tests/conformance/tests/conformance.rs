//! Our driver against the recordings, and the cases against the instruction table.

use std::collections::BTreeSet;

use harness::{on_driver, run};
use ptx::interface::KernelId;
use selftest::{Side, Suite};

fn check(arguments: impl IntoIterator<Item = impl AsRef<std::ffi::OsStr>>) {
    let mut command = on_driver(env!("CARGO_BIN_EXE_conformance"));
    assert!(command.arg("check").args(arguments).status().unwrap().success());
}

#[test]
fn every_case_gives_nvidias_results() {
    check(["--except", "random:"]);
}

/// For chips on which the whole would take too long.
#[test]
fn a_few_cases_give_nvidias_results() {
    check(["div.rz.f32", "fma.rm.f32", "m16n8k8.row.col.f32.f16", "tex.2d.v4.f32"]);
}

#[test]
fn the_first_random_programs_give_nvidias_results() {
    check((0..20).map(|seed| format!("random:{seed}[")));
}

#[test]
#[ignore = "takes minutes; `cargo xtask test --full` runs it"]
fn every_random_program_gives_nvidias_results() {
    check(["random:"]);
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

/// The cases hold every instruction, so this covers every operation of the IR too.
#[test]
fn the_ir_of_every_case_is_valid_and_reads_back_after_every_pass() {
    let targets = ["gfx1100", "gfx1010", "gfx90a", "gfx1201", "gfx942"]
        .map(|name| ptx::Target::parse(name).unwrap());
    for suite in Suite::all(selftest::folder()).unwrap() {
        let expectations = suite.expectations().unwrap();
        let valid = expectations.iter().filter(|(_, results)| results.is_some());
        for ((case, _), target) in valid.zip(targets.iter().cycle()) {
            let source = ptx::Source { name: case.name.clone(), text: case.ptx(Side::Check) };
            let program = ptx::Program::new(vec![source]).unwrap();
            let options = ptx::Options { target, data_layout: "", variant: Default::default() };
            let mut previous = String::new();
            let mut read_back = |step, ir: &dyn std::fmt::Display| {
                let text = ir.to_string();
                if text != previous {
                    let again = ptx::run_passes(&text, &[], target);
                    assert_eq!(again.as_ref(), Ok(&text), "{} after {step}", case.name);
                }
                previous = text;
            };
            let result = program.translate_observed(KernelId(0), &options, &mut read_back);
            result.unwrap_or_else(|error| panic!("{error}"));
        }
    }
}

#[test]
fn every_suite_is_built_in() {
    let names = |suites: Vec<Suite>| suites.into_iter().map(|suite| suite.name).collect::<Vec<_>>();
    assert_eq!(names(Suite::built_in().unwrap()), names(Suite::all(selftest::folder()).unwrap()));
}
