//! Drops the work for negative numbers where a loop's counter is never one.
//!
//! C++ lets a compiler assume that a signed sum does not overflow, and PTX does not say which sums were
//! signed. So LLVM would keep nvcc's corrections in every `i / 32` and `i % 32`.

use super::Result;
use crate::Target;
use crate::analysis::{Intervals, is_number};
use crate::ir::{Binary, Cast, Cfg, Function, Module, Op, Value};

pub fn run(module: &mut Module, _: &Target) -> Result {
    module.change_each(|_, function| {
        // LLVM does as well by itself where nothing goes round a loop.
        if function.placed().any(|value| unsigned(function, value).is_some())
            && function.blocks.iter().any(|block| !block.parameters.is_empty())
        {
            simplify(function);
        }
        Ok(())
    })
}

/// The operation that gives the same if no argument is negative.
fn unsigned(function: &Function, value: Value) -> Option<Op> {
    match function[value].op {
        Op::Binary(Binary::AShr) => Some(Op::Binary(Binary::LShr)),
        Op::Binary(Binary::SDiv) => Some(Op::Binary(Binary::UDiv)),
        Op::Binary(Binary::SRem) => Some(Op::Binary(Binary::URem)),
        Op::Cast(Cast::SignExtend) => Some(Op::Cast(Cast::ZeroExtend)),
        _ => None,
    }
}

fn simplify(function: &mut Function) {
    let cfg = Cfg::new(function);
    let Some(intervals) = Intervals::new(function, &cfg) else { return };
    let (mut zeros, mut changes) = (Vec::new(), Vec::new());
    for value in function.placed().filter(|&it| is_number(function[it].ty)) {
        let is_natural = |&arg: &Value| is_number(function[arg].ty) && intervals.of(arg).least >= 0;
        let is_shift = matches!(function[value].op, Op::Binary(Binary::AShr | Binary::LShr));
        if is_shift && is_natural(&value) && intervals.of(value).most == 0 {
            zeros.push(value);
        } else if function.args(value).iter().all(is_natural) {
            changes.extend(unsigned(function, value).map(|op| (value, op)));
        }
    }
    changes.into_iter().for_each(|(value, op)| function.insts[value].op = op);
    let zeros = Vec::from_iter(
        zeros.into_iter().map(|it| (it, function.make(Op::Constant(0), function[it].ty, []))),
    );
    function.replace_uses(&zeros);
}
