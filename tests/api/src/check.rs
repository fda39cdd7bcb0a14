//! Checks that report a mismatch and go on.

use std::fmt::{Debug, Display};
use std::panic::Location;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr};

use cuda_types::{CUDA_SUCCESS, CUresult, c_int};

pub const CRASHED: &str = "in or after this call";

static FAILED: AtomicBool = AtomicBool::new(false);
static LAST_CALL: AtomicPtr<Location> = AtomicPtr::new(std::ptr::null_mut());

fn fail(place: &Location, message: impl Display) {
    println!("{}:{}: {message}", place.file(), place.line());
    FAILED.store(true, Relaxed);
}

pub fn has_failed() -> bool {
    FAILED.load(Relaxed)
}

/// Ends the case's process.
pub fn finish() -> ! {
    crate::print_calls();
    std::process::exit(has_failed().into())
}

/// A call's result. Dropping it checks for success, unless [`Self::is`] has said otherwise.
pub struct Status {
    function: &'static str,
    code: CUresult,
    expected: CUresult,
    place: &'static Location<'static>,
}

impl Status {
    #[track_caller]
    pub fn new(function: &'static str, code: CUresult) -> Self {
        Self { function, code, expected: CUDA_SUCCESS, place: Location::caller() }
    }

    pub fn is(mut self, expected: CUresult) {
        self.expected = expected;
    }

    /// Leaves the judgement to the caller.
    pub fn code(mut self) -> CUresult {
        self.expected = self.code;
        self.code
    }
}

impl Drop for Status {
    fn drop(&mut self) {
        let Self { function, code, expected, place } = *self;
        if code != expected {
            fail(place, format_args!("{function} returned {code}, not {expected}"));
        }
    }
}

/// The result that a call stores.
pub fn get<T: Default>(call: impl FnOnce(*mut T) -> Status) -> T {
    let mut value = T::default();
    call(&mut value);
    value
}

/// Somewhere for a result that the call should not produce.
pub fn sink<T: Default>() -> *mut T {
    Box::into_raw(Box::default())
}

#[track_caller]
pub fn same<T: PartialEq + Debug>(actual: T, expected: T) {
    if actual != expected {
        fail(
            Location::caller(),
            format_args!(
                "got {:.300}, not {:.300}",
                format!("{actual:?}"),
                format!("{expected:?}")
            ),
        );
    }
}

#[track_caller]
pub fn holds(condition: bool) {
    same(condition, true);
}

pub fn entering(place: &'static Location<'static>) {
    LAST_CALL.store(std::ptr::from_ref(place).cast_mut(), Relaxed);
}

/// Makes a crash, or a case that outlasts API_SUITE_SECONDS, say which call it was in.
pub fn report_crashes() {
    extern "C" fn report(signal: c_int) {
        // SAFETY: the pointer is null or a static location.
        if let Some(place) = unsafe { LAST_CALL.load(Relaxed).as_ref() } {
            fail(place, format_args!("signal {signal} {CRASHED}"));
        }
        eprintln!("{}", std::backtrace::Backtrace::force_capture());
        // SAFETY: ends the process.
        unsafe { libc::_exit(1) }
    }
    // SAFETY: the handler does not return.
    unsafe {
        for signal in [libc::SIGSEGV, libc::SIGABRT, libc::SIGALRM] {
            libc::signal(signal, report as *const () as libc::sighandler_t);
        }
    }
    restart_clock();
}

pub fn restart_clock() {
    let seconds = std::env::var("API_SUITE_SECONDS").map_or(120, |it| it.parse().expect("seconds"));
    // SAFETY: takes no pointers.
    unsafe { libc::alarm(seconds) };
}
