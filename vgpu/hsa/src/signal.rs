//! Signals, and waiting for them.
//!
//! Kernels change signals directly, so every change makes all waiters' conditions be tested again.
//! Queues may be many, so theirs are tested by the thread that made the change.

use std::mem::offset_of;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::SeqCst};
use std::thread::Thread;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::api::{Error, Out, Status, apply, export};
use crate::generated::*;
use crate::records::Records;
use crate::runtime::spawn;

/// Starts as `amd_signal_t`, which kernels use directly. Its fields are repeated here as atomics.
#[repr(C, align(64))]
#[derive(Default)]
pub struct Signal {
    kind: AtomicI64,
    value: AtomicI64,
    /// A kernel that finds an address here writes to it, and interrupts the host.
    mailbox_address: AtomicU64,
    event: u64,
    start_time: AtomicU64,
    end_time: AtomicU64,
    reserved: [u64; 2],
    mailbox: AtomicU64,
    /// The thread of the queue whose doorbell this is.
    listener: Mutex<Option<Thread>>,
}

const _: () = {
    assert!(offset_of!(Signal, kind) == offset_of!(amd_signal_t, kind));
    assert!(offset_of!(Signal, value) == offset_of!(amd_signal_t, __bindgen_anon_1));
    assert!(offset_of!(Signal, mailbox_address) == offset_of!(amd_signal_t, event_mailbox_ptr));
    assert!(offset_of!(Signal, start_time) == offset_of!(amd_signal_t, start_ts));
    assert!(offset_of!(Signal, end_time) == offset_of!(amd_signal_t, end_ts));
    assert!(offset_of!(Signal, mailbox) == size_of::<amd_signal_t>());
};

/// `hsa_signal_t`, as a parameter.
pub type Handle = Option<&'static Signal>;

static SIGNALS: Records<Signal> = Records::new();
static WAITERS: Mutex<usize> = Mutex::new(0);
static CHANGED: Condvar = Condvar::new();
static SLEEPERS: Mutex<Vec<Arc<Sleeper>>> = Mutex::new(Vec::new());

/// A thread in [`sleep_until`].
struct Sleeper {
    condition: Box<dyn Fn() -> bool + Send + Sync>,
    woken: Condvar,
}

/// Makes all waiters look again.
pub fn wake() {
    for sleeper in SLEEPERS.lock().iter().filter(|sleeper| (sleeper.condition)()) {
        sleeper.woken.notify_one();
    }
    if *WAITERS.lock() > 0 {
        CHANGED.notify_all();
    }
}

/// Sleeps until `ready` gives something. Whatever it looks at must be followed by [`wake`] when it
/// changes.
pub fn wait_for<T>(mut ready: impl FnMut() -> Option<T>) -> T {
    let mut waiters = WAITERS.lock();
    loop {
        if let Some(result) = ready() {
            return result;
        }
        *waiters += 1;
        CHANGED.wait(&mut waiters);
        *waiters -= 1;
    }
}

/// Sleeps until a condition on signals holds, or the time is up. No other change wakes the thread.
pub fn sleep_until(limit: Duration, condition: impl Fn() -> bool + Send + Sync + 'static) {
    if condition() {
        return;
    }
    let sleeper = Arc::new(Sleeper { condition: Box::new(condition), woken: Condvar::new() });
    let mut sleepers = SLEEPERS.lock();
    sleepers.push(sleeper.clone());
    sleeper.woken.wait_while_for(&mut sleepers, |_| !(sleeper.condition)(), limit);
    sleepers.retain(|other| !Arc::ptr_eq(other, &sleeper));
}

impl Signal {
    pub fn create(value: i64) -> Result<&'static Self, Error> {
        let signal = SIGNALS.take()?;
        signal.kind.store(AMD_SIGNAL_KIND_USER.into(), SeqCst);
        signal.value.store(value, SeqCst);
        signal.mailbox_address.store(signal.mailbox.as_ptr() as u64, SeqCst);
        signal.stamp(0, 0);
        Ok(signal)
    }

    pub fn handle(&'static self) -> hsa_signal_t {
        hsa_signal_t { handle: std::ptr::from_ref(self) as u64 }
    }

    /// # Safety
    /// `signal` must be null, or have come from [`Self::handle`].
    pub unsafe fn from_handle(signal: hsa_signal_t) -> Handle {
        // SAFETY: the caller's promise, and a signal's memory is never freed.
        unsafe { (signal.handle as *const Self).as_ref() }
    }

    pub fn destroy(&'static self) {
        *self.listener.lock() = None;
        SIGNALS.give_back(self);
    }

    pub fn make_doorbell(&self, listener: Thread) {
        *self.listener.lock() = Some(listener);
    }

    pub fn listener(&self) -> Option<Thread> {
        self.listener.lock().clone()
    }

    pub fn is_zero(&self) -> bool {
        self.value.load(SeqCst) == 0
    }

    /// Reports the end of work that began at `start`.
    pub fn complete(&self, start: u64) {
        self.stamp(start, vgpu_core::nanoseconds());
        self.add(-1);
    }

    fn stamp(&self, start: u64, end: u64) {
        self.start_time.store(start, SeqCst);
        self.end_time.store(end, SeqCst);
    }

    fn times(&self) -> (u64, u64) {
        (self.start_time.load(SeqCst), self.end_time.load(SeqCst))
    }

    fn add(&self, amount: i64) {
        self.value.fetch_add(amount, SeqCst);
        wake();
    }

    /// The value, if it meets the condition.
    fn meets(&self, condition: u32, operand: i64) -> Option<i64> {
        self.bits_meet(!0, condition, operand)
    }

    /// The same for some of its bits.
    pub fn bits_meet(&self, mask: i64, condition: u32, operand: i64) -> Option<i64> {
        Some(self.value.load(SeqCst) & mask).filter(|&value| match condition {
            HSA_SIGNAL_CONDITION_EQ => value == operand,
            HSA_SIGNAL_CONDITION_NE => value != operand,
            HSA_SIGNAL_CONDITION_LT => value < operand,
            // Only HSA_SIGNAL_CONDITION_GTE is left.
            _ => value >= operand,
        })
    }
}

