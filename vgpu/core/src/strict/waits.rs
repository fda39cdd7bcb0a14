//! Finds missing waits: the target of a load is off limits until a wait has covered that load.

use super::{RegisterSet, Violation};
use crate::context::Context;
use crate::fault::{Outcome, stop};
use std::collections::VecDeque;
use vgpu_isa::counters::{self, COUNTER_LIMIT, Effect, Limits, Queue};
use vgpu_isa::{Generation, Instruction};

/// The operations in one [`Queue`].
#[derive(Default)]
struct Operations {
    /// What each will write.
    each: VecDeque<RegisterSet>,
    targets: RegisterSet,
}

impl Operations {
    fn issue(&mut self, targets: &RegisterSet) {
        self.each.push_back(*targets);
        self.targets.add(targets);
        self.wait(COUNTER_LIMIT);
    }

    fn wait(&mut self, allowed: usize) {
        if self.each.len() > allowed {
            self.each.drain(..self.each.len() - allowed);
            self.targets = RegisterSet::default();
            self.each.iter().for_each(|targets| self.targets.add(targets));
        }
    }
}

#[derive(Default)]
pub struct InFlight {
    queues: [Operations; 3],
    scalar: RegisterSet,
    /// All of those together.
    targets: RegisterSet,
    /// LDS operations from the youngest store on; zero if there has been none.
    since_lds_store: usize,
    has_global_store: bool,
}

impl InFlight {
    pub fn clear(&mut self) {
        self.wait(&Limits::IDLE);
    }

    fn wait(&mut self, limits: &Limits) {
        if limits.scalar == 0 {
            self.scalar = RegisterSet::default();
        }
        self.has_global_store &= limits.stores > 0;
        self.targets = self.scalar;
        for (queue, allowed) in self.queues.iter_mut().zip(limits.queues) {
            queue.wait(allowed);
            if !queue.each.is_empty() {
                self.targets.add(&queue.targets);
            }
        }
        if self.since_lds_store > self.queues[Queue::Lds as usize].each.len() {
            self.since_lds_store = 0;
        }
    }

    fn issue(&mut self, queue: Queue, targets: &RegisterSet) {
        self.queues[queue as usize].issue(targets);
        self.since_lds_store += usize::from(queue == Queue::Lds && self.since_lds_store > 0);
    }
}

pub struct Check {
    touched: RegisterSet,
    reads: RegisterSet,
    writes: RegisterSet,
    effect: Effect,
    counters: &'static [&'static str; 4],
}

impl Check {
    pub fn new(instruction: &Instruction, generation: Generation) -> Self {
        let (reads, writes) =
            (RegisterSet::of(instruction.reads()), RegisterSet::of(instruction.writes()));
        let mut touched = reads;
        touched.add(&writes);
        let effect = counters::effect(instruction, generation);
        Self { touched, reads, writes, effect, counters: counters::names(generation) }
    }

    pub fn is_empty(&self) -> bool {
        self.effect == Effect::None && self.touched == RegisterSet::default()
    }

    #[inline(always)]
    pub fn run(&self, in_flight: &mut InFlight, context: &Context) -> Outcome {
        if self.touched.common(&in_flight.targets).is_some() {
            self.examine(in_flight)?;
        }
        match &self.effect {
            Effect::None => return Ok(()),
            Effect::Barrier if in_flight.since_lds_store > 0 => {
                return stop(Violation::StoreAcrossBarrier("LDS"));
            }
            // Waves on one compute unit go through one cache, in order.
            Effect::Barrier
                if in_flight.has_global_store && context.launch.kernel.spans_units() =>
            {
                return stop(Violation::StoreAcrossBarrier("global memory"));
            }
            Effect::Barrier => return Ok(()),
            Effect::Wait(limits) => {
                in_flight.wait(limits);
                return Ok(());
            }
            Effect::Store => in_flight.has_global_store = true,
            Effect::Issue(queue) => in_flight.issue(*queue, &self.writes),
            Effect::LdsStore => {
                in_flight.issue(Queue::Lds, &self.writes);
                in_flight.since_lds_store = 1;
            }
            Effect::Flat { among_loads } => {
                if *among_loads {
                    in_flight.issue(Queue::Loads, &self.writes);
                }
                in_flight.issue(Queue::Lds, &self.writes);
            }
            Effect::ScalarLoad => in_flight.scalar.add(&self.writes),
        }
        in_flight.targets.add(&self.writes);
        Ok(())
    }

    #[cold]
    fn examine(&self, in_flight: &InFlight) -> Outcome {
        let pending = in_flight.queues.iter().map(|queue| &queue.targets);
        for (index, targets) in pending.chain([&in_flight.scalar]).enumerate() {
            // A load may share its target with an earlier load of the same queue, which will have
            // finished first.
            let same_queue = matches!(self.effect, Effect::Issue(queue) if queue as usize == index);
            if let Some(register) =
                targets.common(if same_queue { &self.reads } else { &self.touched })
            {
                return stop(Violation::MissingWait { register, counter: self.counters[index] });
            }
        }
        Ok(())
    }
}
