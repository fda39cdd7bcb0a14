//! The memory that kernels and the host share.
//!
//! `printf` takes room in its buffer by adding to a *cursor*. That is in device memory, since some
//! links carry no atomics, and so the host cannot rewind it. Its high bits count *rounds* instead. The
//! host says how far it has drained, and a thread that finds the cursor just there starts the next
//! round, at the buffer's start. Each thread stores its round before it writes a record.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use parking_lot::Mutex;

use crate::format::render;

/// device/block.ptx knows these offsets.
#[repr(C, align(64))]
struct Header {
    fault: AtomicU32,
    has_lost_records: AtomicU32,
    heap: AtomicU64,
    granules: AtomicU64,
    /// A value of the cursor.
    drained: AtomicU64,
    capacity: AtomicU64,
    granule_count: AtomicU32,
    /// With its top bit set, once anything has been printed.
    round: AtomicU32,
    records: AtomicU64,
    /// The compiler's `alignment` pass writes this.
    misalignment: AtomicU64,
    cursor: AtomicU64,
}

/// The bits of the cursor below its round.
const OFFSET_BITS: u32 = 40;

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
    round: u32,
    /// The bytes of that round already drained.
    drained: usize,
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
    /// outlive the block and that only kernels also use. `cursor` must be the address of 8 zeroed bytes of
    /// device memory, which last as long.
    pub unsafe fn new(memory: NonNull<u8>, cursor: u64) -> Self {
        // SAFETY: the caller's promise.
        unsafe { memory.write_bytes(0, Self::SIZE) };
        let none = Records { start: NonNull::dangling(), capacity: 0, round: 0, drained: 0 };
        let block = Self { header: memory.cast(), records: Mutex::new(none) };
        block.header().cursor.store(cursor, Release);
        block
    }

    /// Gives `printf` its buffer, which bounds what kernels can print between two synchronisations.
    ///
    /// # Safety
    /// The memory must be `size` bytes that are as [`Self::new`] needs, until another buffer is given.
    /// No kernel may have printed, or be running.
    pub unsafe fn set_records(&self, start: NonNull<u8>, size: usize) {
        let (mut records, capacity) = (self.records.lock(), size & !3);
        // SAFETY: the caller's promise.
        unsafe { start.write_bytes(0, capacity) };
        *records = Records { start, capacity, ..*records };
        self.header().records.store(start.addr().get() as u64, Relaxed);
        self.header().capacity.store(capacity as u64, Release);
    }

    pub fn has_printed(&self) -> bool {
        self.header().round.load(Acquire) != 0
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
        if !self.has_printed() {
            return;
        }
        let (header, mut records) = (self.header(), self.records.lock());
        let before = (records.round, records.drained);
        loop {
            let word = records.next_word();
            // This is read second: the word is a record's only if no new round has written there.
            let round = header.round.load(Acquire);
            if round != records.round {
                (records.round, records.drained) = (round, 0);
            } else if word == 0 {
                break;
            } else {
                records.take(word, &mut write);
            }
        }
        let Records { round, drained, capacity, .. } = *records;
        if (round, drained) != before {
            header.drained.store(u64::from(round) << OFFSET_BITS | drained as u64, Release);
        }
        if header.has_lost_records.swap(0, Relaxed) != 0 {
            let note = format!(
                "zluda: device printf calls were lost because the buffer of {capacity} bytes was full; \
                 synchronise more often, or raise cudaLimitPrintfFifoSize\n"
            );
            write(Stream::Stderr, note.as_bytes());
        }
    }
}

impl Records {
    /// The first word of the next record, which is 0 until that is whole.
    fn next_word(&self) -> u32 {
        if self.drained == self.capacity {
            return 0;
        }
        // SAFETY: `drained` is a multiple of 4 below the capacity, and kernels write this word whole.
        unsafe { self.start.add(self.drained).cast::<AtomicU32>().as_ref() }.load(Acquire)
    }

    /// Hands over the record that begins with `word`, and zeroes it for the next round.
    fn take(&mut self, word: u32, write: &mut impl FnMut(Stream, &[u8])) {
        let (length, room) = ((word >> 2) as usize, self.capacity - self.drained);
        let size = 4 + length.next_multiple_of(4);
        let stream = match word & 3 {
            1 => Some(Stream::Stdout),
            2 => Some(Stream::Stderr),
            _ => None,
        };
        // SAFETY: what is touched is in bounds, and its writer has finished.
        unsafe {
            let record = self.start.add(self.drained);
            if let Some(stream) = stream.filter(|_| size <= room) {
                write(
                    stream,
                    &render(NonNull::slice_from_raw_parts(record.add(4), length).as_ref()),
                );
                record.write_bytes(0, size);
                self.drained += size;
            } else {
                // It did not fit, so nothing follows it.
                record.write_bytes(0, 4);
                self.drained = self.capacity;
            }
        }
    }
}
