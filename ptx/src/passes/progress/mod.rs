//! Keeps lanes that wait for each other from waiting forever.
//!
//! Since sm_70 the lanes of a warp make progress independently. AMD's run in lockstep: of two
//! sides of a branch one runs first, and a lane that leaves a loop waits there for the others.
//! Two kinds of code need more than that:
//!
//! - a [`spin`] loop that waits for what another lane of the warp does outside the loop;
//! - a [`split`] meeting, where lanes reach a `*.sync` or a barrier on different sides of a branch.
//!
//! The blocks around them form a *region*, which [`schedule`] turns into one loop that gives every
//! lane a turn. A region is bounded by *walls*: blocks at whose start the whole warp meets anyway.

mod lockstep;
mod schedule;
mod spin;
mod split;

use index_vec::{IndexVec, index_vec};

use super::{Result, inline, ssa};
use crate::Target;
use crate::ir::{
    BlockId, Cfg, ENTRY, FuncId, Function, Intrinsic, KERNEL, Lanes, Module, Op, TerminatorKind,
    Value,
};

/// Limits on inlining functions that spin, which recursion would otherwise never end.
const INLINING_DEPTH: usize = 8;
const INLINED_INSTRUCTIONS: usize = 1 << 20;

/// Each spin loop's region costs a pass over the function. More loops than this share one, which only
/// schedules more.
const SEPARATE_SPINS: usize = 64;

/// What calling a function may involve.
#[derive(Clone, Copy, Default, PartialEq)]
struct Traits {
    polls: bool,
    meets: bool,
}

/// Which lanes meet at an instruction.
#[derive(Clone, Copy, PartialEq)]
enum Meeting {
    Warp,
    Members,
}

fn meeting(
    function: &Function,
    value: Value,
    callees: &IndexVec<FuncId, Traits>,
) -> Option<Meeting> {
    match function[value].op {
        Op::Warp(_) if function.constant(function.args(value)[0]) != Some(u32::MAX.into()) => {
            Some(Meeting::Members)
        }
        Op::Warp(_) | Op::Intrinsic(Intrinsic::Barrier) => Some(Meeting::Warp),
        // These only ask about the lanes that happen to be there.
        Op::Lanes(Lanes::Id | Lanes::Ballot | Lanes::CountBelow | Lanes::First) => None,
        Op::Lanes(_) => Some(Meeting::Warp),
        Op::Intrinsic(intrinsic) => {
            (intrinsic.effect() == crate::ir::Effect::Lanes).then_some(Meeting::Warp)
        }
        Op::Call(callee) => callees[callee].meets.then_some(Meeting::Warp),
        _ => None,
    }
}

/// The blocks to schedule, by index.
struct Regions {
    inside: IndexVec<BlockId, bool>,
    /// The headers of spin loops.
    spins: IndexVec<BlockId, bool>,
}

pub fn run(module: &mut Module, _: &Target) -> Result {
    let traits = find_traits(module);
    inline_spinning_functions(module, &traits)?;
    let functions = module.functions.iter_mut_enumerated();
    for (index, function) in functions.filter(|(_, function)| !function.suits_lockstep) {
        let matters = |value| {
            spin::polls(function, value, &traits) || meeting(function, value, &traits).is_some()
        };
        if !function.placed().any(matters) {
            continue;
        }
        let cfg = Cfg::new(function);
        if spin::loops(function, &cfg, &traits).is_empty()
            && split::blocks(function, &cfg).is_empty()
        {
            continue;
        }
        start_blocks_at_meetings(function, &traits);
        let cfg = Cfg::new(function);
        let regions = find_regions(function, &cfg, &traits, index == KERNEL)?;
        if regions.inside.contains(&true) {
            schedule::regions(function, &cfg, &regions);
            ssa::promote_variables(function)?;
        }
    }
    Ok(())
}

