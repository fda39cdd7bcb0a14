//! Hands records to the program, in buffers that it lends.
//!
//! Records are added where the driver may hold locks, so they first wait in a queue. The program's
//! functions run only at the end of one of its own calls, or in a flush.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};

use library_types::cupti::CUcontext;
use parking_lot::{Mutex, ReentrantMutex};

use crate::records::Record;

#[derive(Clone, Copy)]
pub struct Callbacks {
    pub request: unsafe extern "C" fn(*mut *mut u8, *mut usize, *mut usize),
    pub complete: unsafe extern "C" fn(CUcontext, u32, *mut u8, usize, usize),
}

struct Buffer {
    owner: Callbacks,
    address: usize,
    size: usize,
    used: usize,
    records_left: usize,
}

static CALLBACKS: Mutex<Option<Callbacks>> = Mutex::new(None);
static WAITING: Mutex<VecDeque<Record>> = Mutex::new(VecDeque::new());
static DROPPED: AtomicUsize = AtomicUsize::new(0);

/// Threads take turns by the outer lock. The inner one is found taken only from inside a callback.
static CURRENT: ReentrantMutex<Mutex<Option<Buffer>>> = ReentrantMutex::new(Mutex::new(None));

/// # Safety
/// The functions must behave as CUPTI's manual requires, on any thread.
pub unsafe fn register(callbacks: Callbacks) {
    *CALLBACKS.lock() = Some(callbacks);
}

pub fn add(record: Record) {
    WAITING.lock().push_back(record);
}

pub fn take_dropped() -> usize {
    DROPPED.swap(0, Ordering::Relaxed)
}

impl Buffer {
    fn request() -> Option<Self> {
        let owner = (*CALLBACKS.lock())?;
        let (mut address, mut size, mut most_records) = (std::ptr::null_mut(), 0, 0);
        // SAFETY: the promise made to `register`, and the results have room.
        unsafe { (owner.request)(&mut address, &mut size, &mut most_records) };
        let records_left = if most_records == 0 { usize::MAX } else { most_records };
        let buffer = Self { owner, address: address as usize, size, used: 0, records_left };
        (!address.is_null()).then_some(buffer)
    }

    fn write(&mut self, record: &Record) -> bool {
        let (bytes, size) = record.bytes();
        let fits = self.records_left > 0 && size <= self.size - self.used;
        if fits {
            // SAFETY: the buffer is ours until it is completed, and has room.
            unsafe { bytes.copy_to_nonoverlapping((self.address + self.used) as *mut u8, size) };
            self.used += size;
            self.records_left -= 1;
        }
        fits
    }

    fn complete(self) {
        let Self { owner, address, size, used, .. } = self;
        // SAFETY: the promise made to `register`, and the buffer came from this owner.
        unsafe { (owner.complete)(std::ptr::null_mut(), 0, address as *mut u8, size, used) };
    }
}

fn write_waiting(current: &mut Option<Buffer>) {
    let waiting = std::mem::take(&mut *WAITING.lock());
    for record in waiting {
        let write =
            |buffer: &mut Option<Buffer>| buffer.as_mut().is_some_and(|it| it.write(&record));
        if !write(current) {
            current.take().into_iter().for_each(Buffer::complete);
            *current = Buffer::request();
            DROPPED.fetch_add((!write(current)).into(), Ordering::Relaxed);
        }
    }
}

/// Moves waiting records into buffers, unless another thread is doing so.
///
/// PyTorch flushes only if it has lent a buffer, so work that is still running needs one already.
pub fn advance(has_queued_work: bool) {
    let Some(turn) = CURRENT.try_lock() else { return };
    let Some(mut current) = turn.try_lock() else { return };
    write_waiting(&mut current);
    if has_queued_work && current.is_none() {
        *current = Buffer::request();
    }
}

/// Gives the program all the records so far. It fails without callbacks, and inside one.
pub fn flush() -> bool {
    let turn = CURRENT.lock();
    let Some(mut current) = turn.try_lock() else { return false };
    write_waiting(&mut current);
    current.take().into_iter().for_each(Buffer::complete);
    CALLBACKS.lock().is_some()
}
