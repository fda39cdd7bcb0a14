//! What one wave has yet to execute, and what it has in flight.

use std::collections::VecDeque;

use vgpu_isa::counters::{COUNTER_LIMIT, Effect, Queue};

use crate::Trace;
use crate::cost::{Cost, Kind, REGISTERS};
use crate::trace::Event;

pub struct Wave<'a> {
    pub events: &'a [Event],
    pub lines: &'a [u64],
    pub simd: usize,
    pub at_barrier: bool,
    /// When each register has its result from arithmetic. Loads are awaited through the counters.
    registers: Box<[u64; REGISTERS]>,
    /// When the last of those results comes.
    drained: u64,
    /// When the operations in each [`Queue`] finish, the oldest first.
    queues: [VecDeque<u64>; 3],
    scalar_loads: u64,
    stores: u64,
}

impl<'a> Wave<'a> {
    pub fn new(trace: &'a Trace, simd: usize) -> Self {
        Self {
            events: &trace.events,
            lines: &trace.lines,
            simd,
            at_barrier: false,
            registers: Box::new([0; _]),
            drained: 0,
            queues: Default::default(),
            scalar_loads: 0,
            stores: 0,
        }
    }

    /// The earliest time at which the instruction can issue.
    pub fn operands_ready(&self, cost: &Cost) -> u64 {
        let sources = cost.reads.iter().flat_map(|range| &self.registers[range.clone()]);
        let mut ready = sources.copied().max().unwrap_or(0);
        if let Kind::Drain = cost.kind {
            ready = ready.max(self.drained);
        }
        if let Effect::Wait(limits) = cost.effect {
            let queues = self.queues.iter().zip(limits.queues);
            let loads =
                queues.filter_map(|(queue, allowed)| queue.iter().nth_back(allowed).copied());
            let others = [(limits.scalar, self.scalar_loads), (limits.stores, self.stores)];
            let others =
                others.into_iter().filter_map(|(allowed, time)| (allowed == 0).then_some(time));
            ready = loads.chain(others).fold(ready, u64::max);
        }
        ready
    }

    /// Notes arithmetic whose results come at `time`.
    pub fn compute(&mut self, cost: &Cost, time: u64) {
        cost.writes.iter().for_each(|range| self.registers[range.clone()].fill(time));
        self.drained = self.drained.max(time);
    }

    /// Counts a memory operation that finishes at `time`.
    pub fn count(&mut self, effect: Effect, time: u64) {
        match effect {
            Effect::Issue(queue) => self.enqueue(queue, time),
            Effect::LdsStore => self.enqueue(Queue::Lds, time),
            Effect::Flat { among_loads } => {
                self.enqueue(Queue::Lds, time);
                self.count(
                    if among_loads { Effect::Issue(Queue::Loads) } else { Effect::Store },
                    time,
                );
            }
            Effect::Store => self.stores = self.stores.max(time),
            Effect::ScalarLoad => self.scalar_loads = self.scalar_loads.max(time),
            Effect::None | Effect::Wait(_) | Effect::Barrier => {}
        }
    }

    fn enqueue(&mut self, queue: Queue, time: u64) {
        let queue = &mut self.queues[queue as usize];
        queue.push_back(time.max(queue.back().copied().unwrap_or(0)));
        if queue.len() > COUNTER_LIMIT {
            queue.pop_front();
        }
    }
}
