//! HIP streams, and the implicit order between a context's legacy stream and its blocking streams.
//!
//! Each side has an epoch. A stream waits for the other side only when that has moved, so a program
//! that keeps to one side writes nothing that its streams share.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use crate::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// Waits for all earlier work in blocking streams.
    Legacy,
    /// Waits for all earlier work in the legacy stream.
    Blocking,
    Free,
}

/// Odd while its side has work that the other side has not looked for.
#[derive(Default)]
struct Epoch(AtomicU64);

impl Epoch {
    fn note_work(&self) {
        if self.0.load(SeqCst) & 1 == 0 {
            self.0.fetch_or(1, SeqCst);
        }
    }

    /// A number that later work will exceed.
    fn observe(&self) -> u64 {
        let now = self.0.load(SeqCst);
        if now & 1 == 1 {
            self.0.fetch_max(now + 1, SeqCst);
        }
        now.next_multiple_of(2)
    }
}

pub struct Queue {
    hip: hip::Stream,
    gpu: hip::Gpu,
    pub order: Order,
    /// Ahead of `submitted` while commands are on their way, which closing waits for.
    begun: AtomicU64,
    submitted: AtomicU64,
    /// How many submissions are known to have finished.
    finished: AtomicU64,
    /// The epoch of the other side that this queue already comes after.
    followed: AtomicU64,
    /// How many of this blocking queue's submissions the legacy stream already comes after.
    led: AtomicU64,
    /// Recorded in other queues, for this one to wait on.
    marker: Lock<Option<hip::Event>>,
}

/// A context's queues. One outlives its stream until its work is done.
#[derive(Default)]
pub struct Queues {
    all: Lock<Vec<Arc<Queue>>>,
    closed: AtomicBool,
    legacy_work: Epoch,
    blocking_work: Epoch,
    /// For the driver's own uploads.
    service: Lazy<Arc<Queue>>,
    /// Holds the waits that `cuCtxWaitEvent` has laid on streams not yet made.
    gate: Lazy<Arc<Queue>>,
}

/// Counts as submitted when it is dropped, however its commands fared.
struct Submission<'a>(&'a Queue);

impl Drop for Submission<'_> {
    fn drop(&mut self) {
        self.0.submitted.fetch_add(1, SeqCst);
    }
}

impl Queue {
    fn begin(&self) -> Submission<'_> {
        self.begun.fetch_add(1, SeqCst);
        Submission(self)
    }

    /// Adds commands, after whatever this queue implicitly waits for.
    #[inline(always)]
    pub fn submit<T>(
        &self,
        queues: &Queues,
        commands: impl FnOnce(&hip::Stream) -> Result<T>,
    ) -> Result<T> {
        let submission = self.begin();
        require(!queues.closed.load(SeqCst), Error::ContextIsDestroyed)?;
        self.follow_other_side(queues)?;
        let result = commands(&self.hip);
        drop(submission);
        match self.order {
            Order::Legacy => queues.legacy_work.note_work(),
            Order::Blocking => queues.blocking_work.note_work(),
            Order::Free => {}
        }
        result
    }

    #[inline]
    pub fn follow_other_side(&self, queues: &Queues) -> Result {
        let (other_side, its_work) = match self.order {
            Order::Legacy => (Order::Blocking, queues.blocking_work.observe()),
            Order::Blocking => (Order::Legacy, queues.legacy_work.observe()),
            Order::Free => return Ok(()),
        };
        if self.followed.load(Acquire) >= its_work {
            return Ok(());
        }
        self.follow(queues, other_side, its_work)
    }

    #[cold]
    fn follow(&self, queues: &Queues, other_side: Order, its_work: u64) -> Result {
        for other in queues.snapshot().iter().filter(|other| other.order == other_side) {
            let submitted = other.submitted.load(SeqCst);
            if other_side == Order::Legacy || other.led.load(Acquire) < submitted {
                self.wait_for(other)?;
                other.led.fetch_max(submitted, Release);
            }
        }
        self.followed.fetch_max(its_work, Release);
        Ok(())
    }

    fn has_work(&self) -> bool {
        self.finished.load(Acquire) < self.submitted.load(Acquire)
    }

    /// Puts later work here after the work now in `other`.
    pub fn wait_for(&self, other: &Self) -> Result {
        if !other.has_work() {
            return Ok(());
        }
        let mut marker = self.marker.lock();
        let marker = match &mut *marker {
            Some(marker) => marker,
            none => none.insert(hip::Event::marker(self.gpu)?),
        };
        other.hip.record(marker)?;
        let _submission = self.begin();
        self.hip.wait(marker)
    }

    pub fn wait_for_all(&self, queues: &Queues) -> Result {
        let others = queues.snapshot();
        others
            .iter()
            .filter(|other| !std::ptr::eq(&***other, self))
            .try_for_each(|o| self.wait_for(o))
    }

    pub fn synchronize(&self) -> Result {
        let submitted = self.submitted.load(Acquire);
        if self.has_work() {
            self.hip.synchronize()?;
            self.finished.fetch_max(submitted, Release);
        }
        Ok(())
    }

    pub fn is_idle(&self) -> Result<bool> {
        let submitted = self.submitted.load(Acquire);
        let idle = !self.has_work() || self.hip.is_idle()?;
        if idle {
            self.finished.fetch_max(submitted, Release);
        }
        Ok(idle)
    }
}

