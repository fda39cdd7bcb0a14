//! The Linux package and an installed copy work on their own, wherever they are.

use std::fs;
use std::path::Path;
use std::process::Command;

use harness::{Build, Cudart, Toolkit, run};

fn xtask() -> Command {
    Command::new(env!("CARGO_BIN_EXE_xtask"))
}

fn expect_it_works(command: &Path, folder: &Path) {
    let example = Build::new(harness::source("examples/vector_add.cu"), Toolkit::Cuda12);
    let zluda = || {
        let mut zluda = Command::new(command);
        zluda.env_remove("LD_LIBRARY_PATH").env("ZLUDA_CACHE_SIZE", "0").current_dir("/");
        zluda
    };
    let outcome =
        run(zluda().env("LD_DEBUG", "files").arg("--").arg(example.program(Cudart::Static, &[])));
    let built = harness::target("release");
    assert!(!outcome.stderr.contains(built.to_str().unwrap()), "{outcome}");
    outcome.expect_success().expect_messages(&[folder.join("libcuda.so.1").to_str().unwrap()]);
    run(zluda().arg("doctor")).expect_success();
    let times = run(zluda().args(["bench", "--json", "deposit"])).expect_success().stdout;
    let kernel = &serde_json::from_str::<serde_json::Value>(&times).unwrap()["kernels"][0];
    assert!(kernel["results_agree"] == true && kernel["ratio"].as_f64() > Some(0.0), "{times}");
}

#[test]
fn the_archive_runs_from_a_path_with_spaces() {
    let folder = tempfile::TempDir::with_prefix("a b ").unwrap();
    let written = run(xtask().args(["dist", "linux"])).expect_success().stdout;
    let archive = written.trim().strip_prefix("Wrote ").unwrap();
    run(Command::new("tar").args(["xzf", archive]).current_dir(&folder)).expect_success();
    let top: Vec<_> = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(top.len(), 1);
    expect_it_works(&top[0].join("zluda"), &top[0]);
}

#[test]
fn installing_twice_leaves_a_working_command() {
    let prefix = tempfile::TempDir::with_prefix("a b ").unwrap();
    for _ in 0..2 {
        run(xtask().args(["install", "--prefix"]).arg(prefix.path())).expect_success();
    }
    expect_it_works(&prefix.path().join("bin/zluda"), &prefix.path().join("lib/zluda"));
}
