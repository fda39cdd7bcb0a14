//! Windows functions that Linux code can call.
//!
//! Each distinct function gets one of a fixed set of thunks. A Linux library's own threads are
//! unknown to Wine, and Windows code must not run on them. So a thunk passes the call down a pipe to
//! one Windows thread, and until then uses nothing of Windows: no heap, no thread-local, no lock.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::{Library, call};

/// Which thread makes a callback.
#[derive(Clone, Copy, PartialEq)]
pub enum Caller {
    /// The Windows thread that is calling the library.
    Program,
    Library,
}

type Thunk = unsafe extern "sysv64" fn(usize, usize, usize) -> usize;

macro_rules! thunks {
    ($($digit:literal)*) => { thunks!(@rows [$($digit)*] $($digit)*) };
    (@rows $columns:tt $($row:literal)*) => { [$(thunks!(@row $row $columns)),*] };
    (@row $row:literal [$($column:literal)*]) => { [$(thunk::<{ $row * 32 + $column }> as Thunk),*] };
}

static THUNKS: [[Thunk; 32]; 32] =
    thunks!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);
static FUNCTIONS: [OnceLock<(usize, Caller)>; 32 * 32] = [const { OnceLock::new() }; _];
static RELAY: OnceLock<Option<Relay>> = OnceLock::new();

struct Relay {
    pipe: [c_int; 2],
    /// The `pthread_t` that runs the callbacks.
    thread: AtomicUsize,
    read: usize,
    write: usize,
    sem_wait: usize,
    sem_post: usize,
    pthread_self: usize,
}

struct Job {
    function: usize,
    arguments: [usize; 3],
    result: usize,
    /// A `sem_t`, which starts as zeroes.
    done: [u64; 4],
}

impl Job {
    /// # Safety
    /// The function must be a callback that expects these arguments.
    unsafe fn run(&mut self) {
        let [a, b, c] = self.arguments;
        // SAFETY: the caller's promise. A function ignores arguments that it lacks.
        self.result = unsafe {
            std::mem::transmute::<usize, extern "C" fn(usize, usize, usize) -> usize>(self.function)(
                a, b, c,
            )
        };
    }
}

impl Relay {
    fn start() -> Option<Self> {
        const O_CLOEXEC: c_int = 0o2000000;
        // SAFETY: the library is already loaded. Before glibc 2.34 it held the semaphores.
        let libc = unsafe { Library::open("libpthread.so.0") }.ok()?;
        let mut pipe = [0; 2];
        // SAFETY: this is the signature of pipe2.
        (unsafe { call!(libc.symbol("pipe2")?, (&mut pipe => &mut [c_int; 2], O_CLOEXEC => c_int) -> c_int) } == 0).then_some(())?;
        std::thread::Builder::new().spawn(|| RELAY.wait().as_ref().map(Self::serve)).ok()?;
        Some(Self {
            pipe,
            thread: AtomicUsize::new(0),
            read: libc.symbol("read")?,
            write: libc.symbol("write")?,
            sem_wait: libc.symbol("sem_wait")?,
            sem_post: libc.symbol("sem_post")?,
            pthread_self: libc.symbol("pthread_self")?,
        })
    }

    fn serve(&self) {
        let mut job = std::ptr::null_mut::<Job>();
        // SAFETY: these are the C library's signatures, and a job's sender waits until it is posted.
        unsafe {
            self.thread.store(call!(self.pthread_self, () -> usize), Relaxed);
            loop {
                if call!(self.read, (self.pipe[0] => c_int, &mut job => &mut *mut Job, 8 => usize) -> isize)
                    == 8
                {
                    (*job).run();
                    call!(self.sem_post, (&raw mut (*job).done => *mut [u64; 4]) -> c_int);
                }
            }
        }
    }

    /// # Safety
    /// `job` must be live, and fit for [`Job::run`].
    unsafe fn run(&self, job: *mut Job) {
        // SAFETY: these are the C library's signatures, and the job outlives the wait. A signal may
        // interrupt either call.
        unsafe {
            if call!(self.pthread_self, () -> usize) == self.thread.load(Relaxed) {
                return (*job).run();
            }
            while call!(self.write, (self.pipe[1] => c_int, &job => &*mut Job, 8 => usize) -> isize)
                != 8
            {}
            while call!(self.sem_wait, (&raw mut (*job).done => *mut [u64; 4]) -> c_int) != 0 {}
        }
    }
}

unsafe extern "sysv64" fn thunk<const NUMBER: usize>(a: usize, b: usize, c: usize) -> usize {
    // SAFETY: the Linux library passes the arguments that the callback expects.
    unsafe { dispatch(a, b, c, NUMBER) }
}

/// # Safety
/// The arguments must suit the function that this thunk stands for.
#[inline(never)]
unsafe extern "sysv64" fn dispatch(a: usize, b: usize, c: usize, number: usize) -> usize {
    let Some(&(function, caller)) = FUNCTIONS[number].get() else { return 0 };
    let mut job = Job { function, arguments: [a, b, c], result: 0, done: [0; 4] };
    // SAFETY: the caller's promise.
    unsafe {
        match RELAY.get() {
            Some(Some(relay)) if caller == Caller::Library => relay.run(&mut job),
            _ => job.run(),
        }
    }
    job.result
}

/// What to give Linux code for a Windows function of up to three integer arguments. Null stays null.
/// `None` once 1,024 functions have been given.
pub fn for_linux(function: usize, caller: Caller) -> Option<usize> {
    if function == 0 {
        return Some(0);
    }
    if caller == Caller::Library {
        RELAY.get_or_init(Relay::start).as_ref()?;
    }
    let wanted = (function, caller);
    let number = FUNCTIONS.iter().position(|slot| *slot.get_or_init(|| wanted) == wanted)?;
    Some(THUNKS.as_flattened()[number] as usize)
}

/// The Windows function that a thunk stands for. Any other address stays as it is.
pub fn original(address: usize) -> usize {
    let number = THUNKS.as_flattened().iter().position(|&thunk| thunk as usize == address);
    number.and_then(|number| FUNCTIONS[number].get()).map_or(address, |&(function, _)| function)
}
