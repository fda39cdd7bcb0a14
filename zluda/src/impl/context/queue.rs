//! A context's queues, and the implicit order between them. A queue is the part of a stream that
//! holds its work. It has a HIP stream only while it needs one, which [`channel`] lends it.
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
//!
//! A channel is taken back in the same way. A submission counts itself and then reads the queue's
//! channel; [`Queue::give_up_channel`] clears the channel and then reads the counts.

pub mod progress;

use std::ptr::null_mut;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};

use progress::Progress;
use rustc_hash::FxHashMap;

use super::Context;
use super::channel::{self, Channel, PoolId};
use super::service::Service;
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

/// Whose work a queue holds.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// A stream's, which comes after the waits that `cuCtxWaitEvent` lays on the context.
    Stream,
    Driver,
    /// A service thread's. The context's end waits for it at a gate, so it is never closed.
    Service,
}

/// One of the queues that do part of another's work.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Side {
    /// For what the jobs at its gates queue.
    Service,
    /// For work that runs beside its own. `depth` tells a child graph's from its parent's.
    Branch { depth: usize, index: usize },
    /// For a graph whose kernels launch graphs, which runs in front of its family's gate.
    Family,
    /// For what kernels launch.
    Child(usize),
    /// For work that belongs to the context with this ID.
    Context(u64),
}

pub struct Queue {
    /// That of the context's [`Queues`].
    family: u64,
    gpu: hip::Gpu,
    pool: PoolId,
    channel: AtomicPtr<Channel>,
    /// How many threads are waiting for the channel or asking about it.
    observers: AtomicU64,
    pub order: Order,
    role: Role,
    /// How many submissions have started to add commands.
    begun: AtomicU64,
    /// How many submissions have given all their commands to HIP.
    submitted: AtomicU64,
    /// How many submissions are known to have finished.
    finished: AtomicU64,
    progress: Progress,
    /// The epoch of the other side that this queue already comes after.
    followed: AtomicU64,
    /// How many of this blocking queue's submissions the legacy stream already comes after.
    led: AtomicU64,
    /// An event to record in other queues, for this one to wait on. A thread takes it out to use it.
    marker: Mutex<Option<hip::Event>>,
    /// The queue that holds the waits of `cuCtxWaitEvent`, if this one is subject to them.
    context_waits: Option<Arc<Queue>>,
    sides: Mutex<FxHashMap<Side, Arc<Queue>>>,
    service: OnceCell<Arc<Service>>,
}

/// A context's queues. One outlives its stream until its work is done.
pub struct Queues {
    id: u64,
    closed: AtomicBool,
    legacy: OnceCell<Arc<Queue>>,
    legacy_work: Epoch,
    blocking_work: Epoch,
    /// For the driver's own commands, such as initialising a module's variables.
    uploads: OnceCell<Arc<Queue>>,
    /// Holds the waits of `cuCtxWaitEvent`, for streams that had no channel then.
    context_waits: OnceCell<Arc<Queue>>,
}

impl Default for Queues {
    fn default() -> Self {
        Self {
            id: next_id(),
            closed: AtomicBool::new(false),
            legacy: OnceCell::new(),
            legacy_work: Epoch::default(),
            blocking_work: Epoch::default(),
            uploads: OnceCell::new(),
            context_waits: OnceCell::new(),
        }
    }
}

/// Counts as submitted when it is dropped, however its commands fared.
struct Submission<'a>(&'a Queue);

impl Drop for Submission<'_> {
    fn drop(&mut self) {
        self.0.submitted.fetch_add(1, SeqCst);
    }
}

impl Queue {
    fn new(context: &Context, pool: PoolId, order: Order, role: Role) -> Self {
        Self {
            family: context.queues.id,
            gpu: context.device.gpu,
            pool,
            channel: AtomicPtr::default(),
            observers: AtomicU64::new(0),
            order,
            role,
            begun: AtomicU64::new(0),
            submitted: AtomicU64::new(0),
            finished: AtomicU64::new(0),
            progress: Progress::default(),
            followed: AtomicU64::new(0),
            led: AtomicU64::new(0),
            marker: Mutex::default(),
            context_waits: None,
            sides: Mutex::default(),
            service: OnceCell::new(),
        }
    }

