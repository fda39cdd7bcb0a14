//! The memory that kernels and the host share.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use parking_lot::Mutex;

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
    records: AtomicU64,
    /// The compiler's `alignment` pass writes this.
    misalignment: AtomicU64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Trap,
    Assert,
    /// With the number that the kernel was given, and the access's place in its PTX.
    Misaligned {
        kernel: u32,
        place: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

pub struct Block {
    header: NonNull<Header>,
    records: Mutex<Records>,
}

/// Where `printf` writes. Kernels could overwrite the header's copy of this.
struct Records {
    start: NonNull<u8>,
    capacity: usize,
    /// The bytes already drained.
    drained: usize,
    is_used: bool,
}

// SAFETY: the header is atomic, and records are touched only under their lock.
unsafe impl Send for Block {}
// SAFETY: as for `Send`.
unsafe impl Sync for Block {}

impl Block {
    pub const SIZE: usize = size_of::<Header>();

    /// The offset of the word in which a kernel reports a misaligned access.
    pub const MISALIGNMENT: u64 = std::mem::offset_of!(Header, misalignment) as u64;

    /// The offset in the heap of a word that is not 0 once `malloc` has been called.
    pub const HEAP_IS_USED: u64 = 32;

    /// # Safety
    /// `memory` must be [`Self::SIZE`] bytes aligned to 64, coherent between host and device, that
    /// outlive the block and that only kernels also use.
    pub unsafe fn new(memory: NonNull<u8>) -> Self {
        // SAFETY: the caller's promise.
        unsafe { memory.write_bytes(0, Self::SIZE) };
        let none = Records { start: NonNull::dangling(), capacity: 0, drained: 0, is_used: false };
        Self { header: memory.cast(), records: Mutex::new(none) }
    }

    /// Gives `printf` its buffer, which bounds what kernels can print between two synchronisations.
    ///
    /// # Safety
    /// The memory must be `size` bytes that are as [`Self::new`] needs, until another buffer is given.
    /// No kernel may be printing.
    pub unsafe fn set_records(&self, start: NonNull<u8>, size: usize) {
        let (mut records, capacity) = (self.records.lock(), size & !3);
        // SAFETY: the caller's promise.
        unsafe { start.write_bytes(0, capacity) };
        *records = Records { start, capacity, drained: 0, ..*records };
        self.header().records.store(start.addr().get() as u64, Relaxed);
        self.header().capacity.store(capacity as u64, Release);
    }

    pub fn has_printed(&self) -> bool {
        self.header().reserved.load(Acquire) != 0 || self.records.lock().is_used
    }

    fn header(&self) -> &Header {
        // SAFETY: `new` initialised it, and it is all atomics.
        unsafe { self.header.as_ref() }
    }

    /// The first trap or failed assertion of any kernel, or else its first misaligned access.
    pub fn fault(&self) -> Option<Fault> {
        match self.header().fault.load(Acquire) {
            0 => {
                let word = self.header().misalignment.load(Acquire);
                let (kernel, place) = ((word >> 32) as u32, word as u32);
                (word != 0).then_some(Fault::Misaligned { kernel, place })
            }
            2 => Some(Fault::Assert),
            _ => Some(Fault::Trap),
        }
    }

    /// Gives `malloc` this device memory, which must be zeroed and aligned to 16.
    pub fn set_heap(&self, address: u64, size: u64) {
        const HEADER: u64 = 48;
        // 128 granules take 2,048 bytes and 16 more of bitmap. Counts stay clear of 32-bit overflow.
        let groups = (size.saturating_sub(HEADER) / (2048 + 16)).min(1 << 23);
        let header = self.header();
        header.heap.store(address, Relaxed);
        header.granules.store(address + HEADER + groups * 16, Relaxed);
        header.granule_count.store(groups as u32 * 128, Release);
    }

    /// Hands over the text of every finished call, in order. Kernels may still be running.
    pub fn drain(&self, mut write: impl FnMut(Stream, &[u8])) {
        let header = self.header();
        if header.reserved.load(Acquire) == 0 {
            return;
        }
        let mut locked = self.records.lock();
        let Records { start: records, capacity, ref mut drained, ref mut is_used } = *locked;
        *is_used = true;
        let overflowed = loop {
            if *drained == capacity {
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
            if end > capacity {
                break true;
            }
            // SAFETY: the record is in bounds, and its writer has finished.
            write(stream, &render(unsafe { NonNull::slice_from_raw_parts(body, length).as_ref() }));
            *drained = end;
        };
        // SAFETY: no kernel writes to drained records, or to the overflow's mark after them.
        unsafe {
            records.write_bytes(0, (*drained + if overflowed { 4 } else { 0 }).min(capacity))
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
                "zluda: {lost} device printf calls were lost because the buffer of {capacity} bytes was \
                 full; synchronise more often, or raise cudaLimitPrintfFifoSize\n"
            );
            write(Stream::Stderr, note.as_bytes());
        }
    }
}