impl Queues {
    fn snapshot(&self) -> Vec<Arc<Queue>> {
        self.all.lock().clone()
    }

    pub fn add(&self, context: &Context, order: Order, priority: c_int) -> Result<Arc<Queue>> {
        self.sweep();
        let gpu = context.device.gpu;
        let hip = match context.share() {
            Some(share) => hip::Stream::confined(gpu, &share.units)?,
            None => hip::Stream::new(gpu, priority)?,
        };
        let [begun, submitted, finished, followed, led] = Default::default();
        let marker = Lock::default();
        let queue =
            Arc::new(Queue { hip, gpu, order, begun, submitted, finished, followed, led, marker });
        self.all.lock().push(queue.clone());
        if let Some(gate) = self.gate.get() {
            queue.wait_for(gate)?;
        }
        Ok(queue)
    }

    pub fn add_private(&self, context: &Context) -> Result<Arc<Queue>> {
        self.add(context, Order::Free, 0)
    }

    /// Destroys the idle queues that no stream uses.
    pub fn sweep(&self) {
        let abandoned = |queue: &mut Arc<Queue>| {
            Arc::strong_count(queue) == 1 && queue.is_idle().unwrap_or(true)
        };
        let swept: Vec<_> = self.all.lock().extract_if(.., abandoned).collect();
        drop(swept);
    }

    pub fn synchronize(&self) -> Result {
        self.snapshot().iter().try_for_each(|queue| queue.synchronize())?;
        self.sweep();
        Ok(())
    }

    /// When this returns, no thread is adding work and none can.
    pub fn close(&self) {
        self.closed.store(true, SeqCst);
        for queue in self.snapshot() {
            while queue.submitted.load(SeqCst) != queue.begun.load(SeqCst) {
                std::thread::sleep(std::time::Duration::from_micros(50));
            }
        }
    }

    pub fn are_idle(&self) -> bool {
        self.snapshot().iter().all(|queue| queue.is_idle() == Ok(true))
    }

    /// Runs the driver's own commands to the end, apart from the program's streams and captures.
    pub fn run_now(
        &self,
        context: &Context,
        commands: impl FnOnce(&hip::Stream) -> Result,
    ) -> Result {
        let service = self.service.get_or_try(|| self.add_private(context))?;
        let result = service.submit(self, commands);
        service.synchronize().and(result)
    }

    /// Makes all later work wait for an event.
    pub fn hold(&self, context: &Context, event: &hip::Event) -> Result {
        self.gate.get_or_try(|| self.add_private(context))?;
        let is_service = |queue| self.service.get().is_some_and(|s| Arc::ptr_eq(s, queue));
        let queues = self.snapshot();
        let mut held = queues.iter().filter(|&queue| !is_service(queue));
        held.try_for_each(|queue| queue.submit(self, |stream| stream.wait(event)))
    }
}
