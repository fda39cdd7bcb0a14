//! The memory that kernels and the host share.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Mutex, PoisonError};

use crate::format::render;

/// device/block.ptx knows these offsets.
#[repr(C, align(64))]
struct Header {
    fault: AtomicU32,
    lost_records: AtomicU32,
    heap: AtomicU64,
    granules: AtomicU64,
    reserved: AtomicU64,
    capacity: AtomicU64,
    granule_count: AtomicU32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Trap,
    Assert,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

pub struct Block {
    header: NonNull<Header>,
    /// Kernels could overwrite the header's copy.
    capacity: usize,
    /// The bytes of records already drained.
    drained: Mutex<usize>,
}

// SAFETY: the header is atomic, and records are touched only under `drained`.
unsafe impl Send for Block {}
// SAFETY: as for `Send`.
unsafe impl Sync for Block {}

impl Block {
    /// The usual size. It bounds what kernels can print between two synchronisations.
    pub const SIZE: usize = Self::size_for(8 << 20);

    /// The size of a block with room for this many bytes of records.
    pub const fn size_for(print_bytes: usize) -> usize {
        size_of::<Header>() + print_bytes.next_multiple_of(4)
    }

    /// # Safety
    /// `memory` must be `size` bytes (see [`Self::size_for`]) aligned to 64, coherent between host
    /// and device, that outlive the block and that only kernels also use.
    pub unsafe fn new(memory: NonNull<u8>, size: usize) -> Self {
        // SAFETY: the caller's promise.
        unsafe { memory.write_bytes(0, size) };
        let capacity = (size - size_of::<Header>()) & !3;
        let block = Self { header: memory.cast(), capacity, drained: Mutex::new(0) };
        block.header().capacity.store(capacity as u64, Release);
        block
    }

    fn header(&self) -> &Header {
        // SAFETY: `new` initialised it, and it is all atomics.
        unsafe { self.header.as_ref() }
    }

    /// The first trap or failed assertion of any kernel.
    pub fn fault(&self) -> Option<Fault> {
        match self.header().fault.load(Acquire) {
            0 => None,
            2 => Some(Fault::Assert),
            _ => Some(Fault::Trap),
        }
    }

    /// Gives `malloc` this device memory, which must be zeroed and aligned to 16.
    pub fn set_heap(&self, address: u64, size: u64) {
        const CURSOR: u64 = 16;
        // 128 granules take 2,048 bytes and 16 more of bitmap. Counts stay clear of 32-bit overflow.
        let groups = (size.saturating_sub(CURSOR) / (2048 + 16)).min(1 << 23);
        let header = self.header();
        header.heap.store(address, Relaxed);
        header.granules.store(address + CURSOR + groups * 16, Relaxed);
        header.granule_count.store(groups as u32 * 128, Release);
    }

    /// Hands over the text of every finished call, in order. Kernels may still be running.
    pub fn drain(&self, mut write: impl FnMut(Stream, &[u8])) {
        let header = self.header();
        if header.reserved.load(Acquire) == 0 {
            return;
        }
        let mut drained = self.drained.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the records follow the header.
        let records = unsafe { self.header.add(1).cast::<u8>() };
        let overflowed = loop {
            if *drained == self.capacity {
                break true;
            }
            // SAFETY: `drained` is a multiple of 4 below the capacity.
            let (word, body) = unsafe { (records.add(*drained), records.add(*drained + 4)) };
            // SAFETY: kernels write this word atomically.
            let word = unsafe { word.cast::<AtomicU32>().as_ref() }.load(Acquire);
            let length = (word >> 2) as usize;
            let stream = match word & 3 {
                0 => break false,
                1 => Stream::Stdout,
                2 => Stream::Stderr,
                _ => break true,
            };
            let end = *drained + 4 + length.next_multiple_of(4);
            if end > self.capacity {
                break true;
            }
            // SAFETY: the record is in bounds, and its writer has finished.
            write(stream, &render(unsafe { NonNull::slice_from_raw_parts(body, length).as_ref() }));
            *drained = end;
        };
        // SAFETY: no kernel writes to drained records, or to the overflow's mark after them.
        unsafe {
            records.write_bytes(0, (*drained + if overflowed { 4 } else { 0 }).min(self.capacity))
        };
        // After an overflow every reservation fails, so none can be under way.
        if overflowed {
            header.reserved.store(0, Release);
        }
        if overflowed
            || header.reserved.compare_exchange(*drained as u64, 0, AcqRel, Relaxed).is_ok()
        {
            *drained = 0;
        }
        if let lost @ 1.. = header.lost_records.swap(0, Relaxed) {
            let note = format!(
                "zluda: {lost} device printf calls were lost because the buffer of {} bytes was \
                 full; synchronise more often, or raise cudaLimitPrintfFifoSize\n",
                self.capacity
            );
            write(Stream::Stderr, note.as_bytes());
        }
    }
}
