//! Leaving HIP fit for its own destructors, which run at exit while the program's threads go on.

use std::ops::Deref;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, OnceLock, Weak};

use hip_runtime_sys::Hip;
use parking_lot::Mutex;

use crate::os;

pub(super) static HIP: OnceLock<Hip> = OnceLock::new();
static CLOSED: AtomicBool = AtomicBool::new(false);

/// For each thread that uses HIP, how many calls it is in.
static DEPTHS: Mutex<Vec<Weak<Depth>>> = Mutex::new(Vec::new());

/// Only its own thread writes it, so it has a cache line to itself.
#[derive(Default)]
#[repr(align(64))]
struct Depth(AtomicU32);

/// It is made before the thread first calls HIP, and so is dropped after HIP's thread-local objects.
struct Caller(Arc<Depth>);

thread_local! {
    static CALLER: Caller = Caller::new();
}

impl Caller {
    fn new() -> Self {
        let (depth, mut all) = (Arc::default(), DEPTHS.lock());
        if all.len() == all.capacity() {
            all.retain(|depth| depth.strong_count() > 0);
        }
        all.push(Arc::downgrade(&depth));
        Self(depth)
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        forget_thread();
    }
}

/// Quirk: `exit` destroys its thread's thread-local objects first. HIP 6.3 goes on using them, in the
/// calls of exit handlers and in its own destructor, which frees one again. This makes the thread
/// new to HIP.
fn forget_thread() {
    // SAFETY: the thread is ending, and returns to no call of HIP's that it may be in.
    unsafe { os::reset_thread_locals("libamdhip64") };
}

/// HIP's functions, for the length of one statement.
pub(super) struct Call {
    hip: &'static Hip,
    depth: *const Depth,
}

#[inline]
pub(super) fn api() -> Call {
    let enter = |Caller(depth): &Caller| {
        // Either `has_callers` sees this, or this thread sees that HIP is closed.
        depth.0.fetch_add(1, SeqCst);
        Arc::as_ptr(depth)
    };
    let depth = CALLER.try_with(enter).unwrap_or(std::ptr::null());
    let hip = if is_closed() { &ABSENT } else { HIP.get().expect("cuInit has loaded HIP") };
    Call { hip, depth }
}

static ABSENT: Hip = Hip::ABSENT;

impl Deref for Call {
    type Target = Hip;

    fn deref(&self) -> &Hip {
        self.hip
    }
}

impl Drop for Call {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: a call stays on its thread, whose `Caller` outlives it.
        if let Some(Depth(depth)) = unsafe { self.depth.as_ref() } {
            depth.store(depth.load(Relaxed) - 1, Release);
        }
    }
}

pub(super) fn is_closed() -> bool {
    CLOSED.load(SeqCst)
}

/// Prepares the thread that is in `exit` for HIP's destructors.
pub fn begin_exit() {
    forget_thread();
    // SAFETY: the result has room. Any call makes HIP's record of the thread, which they need.
    let _ = unsafe { api().hipGetDeviceCount(&mut 0) };
}

/// Makes every later call fail without reaching HIP.
pub fn close() {
    CLOSED.store(true, SeqCst);
}

/// Whether a thread is inside HIP.
pub fn has_callers() -> bool {
    DEPTHS.lock().iter().filter_map(Weak::upgrade).any(|depth| depth.0.load(SeqCst) > 0)
}
