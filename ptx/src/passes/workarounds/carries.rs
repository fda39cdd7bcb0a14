//! LLVM turns a test of whether a sum has wrapped into the carry of that addition. It then merges
//! `(x + y) + 0 + carry` into one instruction, whose carry also says that `x + y` has wrapped. Wherever
//! such a test may be of that shape, a zero that LLVM cannot see is mixed into it.

use rustc_hash::FxHashSet;

use crate::ir::{Binary, Builder, Cast, Comparison, Function, Op, Ty, Value};
use crate::passes::Result;

pub fn hide(function: &mut Function) -> Result {
    let tested: FxHashSet<_> =
        function.placed().filter_map(|it| tested_sum(function, it)).collect();
    let is_at_risk = |function: &Function, test: Value| match function[test].op {
        // The upper half of any sum of 64 bits may have the shape.
        Op::Compare(how) if function[function.args(test)[0]].ty == Ty::I64 => {
            tested_sum(function, test).is_some() || may_become_wrap_test(function, how, test)
        }
        // In a whole chain of carries, `x + y` has a carry of its own, and is not merged so.
        Op::Compare(_) => tested_sum(function, test).is_some_and(|sum| {
            let &[a, b] = function.args(sum) else { return false };
            let adds = |carry, to: &Value| is_carry(function, carry) && !tested.contains(to);
            function[sum].ty == Ty::I32 && (adds(a, &b) || adds(b, &a))
        }),
        _ => false,
    };
    Builder::rewrite(function, is_at_risk, |b, op, ty, args| {
        let width = args[0].ty.width();
        let zero = b.emit(Op::OpaqueZero, Ty::I32, &[]).to_width(width) << (width - 32);
        b.emit_with(op, ty, &[args[0] ^ zero, args[1]])
    })
}

fn is_unsigned_order(how: Comparison) -> bool {
    matches!(how, Comparison::ULt | Comparison::ULe | Comparison::UGt | Comparison::UGe)
}

/// The sum that `test` compares with one of its own addends.
fn tested_sum(function: &Function, test: Value) -> Option<Value> {
    let (Op::Compare(how), &[a, b]) = (function[test].op, function.args(test)) else { return None };
    let is_sum_of = |&(sum, addend): &(Value, Value)| {
        function[sum].op == Op::Binary(Binary::Add)
            && function.args(sum).iter().any(|&arg| {
                arg == addend
                    || function
                        .constant(arg)
                        .is_some_and(|it| function.constant(addend) == Some(it))
            })
    };
    [(a, b), (b, a)].into_iter().find(is_sum_of).filter(|_| is_unsigned_order(how)).map(|it| it.0)
}

/// LLVM takes `x == -1`, `x + 1 == 0` and `~x < y` for such tests too.
fn may_become_wrap_test(function: &Function, how: Comparison, test: Value) -> bool {
    let is = |value: Value, op, constant| {
        function[value].op == Op::Binary(op)
            && function.constant(function.args(value)[1]) == Some(constant)
    };
    let mut args = function.args(test).iter().copied();
    match is_unsigned_order(how) {
        true => args.any(|arg| is(arg, Binary::Xor, u64::MAX)),
        false => {
            matches!(how, Comparison::Eq | Comparison::Ne)
                && args
                    .any(|arg| function.constant(arg) == Some(u64::MAX) || is(arg, Binary::Add, 1))
        }
    }
}

fn is_carry(function: &Function, value: Value) -> bool {
    match (function[value].op, function.args(value)) {
        (Op::Cast(Cast::ZeroExtend), &[from]) => function[from].ty == Ty::I1,
        (Op::Select, &[_, a, b]) => {
            [a, b].iter().all(|&it| matches!(function.constant(it), Some(0 | 1)))
        }
        _ => false,
    }
}
