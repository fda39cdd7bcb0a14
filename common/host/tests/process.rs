//! A program that we run gives its true result, and the process that we are in does not notice it.

#![cfg(unix)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::{self, ErrorKind};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

use host::process::SpawnRequest;

/// Notices an allocation by any process that shares our memory.
struct Watchful;

static FIRST_PROCESS: AtomicU32 = AtomicU32::new(0);
static CHILD_ALLOCATED: AtomicBool = AtomicBool::new(false);

#[global_allocator]
static ALLOCATOR: Watchful = Watchful;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Watchful {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let process = std::process::id();
        let first = FIRST_PROCESS.compare_exchange(0, process, SeqCst, SeqCst);
        CHILD_ALLOCATED.fetch_or(first.is_err_and(|first| first != process), SeqCst);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn shell(script: &str) -> SpawnRequest {
    let arguments = vec!["-c".into(), script.into()];
    SpawnRequest { program: "/bin/sh".into(), arguments, ..Default::default() }
}

#[test]
fn the_program_gets_its_streams_and_variables() {
    let (output, writer) = io::pipe().unwrap();
    let request = SpawnRequest {
        variables: vec![("ADDED", Some("new")), ("PATH", Some("/changed")), ("HOME", None)],
        stdout: Some(writer.into()),
        ..shell(r#"read line || echo "$ADDED $PATH ${HOME-removed}""#)
    };
    request.run().unwrap();
    assert_eq!(io::read_to_string(output).unwrap(), "new /changed removed\n");
}

#[test]
fn every_way_to_fail_is_an_error() {
    for (script, reason) in [
        ("exit 3", "exit status: 3"),
        ("kill -KILL $$", "SIGKILL"),
        ("kill -KILL $PPID", "its parent process ended with signal: 9"),
    ] {
        let error = shell(script).run().expect_err(script).to_string();
        assert!(error.contains(reason), "{script}: {error}");
    }
    let missing = SpawnRequest { program: "/no such file".into(), ..Default::default() };
    assert_eq!(missing.run().unwrap_err().kind(), ErrorKind::NotFound);
}

#[test]
fn the_application_notices_nothing() {
    static SIGNALLED: AtomicBool = AtomicBool::new(false);
    extern "C" fn handler(_signal: i32) {
        SIGNALLED.store(true, SeqCst);
    }
    // SAFETY: the handler only stores to an atomic.
    unsafe { libc::signal(libc::SIGCHLD, handler as *const () as usize) };
    let running = std::thread::spawn(|| shell("sleep 0.2").run());
    while !running.is_finished() {
        // SAFETY: no status is asked for.
        let child = unsafe { libc::waitpid(-1, std::ptr::null_mut(), libc::WNOHANG) };
        assert_eq!((child, io::Error::last_os_error().raw_os_error()), (-1, Some(libc::ECHILD)));
        std::thread::yield_now();
    }
    running.join().unwrap().unwrap();
    assert!(!SIGNALLED.load(SeqCst));
    assert!(!CHILD_ALLOCATED.load(SeqCst));
}
