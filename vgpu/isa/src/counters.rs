//! How each generation counts its operations in flight, and waits for them.

use crate::{Generation, Instruction, Scalar, ScalarOp, Segment};

/// Hardware stalls rather than let a counter go higher.
pub const COUNTER_LIMIT: usize = 63;

/// The operations that finish in the order of their issue.
#[derive(Clone, Copy, PartialEq)]
pub enum Queue {
    Loads,
    /// Before gfx12, these are among the loads.
    Samples,
    Lds,
}

/// How many operations of each kind a wait leaves in flight.
#[derive(Clone, Copy, PartialEq)]
pub struct Limits {
    /// Of each [`Queue`].
    pub queues: [usize; 3],
    pub scalar: usize,
    pub stores: usize,
}

impl Limits {
    pub const IDLE: Self = Self { queues: [0; 3], scalar: 0, stores: 0 };
    const NONE: Self =
        Self { queues: [COUNTER_LIMIT; 3], scalar: COUNTER_LIMIT, stores: COUNTER_LIMIT };

    fn queue(mut self, queue: Queue, count: usize) -> Self {
        self.queues[queue as usize] = count;
        self
    }

    /// Before gfx12, one counter has both LDS and scalar loads.
    fn lgkm(self, count: usize) -> Self {
        Self { scalar: count, ..self.queue(Queue::Lds, count) }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    None,
    Issue(Queue),
    LdsStore,
    /// A store to global memory, on a generation with a counter for stores.
    Store,
    /// Goes to memory or to LDS, so it counts as both. A store may not count among the loads.
    Flat {
        among_loads: bool,
    },
    /// These finish in any order, so only a wait for zero covers them.
    ScalarLoad,
    Wait(Limits),
    Barrier,
}

/// The names of the counters of each [`Queue`], and of scalar loads.
pub fn names(generation: Generation) -> &'static [&'static str; 4] {
    match generation {
        Generation::Gfx12 => &["loadcnt", "samplecnt", "dscnt", "kmcnt"],
        _ => &["vmcnt", "vmcnt", "lgkmcnt", "lgkmcnt(0)"],
    }
}

pub fn effect(instruction: &Instruction, generation: Generation) -> Effect {
    let (is_gfx12, returns) = (generation == Generation::Gfx12, !instruction.writes().is_empty());
    // gfx9 has no counter for stores but that of loads.
    let among_loads = returns || generation.is_gfx9();
    match instruction {
        Instruction::Scalar(scalar) => scalar_effect(scalar, generation),
        Instruction::ScalarLoad(_) => Effect::ScalarLoad,
        Instruction::Ds(ds) if !returns && ds.data[0].is_some() => Effect::LdsStore,
        Instruction::Ds(_) => Effect::Issue(Queue::Lds),
        Instruction::Flat(flat) if flat.segment == Segment::Flat => Effect::Flat { among_loads },
        Instruction::Image(image) if is_gfx12 && image.sampler.is_some() => {
            Effect::Issue(Queue::Samples)
        }
        Instruction::Flat(_) | Instruction::Buffer(_) | Instruction::Image(_) if among_loads => {
            Effect::Issue(Queue::Loads)
        }
        Instruction::Flat(flat) if flat.segment == Segment::Global => Effect::Store,
        Instruction::Image(_) => Effect::Store,
        Instruction::Cache(control) if control.name == "global_inv" => Effect::Issue(Queue::Loads),
        _ => Effect::None,
    }
}

fn scalar_effect(instruction: &Scalar, generation: Generation) -> Effect {
    use {Queue::*, ScalarOp::*};
    let bits = usize::from(instruction.immediate.unwrap_or(0));
    let (count, second, none) = (bits & 63, bits >> 8 & 63, Limits::NONE);
    let split_count = bits >> 14 << 4 | bits & 15;
    Effect::Wait(match instruction.op {
        s_waitcnt => match generation {
            Generation::Gfx9 | Generation::Gfx90a | Generation::Gfx942 => {
                none.queue(Loads, split_count).lgkm(second & 15)
            }
            Generation::Gfx10_1 | Generation::Gfx10_3 => {
                none.queue(Loads, split_count).lgkm(second)
            }
            Generation::Gfx11 => none.queue(Loads, bits >> 10).lgkm(bits >> 4 & 63),
            Generation::Gfx12 => Limits::IDLE,
        },
        s_wait_idle => Limits::IDLE,
        s_waitcnt_vmcnt | s_wait_loadcnt => none.queue(Loads, count),
        s_waitcnt_vscnt | s_wait_storecnt => Limits { stores: count, ..none },
        s_waitcnt_lgkmcnt => none.lgkm(count),
        s_wait_samplecnt => none.queue(Samples, count),
        s_wait_dscnt => none.queue(Lds, count),
        s_wait_kmcnt => Limits { scalar: count, ..none },
        s_wait_loadcnt_dscnt => none.queue(Loads, second).queue(Lds, count),
        s_wait_storecnt_dscnt => Limits { stores: second, ..none.queue(Lds, count) },
        s_memtime | s_memrealtime | s_sendmsg_rtn_b32 | s_sendmsg_rtn_b64 => {
            return Effect::ScalarLoad;
        }
        s_barrier | s_barrier_signal => return Effect::Barrier,
        _ => return Effect::None,
    })
}
