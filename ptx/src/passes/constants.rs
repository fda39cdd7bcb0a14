//! Folds constants across blocks, which building could not see. LLVM would do it too late for the
//! choice of a shuffle's instruction.

use super::Result;
use crate::Target;
use crate::ir::{Folded, Function, Module, Op, Value, Warp, fold, reverse_postorder};

pub fn run(module: &mut Module, _: &Target) -> Result {
    module.change_each(|_, function| {
        propagate(function);
        Ok(())
    })
}

fn propagate(function: &mut Function) {
    let could_gain = |value: Value| {
        matches!(function[value].op, Op::Warp(Warp::Shuffle(_)))
            && function.args(value)[2..].iter().any(|&arg| function.constant(arg).is_none())
    };
    if !function.placed().any(could_gain) {
        return;
    }
    let mut same = Vec::new();
    for block in reverse_postorder(function) {
        let mut insts = std::mem::take(&mut function[block].insts);
        insts.retain(|&value| {
            let (op, ty) = (function[value].op, function[value].ty);
            match fold(function, op, ty, function.args(value)) {
                Some(Folded::Constant(bits)) => {
                    function.redefine(value, Op::Constant(bits & ty.mask()), &[])
                }
                Some(Folded::Same(other)) => same.push((value, other)),
                None => return true,
            }
            false
        });
        function[block].insts = insts;
    }
    function.replace_uses(&same);
}
