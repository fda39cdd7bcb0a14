//! Read caches that go stale, as the hardware's do.
//!
//! The host's memory is coherent, so a kernel that lacks an acquire would work by luck. In strict
//! mode each workgroup keeps the lines it has read, and sees what others write only through `glc`,
//! an invalidation or an eviction.

use crate::wave::MAX_ACCESS;

pub const LINE: usize = 128;

/// A direct-mapped cache, indexed by host address.
pub struct Cache<const LINES: usize> {
    /// The address of each line; zero if it is empty.
    tags: [u64; LINES],
    lines: [[u8; LINE]; LINES],
}

impl<const LINES: usize> Cache<LINES> {
    fn new() -> Box<Self> {
        Box::new(Self { tags: [0; LINES], lines: [[0; LINE]; LINES] })
    }

    /// The slot and tag of the line around `address`, and the offset in it.
    #[inline(always)]
    fn locate(address: u64) -> (usize, u64, usize) {
        let (line, offset) = (address as usize / LINE, address as usize % LINE);
        // Allocations start at multiples of the cache's size, and would otherwise evict each other.
        ((line ^ (line / LINES) ^ (line / LINES / LINES)) % LINES, (line * LINE) as u64, offset)
    }

    #[inline(always)]
    unsafe fn line(&mut self, address: u64) -> &[u8] {
        let (slot, tag, offset) = Self::locate(address);
        if self.tags[slot] != tag {
            self.tags[slot] = tag;
            // SAFETY: a line lies within one page, which the caller knows to be mapped.
            self.lines[slot] = unsafe { (tag as *const [u8; LINE]).read() };
        }
        &self.lines[slot][offset..]
    }

    /// Fills at least the first `size` of `bytes`.
    ///
    /// # Safety
    /// The pages that hold the `size` bytes at `address` must be mapped.
    #[inline(always)]
    pub unsafe fn read(&mut self, address: u64, size: usize, bytes: &mut [u8; MAX_ACCESS]) {
        // SAFETY: the caller's promise.
        let rest = unsafe { self.line(address) };
        // A copy of fixed length is much the quickest, and nearly always possible.
        if let Some(chunk) = rest.first_chunk() {
            *bytes = *chunk;
            return;
        }
        for (byte, address) in bytes[..size].iter_mut().zip(address..) {
            // SAFETY: the caller's promise.
            *byte = unsafe { self.line(address) }[0];
        }
    }

    /// Copies the lines from the one around `first` to the one around `last`. Returns where `first`
    /// is in the copy.
    ///
    /// # Safety
    /// The pages that hold those addresses must be mapped.
    #[inline(always)]
    pub unsafe fn read_lines(&mut self, first: u64, last: u64, copy: &mut [u8]) -> u64 {
        let (_, start, offset) = Self::locate(first);
        for (chunk, address) in
            copy.as_chunks_mut::<LINE>().0.iter_mut().zip((start..=last).step_by(LINE))
        {
            // SAFETY: the caller's promise.
            chunk.copy_from_slice(unsafe { self.line(address) });
        }
        copy[offset..].as_ptr() as u64
    }

    /// Drops the lines from the one around `first` to the one around `last`.
    #[inline(always)]
    pub fn evict(&mut self, first: u64, last: u64) {
        for (slot, tag, _) in (Self::locate(first).1..=last).step_by(LINE).map(Self::locate) {
            if self.tags[slot] == tag {
                self.tags[slot] = 0;
            }
        }
    }

    pub fn clear(&mut self) {
        self.tags = [0; LINES];
    }
}

/// A workgroup's caches, made on first use. Vector stores do not reach the scalar one.
#[derive(Default)]
pub struct Caches {
    vector: Option<Box<Cache<256>>>,
    scalar: Option<Box<Cache<32>>>,
}

impl Caches {
    #[inline(always)]
    pub fn vector(&mut self) -> &mut Cache<256> {
        self.vector.get_or_insert_with(Cache::new)
    }

    pub fn scalar(&mut self) -> &mut Cache<32> {
        self.scalar.get_or_insert_with(Cache::new)
    }

    pub fn clear(&mut self) {
        self.vector().clear();
        self.scalar().clear();
    }
}
