//! Moves conversions of sums to PTX's layout out of loops. LLVM may not: they exchange lanes.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Convergence;
use crate::ir::{
    BlockId, Cast, Cfg, Edge, ExitKind, Function, Matrix, Op, Value, reverse_postorder,
};

pub fn conversions(function: &mut Function) {
    let mut movable = FxHashSet::default();
    for block in reverse_postorder(function) {
        for &value in &function[block].insts {
            let moves = match function[value].op {
                Op::Matrix(Matrix::Narrow(_)) => true,
                Op::Extract(_) | Op::Cast(Cast::Bits) => movable.contains(&function.args(value)[0]),
                _ => false,
            };
            movable.extend(moves.then_some(value));
        }
    }
    split_edges(function, &movable);
    let cfg = Cfg::new(function);
    let (convergence, depths) = (Convergence::new(function, &cfg), cfg.loop_depths());

    // For each movable value, the nearest block that dominates its uses.
    let mut needed: FxHashMap<Value, BlockId> = FxHashMap::default();
    let note = |needed: &mut FxHashMap<_, _>, values: &[Value], block| {
        for &value in values.iter().filter(|value| movable.contains(value)) {
            let above = needed.entry(value).or_insert(block);
            *above = cfg.common_dominator(*above, block);
        }
    };
    let mut moved = vec![Vec::new(); function.blocks.len()];
    for &home in cfg.order.iter().rev() {
        let exit = &function[home].exit;
        note(&mut needed, exit.operand.as_slice(), home);
        exit.edges.iter().for_each(|edge| note(&mut needed, &edge.args, home));
        let mut kept = Vec::new();
        for &value in function[home].insts.iter().rev() {
            let chain = std::iter::successors(needed.get(&value).copied(), |&block| {
                (block != home).then(|| cfg.dominator(block))
            });
            let target = chain
                .filter(|&block| block == home || convergence.is_together(block))
                .min_by_key(|block| depths[block.index()])
                .unwrap_or(home);
            if target == home { &mut kept } else { &mut moved[target.index()] }.push(value);
            note(&mut needed, function.args(value), target);
        }
        function[home].insts = kept;
    }
    for (block, moved) in function.blocks.iter_mut().zip(moved) {
        block.insts.extend(moved);
        block.insts.reverse();
    }
}

/// Gives a block of its own to each side of a branch that passes converted sums on.
fn split_edges(function: &mut Function, converted: &FxHashSet<Value>) {
    for block in function.block_ids() {
        for index in
            (0..2).filter(|_| function[block].exit.kind == ExitKind::Branch).collect::<Vec<_>>()
        {
            if function[block].exit.edges[index].args.iter().any(|arg| converted.contains(arg)) {
                let to = function.add_block();
                let edge = &mut function[block].exit.edges[index];
                let edge = std::mem::replace(edge, Edge { to, args: Vec::new() });
                let exit = &mut function[to].exit;
                (exit.kind, exit.edges) = (ExitKind::Jump, vec![edge]);
            }
        }
    }
}
