//! Moves conversions of accumulators to PTX's layout out of loops. LLVM may not: they exchange lanes.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Convergence;
use crate::ir::{
    BlockId, Cast, Cfg, Edge, Function, Matrix, Op, TerminatorKind, Value, reverse_postorder,
};
use crate::passes::Result;

pub fn conversions(function: &mut Function) -> Result {
    let mut movable = FxHashSet::default();
    for block in reverse_postorder(function) {
        for &value in &function[block].insts {
            let moves = match function[value].op {
                Op::Matrix(Matrix::NarrowAccumulator(_)) => true,
                Op::Extract(_) | Op::Cast(Cast::Bits) => movable.contains(&function.args(value)[0]),
                _ => false,
            };
            movable.extend(moves.then_some(value));
        }
    }
    split_edges(function, &movable);
    let cfg = Cfg::new(function);
    let (convergence, depths) = (Convergence::new(function, &cfg)?, cfg.loop_depths()?);

    // For each movable value, the nearest block that dominates its uses.
    let mut needed: FxHashMap<Value, BlockId> = FxHashMap::default();
    let note = |needed: &mut FxHashMap<_, _>, values: &[Value], block| {
        for &value in values.iter().filter(|value| movable.contains(value)) {
            let above = needed.entry(value).or_insert(block);
            *above = cfg.common_dominator(*above, block);
        }
    };
    let mut moved = function.per_block(Vec::new());
    for &home in cfg.order.iter().rev() {
        let terminator = &function[home].terminator;
        note(&mut needed, terminator.operand.as_slice(), home);
        terminator.edges.iter().for_each(|edge| note(&mut needed, &edge.args, home));
        let mut kept = Vec::new();
        for &value in function[home].insts.iter().rev() {
            let chain = std::iter::successors(needed.get(&value).copied(), |&block| {
                (block != home).then(|| cfg.dominator(block))
            });
            let target = chain
                .filter(|&block| block == home || convergence.is_together(block))
                .min_by_key(|&block| depths[block])
                .unwrap_or(home);
            if target == home { &mut kept } else { &mut moved[target] }.push(value);
            note(&mut needed, function.args(value), target);
        }
        function[home].insts = kept;
    }
    for (block, moved) in function.blocks.iter_mut().zip(moved) {
        block.insts.extend(moved);
        block.insts.reverse();
    }
    Ok(())
}

/// Gives a block of its own to each side of a branch that passes converted accumulators on.
fn split_edges(function: &mut Function, converted: &FxHashSet<Value>) {
    for block in function.block_ids() {
        if function[block].terminator.kind != TerminatorKind::Branch {
            continue;
        }
        for index in 0..2 {
            if function[block].terminator.edges[index]
                .args
                .iter()
                .any(|arg| converted.contains(arg))
            {
                let to = function.add_block();
                let edge = &mut function[block].terminator.edges[index];
                let edge = std::mem::replace(edge, Edge { to, args: Vec::new() });
                let terminator = &mut function[to].terminator;
                (terminator.kind, terminator.edges) = (TerminatorKind::Jump, vec![edge]);
            }
        }
    }
}
