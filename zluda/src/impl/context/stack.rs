//! Each thread's stack of contexts.

use std::cell::Cell;
use std::mem::ManuallyDrop;

use super::Context;
use crate::prelude::*;

// Neither has a destructor, because a thread's destructors run before the exit handlers, which
// still use their context.
thread_local! {
    static TOP: Cell<Handle> = const { Cell::new(Handle::NULL) };
    static BELOW: Cell<ManuallyDrop<Vec<Handle>>> = const { Cell::new(ManuallyDrop::new(Vec::new())) };
}

fn with_below<T>(action: impl FnOnce(&mut Vec<Handle>) -> T) -> T {
    let mut below = ManuallyDrop::into_inner(BELOW.take());
    let result = action(&mut below);
    if !below.is_empty() {
        BELOW.set(ManuallyDrop::new(below));
    }
    result
}

/// The current context, usable or not.
pub fn top() -> Result<Arc<Context>> {
    borrow_top().map(|context| context.clone())
}

pub fn borrow_top() -> Result<Borrowed<Context>> {
    let top = TOP.get();
    require(top != Handle::NULL, Error::InvalidContext)?;
    Context::borrow(top).or(Err(Error::ContextIsDestroyed))
}

/// The current context, if it is usable.
pub fn current() -> Result<Arc<Context>> {
    let context = top()?;
    context.check().map(|()| context)
}

fn pop_top() -> Handle {
    TOP.replace(with_below(Vec::pop).unwrap_or_default())
}

pub fn pop_if_current(handle: Handle) {
    if TOP.get() == handle {
        pop_top();
    }
}

pub fn push(raw: CUcontext) -> Result {
    ensure(!raw.is_null())?;
    let previous = TOP.replace(Context::find(raw)?.handle());
    if previous != Handle::NULL {
        with_below(|below| below.push(previous));
    }
    Ok(())
}

/// The first revision takes only contexts with 32-bit addresses, and there are none.
pub fn push_v1(raw: CUcontext) -> Result {
    ensure(!raw.is_null()).and(Err(Error::InvalidContext))
}

pub fn pop(out: MaybeOut<CUcontext>) -> Result {
    let popped = pop_top();
    out.set(popped.raw());
    require(popped != Handle::NULL, Error::InvalidContext)
}

/// An inactive primary context is accepted: cudart makes it current before retaining it.
pub fn set(context: Option<Arc<Context>>) -> Result {
    match context {
        Some(context) => TOP.set(context.handle()),
        None => drop(pop_top()),
    }
    Ok(())
}

pub fn get(out: Out<CUcontext>) -> Result {
    out.set(TOP.get().raw())
}
