//! PTX lets a product be fused only with a sum that takes it as it is. LLVM fuses across conversions too.
//! It multiplies in the narrow type where that gives the same result, but keeps the leave to contract,
//! and so loses the rounding that the program asked for. It also fuses a widened product.

use crate::analysis::Flow;
use crate::ir::{Binary, Cast, Function, Intrinsic, Op, Value};

/// Forbids contracting any product whose result is converted to another width.
pub fn stop_at_conversions(function: &mut Function) {
    let is_fusible = |function: &Function, value: Value| {
        function[value].op == Op::Binary(Binary::FMul) && function[value].flags.contract
    };
    let converts = |&value: &Value| {
        matches!(function[value].op, Op::Cast(Cast::FloatNarrow | Cast::FloatWiden))
    };
    let mut pending: Vec<_> = function.placed().filter(converts).collect();
    if pending.is_empty() || !function.placed().any(|value| is_fusible(function, value)) {
        return;
    }
    let (flow, mut is_seen) = (Flow::new(function), function.per_value(false));
    let mut products = Vec::new();
    while let Some(value) = pending.pop() {
        for &input in flow.inputs(function, value) {
            if std::mem::replace(&mut is_seen[input], true) {
                continue;
            }
            products.extend(is_fusible(function, input).then_some(input));
            pending.extend(passes_on(function[input].op).then_some(input));
        }
    }
    products.into_iter().for_each(|product| function.insts[product].flags.contract = false);
}

/// Whether LLVM can move a conversion from the result to an input.
fn passes_on(op: Op) -> bool {
    matches!(
        op,
        Op::Parameter
            | Op::Negate
            | Op::Select
            | Op::Extract(_)
            | Op::Insert(_)
            | Op::Cast(Cast::Bits)
            | Op::Intrinsic(Intrinsic::FAbs)
    )
}