#[apply(export)]
fn hsa_signal_create(
    value: i64,
    _consumer_count: u32,
    _consumers: usize,
    signal: Out<&Signal>,
) -> Status {
    signal.set(Signal::create(value)?)
}

#[apply(export)]
fn hsa_amd_signal_create(
    value: i64,
    _consumer_count: u32,
    _consumers: usize,
    attributes: u64,
    signal: Out<&Signal>,
) -> Status {
    if attributes & u64::from(HSA_AMD_SIGNAL_IPC) != 0 {
        return crate::api::refuse("signals between processes");
    }
    signal.set(Signal::create(value)?)
}

#[apply(export)]
fn hsa_signal_destroy(signal: Handle) -> Status {
    signal.map(Signal::destroy).ok_or(Error::INVALID_ARGUMENT)
}

#[apply(export)]
fn hsa_amd_signal_value_pointer(signal: Handle, pointer: Out<*mut i64>) -> Status {
    pointer.set(signal.ok_or(Error::INVALID_SIGNAL)?.value.as_ptr())
}

#[apply(export)]
fn hsa_signal_load_relaxed(signal: &Signal) -> i64 {
    signal.value.load(SeqCst)
}

#[apply(export)]
fn hsa_signal_silent_store_relaxed(signal: &Signal, value: i64) {
    signal.value.store(value, SeqCst);
}

#[apply(export)]
fn hsa_signal_store_relaxed(signal: &Signal, value: i64) {
    hsa_signal_store_screlease(signal, value);
}

#[apply(export)]
fn hsa_signal_store_screlease(signal: &Signal, value: i64) {
    signal.value.store(value, SeqCst);
    signal.listener.lock().as_ref().map_or_else(wake, Thread::unpark);
}

#[apply(export)]
fn hsa_signal_add_relaxed(signal: &Signal, amount: i64) {
    signal.add(amount);
}

#[apply(export)]
fn hsa_signal_subtract_relaxed(signal: &Signal, amount: i64) {
    signal.add(amount.wrapping_neg());
}

/// Sleeps even when asked to spin: the GPU needs the core.
#[apply(export)]
fn hsa_signal_wait_scacquire(
    signal: &'static Signal,
    condition: u32,
    operand: i64,
    nanoseconds: u64,
    _spin: u32,
) -> i64 {
    let is_met = move || signal.meets(condition, operand).is_some();
    sleep_until(Duration::from_nanos(nanoseconds), is_met);
    signal.value.load(SeqCst)
}

struct Handler {
    signal: &'static Signal,
    condition: u32,
    operand: i64,
    /// Returns whether to go on watching.
    call: extern "C" fn(i64, usize) -> bool,
    data: usize,
}

static HANDLERS: Mutex<Vec<Handler>> = Mutex::new(Vec::new());
static HANDLER_THREAD: Mutex<Option<Thread>> = Mutex::new(None);

#[apply(export)]
fn hsa_amd_signal_async_handler(
    signal: Handle,
    condition: u32,
    operand: i64,
    call: Option<extern "C" fn(i64, usize) -> bool>,
    data: usize,
) -> Status {
    let (signal, call) =
        (signal.ok_or(Error::INVALID_SIGNAL)?, call.ok_or(Error::INVALID_ARGUMENT)?);
    let thread = match &mut *HANDLER_THREAD.lock() {
        Some(thread) => thread.clone(),
        absent => absent.insert(spawn("zluda signals", run_handlers)?).clone(),
    };
    HANDLERS.lock().push(Handler { signal, condition, operand, call, data });
    thread.unpark();
    wake();
    Ok(())
}

fn run_handlers() {
    loop {
        // With nothing to watch, stay out of the way of the other waiters.
        while HANDLERS.lock().is_empty() {
            std::thread::park();
        }
        let (handler, value) = wait_for(|| {
            let mut handlers = HANDLERS.lock();
            let met = |(index, handler): (usize, &Handler)| {
                Some((index, handler.signal.meets(handler.condition, handler.operand)?))
            };
            let (index, value) = handlers.iter().enumerate().find_map(met)?;
            Some((handlers.remove(index), value))
        });
        if (handler.call)(value, handler.data) {
            HANDLERS.lock().push(handler);
        }
    }
}

#[apply(export)]
fn hsa_amd_profiling_get_dispatch_time(
    _agent: u64,
    signal: Handle,
    times: Out<hsa_amd_profiling_dispatch_time_t>,
) -> Status {
    let (start, end) = signal.ok_or(Error::INVALID_SIGNAL)?.times();
    times.set(hsa_amd_profiling_dispatch_time_t { start, end })
}

#[apply(export)]
fn hsa_amd_profiling_get_async_copy_time(
    signal: Handle,
    times: Out<hsa_amd_profiling_async_copy_time_t>,
) -> Status {
    let (start, end) = signal.ok_or(Error::INVALID_SIGNAL)?.times();
    times.set(hsa_amd_profiling_async_copy_time_t { start, end })
}

/// Every completion is timed, whether asked for or not.
#[apply(export)]
fn hsa_amd_profiling_set_profiler_enabled(_queue: usize, _enable: i32) -> Status {
    Ok(())
}

#[apply(export)]
fn hsa_amd_profiling_async_copy_enable(_enable: bool) -> Status {
    Ok(())
}