    /// A queue of `context`, with this one's priority if that is its context too.
    pub fn side(&self, context: &Context, side: Side) -> Result<Arc<Self>> {
        if let Some(queue) = self.sides.lock().get(&side) {
            return Ok(queue.clone());
        }
        let (pool, role) = match side {
            Side::Context(_) => (pool_of(context, 0)?, Role::Driver),
            _ if side == Side::Service || self.role == Role::Service => (self.pool, Role::Service),
            _ => (self.pool, Role::Driver),
        };
        let queue = Arc::new(Self::new(context, pool, Order::Free, role));
        Ok(self.sides.lock().entry(side).or_insert(queue).clone())
    }

    /// Whether a service thread fills it, and so may wait for it.
    pub fn is_served(&self) -> bool {
        self.role == Role::Service
    }

    pub(super) fn service(&self) -> Result<&Arc<Service>> {
        self.service.get_or_try_init(|| Service::new(self.gpu))
    }

    #[inline(always)]
    pub(super) fn channel(&self) -> Option<&'static Channel> {
        // SAFETY: the pointer is null, or came from a static reference.
        unsafe { self.channel.load(SeqCst).as_ref() }
    }

    pub(super) fn set_channel(&self, channel: &'static Channel) {
        self.channel.store(std::ptr::from_ref(channel).cast_mut(), SeqCst);
    }

    /// Fails if the queue has work, or a thread is using the channel.
    pub(super) fn give_up_channel(&self) -> Option<&'static Channel> {
        let channel = self.channel()?;
        self.channel.store(null_mut(), SeqCst);
        let submitted = self.submitted.load(SeqCst);
        let is_unused = self.begun.load(SeqCst) == submitted && self.observers.load(SeqCst) == 0;
        if is_unused && (!self.has_work() || channel.hip.is_idle() == Ok(true)) {
            self.finished.fetch_max(submitted, Release);
            return Some(channel);
        }
        self.set_channel(channel);
        None
    }

    /// The HIP stream for a submission that has begun.
    #[inline(always)]
    fn hip(self: &Arc<Self>) -> Result<&'static hip::Stream> {
        self.channel().map_or_else(|| self.take_channel(), |channel| Ok(&channel.hip))
    }

    /// Device memory that only one of its kernels uses at a time, for a submission that has begun.
    pub fn workspace(&self) -> Result<&'static hip::Memory> {
        let channel = channel::held_by(self).ok_or(Error::IllegalState)?;
        channel.workspace.get_or_try_init(|| hip::Memory::device(self.gpu, 64))
    }

    #[cold]
    fn take_channel(self: &Arc<Self>) -> Result<&'static hip::Stream> {
        let channel = self.pool.lend(self)?;
        self.context_waits.iter().try_for_each(|waits| self.wait_for(waits))?;
        Ok(&channel.hip)
    }

    /// Runs `action` on the HIP stream, if the queue may have work.
    fn observe<T>(&self, action: impl FnOnce(&hip::Stream) -> Result<T>) -> Result<Option<T>> {
        if !self.has_work() {
            return Ok(None);
        }
        self.observers.fetch_add(1, SeqCst);
        let result = channel::held_by(self).map(|channel| action(&channel.hip));
        self.observers.fetch_sub(1, SeqCst);
        result.transpose()
    }

    fn begin(&self) -> Submission<'_> {
        self.begun.fetch_add(1, SeqCst);
        Submission(self)
    }

    /// Adds commands, after whatever this queue implicitly waits for.
    #[inline(always)]
    pub fn submit<T>(
        self: &Arc<Self>,
        queues: &Queues,
        commands: impl FnOnce(&hip::Stream) -> Result<T>,
    ) -> Result<T> {
        let submission = self.begin();
        // This comes first, because `close` knows only the queues that have a channel.
        let hip = self.hip()?;
        let is_open = !queues.closed.load(SeqCst) || self.role == Role::Service;
        require(is_open, Error::ContextIsDestroyed)?;
        self.follow_other_side(queues)?;
        let result = commands(hip);
        drop(submission);
        match self.order {
            Order::Legacy => queues.legacy_work.note_work(),
            Order::Blocking => queues.blocking_work.note_work(),
            Order::Free => {}
        }
        result
    }

    #[inline]
    pub fn follow_other_side(self: &Arc<Self>, queues: &Queues) -> Result {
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
    fn follow(self: &Arc<Self>, queues: &Queues, other_side: Order, its_work: u64) -> Result {
        let others = match other_side {
            Order::Legacy => Vec::from_iter(queues.legacy.get().cloned()),
            Order::Blocking | Order::Free => queues.snapshot(),
        };
        for other in others.iter().filter(|other| other.order == other_side) {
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
    pub fn wait_for(self: &Arc<Self>, other: &Self) -> Result {
        if !other.has_work() {
            return Ok(());
        }
        let spare = self.marker.lock().take();
        let marker = spare.map_or_else(|| hip::Event::marker(self.gpu), Ok)?;
        if other.observe(|hip| hip.record(&marker))?.is_some() {
            let _submission = self.begin();
            self.hip()?.wait(&marker)?;
        }
        *self.marker.lock() = Some(marker);
        Ok(())
    }

    pub fn wait_for_all(self: &Arc<Self>, queues: &Queues) -> Result {
        let others = queues.snapshot();
        others.iter().filter(|other| !Arc::ptr_eq(other, self)).try_for_each(|o| self.wait_for(o))
    }

    pub fn synchronize(&self) -> Result {
        let submitted = self.submitted.load(Acquire);
        self.observe(hip::Stream::synchronize)?;
        self.finished.fetch_max(submitted, Release);
        Ok(())
    }

    pub fn is_idle(&self) -> Result<bool> {
        crate::sync::may_block();
        let submitted = self.submitted.load(Acquire);
        let idle = self.observe(hip::Stream::is_idle)?.unwrap_or(true);
        if idle {
            self.finished.fetch_max(submitted, Release);
        }
        Ok(idle)
    }
}

fn pool_of(context: &Context, priority: c_int) -> Result<PoolId> {
    let gpu = context.device.gpu;
    Ok(PoolId::of(match context.share() {
        Some(share) => hip::StreamKind::confined(gpu, &share.units)?,
        None => hip::StreamKind::new(gpu, priority)?,
    }))
}

impl Queues {
    /// The queues that may have work.
    pub fn snapshot(&self) -> Vec<Arc<Queue>> {
        channel::holders(|queue| queue.family == self.id)
    }

    /// A stream's queue.
    pub fn add(&self, context: &Context, order: Order, priority: c_int) -> Result<Arc<Queue>> {
        let queue = Queue::new(context, pool_of(context, priority)?, order, Role::Stream);
        let context_waits = Some(self.context_waits(context)?.clone());
        let queue = Arc::new(Queue { context_waits, ..queue });
        Ok(if order == Order::Legacy { self.legacy.get_or_init(|| queue).clone() } else { queue })
    }

    pub fn add_private(&self, context: &Context) -> Result<Arc<Queue>> {
        Ok(Arc::new(Queue::new(context, pool_of(context, 0)?, Order::Free, Role::Driver)))
    }

    fn context_waits(&self, context: &Context) -> Result<&Arc<Queue>> {
        self.context_waits.get_or_try_init(|| self.add_private(context))
    }

    pub fn synchronize(&self) -> Result {
        self.snapshot().iter().try_for_each(|queue| queue.synchronize())?;
        channel::trim();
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

    /// It calls nothing of HIP's.
    pub fn may_have_work(&self) -> bool {
        self.snapshot().iter().any(|queue| queue.has_work())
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
        let wait = |queue: &Arc<Queue>| queue.submit(self, |stream| stream.wait(event));
        wait(self.context_waits(context)?)?;
        self.snapshot().iter().filter(|queue| queue.role == Role::Stream).try_for_each(wait)
    }
}
