//! A context's HIP streams, and the implicit order between them.
//!
//! # The order to keep
//!
//! CUDA's legacy stream waits for all earlier work in the context's blocking streams, and each of
//! those waits for all earlier work in the legacy stream. HIP's streams do neither for us. So there
//! are two *sides*, and the invariant is:
//!
//! > If a submission to one side returned before a submission to the other began, the second runs
//! > after the first.
//!
//! An event between every such pair would keep it, but most programs use only one side, and must
//! not pay for the other. So each side has an [`Epoch`], which changes only when it has new work
//! *and* the other side has looked since it last changed. A submission then does three things:
//!
//! 1. It observes the other side's epoch. If its queue has not yet followed that epoch, it waits,
//!    through events, for each queue of that side that has unfinished work.
//! 2. It queues its commands.
//! 3. It notes the work in its own side's epoch.
//!
//! The first submission's step 3 comes before the second's step 1, so the second sees an epoch that
//! it has not followed, unless it has already waited for that work. A program that keeps to one
//! side only reads the epochs, so its threads write nothing that they share.
//!
//! # Counting submissions
//!
//! Each queue counts its submissions at three stages, and `finished <= submitted <= begun`:
//!
//! - `finished < submitted` means that it may have work on the GPU. Otherwise waiting for it, or
//!   asking whether it is idle, needs no call to HIP.
//! - `submitted < begun` means that a thread is adding commands. A submission counts itself as
//!   begun and then checks that the context is open; [`Queues::close`] closes it and then waits for
//!   the counts to meet. Both use sequentially consistent operations, so at least one sees the other,
//!   and no command reaches HIP after the context has begun to free what it uses.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::Context;
use crate::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// Waits for all earlier work in blocking streams.
    Legacy,
    /// Waits for all earlier work in the legacy stream.
    Blocking,
    Free,
}

/// Odd while its side has work that the other side has not looked for. Looking makes it even again.
#[derive(Default)]
struct Epoch(AtomicU64);

impl Epoch {
    fn note_work(&self) {
        if self.0.load(SeqCst) & 1 == 0 {
            self.0.fetch_or(1, SeqCst);
        }
    }

    /// The epoch that covers all the work noted so far. Later work will give a greater one.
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
    /// How many submissions have started to add commands.
    begun: AtomicU64,
    /// How many submissions have given all their commands to HIP.
    submitted: AtomicU64,
    /// How many submissions are known to have finished.
    finished: AtomicU64,
    /// The epoch of the other side that this queue already comes after.
    followed: AtomicU64,
    /// How many of this blocking queue's submissions the legacy stream already comes after.
    led: AtomicU64,
    /// An event to record in other queues, for this one to wait on. A thread takes it out to use it.
    marker: Mutex<Option<hip::Event>>,
}

/// A context's queues. One outlives its stream until its work is done.
#[derive(Default)]
pub struct Queues {
    all: Mutex<Vec<Arc<Queue>>>,
    closed: AtomicBool,
    legacy_work: Epoch,
    blocking_work: Epoch,
    /// For the driver's own commands, such as initialising a module's variables.
    uploads: OnceCell<Arc<Queue>>,
    /// Holds the waits that `cuCtxWaitEvent` has laid on streams not yet made.
    context_waits: OnceCell<Arc<Queue>>,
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
        let spare = self.marker.lock().take();
        let marker = spare.map_or_else(|| hip::Event::marker(self.gpu), Ok)?;
        other.hip.record(&marker)?;
        let _submission = self.begin();
        self.hip.wait(&marker)?;
        *self.marker.lock() = Some(marker);
        Ok(())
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
        let queue = Arc::new(Queue {
            hip,
            gpu,
            order,
            begun: AtomicU64::new(0),
            submitted: AtomicU64::new(0),
            finished: AtomicU64::new(0),
            followed: AtomicU64::new(0),
            led: AtomicU64::new(0),
            marker: Mutex::default(),
        });
        self.all.lock().push(queue.clone());
        if let Some(waits) = self.context_waits.get() {
            queue.wait_for(waits)?;
        }
        Ok(queue)
    }

    pub fn add_private(&self, context: &Context) -> Result<Arc<Queue>> {
        self.add(context, Order::Free, 0)
    }

    /// Destroys the idle queues that no stream uses.
    pub fn sweep(&self) {
        let is_abandoned = |queue: &Arc<Queue>| Arc::strong_count(queue) == 1;
        let abandoned: Vec<_> =
            self.all.lock().iter().filter(|&it| is_abandoned(it)).cloned().collect();
        // Asking HIP brings each queue's count of finished work up to date.
        abandoned.into_iter().for_each(|queue| _ = queue.is_idle());
        self.all.lock().retain(|queue| !is_abandoned(queue) || queue.has_work());
    }

    pub fn synchronize(&self) -> Result {
        self.snapshot().iter().try_for_each(|queue| queue.synchronize())?;
        self.sweep();
        Ok(())
    }

    /// When this returns, no thread is adding work and none can.
    pub fn close(&self) {
        crate::sync::may_block();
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
        let uploads = self.uploads.get_or_try_init(|| self.add_private(context))?;
        let result = uploads.submit(self, commands);
        uploads.synchronize().and(result)
    }

    /// Makes all later work wait for an event.
    pub fn wait_in_all(&self, context: &Context, event: &hip::Event) -> Result {
        self.context_waits.get_or_try_init(|| self.add_private(context))?;
        let is_uploads = |queue| self.uploads.get().is_some_and(|s| Arc::ptr_eq(s, queue));
        let queues = self.snapshot();
        let mut held = queues.iter().filter(|&queue| !is_uploads(queue));
        held.try_for_each(|queue| queue.submit(self, |stream| stream.wait(event)))
    }
}
