//! LLVM 22 hoists an instruction that costs nothing out of an `else` block if a phi uses it. Where
//! that phi joins three or more ways, the other ways then get the wrong value. Assembly is never free,
//! so a value that has passed through some stays where it is.

use rustc_hash::FxHashMap;

use crate::ir::{Builder, Cfg, Function, Op, Ty, Val};
use crate::limits;
use crate::passes::Result;

/// Pins what flows into the scheduler's joins, which have the shape that goes wrong.
/// Parameters are pinned too, because LLVM may turn a phi into a free instruction.
pub fn pin(function: &mut Function) -> Result {
    if !function.blocks.iter().any(|block| block.is_scheduled) {
        return Ok(());
    }
    let cfg = Cfg::new(function);
    let is_join =
        function.block_ids().map(|it| function[it].is_scheduled && cfg.incoming(it).len() > 2);
    let is_join: Vec<_> = is_join.collect();
    let mut terminators = Vec::new();
    for &block in &cfg.order {
        if function[block].terminator.targets().any(|to| is_join[to.index()]) {
            terminators.push((block, std::mem::take(&mut function[block].terminator)));
        }
    }
    let b = Builder::new(std::mem::take(function));
    for (block, mut terminator) in terminators {
        b.switch_to(block);
        let mut pinned = FxHashMap::default();
        let edges = terminator.edges.iter_mut().filter(|edge| is_join[edge.to.index()]);
        for arg in edges.flat_map(|edge| &mut edge.args) {
            let inst = b.function()[*arg];
            if !matches!(inst.op, Op::Constant(_)) && inst.ty.total_bits() >= 8 {
                *arg = *pinned.entry(*arg).or_insert_with(|| through_registers(b.val(*arg)).id);
            }
        }
        b.close(terminator);
        limits::check_size(b.function().size())?;
    }
    *function = b.finish();
    Ok(())
}

fn through_registers(value: Val) -> Val {
    let (ty, bits) = (value.ty, value.ty.total_bits());
    if ty.space().is_some() {
        value.unary(Op::Pinned, ty)
    } else if bits < 32 {
        value.packed().to_width(32).unary(Op::Pinned, Ty::I32).to_width(bits).bitcast(ty)
    } else {
        let words = Ty::I32.times(bits / 32);
        value.bitcast(words).unary(Op::Pinned, words).bitcast(ty)
    }
}
