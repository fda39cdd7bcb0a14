//! Programs get our DLLs, however they are started and however they ask.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use harness::{run, target};

use crate::scene::{Driver, ROOT, expect_passes, windows_path};

#[test]
#[ignore = "needs Wine"]
fn a_program_runs_both_ways_despite_a_decoy() {
    let alone = run(Driver::Windows.wine(&ROOT.join("programs")).arg("program.exe"));
    assert!(!alone.status.success(), "the decoy should win without zluda.exe\n{alone}");
    for driver in [Driver::Windows, Driver::Bridge] {
        let outcome = expect_passes(run(&mut driver.zluda(&["--", ".\\program.exe"])), 1);
        assert!(
            outcome.stdout.contains("kernel") && !outcome.stderr.contains("cannot"),
            "{outcome}"
        );
    }
}

#[test]
#[ignore = "needs Wine"]
fn children_inherit_the_redirection() {
    for driver in [Driver::Windows, Driver::Bridge] {
        expect_passes(run(&mut driver.zluda(&["--", ".\\helper.exe", "spawn", "program.exe"])), 3);
    }
    expect_passes(run(&mut Driver::Windows.zluda(&["--", "cmd", "/c", "helper", "loads"])), 1);
}

#[test]
#[ignore = "needs Wine"]
fn copying_the_dlls_beside_a_program_works() {
    for (driver, files) in [
        (Driver::Windows, &["nvcuda.dll", "zluda-worker.exe"][..]),
        (Driver::Bridge, &["nvcuda.dll"]),
    ] {
        let folder = tempfile::tempdir_in(&*ROOT).unwrap();
        for file in files
            .iter()
            .map(|file| driver.folder().join(file))
            .chain([ROOT.join("programs/program.exe")])
        {
            fs::hard_link(&file, folder.path().join(file.file_name().unwrap())).unwrap();
        }
        expect_passes(run(driver.wine(folder.path()).arg("program.exe")), 1);
    }
}

#[test]
#[ignore = "needs Wine"]
fn every_form_of_load_library_gets_our_dll() {
    expect_passes(run(&mut Driver::Windows.zluda(&["--", ".\\helper.exe", "loads"])), 1);
}

#[test]
#[ignore = "needs Wine"]
fn nvapi_nvml_and_cublas_answer() {
    expect_passes(run(&mut Driver::Windows.zluda(&["--", ".\\helper.exe", "libraries"])), 1);
    expect_passes(run(&mut Driver::Windows.zluda(&["--", ".\\helper.exe", "nvapi"])), 1);
}

#[test]
#[ignore = "needs Wine"]
fn the_tracer_logs_a_windows_program() {
    let outcome =
        run(&mut Driver::Windows.zluda(&["trace", "-o", "trace", "--", ".\\program.exe"]));
    expect_passes(outcome, 1);
    let folder = fs::read_dir(ROOT.join("programs/trace")).unwrap().next().unwrap().unwrap();
    let log = fs::read_to_string(folder.path().join("calls.log")).unwrap();
    assert!(log.contains("cuLaunchKernel") && log.contains("\"twice\""), "{log}");
}

#[test]
#[ignore = "needs Wine"]
fn arguments_and_exit_codes_pass_through() {
    let words =
        ["two words", "", "a\"quote", "back\\slash\\", "ends in\\", "--", "\u{17c}\u{65e5}"];
    let outcome = run(Driver::Windows.zluda(&["--", ".\\helper.exe", "42"]).args(words));
    let expected = words.map(|word| format!("<{word}>")).concat();
    assert_eq!((outcome.status.code(), &outcome.stdout), (Some(42), &expected), "{outcome}");

    // Linux would keep only eight bits of the code.
    let line =
        format!("\"{}\" -- .\\helper.exe 70000", windows_path(&target("windows/zluda/zluda.exe")));
    let outcome =
        run(Driver::Windows.wine(&ROOT.join("programs")).args(["helper.exe", "spawn", &line]));
    assert!(outcome.stdout.contains("error 70000"), "{outcome}");
    let missing = run(&mut Driver::Windows.zluda(&["--", "absent.exe"]));
    assert_eq!(missing.expect_messages(&["cannot run absent.exe"]).status.code(), Some(127));
}

#[test]
#[ignore = "needs Wine"]
fn ctrl_c_is_the_programs_to_handle() {
    let mut zluda = Driver::Windows.zluda(&["--", ".\\helper.exe", "wait"]);
    let mut zluda = zluda.process_group(0).stdout(Stdio::piped()).spawn().unwrap();
    let mut line = String::new();
    BufReader::new(zluda.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    // SAFETY: takes no pointers. The group is the one just made, and gets what a terminal would send.
    unsafe { libc::killpg(zluda.id() as i32, libc::SIGINT) };
    assert_eq!((line.trim(), zluda.wait().unwrap().code()), ("waiting", Some(7)));
}
