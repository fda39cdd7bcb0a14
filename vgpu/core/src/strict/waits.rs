//! Finds missing `s_waitcnt`: the target of a load is off limits until a wait has covered that
//! load.

use super::{RegisterSet, Violation};
use crate::fault::{Outcome, stop};
use std::collections::VecDeque;
use vgpu_isa::{Generation, Instruction, ScalarOp, Segment};

/// Hardware stalls rather than let a counter go higher.
const COUNTER_LIMIT: usize = 63;

/// Operations that finish in the order of their issue.
#[derive(Default)]
struct Queue {
    /// What each operation will write.
    operations: VecDeque<RegisterSet>,
    targets: RegisterSet,
}

impl Queue {
    fn issue(&mut self, targets: &RegisterSet) {
        self.operations.push_back(*targets);
        self.targets.add(targets);
        self.wait(COUNTER_LIMIT);
    }

    fn wait(&mut self, allowed: usize) {
        if self.operations.len() > allowed {
            self.operations.drain(..self.operations.len() - allowed);
            self.targets = RegisterSet::default();
            self.operations.iter().for_each(|targets| self.targets.add(targets));
        }
    }
}

#[derive(Default)]
pub struct InFlight {
    /// Counted by `vmcnt`.
    vector: Queue,
    /// Counted by `lgkmcnt`.
    lds: Queue,
    /// Counted by `lgkmcnt` too, but in any order: only a wait for zero covers them.
    scalar: RegisterSet,
    /// All three together.
    targets: RegisterSet,
    /// Operations in `lds` from the youngest store on; zero if there has been none.
    since_lds_store: usize,
}

impl InFlight {
    pub fn clear(&mut self) {
        self.wait(0, 0);
    }

    fn wait(&mut self, vector: usize, lgkm: usize) {
        self.vector.wait(vector);
        self.lds.wait(lgkm);
        if lgkm == 0 {
            self.scalar = RegisterSet::default();
        }
        if self.since_lds_store > self.lds.operations.len() {
            self.since_lds_store = 0;
        }
        self.targets = self.scalar;
        self.targets.add(&self.vector.targets);
        self.targets.add(&self.lds.targets);
    }

    fn issue_lds(&mut self, targets: &RegisterSet, store: bool) {
        self.lds.issue(targets);
        self.since_lds_store =
            if store { 1 } else { self.since_lds_store + usize::from(self.since_lds_store > 0) };
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    None,
    VectorLoad,
    /// Goes to memory or to LDS, so it counts on both counters. A store counts on `vscnt` in place
    /// of `vmcnt`.
    Flat {
        load: bool,
    },
    Lds {
        store: bool,
    },
    ScalarLoad,
    Wait {
        vector: usize,
        lgkm: usize,
    },
    Barrier,
}

pub struct Check {
    touched: RegisterSet,
    reads: RegisterSet,
    writes: RegisterSet,
    effect: Effect,
}

impl Check {
    pub fn new(instruction: &Instruction, generation: Generation) -> Self {
        let (reads, writes) =
            (RegisterSet::of(instruction.reads()), RegisterSet::of(instruction.writes()));
        let load = writes != RegisterSet::default();
        // gfx9 has no counter for stores but that of loads.
        let counted = load || generation.is_gfx9();
        let effect = match instruction {
            Instruction::Scalar(scalar) => {
                let count = usize::from(scalar.immediate.unwrap_or(0));
                match scalar.op {
                    ScalarOp::s_waitcnt if generation.is_gfx9() => Effect::Wait {
                        vector: count >> 14 << 4 | count & 15,
                        lgkm: count >> 8 & 15,
                    },
                    ScalarOp::s_waitcnt => {
                        Effect::Wait { vector: count >> 10, lgkm: count >> 4 & 63 }
                    }
                    ScalarOp::s_waitcnt_vmcnt => {
                        Effect::Wait { vector: count & 63, lgkm: COUNTER_LIMIT }
                    }
                    ScalarOp::s_waitcnt_lgkmcnt => {
                        Effect::Wait { vector: COUNTER_LIMIT, lgkm: count & 63 }
                    }
                    ScalarOp::s_wait_idle => Effect::Wait { vector: 0, lgkm: 0 },
                    ScalarOp::s_memtime
                    | ScalarOp::s_memrealtime
                    | ScalarOp::s_sendmsg_rtn_b32
                    | ScalarOp::s_sendmsg_rtn_b64 => Effect::ScalarLoad,
                    ScalarOp::s_barrier => Effect::Barrier,
                    _ => Effect::None,
                }
            }
            Instruction::ScalarLoad(_) => Effect::ScalarLoad,
            Instruction::Ds(ds) => Effect::Lds { store: !load && ds.data[0].is_some() },
            Instruction::Flat(flat) if flat.segment == Segment::Flat => {
                Effect::Flat { load: counted }
            }
            Instruction::Flat(_) | Instruction::Buffer(_) | Instruction::Image(_) if counted => {
                Effect::VectorLoad
            }
            _ => Effect::None,
        };
        let mut touched = reads;
        touched.add(&writes);
        Self { touched, reads, writes, effect }
    }

    pub fn is_empty(&self) -> bool {
        self.effect == Effect::None && self.touched == RegisterSet::default()
    }

    #[inline(always)]
    pub fn run(&self, in_flight: &mut InFlight) -> Outcome {
        if self.touched.common(&in_flight.targets).is_some() {
            self.examine(in_flight)?;
        }
        match self.effect {
            Effect::None => return Ok(()),
            Effect::Barrier if in_flight.since_lds_store > 0 => {
                return stop(Violation::StoreAcrossBarrier);
            }
            Effect::Barrier => return Ok(()),
            Effect::Wait { vector, lgkm } => {
                in_flight.wait(vector, lgkm);
                return Ok(());
            }
            Effect::VectorLoad => in_flight.vector.issue(&self.writes),
            Effect::Flat { load } => {
                if load {
                    in_flight.vector.issue(&self.writes);
                }
                in_flight.issue_lds(&self.writes, false);
            }
            Effect::Lds { store } => in_flight.issue_lds(&self.writes, store),
            Effect::ScalarLoad => in_flight.scalar.add(&self.writes),
        }
        in_flight.targets.add(&self.writes);
        Ok(())
    }

    #[cold]
    fn examine(&self, in_flight: &InFlight) -> Outcome {
        // A load may share its target with an earlier load of the same queue, which will have
        // finished first.
        let queues = [
            (&in_flight.vector.targets, self.effect == Effect::VectorLoad, "vmcnt"),
            (&in_flight.lds.targets, matches!(self.effect, Effect::Lds { .. }), "lgkmcnt"),
            (&in_flight.scalar, false, "lgkmcnt(0)"),
        ];
        for (targets, same_queue, counter) in queues {
            if let Some(register) =
                targets.common(if same_queue { &self.reads } else { &self.touched })
            {
                return stop(Violation::MissingWait { register, counter });
            }
        }
        Ok(())
    }
}
