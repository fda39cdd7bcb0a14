//! Channels: HIP streams that each have a hardware queue, and are lent to whichever queue has work.
//!
//! A hardware queue runs its packets in order, so two streams that share one hold each other up.
//! A GPU has too few to give one to every stream that a program makes, but few streams are busy at
//! once. So a [`Queue`] takes a channel when it is given work, and keeps it until it is idle and
//! another queue needs it. Channels are never destroyed.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use super::queue::Queue;
use crate::prelude::*;
use crate::sync::pause;

/// Up to this many queues keep their channels while they are idle. It is CUDA's default number of
/// connections.
const KEPT: usize = 8;

/// Beyond this many channels, a queue waits longer for one to come free before it makes another.
const PLENTY: usize = 24;

/// How many holders one search asks.
const SEARCH: usize = 32;

pub struct Channel {
    pub hip: hip::Stream,
    /// Where the grid barrier of its cooperative launches counts.
    pub workspace: OnceCell<hip::Memory>,
    /// Counts from 0 within the pool. Only the first [`hip::HARDWARE_QUEUES`] have a hardware queue
    /// to themselves.
    number: usize,
}

/// The channels of one kind.
struct Pool {
    kind: hip::StreamKind,
    made: usize,
    /// By number.
    free: BTreeMap<usize, &'static Channel>,
    /// The queues that hold the others, which this keeps alive until they are idle.
    holders: VecDeque<Arc<Queue>>,
    /// No channel has come free since a queue last waited in vain, so the next one does not wait.
    is_stalled: bool,
}

/// A queue's channel changes only under this lock.
static POOLS: Mutex<Vec<Pool>> = Mutex::new(Vec::new());

#[derive(Clone, Copy)]
pub struct PoolId(usize);

impl Pool {
    /// Frees the channel of the longest holder if it is idle, and otherwise sends it to the back.
    fn reclaim_next(&mut self) -> bool {
        let Some(holder) = self.holders.pop_front() else { return false };
        let Some(channel) = holder.give_up_channel() else {
            self.holders.push_back(holder);
            return false;
        };
        self.free.insert(channel.number, channel);
        self.is_stalled = false;
        true
    }

    fn take(&mut self) -> Option<&'static Channel> {
        let is_alone = |(&number, _): (&usize, _)| number < hip::HARDWARE_QUEUES;
        if self.made >= KEPT && !self.free.first_key_value().is_some_and(is_alone) {
            (0..self.holders.len().min(SEARCH)).find(|_| self.reclaim_next());
        }
        self.free.pop_first().map(|(_, channel)| channel)
    }

    /// How long to look for an idle channel. It keeps a burst of short kernels in many streams from
    /// making a hardware queue for each.
    fn patience(&self) -> Duration {
        match self.made {
            _ if self.is_stalled => Duration::ZERO,
            ..KEPT => Duration::ZERO,
            KEPT..PLENTY => Duration::from_micros(200),
            PLENTY.. => Duration::from_millis(10),
        }
    }
}

impl PoolId {
    pub fn of(kind: hip::StreamKind) -> Self {
        let mut pools = POOLS.lock();
        Self(pools.iter().position(|pool| pool.kind == kind).unwrap_or_else(|| {
            let (free, holders) = Default::default();
            pools.push(Pool { kind, made: 0, free, holders, is_stalled: false });
            pools.len() - 1
        }))
    }

    /// The queue's channel. If it has none, it is lent one.
    pub fn lend(self, queue: &Arc<Queue>) -> Result<&'static Channel> {
        let start = Instant::now();
        loop {
            let mut pools = POOLS.lock();
            let pool = &mut pools[self.0];
            if let Some(channel) = queue.channel() {
                return Ok(channel);
            }
            if let Some(channel) = pool.take() {
                queue.set_channel(channel);
                pool.holders.push_back(queue.clone());
                return Ok(channel);
            }
            if start.elapsed() < pool.patience() {
                drop(pools);
                pause(start);
                continue;
            }
            pool.is_stalled = pool.made >= PLENTY;
            let kind = pool.kind.clone();
            drop(pools);
            let hip = hip::Stream::new(&kind)?;
            let pool = &mut POOLS.lock()[self.0];
            let channel = Channel { hip, workspace: OnceCell::new(), number: pool.made };
            pool.free.insert(pool.made, Box::leak(Box::new(channel)));
            pool.made += 1;
        }
    }
}

/// The queue's channel, once no other thread is trying to take it.
pub fn held_by(queue: &Queue) -> Option<&'static Channel> {
    queue.channel().or_else(|| {
        let _pools = POOLS.lock();
        queue.channel()
    })
}

/// The wanted queues that hold a channel. No other queue has work.
pub fn holders(wanted: impl Fn(&Queue) -> bool) -> Vec<Arc<Queue>> {
    let pools = POOLS.lock();
    pools.iter().flat_map(|pool| &pool.holders).filter(|it| wanted(it)).cloned().collect()
}

/// Takes back idle channels after a burst, so that [`holders`] is short again.
pub fn trim() {
    for pool in POOLS.lock().iter_mut() {
        (PLENTY..pool.holders.len()).for_each(|_| _ = pool.reclaim_next());
    }
}
