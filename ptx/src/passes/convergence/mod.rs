//! Makes the lanes of a warp behave as NVIDIA's have since sm_70.
//!
//! There, each lane makes progress on its own, and a `*.sync` or a barrier waits for the lanes that
//! it names, wherever they come from. AMD's lanes run in lockstep. The sides of a branch take turns
//! until they join, and a lane that leaves a loop is parked until the others do.
//!
//! The difference shows only at a *waiter*: a sync, or a loop that polls memory. Lockstep is right
//! for a waiter if no parked lane can be what it waits for, which [`hazards`] tries to prove. Around
//! every other waiter, [`regions`] finds the blocks whose lanes must be independent, and
//! [`schedule`] turns those into a loop that gives each lane a turn. [`anchors`] keeps LLVM from
//! undoing the joins that the proofs rest on.
//!
//! A wave of 64 lanes has room for two warps, which are then in lockstep with each other too. Unless
//! the [`Mapping`] is given, they are paired only if that leaves no hazard.
//!
//! The `calls` pass has merged every function that has a waiter into the kernel.

mod anchors;
mod hazards;
mod membership;
mod regions;
mod schedule;
mod segments;

use hazards::Lockstep;
use index_vec::IndexVec;

use super::{Result, barriers, dead_code, matrix, ssa};
use crate::analysis::{LoopId, Loops, Polling, may_poll};
use crate::ir::lanes::ALL_LANES;
use crate::ir::{
    BlockId, BlockShape, Cfg, Effect, FuncId, Function, Group, KERNEL, Mapping, Module, Op, Space,
    Value, Warp,
};
use crate::target::{Target, Wave};

pub fn run(module: &mut Module, target: &Target) -> Result {
    let may_pair = target.facts.wave == Wave::Lanes64 && module.mapping == Mapping::Chosen;
    if module.mapping == Mapping::Paired {
        // A warp may then wait for the other in its wave, which the proofs must see.
        barriers::counted::expand(module)?;
    }
    let callees = Callees {
        polls: module.functions.iter().map(|function| function.polls).collect(),
        writes: module.functions.iter().map(|it| it.polls || !it.is_wait_free).collect(),
    };
    let kernel = &mut module.functions[KERNEL];
    let has_sync = kernel.placed().any(|value| kernel[value].op.is_sync());
    let mut outcome = Outcome { is_paired: may_pair, ..Outcome::default() };
    if has_sync || may_poll(kernel, &callees.polls) {
        let wave = if module.mapping == Mapping::Paired { Group::Pair } else { Group::Warp };
        let tries_pairs = may_pair && !barriers::counted::is_in(kernel);
        outcome = converge(kernel, module.block_shape, wave, tries_pairs, &callees)?;
        for block in kernel.block_ids() {
            let mut insts = std::mem::take(&mut kernel[block].insts);
            insts.retain(|&value| kernel[value].op != Op::Warp(Warp::Align));
            kernel[block].insts = insts;
        }
    }
    if module.block_shape == BlockShape::Rows && !outcome.relies_on_shape && !matrix::is_in(kernel)
    {
        module.block_shape = BlockShape::Any;
    }
    if may_pair {
        module.mapping = if outcome.is_paired { Mapping::Paired } else { Mapping::Separate };
    }
    module.multiplies_apart = module.mapping == Mapping::Paired && outcome.multiplies_apart;
    Ok(())
}

#[derive(Default)]
struct Outcome {
    /// The code is right only for blocks of the given shape.
    relies_on_shape: bool,
    /// It was tried whether warps can share waves, and they can.
    is_paired: bool,
    multiplies_apart: bool,
}

/// What calling each function may do.
struct Callees {
    polls: IndexVec<FuncId, bool>,
    /// It may write something that a lane waits for.
    writes: IndexVec<FuncId, bool>,
}

fn converge(
    kernel: &mut Function,
    shape: BlockShape,
    wave: Group,
    tries_pairs: bool,
    callees: &Callees,
) -> Result<Outcome> {
    kernel.add_latches();
    let cfg = Cfg::new(kernel);
    let (mut outcome, mut shape) = (Outcome::default(), shape);
    if let Some(survey) = Survey::new(kernel, &cfg, callees) {
        if !survey.has_waiter() {
            return Ok(Outcome { is_paired: tries_pairs, ..outcome });
        }
        // Code that suits any block needs no second compile for odd ones.
        let nothing = kernel.per_block(false);
        let general = if shape == BlockShape::Rows { BlockShape::Any } else { shape };
        let mut lockstep = Lockstep::new(&survey, general, wave, &nothing);
        if general != shape && !lockstep.hazards.is_empty() {
            let special = Lockstep::new(&survey, shape, wave, &nothing);
            outcome.relies_on_shape = special.hazards.len() < lockstep.hazards.len();
            if outcome.relies_on_shape {
                lockstep = special;
            }
        }
        if !outcome.relies_on_shape {
            shape = general;
        }
        if lockstep.hazards.is_empty() {
            let pairs = tries_pairs.then(|| Lockstep::new(&survey, shape, Group::Pair, &nothing));
            let pairs = pairs.filter(|it| it.hazards.is_empty() && !it.multiplies_apart(&nothing));
            outcome.is_paired = pairs.is_some();
            let lockstep = pairs.unwrap_or(lockstep);
            outcome.multiplies_apart = wave == Group::Pair && lockstep.multiplies_apart(&nothing);
            lockstep.anchors().place(kernel);
            return Ok(outcome);
        }
    }

    regions::split_blocks(kernel);
    let cfg = Cfg::new(kernel);
    let plan = regions::plan(kernel, &cfg, shape, wave, callees);
    plan.anchors.place(kernel);
    schedule::apply(kernel, &plan)?;
    ssa::promote_variables(kernel)?;
    dead_code::remove(kernel);
    Ok(Outcome { multiplies_apart: plan.multiplies_apart, ..outcome })
}

