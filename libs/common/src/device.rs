//! Working on a GPU other than the thread's own.

use std::ptr::null_mut;

use cuda_base::loader::get;
use cuda_types::CUcontext;

use crate::{Result, ensure, started};

/// A GPU's primary context, which is kept alive.
pub struct Device {
    pub ordinal: i32,
    context: usize,
}

impl Device {
    pub fn count() -> Result<i32> {
        let cuda = started()?;
        // SAFETY: the result has room.
        Ok(unsafe { get(|out| cuda.cuDeviceGetCount(out)) }?)
    }

    pub fn new(ordinal: i32) -> Result<Self> {
        ensure((0..Self::count()?).contains(&ordinal))?;
        let cuda = started()?;
        // SAFETY: the result has room.
        let context = unsafe { get(|out| cuda.cuDevicePrimaryCtxRetain(out, ordinal)) }?;
        Ok(Self { ordinal, context: context as usize })
    }

    /// Runs `action` with this as the thread's GPU.
    pub fn enter<T>(&self, action: impl FnOnce() -> Result<T>) -> Result<T> {
        let cuda = started()?;
        // SAFETY: we hold the context.
        unsafe { cuda.cuCtxPushCurrent_v2(self.context as CUcontext) }?;
        let result = action();
        // SAFETY: the result has room.
        unsafe { cuda.cuCtxPopCurrent_v2(&mut null_mut()) }?;
        result
    }

    /// Waits for all its work.
    pub fn synchronize(&self) -> Result {
        // SAFETY: takes no pointers.
        self.enter(|| Ok(unsafe { started()?.cuCtxSynchronize() }?))
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        // SAFETY: takes no pointers.
        let _ = started().map(|cuda| unsafe { cuda.cuDevicePrimaryCtxRelease_v2(self.ordinal) });
    }
}
