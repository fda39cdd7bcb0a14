//! Finds meetings that are split: the same operation with the same member mask on two sides of a
//! branch that parts the lanes of a warp.

use index_vec::IndexVec;

use crate::analysis::Flow;
use crate::ir::lanes::WARP_SIZE;
use crate::ir::{
    Binary, BlockId, Cfg, Comparison, Function, Intrinsic, Lanes, Op, Shuffle, Value, Warp,
};

/// What must agree for lanes to meet: the operation, and its mask as a constant or a value.
#[derive(Clone, Copy, PartialEq)]
struct Kind(Op, Result<u64, Value>);

fn kind(function: &Function, value: Value) -> Option<Kind> {
    let op = function[value].op;
    match op {
        Op::Intrinsic(Intrinsic::Barrier) => Some(Kind(op, Ok(u32::MAX.into()))),
        Op::Warp(_) => {
            let mask = function.args(value)[0];
            Some(Kind(op, function.constant(mask).ok_or(mask)))
        }
        _ => None,
    }
}

/// The blocks on the sides of such branches that lead to their meetings, each with whether it
/// holds one.
pub fn blocks(function: &Function, cfg: &Cfg) -> Vec<(BlockId, bool)> {
    // Sets of kinds are bit masks. Kinds past the last bit share it, which only schedules more.
    let mut kinds = Vec::new();
    let mut own = function.per_block(0u64);
    for &block in &cfg.order {
        for kind in function[block].insts.iter().filter_map(|&value| kind(function, value)) {
            let known = kinds.iter().position(|&other| other == kind);
            if known.is_none() && kinds.len() < 63 {
                kinds.push(kind);
                own[block] |= 1 << (kinds.len() - 1);
            } else {
                own[block] |= 1 << known.unwrap_or(63);
            }
        }
    }
    let mut dominated = own.clone();
    for &block in cfg.order.iter().rev() {
        dominated[cfg.dominator(block)] |= dominated[block];
    }

    let mut varying = None;
    // For each block, the kinds that are split by a branch that it is on one side of.
    let mut split = function.per_block(0u64);
    for &block in &cfg.order {
        split[block] |= split[cfg.dominator(block)];
        let terminator = &function[block].terminator;
        let sides = || terminator.targets().filter(|&side| is_side(cfg, block, side));
        let (_, shared) = sides().fold((0, 0), |(seen, shared), side| {
            (seen | dominated[side], shared | seen & dominated[side])
        });
        let mut parts_lanes = |condition: Value| {
            varying.get_or_insert_with(|| find_varying(function, cfg))[condition]
        };
        if shared != 0 && terminator.operand.is_some_and(&mut parts_lanes) {
            sides().for_each(|side| split[side] |= shared);
        }
    }
    let leads_to_one = |&block: &BlockId| split[block] & dominated[block] != 0;
    let holds_one = |block: BlockId| split[block] & own[block] != 0;
    let mut found: Vec<_> = cfg.order.iter().copied().filter(leads_to_one).collect();
    // Add what lies between them, such as an `if` before the meeting.
    let mut seen = function.per_block(false);
    found.iter().for_each(|&block| seen[block] = true);
    let mut next = 0;
    while let Some(&block) = found.get(next) {
        let earlier = cfg.predecessors(block).filter(|&from| split[from] != 0);
        found.extend(earlier.filter(|&from| !std::mem::replace(&mut seen[from], true)));
        next += 1;
    }
    found.into_iter().map(|block| (block, holds_one(block))).collect()
}

/// Whether `side` is entered only from `branch`, its own loop aside.
fn is_side(cfg: &Cfg, branch: BlockId, side: BlockId) -> bool {
    !cfg.is_back_edge(branch, side)
        && cfg.predecessors(side).all(|from| from == branch || cfg.dominates(side, from))
}

/// The values that are likely to differ between the lanes of a warp. This supposes that blocks
/// are a multiple of 32 threads wide, as code that uses warps nearly always needs.
fn find_varying(function: &Function, cfg: &Cfg) -> IndexVec<Value, bool> {
    let flow = Flow::new(function);
    let mut varying = function.per_value(false);
    flow.settle(function, &cfg.order, |value| {
        let inherits = || flow.inputs(function, value).iter().any(|&input| varying[input]);
        let is_new = !varying[value] && varies(function, value).unwrap_or_else(inherits);
        varying[value] |= is_new;
        is_new
    });
    varying
}

/// Whether a value differs between lanes, if that does not just depend on its inputs.
pub fn varies(function: &Function, value: Value) -> Option<bool> {
    use Comparison::*;
    let args = function.args(value);
    let constant = || function.constant(*args.get(1)?);
    let is_whole_warps = |number: u64| number.is_multiple_of(WARP_SIZE.into());
    let is_thread = || function[args[0]].op == Op::Intrinsic(Intrinsic::ThreadX);
    let drops_lane = match function[value].op {
        Op::Intrinsic(Intrinsic::ThreadX)
        | Op::Lanes(Lanes::Id | Lanes::CountBelow)
        | Op::Atomic(..) => {
            return Some(true);
        }
        Op::Warp(Warp::Ballot | Warp::Reduce(_) | Warp::Shuffle(Shuffle::Index)) => true,
        Op::Lanes(Lanes::First) => true,
        Op::Binary(Binary::LShr | Binary::AShr) => constant()? >= WARP_SIZE.ilog2().into(),
        Op::Binary(Binary::And | Binary::UDiv | Binary::SDiv) => is_whole_warps(constant()?),
        Op::Compare(ULt | SLt | UGe | SGe) => is_thread() && is_whole_warps(constant()?),
        Op::Compare(ULe | SLe | UGt | SGt) => {
            is_thread() && is_whole_warps(constant()?.wrapping_add(1))
        }
        _ => false,
    };
    drops_lane.then_some(false)
}
