//! Getting memory back: at each synchronisation, and when the device is full.

use super::arena::Range;
use super::graph::movable;
use super::pool;
use super::store::{ALIGNMENT, Store, is_idle};
use crate::r#impl::context::{Context, service};
use crate::r#impl::device::Device;
use crate::prelude::*;

/// How far to go for memory.
#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    /// Take what pools and graphs are not using.
    Gather,
    /// Also wait for what is being freed.
    Wait,
}

/// What CUDA does at a synchronisation. It never waits.
pub fn after_waiting(context: &Context) -> Result {
    let device = context.device;
    if context.has_retired() && is_idle(device) {
        context.drain()?;
    }
    pool::release_surplus(device);
    Store::of(device).tidy(device);
    movable::release_abandoned(device)
}

pub fn free_memory(device: &Device) -> Result<usize> {
    let store = Store::of(device);
    store.poll()?;
    store.tidy(device);
    movable::release_abandoned(device)?;
    Ok(device.gpu.free_memory()? + store.unused_bytes())
}

/// Runs `attempt`, which needs `size` bytes, and again after each step that may have made room for it.
fn persist<T>(
    device: &Device,
    size: usize,
    effort: Effort,
    attempt: impl Fn(bool) -> Result<T>,
) -> Result<T> {
    let store = Store::of(device);
    let gather = || {
        pool::release_unused(device)?;
        movable::release_unused(device, Effort::Gather)?;
        store.poll()?;
        if is_idle(device) {
            store.release(0);
        }
        attempt(true)
    };
    let wait = || {
        for context in Context::table().all().filter(|context| context.device == device) {
            context.finish_reclaiming();
            if context.has_retired() {
                context.drain()?;
            }
        }
        pool::release_freed(device);
        movable::release_unused(device, Effort::Wait)?;
        require(device.gpu.free_memory()? + store.given_back_bytes() >= size, Error::OutOfMemory)?;
        store.wait()?;
        store.release(0);
        attempt(true)
    };
    let is_full = |result: &Result<T>| matches!(result, Err(Error::OutOfMemory));
    let mut result = attempt(false);
    if is_full(&result) {
        result = gather();
    }
    // A service thread would wait for its own gate.
    if is_full(&result) && effort == Effort::Wait && !service::is_serving() {
        result = wait();
    }
    result
}

/// Runs a call that takes about `size` bytes from HIP. If the device is full, it makes room and tries again.
pub fn with_room<T>(device: &Device, size: usize, allocate: impl Fn() -> Result<T>) -> Result<T> {
    persist(device, size, Effort::Wait, |_| allocate())
}

/// A range of the store's, which the caller must give back.
pub fn take(device: &Device, size: usize, effort: Effort) -> Result<Range> {
    require(size <= device.properties.totalGlobalMem, Error::OutOfMemory)?;
    let (store, size) = (Store::of(device), size.next_multiple_of(ALIGNMENT));
    persist(device, size, effort, |is_short| {
        let any = |error| is_short.then(|| store.take_any(size)).flatten().ok_or(error);
        store.take(device, size).or_else(any)
    })
}
