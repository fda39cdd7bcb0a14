//! The host's side of device `printf`, `assert`, `trap` and `malloc`.

use std::ptr::NonNull;

use device_lib::{Block, Fault};

use super::Context;
use crate::os;
use crate::prelude::*;

pub struct Runtime {
    /// Points into `memory`.
    block: Block,
    memory: hip::Memory,
    pub printf_bytes: usize,
    heap: OnceCell<hip::Memory>,
}

impl Runtime {
    pub fn address(&self) -> u64 {
        self.memory.address
    }

    pub fn has_heap(&self) -> bool {
        self.heap.get().is_some()
    }
}

impl Context {
    pub fn runtime(&self) -> Result<&Runtime> {
        self.runtime.get_or_try_init(|| {
            // A failed assertion needs room for its message, whatever the limit.
            let printf_bytes = self.settings.lock().printf_bytes.max(64 << 10);
            let memory = hip::Memory::host(self.device.gpu, Block::size_for(printf_bytes))?;
            let start = NonNull::new(memory.address as *mut u8).ok_or(Error::OutOfMemory)?;
            // SAFETY: the memory is new, coherent and page-aligned, and is kept beside the block.
            let block = unsafe { Block::new(start, memory.size) };
            Ok(Runtime { block, memory, printf_bytes, heap: OnceCell::new() })
        })
    }

    pub fn prepare_heap(&self) -> Result {
        let runtime = self.runtime()?;
        let heap = runtime.heap.get_or_try_init(|| {
            let size = self.settings.lock().heap_bytes.max(64 << 10);
            let heap = hip::Memory::device(self.device.gpu, size)?;
            self.queues.run_now(self, |stream| stream.fill(heap.address, 0, 1, size))?;
            runtime.block.set_heap(heap.address, size as u64);
            Ok(heap)
        });
        heap.map(drop)
    }

    /// Prints what kernels have written, and makes a kernel's fault the context's for good.
    /// It calls nothing of HIP's.
    pub fn collect(self: &Arc<Self>) -> Result {
        let owner = self.owner();
        let Some(runtime) = owner.runtime.get() else { return Ok(()) };
        let fault = runtime.block.fault();
        runtime.block.drain(os::print);
        let error = match fault {
            None => return Ok(()),
            Some(Fault::Assert) => Error::Assert,
            Some(Fault::Trap) => Error::LaunchFailed,
        };
        // A context that is already destroyed stays so.
        let _ = owner.failure.compare_exchange(CUDA_SUCCESS, error as u32, Release, Relaxed);
        Err(error)
    }
}
