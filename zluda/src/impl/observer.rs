//! The profiler that watches the driver, if there is one. Without one, each place that would tell it
//! something reads one flag.

use std::sync::atomic::{AtomicBool, AtomicU32};

use cuda_base::profiler::{Call, Interval, Observer};

use crate::prelude::*;

static OBSERVER: OnceCell<&'static Observer> = OnceCell::new();
static IS_TRACING: AtomicBool = AtomicBool::new(false);

/// One for each of cudart's functions. cudart reports the calls of those whose switch is not zero.
pub static RUNTIME_SWITCHES: [AtomicU32; 1024] = [const { AtomicU32::new(0) }; _];

pub extern "C" fn set(observer: &'static Observer, is_tracing: bool) -> bool {
    let is_the_one = std::ptr::eq(*OBSERVER.get_or_init(|| observer), observer);
    if is_the_one {
        IS_TRACING.store(is_tracing, Release);
        RUNTIME_SWITCHES.iter().for_each(|switch| switch.store(is_tracing.into(), Release));
    }
    is_the_one
}

pub fn get() -> Option<&'static Observer> {
    OBSERVER.get().copied()
}

/// The observer, while it wants to hear of calls and work.
#[inline(always)]
pub fn tracing() -> Option<&'static Observer> {
    if !IS_TRACING.load(Acquire) {
        return None;
    }
    std::hint::cold_path();
    get()
}

/// What cudart passes as one of its calls begins and ends, as far as we read it.
#[repr(C)]
pub struct RuntimeCall {
    _before: [u64; 5],
    status: *const u32,
    _between: [u64; 4],
    function: u32,
    has_ended: u32,
}

/// # Safety
/// Only cudart may call it.
pub unsafe extern "C" fn runtime_call(_: u32, call: &RuntimeCall) {
    // A call that began while tracing must end, whether or not tracing has.
    let Some(observer) = get() else { return };
    if call.has_ended == 0 {
        return (observer.enter)();
    }
    // SAFETY: the status is null, or a variable of cudart's call.
    unsafe { (observer.leave)(&Call::Runtime(call.function), *call.status.as_ref().unwrap_or(&0)) }
}

pub fn report_compile<T>(compile: impl FnOnce() -> T) -> T {
    let Some(observer) = tracing() else { return compile() };
    let (start, result) = ((observer.now)(), compile());
    (observer.compiled)(&Interval { start, end: (observer.now)() });
    result
}

/// The program's code runs, and may call the driver, so no lock may be held.
pub fn report_context(context: CUcontext, is_new: bool) {
    crate::sync::may_block();
    if let Some(observer) = get() {
        (observer.context)(context, is_new);
    }
}
