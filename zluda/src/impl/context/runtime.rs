//! The host's side of device `printf`, `assert`, `trap` and `malloc`.

use std::ptr::NonNull;

use device_lib::{Block, Fault};
use ptx::interface::KernelId;

use super::Context;
use super::counter::Counter;
use super::reserve::Reserve;
use crate::os;
use crate::prelude::*;

pub struct Runtime {
    /// Points into `header`, `cursor` and `records`.
    block: Block,
    header: hip::Memory,
    _cursor: Counter,
    records: Mutex<hip::Memory>,
    pub(super) heap: OnceCell<Reserve>,
    /// The kernels that test alignment, by their numbers.
    checked: Mutex<Vec<(Arc<jit::Module>, KernelId)>>,
}

fn start_of(memory: &hip::Memory) -> Result<NonNull<u8>> {
    NonNull::new(memory.address as *mut u8).ok_or(Error::OutOfMemory)
}

/// CUDA lets a driver raise, round or lower a limit, if it reads back the result.
fn fit(wanted: usize, what: &str, [least, most]: [usize; 2], unit: usize) -> usize {
    if wanted > most {
        host::log::warning(format_args!(
            "not supported: {what} of {wanted} bytes; on this GPU the limit is now {most}"
        ));
    }
    wanted.clamp(least, most).next_multiple_of(unit)
}

impl Runtime {
    pub fn address(&self) -> u64 {
        self.header.address
    }

    /// Returns the number by which a kernel that tests alignment names itself.
    pub fn number_kernel(&self, module: &Arc<jit::Module>, kernel: KernelId) -> u32 {
        let mut checked = self.checked.lock();
        checked.push((module.clone(), kernel));
        checked.len() as u32 - 1
    }

    fn explain_misalignment(&self, number: u32, place: u32) {
        let Some((module, id)) = self.checked.lock().get(number as usize).cloned() else { return };
        let place = module.program().ok().and_then(|program| program.describe(place));
        host::log::error(format_args!(
            "kernel {} used a misaligned address, at {}",
            module.kernel(id).name,
            place.as_deref().unwrap_or("an unknown line")
        ));
    }
}

impl Context {
    pub fn runtime(&self) -> Result<&Runtime> {
        self.runtime.get_or_try_init(|| {
            let header = hip::Memory::host(self.device.gpu, Block::SIZE)?;
            let cursor = Counter::zeroed(self)?;
            // SAFETY: the memory is new, coherent and page-aligned, and is kept beside the block.
            let block = unsafe { Block::new(start_of(&header)?, cursor.address) };
            let size = self.settings.lock().printf_bytes;
            // SAFETY: no kernel knows the block yet.
            let records = Mutex::new(unsafe { self.new_records(&block, size) }?);
            let (heap, checked) = Default::default();
            Ok(Runtime { block, header, _cursor: cursor, records, heap, checked })
        })
    }

    /// # Safety
    /// No kernel may be printing, and the result must be kept beside the block.
    unsafe fn new_records(&self, block: &Block, size: usize) -> Result<hip::Memory> {
        let records = hip::Memory::host(self.device.gpu, size)?;
        // SAFETY: the memory is new, coherent and page-aligned.
        unsafe { block.set_records(start_of(&records)?, size) };
        Ok(records)
    }

    fn new_heap(&self, block: &Block, size: usize) -> Result<Reserve> {
        let heap = Reserve::zeroed(self, size)?;
        block.set_heap(heap.address()?, size as u64);
        Ok(heap)
    }

    pub fn prepare_heap(&self) -> Result {
        let runtime = self.runtime()?;
        let size = self.settings.lock().heap_bytes;
        runtime.heap.get_or_try_init(|| self.new_heap(&runtime.block, size))?;
        Ok(())
    }

    /// It fails once a kernel has printed. The bounds and the unit are NVIDIA's.
    pub(super) fn set_printf_limit(&self, wanted: usize) -> Result {
        let size = fit(wanted, "a printf buffer", [512 << 10, 2 << 30], 256);
        if let Some(Runtime { block, records, .. }) = self.runtime.get() {
            self.drain()?;
            ensure(!block.has_printed())?;
            // SAFETY: the context's kernels have ended.
            let new = unsafe { self.new_records(block, size) }?;
            let old = std::mem::replace(&mut *records.lock(), new);
            drop(old);
        }
        self.settings.lock().printf_bytes = size;
        Ok(())
    }

    /// It fails once a kernel has called `malloc`. The lower bound and the unit are NVIDIA's.
    pub(super) fn set_heap_limit(&self, wanted: usize) -> Result {
        let most = self.device.properties.totalGlobalMem.min(16 << 30);
        let size = fit(wanted, "a heap", [4 << 20, most], 64 << 10);
        if let Some(Runtime { block, heap, .. }) = self.runtime.get()
            && let Some(heap) = heap.get()
        {
            self.drain()?;
            let (flag, mut is_used) = (heap.address()? + Block::HEAP_IS_USED, 0_u32);
            // SAFETY: both words are live, and `run_now` waits for the copy.
            self.queues.run_now(self, |it| unsafe { it.copy(&raw mut is_used as u64, flag, 4) })?;
            ensure(is_used == 0)?;
            heap.replace(Some(self.new_heap(block, size)?));
        }
        self.settings.lock().heap_bytes = size;
        Ok(())
    }

    /// Whether a kernel has reported a fault, which [`Self::collect`] will then return.
    pub fn has_trapped(self: &Arc<Self>) -> bool {
        self.owner().runtime.get().is_some_and(|runtime| runtime.block.fault().is_some())
    }

    /// Prints what kernels have written, and makes a kernel's fault the context's for good.
    /// It calls nothing of HIP's.
    pub fn collect(self: &Arc<Self>) -> Result {
        let owner = self.owner();
        if let Some(runtime) = owner.runtime.get() {
            let fault = runtime.block.fault().filter(|_| owner.failure().is_none());
            runtime.block.drain(os::print);
            match fault {
                None => {}
                Some(Fault::Assert) => owner.fail(Error::Assert),
                Some(Fault::Trap) => owner.fail(Error::LaunchFailed),
                Some(Fault::Misaligned { kernel, place }) => {
                    runtime.explain_misalignment(kernel, place);
                    owner.fail(Error::MisalignedAddress);
                }
            }
        }
        owner.failure().map_or(Ok(()), Err)
    }
}
