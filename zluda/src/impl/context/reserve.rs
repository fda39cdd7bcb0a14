//! Device memory that a context keeps for its kernels.

use super::Context;
use crate::prelude::*;

/// It is freed at the context's end, though a graph that the program forgets keeps the context itself.
pub struct Reserve(Mutex<Option<hip::Memory>>);

impl Reserve {
    pub fn zeroed(context: &Context, size: usize) -> Result<Self> {
        let memory = hip::Memory::device(context.device.gpu, size)?;
        context.queues.run_now(context, |stream| stream.fill(memory.address, 0, 1, size))?;
        Ok(Self(Mutex::new(Some(memory))))
    }

    pub fn address(&self) -> Result<u64> {
        self.0.lock().as_ref().map(|memory| memory.address).ok_or(Error::ContextIsDestroyed)
    }

    /// The old memory is freed outside the lock.
    pub fn replace(&self, new: Option<Self>) {
        let old = std::mem::replace(&mut *self.0.lock(), new.and_then(|new| new.0.into_inner()));
        drop(old);
    }
}
