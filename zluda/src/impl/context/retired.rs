//! Objects that the program has finished with, but that its queued work may still use.
//!
//! Freeing one makes HIP wait for the whole GPU, which an asynchronous call must not do. So they are
//! kept until the context is next drained. A program may never drain it, so once there are many, a
//! thread of ours drains it instead.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use super::{Context, stack};
use crate::prelude::*;
use crate::sync::may_block;

/// More retired objects than this start the thread.
const BACKLOG: usize = 256;

thread_local! {
    /// A library's destructor may synchronise, and must not wait for itself.
    static IS_FREEING: Cell<bool> = const { Cell::new(false) };
}

#[derive(Default)]
pub(super) struct Retired {
    /// Oldest first, each with a number that grows.
    objects: Mutex<VecDeque<(u64, Box<dyn Send>)>>,
    /// The thread is running. It shares this, so that it can let go of the context before it says
    /// that it has finished.
    reclaiming: Arc<AtomicBool>,
    /// How many threads are freeing objects that they have taken from the list.
    freeing: AtomicUsize,
}

impl Retired {
    /// A number above those of all the objects retired so far, and below those of any later one.
    pub fn mark(&self) -> u64 {
        self.objects.lock().back().map_or(0, |(number, _)| number + 1)
    }

    pub fn free_before(&self, mark: u64) {
        let mut objects = self.objects.lock();
        let count = objects.partition_point(|&(number, _)| number < mark);
        let freed: Vec<_> = objects.drain(..count).collect();
        if freed.is_empty() {
            return;
        }
        self.freeing.fetch_add(1, Relaxed);
        drop(objects);
        let was_freeing = IS_FREEING.replace(true);
        drop(freed);
        IS_FREEING.set(was_freeing);
        self.freeing.fetch_sub(1, Release);
    }

    fn has_backlog(&self) -> bool {
        self.objects.lock().len() > BACKLOG
    }
}

impl Context {
    /// Keeps `object` until the work queued so far has finished. It never waits.
    pub fn retire(self: &Arc<Self>, object: impl Send + 'static) {
        let mut objects = self.retired.objects.lock();
        objects.push_back((next_id(), Box::new(object)));
        drop(objects);
        if self.retired.has_backlog() && !self.retired.reclaiming.swap(true, Acquire) {
            self.start_reclaiming();
        }
    }

    fn start_reclaiming(self: &Arc<Self>) {
        may_block();
        let (context, reclaiming) = (self.clone(), self.retired.reclaiming.clone());
        let reclaim = move || {
            let drain = move || {
                // A library's destructor may call the driver, as it would on the program's thread.
                let _ = stack::set(Some(context.clone()));
                while context.retired.has_backlog() && context.drain().is_ok() {}
            };
            ffi::guard("freeing retired objects", drain).unwrap_or_else(host::log::error);
            reclaiming.store(false, Release);
        };
        if std::thread::Builder::new().name("zluda-reclaim".to_owned()).spawn(reclaim).is_err() {
            // The objects stay, and the next one to be retired tries again.
            self.retired.reclaiming.store(false, Release);
        }
    }

    pub fn has_retired(&self) -> bool {
        !self.retired.objects.lock().is_empty()
    }

    fn is_reclaiming(&self) -> bool {
        self.retired.reclaiming.load(Acquire)
    }

    /// Waits until the thread, if there is one, has freed the backlog.
    pub fn finish_reclaiming(&self) {
        may_block();
        while self.is_reclaiming() {
            std::thread::sleep(Duration::from_micros(50));
        }
    }

    /// After a drain, waits for the objects that another thread took first, so that the program has
    /// their memory back.
    pub fn finish_freeing(&self) {
        may_block();
        while !IS_FREEING.get() && self.retired.freeing.load(Acquire) > 0 {
            std::thread::sleep(Duration::from_micros(50));
        }
    }

    /// For the context's end, when no work is left.
    pub(super) fn free_retired(&self) {
        self.retired.free_before(u64::MAX);
        self.finish_reclaiming();
    }
}
