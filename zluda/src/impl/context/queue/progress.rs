//! Places in a queue's work, and what is known to come after them.
//!
//! A [`Position`] is only a count of submissions, so taking one calls nothing of HIP's. The host
//! learns that it has passed from any wait or query that covers it.

use std::sync::Weak;
use std::sync::atomic::AtomicBool;

use rustc_hash::FxHashMap;

use super::{Context, Queue};
use crate::prelude::*;

#[derive(Clone)]
pub struct Position {
    /// A queue goes only once it is idle.
    queue: Weak<Queue>,
    pub queue_id: u64,
    pub count: u64,
}

pub struct Progress {
    id: u64,
    /// Someone has kept a position, so the queue's events are worth giving one.
    is_watched: AtomicBool,
    /// The latest position of each other queue that this one has waited for, by ID.
    followed: Mutex<FxHashMap<u64, Position>>,
    /// An event that [`Position::poll`] has recorded, and the count that it comes after.
    probe: Mutex<Option<(u64, hip::Event)>>,
}

impl Default for Progress {
    fn default() -> Self {
        let (is_watched, followed, probe) = Default::default();
        Self { id: next_id(), is_watched, followed, probe }
    }
}

impl Queue {
    pub fn id(&self) -> u64 {
        self.progress.id
    }

    /// The end of the work submitted so far.
    pub fn position(self: &Arc<Self>) -> Position {
        if !self.is_watched() {
            self.progress.is_watched.store(true, Relaxed);
        }
        let count = self.submitted.load(Acquire);
        Position { queue: Arc::downgrade(self), queue_id: self.id(), count }
    }

    #[inline]
    pub fn is_watched(&self) -> bool {
        self.progress.is_watched.load(Relaxed)
    }

    /// Notes that all later work here comes after `position`.
    pub fn note_follows(&self, position: Position) {
        let mut followed = self.progress.followed.lock();
        if followed.len() == followed.capacity() {
            followed.retain(|_, position| !position.has_passed());
        }
        if followed.get(&position.queue_id).is_none_or(|known| known.count < position.count) {
            followed.insert(position.queue_id, position);
        }
    }

    pub fn followed(&self) -> Vec<Position> {
        self.progress.followed.lock().values().cloned().collect()
    }
}

impl Position {
    /// The end of all the work on every GPU.
    pub fn of_all_work() -> Vec<Self> {
        let queues = Context::table().all().flat_map(|context| context.queues.snapshot());
        queues.map(|queue| queue.position()).filter(|position| !position.has_passed()).collect()
    }

    /// How many of its queue's submissions are known to have finished.
    pub fn finished(&self) -> u64 {
        self.queue.upgrade().map_or(u64::MAX, |queue| queue.finished.load(Acquire))
    }

    pub fn has_passed(&self) -> bool {
        self.finished() >= self.count
    }

    pub fn note_passed(&self) {
        self.queue.upgrade().inspect(|queue| _ = queue.finished.fetch_max(self.count, Release));
    }

    /// Asks HIP how far the queue has got. One that is never idle gets an event, for the next poll.
    pub fn poll(&self) -> Result {
        let Some(queue) = self.queue.upgrade().filter(|_| !self.has_passed()) else {
            return Ok(());
        };
        if queue.is_idle()? {
            return Ok(());
        }
        let probe = queue.progress.probe.lock().take();
        let event = match probe {
            Some((count, event)) if event.is_done()? => {
                queue.finished.fetch_max(count, Release);
                event
            }
            Some(pending) => {
                *queue.progress.probe.lock() = Some(pending);
                return Ok(());
            }
            None => hip::Event::marker(queue.gpu)?,
        };
        let count = queue.submitted.load(Acquire);
        if queue.observe(|stream| stream.record(&event))?.is_some() {
            *queue.progress.probe.lock() = Some((count, event));
        }
        Ok(())
    }

    /// Waits for it, and for whatever its queue has been given since.
    pub fn wait(&self) -> Result {
        let queue = self.queue.upgrade().filter(|_| !self.has_passed());
        queue.map_or(Ok(()), |queue| queue.synchronize())
    }

    /// As [`Self::wait`], but it is `waiter` that waits.
    pub fn hold_up(&self, waiter: &Arc<Queue>) -> Result {
        self.queue.upgrade().map_or(Ok(()), |queue| waiter.wait_for(&queue))
    }
}
