//! LLVM 22 fuses `a.y * b.y + (a.x * b.x + sum)` on pairs of halves into one dot product, where the
//! operations may be contracted. LLVM 19 takes the pairs apart first, and needs twice the instructions.

use super::Result;
use crate::ir::{Binary, Builder, Cast, Function, Intrinsic, Op, Ty, Value};
use crate::target::{Dot, Facts, MatrixUnit};

pub fn fuse(function: &mut Function, facts: Facts) -> Result {
    let is_wanted = match (facts.dot, facts.matrix) {
        (Dot::None, _) => false,
        // Only GPUs with no matrix unit need it, and CDNA's would flush denormal halves.
        (Dot::SameSign | Dot::MixedSign, matrix) => matrix == MatrixUnit::None,
    };
    Builder::rewrite(
        function,
        |function, value| {
            let terms = contracted(function, value, Binary::FAdd).filter(|_| is_wanted);
            terms.and_then(|terms| operands(function, terms)).is_some()
        },
        |b, _, ty, args| {
            let found = operands(&b.function(), [args[0].id, args[1].id]);
            let [left, right, sum] = found.expect("only these were picked").map(|it| b.val(it));
            let [left, right] = [left, right].map(|pair| pair.bitcast(Ty::F16.times(2)));
            b.call(Intrinsic::HalfDot2, ty, [left, right, sum, b.truth(false)])
        },
    )
}

fn contracted(function: &Function, value: Value, binary: Binary) -> Option<[Value; 2]> {
    let inst = &function[value];
    (inst.op == Op::Binary(binary) && inst.ty == Ty::F32 && inst.flags.contract)
        .then(|| [0, 1].map(|index| function.args(value)[index]))
}

/// The two pairs and the sum, if these are the terms of the outer addition.
fn operands(function: &Function, [high, rest]: [Value; 2]) -> Option<[Value; 3]> {
    let [low, sum] = contracted(function, rest, Binary::FAdd)?;
    let [left, right] = pairs(function, low, 0)?;
    (pairs(function, high, 1)? == [left, right]).then_some([left, right, sum])
}

/// The pairs whose halves at this index are the factors of a product.
fn pairs(function: &Function, product: Value, index: u8) -> Option<[Value; 2]> {
    let pair = |factor: Value| {
        let half = *function.args(factor).first()?;
        let is_half =
            function[factor].op == Op::Cast(Cast::FloatWiden) && function[half].ty == Ty::F16;
        let element = function.without_bitcasts(half);
        let pair = *function.args(element).first()?;
        (is_half && function[element].op == Op::Extract(index) && function[pair].ty.len == 2)
            .then(|| function.without_bitcasts(pair))
    };
    let [left, right] = contracted(function, product, Binary::FMul)?;
    Some([pair(left)?, pair(right)?])
}
