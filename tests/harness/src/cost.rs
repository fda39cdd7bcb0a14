//! What a thread spends, which other threads and programs hardly affect.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::time::Duration;

/// One thread's use of the heap, in a program whose `#[global_allocator]` is [`Counting`].
#[derive(Clone, Copy, Default)]
pub struct Heap {
    pub allocations: usize,
    pub bytes: isize,
    /// The most that `bytes` has been.
    pub peak: isize,
}

thread_local! {
    pub static HEAP: Cell<Heap> = const { Cell::new(Heap { allocations: 0, bytes: 0, peak: 0 }) };
}

pub struct Counting;

fn count(change: isize) {
    let Heap { allocations, bytes, peak } = HEAP.get();
    let (allocations, bytes) = (allocations + usize::from(change > 0), bytes + change);
    HEAP.set(Heap { allocations, bytes, peak: peak.max(bytes) });
}

// SAFETY: every request goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size as isize - layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.realloc(pointer, layout, size) }
    }
}

/// Makes the allocator keep what is freed. Otherwise only large inputs pay for fresh pages in every
/// run, and the price of a page varies with the machine.
pub fn keep_freed_memory() {
    use libc::{M_MMAP_MAX, M_TOP_PAD, M_TRIM_THRESHOLD};
    for (option, value) in [(M_MMAP_MAX, 0), (M_TOP_PAD, 1 << 28), (M_TRIM_THRESHOLD, i32::MAX)] {
        // SAFETY: the options only tune the allocator.
        assert_eq!(unsafe { libc::mallopt(option, value) }, 1);
    }
}

/// The processor time that this thread spends in `work`.
pub fn thread_time<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let now = || {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the result has room.
        unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    };
    let (start, result) = (now(), work());
    (result, now() - start)
}
