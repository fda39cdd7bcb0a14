//! Finds meetings that are split: the same operation with the same member mask on two sides of a
//! branch that parts the lanes of a warp.

use crate::ir::{Binary, BlockId, Cfg, Comparison, Function, Intrinsic, Op, Shuffle, Value, Warp};
use crate::lanes::WARP_SIZE;
use crate::passes::flow::Flow;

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
    let mut own = vec![0u64; function.blocks.len()];
    for &block in &cfg.order {
        for kind in function[block].insts.iter().filter_map(|&value| kind(function, value)) {
            let known = kinds.iter().position(|&other| other == kind);
            if known.is_none() && kinds.len() < 63 {
                kinds.push(kind);
                own[block.index()] |= 1 << (kinds.len() - 1);
            } else {
                own[block.index()] |= 1 << known.unwrap_or(63);
            }
        }
    }
    let mut dominated = own.clone();
    for &block in cfg.order.iter().rev() {
        dominated[cfg.dominator(block).index()] |= dominated[block.index()];
    }

    let mut varying = None;
    // For each block, the kinds that are split by a branch that it is on one side of.
    let mut split = vec![0u64; own.len()];
    for &block in &cfg.order {
        split[block.index()] |= split[cfg.dominator(block).index()];
        let exit = &function[block].exit;
        let sides = || exit.targets().filter(|&side| is_side(cfg, block, side));
        let (_, shared) = sides().fold((0, 0), |(seen, shared), side| {
            (seen | dominated[side.index()], shared | seen & dominated[side.index()])
        });
        let mut parts_lanes = |condition: Value| {
            varying.get_or_insert_with(|| find_varying(function, cfg))[condition.index()]
        };
        if shared != 0 && exit.operand.is_some_and(&mut parts_lanes) {
            sides().for_each(|side| split[side.index()] |= shared);
        }
    }
    let leads_to_one = |block: &BlockId| split[block.index()] & dominated[block.index()] != 0;
    let holds_one = |block: BlockId| split[block.index()] & own[block.index()] != 0;
    let mut found: Vec<_> = cfg.order.iter().copied().filter(leads_to_one).collect();
    // Add what lies between them, such as an `if` before the meeting.
    let mut seen = vec![false; own.len()];
    found.iter().for_each(|block| seen[block.index()] = true);
    let mut next = 0;
    while let Some(&block) = found.get(next) {
        let earlier = cfg.predecessors(block).filter(|from| split[from.index()] != 0);
        found.extend(earlier.filter(|from| !std::mem::replace(&mut seen[from.index()], true)));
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
fn find_varying(function: &Function, cfg: &Cfg) -> Vec<bool> {
    let flow = Flow::new(function);
    let mut varying = vec![false; function.insts.len()];
    flow.settle(function, &cfg.order, |value| {
        let inherits = || flow.inputs(function, value).iter().any(|input| varying[input.index()]);
        let is_new = !varying[value.index()] && varies(function, value).unwrap_or_else(inherits);
        varying[value.index()] |= is_new;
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
        Op::Intrinsic(Intrinsic::ThreadX | Intrinsic::LanesBelow) | Op::Atomic(..) => {
            return Some(true);
        }
        Op::Warp(Warp::Ballot | Warp::Reduce(_) | Warp::Shuffle(Shuffle::Index)) => true,
        Op::Intrinsic(Intrinsic::ReadFirstLane) => true,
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
