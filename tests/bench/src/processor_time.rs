//! The processor time of a program together with its compile workers.

use std::process::Command;

use anyhow::{Result, ensure};
use harness::Outcome;

fn seconds_of_children() -> f64 {
    // SAFETY: zeroes are a valid result, which the call then fills in.
    let usage = unsafe {
        let mut usage = std::mem::zeroed::<libc::rusage>();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime]
        .iter()
        .map(|it| it.tv_sec as f64 + it.tv_usec as f64 / 1e6)
        .sum()
}

/// Runs a command that must succeed. Workers leave their parent, so this process adopts them.
pub fn of(command: &mut Command) -> Result<(f64, Outcome)> {
    // SAFETY: the call takes no pointers.
    ensure!(unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1) } == 0, "cannot adopt workers");
    let before = seconds_of_children();
    let outcome = harness::run(command).expect_success();
    // SAFETY: the status may be null.
    while unsafe { libc::wait(std::ptr::null_mut()) } > 0 {}
    Ok((seconds_of_children() - before, outcome))
}
