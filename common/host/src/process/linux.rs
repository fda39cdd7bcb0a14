//! An ordinary child raises SIGCHLD, and may be what the application's `wait` returns. A child made
//! by `clone` with no exit signal does neither, until it calls `exec`. So such a child, the
//! intermediate, runs the program as a child of its own. See clone(2).
//!
//! Both children share the application's memory, because copying its page tables would be slow.
//! Either may be killed at any point, so they only make system calls: they never allocate, take a
//! lock or panic. All that they need is prepared in a [`Plan`].

use std::ffi::{CString, OsString, c_char, c_int, c_void};
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

use super::SpawnRequest;

const STACK_BYTES: usize = 64 << 10;

/// The caller is suspended until the child ends or calls `exec`.
const SHARE_AND_SUSPEND: c_int = libc::CLONE_VM | libc::CLONE_VFORK;

/// A null-terminated array of C strings, as `execve` takes.
struct StringArray {
    _strings: Vec<CString>,
    pointers: Vec<*const c_char>,
}

impl StringArray {
    fn new(texts: impl Iterator<Item = OsString>) -> io::Result<Self> {
        let strings: Vec<_> =
            texts.map(|text| CString::new(text.into_vec())).collect::<Result<_, _>>()?;
        let pointers = strings.iter().map(|string| string.as_ptr()).chain([null()]).collect();
        Ok(Self { _strings: strings, pointers })
    }
}

struct Stack {
    _memory: Vec<u128>,
    top: *mut c_void,
}

impl Stack {
    fn new() -> Self {
        let mut memory = Vec::with_capacity(STACK_BYTES / size_of::<u128>());
        let top = memory.spare_capacity_mut().as_mut_ptr_range().end.cast();
        Self { _memory: memory, top }
    }
}

struct Plan {
    /// The first is the program's path.
    arguments: StringArray,
    environment: StringArray,
    /// Standard input, output and error.
    streams: [RawFd; 3],
    intermediate_stack: Stack,
    program_stack: Stack,
    /// The `errno` of a call that failed in either child, or 0.
    error: AtomicI32,
    /// How the program ended, in the form that `wait` gives.
    status: AtomicI32,
}

impl Plan {
    /// Also returns the streams, which must stay open until the intermediate has started.
    fn new(request: SpawnRequest) -> io::Result<(Box<Self>, [OwnedFd; 3])> {
        let SpawnRequest { program, arguments, variables, stdin, stdout, stderr } = request;
        let streams = [prepare_stream(stdin)?, prepare_stream(stdout)?, prepare_stream(stderr)?];
        let is_changed = |name: &OsString| variables.iter().any(|(changed, _)| name == changed);
        let inherited = std::env::vars_os().filter(|(name, _)| !is_changed(name));
        let added =
            variables.iter().filter_map(|&(name, value)| Some((name.into(), value?.into())));
        let assignments = inherited
            .chain(added)
            .map(|(name, value)| OsString::from_iter([name, "=".into(), value]));
        let plan = Self {
            arguments: StringArray::new([program.into()].into_iter().chain(arguments))?,
            environment: StringArray::new(assignments)?,
            streams: streams.each_ref().map(AsRawFd::as_raw_fd),
            intermediate_stack: Stack::new(),
            program_stack: Stack::new(),
            error: AtomicI32::new(0),
            status: AtomicI32::new(0),
        };
        Ok((Box::new(plan), streams))
    }

    fn as_argument(&self) -> *mut c_void {
        std::ptr::from_ref(self).cast_mut().cast()
    }

    /// Records why the last system call failed, and gives the child's exit status.
    fn fail(&self) -> c_int {
        self.error.store(io::Error::last_os_error().raw_os_error().unwrap_or(libc::EIO), SeqCst);
        0
    }
}

/// A stream may have a standard stream's number, if the application has closed that. A copy never
/// has, so moving one stream into place cannot close another.
fn prepare_stream(stream: Option<OwnedFd>) -> io::Result<OwnedFd> {
    let null_device = || File::options().read(true).write(true).open("/dev/null").map(Into::into);
    stream.map_or_else(null_device, Ok)?.try_clone()
}

pub fn status(request: SpawnRequest) -> io::Result<ExitStatus> {
    let (plan, _streams) = Plan::new(request)?;
    let outcome = with_signals_blocked(|| {
        let stack = plan.intermediate_stack.top;
        // SAFETY: the child has a stack of its own, and ends before this thread goes on.
        let child =
            unsafe { libc::clone(intermediate, stack, SHARE_AND_SUSPEND, plan.as_argument()) };
        wait_for(child).ok_or_else(io::Error::last_os_error)
    });
    let intermediate = ExitStatus::from_raw(outcome?);
    if !intermediate.success() {
        // Its own child may not have reached `exec`, and would then still be using the plan.
        Box::leak(plan);
        return Err(io::Error::other(format!("its parent process ended with {intermediate}")));
    }
    match plan.error.load(SeqCst) {
        0 => Ok(ExitStatus::from_raw(plan.status.load(SeqCst))),
        error => Err(io::Error::from_raw_os_error(error)),
    }
}

/// Children inherit the mask, so none of the application's handlers runs in them.
fn with_signals_blocked<T>(work: impl FnOnce() -> T) -> T {
    let mut all = MaybeUninit::uninit();
    let mut previous = MaybeUninit::uninit();
    // SAFETY: each set is filled before it is read. With valid arguments, these calls cannot fail.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), previous.as_mut_ptr());
        let result = work();
        libc::pthread_sigmask(libc::SIG_SETMASK, previous.as_ptr(), null_mut());
        result
    }
}

/// Takes the result of `clone`. Returns the child's status, or `None` with the reason in `errno`.
fn wait_for(child: libc::pid_t) -> Option<c_int> {
    if child == -1 {
        return None;
    }
    let mut status: c_int = 0;
    let usage = null_mut::<libc::rusage>();
    // SAFETY: `status` is a live integer. The C library's `waitpid` is avoided because it would act
    // on a request to cancel the application's thread.
    let waited =
        unsafe { libc::syscall(libc::SYS_wait4, child, &raw mut status, libc::__WALL, usage) };
    (waited != -1).then_some(status)
}

extern "C" fn intermediate(plan: *mut c_void) -> c_int {
    // SAFETY: the argument is the plan, and the child has a stack of its own. The signal's action is
    // this process's own copy; if it stayed ignored, there would be no status to wait for.
    let (plan, child) = unsafe {
        let plan = &*plan.cast::<Plan>();
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        let flags = SHARE_AND_SUSPEND | libc::SIGCHLD;
        (plan, libc::clone(become_program, plan.program_stack.top, flags, plan.as_argument()))
    };
    let Some(status) = wait_for(child) else { return plan.fail() };
    plan.status.store(status, SeqCst);
    0
}

extern "C" fn become_program(plan: *mut c_void) -> c_int {
    // SAFETY: the argument is the plan, whose descriptors are open and whose arrays end in null.
    unsafe {
        let plan = &*plan.cast::<Plan>();
        for (&stream, number) in plan.streams.iter().zip(0..3) {
            if libc::dup2(stream, number) == -1 {
                return plan.fail();
            }
        }
        let arguments = plan.arguments.pointers.as_ptr();
        libc::execve(*arguments, arguments, plan.environment.pointers.as_ptr());
        plan.fail()
    }
}
