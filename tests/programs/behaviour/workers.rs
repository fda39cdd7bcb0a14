//! Whatever happens to a compile worker, the program gets its kernel or an error.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;

use harness::{Build, Cudart, Toolkit, run};

use crate::data;
use crate::scene::{FAULT_LIBRARY, REAL_WORKER, Scene, as_it_is};

/// What demanding_host prints: 0.7, 1 + 2^-30 and twice a denormal, to nearest.
const RESULTS: &str = "3f333333 3f800000 6\n";

/// Detaches like a worker, takes the start of a request, and dies without an answer.
const DIES: &str = "exec 3<&0; head -c 1 <&3 >/dev/null & exit 0";

fn demanding_host() -> PathBuf {
    Build::new(data("demanding_host.cu"), Toolkit::Cuda12).program(Cudart::Static, &["-lcuda"])
}

/// Real workers, of which those that `starts` matches meet a fault while comgr writes a code object.
fn faulty(starts: &str, signal: Option<i32>) -> Scene {
    let signal = signal.map(|number| format!("FAULT_SIGNAL={number}")).unwrap_or_default();
    let fault = format!("LD_PRELOAD='{}' FAULT_PATH=.bc {signal}", FAULT_LIBRARY.display());
    Scene::with_worker(&format!("case $start in {starts}) export {fault};; esac\n{REAL_WORKER}"))
}

#[test]
fn kernels_compile_on_first_use_and_only_once() {
    let scene = Scene::new();
    let is_code = |file: &&PathBuf| fs::read(file).unwrap().starts_with(b"\x7fELF");
    let code_objects = || scene.files("cache/v1").iter().filter(is_code).count();
    for _cold_then_warm in 0..2 {
        scene.expect_first_runs(as_it_is);
        assert_eq!((scene.starts(), code_objects()), (1, 1));
    }
    assert_eq!(run(&mut scene.launch(&["first", "last"])).stdout, "first: 1\nlast: 7\n");
    assert_eq!((scene.starts(), code_objects()), (2, 2));
    scene.expect_no_trace_of_workers();
}

#[test]
fn a_crash_a_kill_or_a_hang_costs_a_retry() {
    for (signal, reason) in
        [(libc::SIGSEGV, "SIGSEGV"), (libc::SIGKILL, "SIGKILL"), (libc::SIGSTOP, "took over 5s")]
    {
        let scene = faulty("2", Some(signal));
        // The first worker finds the data layout, which the cache then has.
        scene.expect_first_runs(as_it_is);
        let mut host = scene.command(demanding_host());
        let outcome = run(host.arg("signals").env("ZLUDA_COMPILE_TIMEOUT", "5"));
        assert_eq!((outcome.stdout.as_str(), scene.starts()), (RESULTS, 3), "{outcome}");
        outcome.expect_messages(&["kernel k", reason, "less optimisation"]);
        scene.expect_no_trace_of_workers();
    }
}

#[test]
fn workers_that_always_die_give_an_error_and_the_ir() {
    let scene = Scene::with_worker(&format!("if [ $start != 1 ]; then {DIES}; fi\n{REAL_WORKER}"));
    scene.expect_first_runs(as_it_is);
    let outcome = run(&mut scene.launch(&["last", "first"])).expect_success();
    assert_eq!(outcome.stdout, "last: CUDA_ERROR_INVALID_PTX\nfirst: 1\n");
    let saved =
        outcome.stderr.lines().find_map(|line| line.strip_prefix("The LLVM IR is in ")).unwrap();
    assert!(fs::read_to_string(saved).unwrap().contains("amdgpu_kernel"));

    // Writing to a worker that has gone raises no SIGPIPE.
    let scene = Scene::with_worker("exit 0");
    let outcome = run(scene.command(demanding_host()).arg("signals")).expect_success();
    assert_eq!(outcome.stdout, "failed\n");
}

#[test]
fn a_temporary_folder_that_fills_up_is_an_error_until_it_has_room() {
    let scene = faulty("[23]", None);
    scene.expect_first_runs(as_it_is);
    let outcome = run(&mut scene.launch(&["last"])).expect_success();
    assert_eq!(outcome.stdout, "last: CUDA_ERROR_INVALID_PTX\n", "{outcome}");
    outcome.expect_messages(&["No space left"]);
    harness::write_script(&scene.path("worker.starts"), "\n\n\n");
    assert_eq!(run(&mut scene.launch(&["last"])).stdout, "last: 7\n");
}

#[test]
fn a_temporary_folder_that_is_full_or_missing_is_not_used() {
    let full = format!("LD_PRELOAD='{}' FAULT_PATH=\"$TMPDIR\"", FAULT_LIBRARY.display());
    for setting in [&full, "TMPDIR=/nowhere"] {
        let scene = Scene::with_worker(&format!("export {setting}\n{REAL_WORKER}"));
        let outcome = scene.expect_first_runs(as_it_is);
        assert!(scene.starts() == 1 && !outcome.stderr.contains("cannot"), "{outcome}");
    }
}

#[test]
fn hip_is_not_started_without_a_temporary_folder() {
    let outcome = run(Scene::new().launch(&["first"]).env("TMPDIR", "/nowhere")).expect_success();
    outcome
        .expect_output(&["CUDA_ERROR_OPERATING_SYSTEM"])
        .expect_messages(&["/nowhere", "TMPDIR"]);
}

#[test]
fn without_a_worker_the_program_compiles_for_itself() {
    let outcome = Scene::with_worker("exit 1").expect_first_runs(as_it_is);
    outcome.expect_messages(&["cannot start zluda-worker"]);
}

#[test]
fn the_programs_habits_and_ours_leave_each_other_alone() {
    for habit in ["signals", "ignores-children", "float-modes", "small-stack", "cancels"] {
        let scene = Scene::new();
        let outcome = run(scene.command(demanding_host()).arg(habit)).expect_success();
        assert_eq!((outcome.stdout.as_str(), scene.starts()), (RESULTS, 1), "{outcome}");
    }
}

#[test]
fn descriptors_that_the_program_takes_over_are_left_alone() {
    let scene = Scene::new();
    let outcome = run(scene.command(demanding_host()).arg("closes-descriptors")).expect_success();
    assert_eq!((outcome.stdout.clone(), scene.starts()), (RESULTS.repeat(2), 2), "{outcome}");
}

#[test]
fn a_temporary_folder_may_have_a_percent_sign() {
    let scene = Scene::new();
    fs::create_dir(scene.path("100%")).unwrap();
    let outcome = run(scene.launch(&["first"]).env("TMPDIR", scene.path("100%"))).expect_success();
    assert_eq!((outcome.stdout.as_str(), scene.starts()), ("first: 1\n", 1), "{outcome}");
}

#[test]
fn workers_end_with_a_killed_program_though_its_child_lives() {
    let scene = Scene::new();
    let mut host = scene.command(demanding_host());
    let outcome = run(host.arg("killed-after-fork").arg(scene.path("tmp")));
    assert_eq!((outcome.stdout.as_str(), outcome.status.signal()), (RESULTS, Some(libc::SIGKILL)));
    scene.expect_no_trace_of_workers();
}
