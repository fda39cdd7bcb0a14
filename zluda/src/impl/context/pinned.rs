//! Pinned buffers for the driver's own use. They are reused and never freed, so taking or dropping
//! one does not wait for the GPU.

use std::sync::atomic::AtomicU64;

use crate::prelude::*;

/// The least size, which is also the alignment.
const SMALLEST: usize = 64;

/// Smaller buffers are cut from allocations of this size.
const SLAB: usize = 64 << 10;

/// The addresses of unused buffers, by the logarithm of their size.
static UNUSED: Mutex<[Vec<u64>; usize::BITS as usize]> = Mutex::new([const { Vec::new() }; _]);

/// Host memory that every GPU can reach. It starts with whatever its last user left.
pub struct Pinned {
    pub address: u64,
    /// A power of two.
    pub size: usize,
}

impl Pinned {
    pub fn new(gpu: hip::Gpu, size: usize) -> Result<Self> {
        let size = size.max(SMALLEST).checked_next_power_of_two().ok_or(Error::OutOfMemory)?;
        let class = size.ilog2() as usize;
        if let Some(address) = UNUSED.lock()[class].pop() {
            return Ok(Self { address, size });
        }
        let slab = std::mem::ManuallyDrop::new(hip::Memory::host(gpu, size.max(SLAB))?);
        let rest = (size..SLAB).step_by(size).map(|offset| slab.address + offset as u64);
        UNUSED.lock()[class].extend(rest);
        Ok(Self { address: slab.address, size })
    }

    /// A buffer whose first `size` bytes are zero.
    pub fn zeroed(gpu: hip::Gpu, size: usize) -> Result<Self> {
        let buffer = Self::new(gpu, size)?;
        buffer.words()[..size.div_ceil(8)].iter().for_each(|word| word.store(0, Relaxed));
        Ok(buffer)
    }

    pub fn words(&self) -> &[AtomicU64] {
        // SAFETY: the memory is aligned, mapped for good, and ours until we are dropped.
        unsafe { std::slice::from_raw_parts(self.address as *const AtomicU64, self.size / 8) }
    }
}

/// The GPU must have finished with it.
impl Drop for Pinned {
    fn drop(&mut self) {
        UNUSED.lock()[self.size.ilog2() as usize].push(self.address);
    }
}
