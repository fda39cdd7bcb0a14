//! Tests only the high word of `a | b`, where the low one cannot matter.
//!
//! nvcc writes this before every 64-bit division, and for `a < 0 || b < 0`. LLVM would compute and
//! compare both words, and would widen a narrow test again if it saw the zero.

use super::Result;
use crate::Target;
use crate::ir::{Binary, Builder, Comparison, ENTRY, Function, Module, Op, Ty, Value};

const HIGH_WORD: u64 = 0xffff_ffff_0000_0000;

pub fn run(module: &mut Module, _: &Target) -> Result {
    module.change_each(|_, function| {
        if !function.placed().any(|value| tests_high_word(function, value)) {
            return Ok(());
        }
        let zero = function.make(Op::OpaqueZero, Ty::I32, []);
        function[ENTRY].insts.insert(0, zero);
        Builder::rewrite(function, tests_high_word, |b, op, ty, args| {
            b.emit_with(op, ty, &[(args[0] >> 32).to_width(32), b.val(zero)])
        })
    })
}

fn tests_high_word(function: &Function, test: Value) -> bool {
    let (Op::Compare(how), &[tested, zero]) = (function[test].op, function.args(test)) else {
        return false;
    };
    let is_union = |value: Value| function[value].op == Op::Binary(Binary::Or);
    function[tested].ty == Ty::I64
        && function.constant(zero) == Some(0)
        && match (how, function[tested].op, function.args(tested)) {
            (Comparison::SLt | Comparison::SGe, ..) => is_union(tested),
            (Comparison::Eq | Comparison::Ne, Op::Binary(Binary::And), &[union, mask]) => {
                is_union(union) && function.constant(mask) == Some(HIGH_WORD)
            }
            _ => false,
        }
}