/// What one lane does that another may be waiting for.
#[derive(Clone, Copy)]
enum Event {
    Write,
    Sync(Sync),
}

/// A `*.sync`, a barrier, or the start of an instruction that the whole warp must run together.
#[derive(Clone, Copy)]
struct Sync {
    inst: Value,
    op: Op,
    /// The member mask, if it is a constant.
    members: Option<u64>,
}

impl Sync {
    fn of(kernel: &Function, inst: Value) -> Option<Self> {
        let op = kernel[inst].op;
        let members = match op {
            Op::Barrier(_) | Op::Warp(Warp::Align) => Some(ALL_LANES.into()),
            Op::Warp(_) => kernel.constant(kernel.args(inst)[0]),
            _ => return None,
        };
        Some(Self { inst, op, members })
    }

    /// Whether its members may be anywhere in the group.
    fn involves(self, group: Group) -> bool {
        group == Group::Warp || matches!(self.op, Op::Barrier(_))
    }

    /// Whether it waits for every lane of the group that has not ended.
    fn gathers(self, group: Group) -> bool {
        self.involves(group) && self.members == Some(ALL_LANES.into())
    }

    /// Whether a lane at one and a lane at the other can be each other's members.
    fn pairs_with(self, other: Self) -> bool {
        let masks_differ = self.members.zip(other.members).is_some_and(|(a, b)| a != b);
        self.kind() == other.kind() && !masks_differ
    }

    /// Aligned instructions pair only with themselves.
    fn kind(self) -> (Op, Option<Value>) {
        (self.op, (self.op == Op::Warp(Warp::Align)).then_some(self.inst))
    }

    fn orders_memory(self) -> bool {
        matches!(self.op, Op::Barrier(_) | Op::Warp(Warp::Sync))
    }
}

/// What is known of a kernel whatever its lanes agree on.
struct Survey<'k> {
    kernel: &'k Function,
    cfg: &'k Cfg,
    loops: Loops,
    events: IndexVec<BlockId, Vec<Event>>,
    /// A lane that gets here ends with no further event.
    ends: IndexVec<BlockId, bool>,
    is_waiting: IndexVec<LoopId, bool>,
}

impl<'k> Survey<'k> {
    /// Gives `None` for an irreducible graph, in which it is up to LLVM where lanes join.
    fn new(kernel: &'k Function, cfg: &'k Cfg, callees: &Callees) -> Option<Self> {
        let loops = Loops::new(kernel, cfg)?;
        let events: IndexVec<_, _> =
            kernel.block_ids().map(|block| events(kernel, block, callees)).collect();
        let mut ends = kernel.per_block(false);
        for &block in loops.order.iter().rev() {
            ends[block] =
                events[block].is_empty() && kernel[block].terminator.targets().all(|to| ends[to]);
        }
        let is_waiting = match !loops.all.is_empty() && may_poll(kernel, &callees.polls) {
            true => Polling::new(kernel, cfg, &loops, &callees.polls).is_waiting,
            false => loops.all.iter().map(|_| false).collect(),
        };
        Some(Self { kernel, cfg, loops, events, ends, is_waiting })
    }

    fn syncs(&self, block: BlockId) -> impl Iterator<Item = Sync> {
        self.events[block].iter().filter_map(|event| match *event {
            Event::Sync(sync) => Some(sync),
            Event::Write => None,
        })
    }

    fn has_waiter(&self) -> bool {
        self.is_waiting.iter().any(|&is_waiting| is_waiting)
            || self.loops.order.iter().any(|&block| self.syncs(block).next().is_some())
    }
}

fn events(kernel: &Function, block: BlockId, callees: &Callees) -> Vec<Event> {
    let writes = |value: Value| match kernel[value].op {
        Op::Store(_) => kernel[kernel.args(value)[0]].ty.space() != Some(Space::Private),
        Op::Atomic(..) => true,
        Op::Call(callee) => callees.writes[callee],
        Op::Intrinsic(intrinsic) => intrinsic.effect() == Effect::Image,
        _ => false,
    };
    let event = |&value: &Value| {
        Sync::of(kernel, value).map(Event::Sync).or_else(|| writes(value).then_some(Event::Write))
    };
    let mut events: Vec<_> = kernel[block].insts.iter().filter_map(event).collect();
    events.dedup_by(|a, b| matches!((a, b), (Event::Write, Event::Write)));
    events
}
