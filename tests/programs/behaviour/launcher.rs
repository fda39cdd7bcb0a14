//! `zluda -- PROGRAM`.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use harness::{Cudart, on_driver, product, run};

use crate::{data, example, vector_add};

fn launch() -> Command {
    let mut command = Command::new(product("zluda"));
    command.env_remove("LD_LIBRARY_PATH").current_dir("/").arg("--");
    command
}

#[test]
fn it_wins_over_an_rpath() {
    let decoy = harness::target("programs/decoy");
    fs::create_dir_all(&decoy).unwrap();
    run(Command::new("cc")
        .arg("-shared")
        .arg(data("decoy.c"))
        .arg("-o")
        .arg(decoy.join("libcuda.so.1")))
    .expect_success();
    let rpath = format!("-Wl,--disable-new-dtags,-rpath,{}", decoy.display());
    for cudart in Cudart::ALL {
        let program = example("vector_add").program(cudart, &[&rpath]);
        run(launch().arg(&program)).expect_success();
    }
    let program = example("vector_add").program(Cudart::Static, &[&rpath]);
    assert!(
        !run(&mut on_driver(program)).status.success(),
        "the decoy should beat LD_LIBRARY_PATH"
    );
}

#[test]
fn child_processes_get_the_driver() {
    run(launch().args(["sh", "-c", "cd /tmp && \"$0\""]).arg(vector_add())).expect_success();
}

#[test]
fn arguments_arrive_as_given() {
    let outcome = run(launch().args(["printf", "[%s]", "a b", "", "--", "--help", "é"]));
    assert_eq!(outcome.stdout, "[a b][][--][--help][é]");
}

#[test]
fn the_exit_status_is_the_programs() {
    assert_eq!(run(launch().args(["sh", "-c", "exit 42"])).status.code(), Some(42));
    assert_eq!(run(launch().args(["sh", "-c", "kill -TERM $$"])).status.signal(), Some(15));
    let missing = run(launch().arg("/no/such/program")).expect_messages(&["/no/such/program"]);
    assert_eq!(missing.status.code(), Some(127));
}

#[test]
fn signals_reach_the_program() {
    // The outer shell signals the process that it started, once the inner one has set its trap.
    let script = r#"
        "$0" -- sh -c 'trap "exit 7" USR1; : > "$0"; while :; do sleep 0.05; done' "$1" &
        while [ ! -e "$1" ]; do sleep 0.05; done
        kill -USR1 $!
        wait $!"#;
    let folder = tempfile::tempdir().unwrap();
    let outcome = run(Command::new("sh")
        .args(["-c", script])
        .arg(product("zluda"))
        .arg(folder.path().join("ready")));
    assert_eq!(outcome.status.code(), Some(7), "{outcome}");
}

#[test]
fn a_relative_library_path_works() {
    let folder = product("zluda").with_file_name("");
    run(Command::new(vector_add()).current_dir(folder).env("LD_LIBRARY_PATH", "."))
        .expect_success();
}

#[test]
fn a_cxx_runtime_that_a_plug_in_brought_does_not_disturb_rocm() {
    let folder = tempfile::tempdir().unwrap();
    let host = folder.path().join("host");
    run(Command::new("cc").arg(data("plug_in_host.c")).arg("-o").arg(&host).arg("-ldl"))
        .expect_success();
    assert_eq!(run(launch().arg(host)).expect_success().stdout, "0\n");
}
