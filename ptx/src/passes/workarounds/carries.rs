//! LLVM turns a test of whether a sum has wrapped into the carry of that addition. It then merges
//! `(x + y) + 0 + carry` into one instruction, whose carry also says that `x + y` has wrapped. Wherever
//! such a test may be of that shape, LLVM is kept from seeing it.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Binary, Builder, Cast, Comparison, Function, Op, Ty, Value};
use crate::passes::Result;

pub fn hide(function: &mut Function) -> Result {
    hide_addends(function);
    // The upper half of any sum of 64 bits may have the shape.
    let is_at_risk = |function: &Function, test: Value| match function[test].op {
        Op::Compare(how) if function[function.args(test)[0]].ty == Ty::I64 => {
            tested_sum(function, test).is_some() || may_become_wrap_test(function, how, test)
        }
        _ => false,
    };
    Builder::rewrite(function, is_at_risk, |b, op, ty, args| {
        let zero = b.emit(Op::OpaqueZero, Ty::I32, &[]).to_width(64) << 32;
        b.emit_with(op, ty, &[args[0] ^ zero, args[1]])
    })
}

/// Hides the words that a tested sum adds a carry to. Either of two may be `x + y`, since LLVM may find
/// that the other is zero.
fn hide_addends(function: &mut Function) {
    let tests = Vec::from_iter(function.placed().filter_map(|test| {
        Some((test, tested_sum(function, test).filter(|&sum| function[sum].ty == Ty::I32)?))
    }));
    let (tested, mut chosen) =
        (FxHashSet::from_iter(tests.iter().map(|it| it.1)), FxHashSet::default());
    for &sum in &tested {
        let &[a, b] = function.args(sum) else { continue };
        for (_, to) in [(a, b), (b, a)].into_iter().filter(|it| is_carry(function, it.0)) {
            chosen.insert(if tested.contains(&to) { to } else { sum });
        }
    }
    if chosen.is_empty() {
        return;
    }
    let mut hidden = FxHashMap::default();
    for block in function.block_ids() {
        for value in std::mem::take(&mut function[block].insts) {
            for index in (0..2).filter(|_| chosen.contains(&value)) {
                let addend = function.args(value)[index];
                if function.constant(addend).is_none() && !is_carry(function, addend) {
                    let word = function.make(Op::Unanalysed, Ty::I32, [addend]);
                    function[block].insts.push(word);
                    function.args_mut(value)[index] = word;
                    hidden.insert((value, addend), word);
                }
            }
            function[block].insts.push(value);
        }
    }
    // A test that names the hidden word still becomes a carry.
    for (test, sum) in tests {
        for arg in function.args_mut(test) {
            *arg = hidden.get(&(sum, *arg)).copied().unwrap_or(*arg);
        }
    }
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