fn find_traits(module: &Module) -> IndexVec<FuncId, Traits> {
    let mut traits = index_vec![Traits::default(); module.functions.len()];
    let mut callers = index_vec![Vec::new(); traits.len()];
    let mut pending = Vec::new();
    let functions = module.functions.iter_enumerated().skip(1);
    for (index, function) in functions.filter(|(_, function)| !function.suits_lockstep) {
        for value in function.placed() {
            if let Op::Call(callee) = function[value].op {
                callers[callee].push(index);
            }
        }
        let polls = function.placed().any(|value| spin::polls(function, value, &traits));
        let meets = |value| meeting(function, value, &traits) == Some(Meeting::Warp);
        pending.push((index, Traits { polls, meets: function.placed().any(meets) }));
    }
    while let Some((index, more)) = pending.pop() {
        let Traits { polls, meets } = traits[index];
        let joined = Traits { polls: polls | more.polls, meets: meets | more.meets };
        if std::mem::replace(&mut traits[index], joined) != joined {
            pending.extend(callers[index].iter().map(|&caller| (caller, joined)));
        }
    }
    traits
}

/// A lock that one function takes is released by its caller.
fn inline_spinning_functions(module: &mut Module, traits: &IndexVec<FuncId, Traits>) -> Result {
    for _ in 0..INLINING_DEPTH {
        let spins = |(function, own): (&Function, &Traits)| {
            (own.polls && !spin::loops(function, &Cfg::new(function), traits).is_empty())
                .then(|| function.clone())
        };
        let spinning: IndexVec<FuncId, _> =
            module.functions.iter().zip(traits).map(spins).collect();
        if spinning.iter().all(Option::is_none) {
            return Ok(());
        }
        module.change_each(|index, function| {
            for block in function.block_ids() {
                for position in (0..function[block].insts.len()).rev() {
                    if let Op::Call(callee) = function[function[block].insts[position]].op
                        && let Some(body) = &spinning[callee]
                        && callee != index
                        && function.insts.len() + body.insts.len() < INLINED_INSTRUCTIONS
                    {
                        inline::call(function, block, position, body);
                    }
                }
            }
            Ok(())
        })?;
    }
    Ok(())
}

/// Makes each meeting the first instruction of a block that has one predecessor. An intrinsic that
/// follows another is behind the same wall, and needs no block.
fn start_blocks_at_meetings(function: &mut Function, traits: &IndexVec<FuncId, Traits>) {
    for block in function.block_ids() {
        let (mut starts, mut is_walled) = (Vec::new(), false);
        for (position, &value) in function[block].insts.iter().enumerate() {
            if meeting(function, value, traits).is_some() {
                let op = function[value].op;
                let is_plain = matches!(op, Op::Lanes(_) | Op::Intrinsic(_))
                    && op != Op::Intrinsic(Intrinsic::Barrier);
                starts.extend((!(is_plain && is_walled)).then_some(position));
                is_walled = is_plain;
            }
        }
        starts.into_iter().rev().for_each(|position| _ = function.split_block(block, position));
    }
}

fn find_regions(
    function: &Function,
    cfg: &Cfg,
    traits: &IndexVec<FuncId, Traits>,
    is_kernel: bool,
) -> Result<Regions> {
    let is_wall = |block: BlockId| {
        let starts_with_meeting = |&first| meeting(function, first, traits) == Some(Meeting::Warp);
        block == ENTRY
            || function[block].terminator.kind == TerminatorKind::Return
            || function[block].insts.first().is_some_and(starts_with_meeting)
    };
    let mut walls: IndexVec<BlockId, _> = function.block_ids().map(is_wall).collect();
    let mut regions =
        Regions { inside: function.per_block(false), spins: function.per_block(false) };
    for (block, is_split_meeting) in split::blocks(function, cfg) {
        walls[block] &= !is_split_meeting;
        regions.inside[block] |= !walls[block];
    }
    let mut spins = spin::loops(function, cfg, traits);
    let parted = (is_kernel && !spins.is_empty())
        .then(|| lockstep::parted_blocks(function, cfg))
        .transpose()?;
    // Even a loop that needs no region must end its turn if it is in another's.
    spins.iter().for_each(|spin| regions.spins[spin.header] = true);
    spins.retain(|spin| parted.as_ref().is_none_or(|parted| parted[spin.header]));
    for group in spins.chunks(if spins.len() > SEPARATE_SPINS { spins.len() } else { 1 }) {
        for block in spin::region(group, function, cfg, &walls, traits) {
            regions.inside[block] = true;
        }
    }
    Ok(regions)
}
