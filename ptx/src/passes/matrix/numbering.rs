//! Value numbering. Lowering repeats each conversion of a register at each use, and the rest of this
//! pass must see that those are one value.

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use crate::ir::{Cfg, Effect, Function, Intrinsic, Lanes, Op, Value};

/// Whether the same arguments give the same result in whichever lane it runs.
pub fn is_arithmetic(op: Op) -> bool {
    use Intrinsic::{LanesBelow, UpperLanesBelow};
    match op {
        Op::Intrinsic(LanesBelow | UpperLanesBelow) => false,
        Op::Intrinsic(it) => it.effect() == Effect::None && !it.signature().0.is_empty(),
        _ => matches!(
            op,
            Op::Binary(_)
                | Op::Negate
                | Op::Compare(_)
                | Op::Cast(_)
                | Op::Select
                | Op::Extract(_)
                | Op::Insert(_)
                | Op::Offset
                | Op::InMode(..)
                | Op::Flush { .. }
                | Op::Unanalysed
        ),
    }
}

fn is_repeatable(op: Op) -> bool {
    match op {
        Op::Intrinsic(intrinsic) => intrinsic.effect() == Effect::None,
        _ => op == Op::Lanes(Lanes::Id) || is_arithmetic(op),
    }
}

/// Replaces each constant, and each pure instruction, by an equal one that dominates it.
pub fn merge_equal_values(function: &mut Function, cfg: &Cfg) {
    let mut constants = FxHashMap::default();
    let mut leaders: IndexVec<Value, Value> = (function.insts.iter_enumerated())
        .map(|(value, inst)| match inst.op {
            Op::Constant(bits) => *constants.entry((bits, inst.ty)).or_insert(value),
            _ => value,
        })
        .collect();
    let mut seen = FxHashMap::default();
    for block in cfg.dominator_preorder() {
        for &value in &function[block].insts {
            let (inst, args) = (&function[value], function.args(value));
            if is_repeatable(inst.op) && args.len() <= 3 {
                let args = [0, 1, 2].map(|index| args.get(index).map(|&arg| leaders[arg]));
                let first =
                    seen.entry((inst.op, inst.ty, inst.flags, args)).or_insert((block, value));
                if !cfg.dominates(first.0, block) {
                    *first = (block, value);
                }
                leaders[value] = first.1;
            }
        }
    }
    let pairs = leaders.into_iter_enumerated().filter(|(value, leader)| value != leader);
    function.replace_uses(&Vec::from_iter(pairs));
}
