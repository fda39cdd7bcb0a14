//! An ordinary child raises SIGCHLD, and may be what the application's `wait` returns. A child made
//! by `clone` with no exit signal does neither, until it calls `exec`. So such a child runs the
//! command as a child of its own.

use std::ffi::{c_int, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::process::Command;
use std::ptr::null_mut;

const STACK_BYTES: usize = 256 << 10;

struct Errand<'a> {
    command: &'a mut Command,
    result: io::Result<()>,
}

/// Waits for the command, and fails if it does. It starts with every signal blocked.
pub fn run(command: &mut Command) -> io::Result<()> {
    let mut errand = Errand { command, result: Ok(()) };
    let mut stack = Box::<[u128]>::new_uninit_slice(STACK_BYTES / size_of::<u128>());
    let [mut all, mut theirs] = [MaybeUninit::uninit(); 2];
    // SAFETY: the child has a stack of its own, and this thread sleeps until the child has ended, so
    // the errand and the thread's own data have one user at a time. With all signals blocked, none
    // of the application's handlers runs in the child.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), theirs.as_mut_ptr());
        let (top, flags) = (stack.as_mut_ptr_range().end, libc::CLONE_VM | libc::CLONE_VFORK);
        match libc::clone(go_between, top.cast(), flags, (&raw mut errand).cast()) {
            -1 => errand.result = Err(io::Error::last_os_error()),
            child => _ = libc::waitpid(child, null_mut(), libc::__WCLONE),
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, theirs.as_ptr(), null_mut());
    }
    errand.result
}

extern "C" fn go_between(errand: *mut c_void) -> c_int {
    // SAFETY: `run` passes its errand. The signal's action is this process's own copy, and if it
    // were ignored there would be no status.
    let errand = unsafe {
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        &mut *errand.cast::<Errand>()
    };
    errand.result = super::run_as_child(errand.command);
    0
}
