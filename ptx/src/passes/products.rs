//! Takes both halves of a product from one instruction.
//!
//! nvcc writes `mul.lo` and `mul.hi`, as in the rounds of Philox. Each costs the GPU as much as the
//! whole product does.

use rustc_hash::FxHashSet;

use super::Result;
use crate::Target;
use crate::ir::{Binary, BlockId, Cast, Function, Module, Op, Ty, Value};

const MUL: Op = Op::Binary(Binary::Mul);

pub fn run(module: &mut Module, _: &Target) -> Result {
    module.change_each(|_, function| {
        for block in function.block_ids() {
            [Ty::I32, Ty::I64].into_iter().for_each(|half| share(function, block, half));
        }
        Ok(())
    })
}

/// A factor, as it is before any extension. Equal constants are different values.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Factor {
    Value(Value),
    Constant(u64),
}

/// The factors of a product, if both fit the type `half`.
fn factors(function: &Function, product: Value, half: Ty) -> Option<[Factor; 2]> {
    let factor = |arg: Value| {
        let is_extended =
            function[arg].op == Op::Cast(Cast::ZeroExtend) && function[arg].ty != half;
        let narrow = if is_extended { function.args(arg)[0] } else { arg };
        match function.constant(narrow) {
            Some(bits) => {
                (bits <= half.mask() && !bits.is_power_of_two()).then_some(Factor::Constant(bits))
            }
            None => (function[narrow].ty == half).then_some(Factor::Value(narrow)),
        }
    };
    let (MUL, &[a, b]) = (function[product].op, function.args(product)) else { return None };
    let (a, b) = (factor(a)?, factor(b)?);
    Some([a.min(b), a.max(b)])
}

/// Makes each low half from a whole product of its own, which LLVM then merges with the other.
fn share(function: &mut Function, block: BlockId, half: Ty) {
    let whole = Ty::int(2 * half.width());
    let wide = function[block].insts.iter().filter(|&&it| function[it].ty == whole);
    let known: FxHashSet<_> = wide.filter_map(|&it| factors(function, it, half)).collect();
    if known.is_empty() {
        return;
    }
    for value in std::mem::take(&mut function[block].insts) {
        if function[value].ty == half
            && let Some(pair) = factors(function, value, half).filter(|it| known.contains(it))
        {
            let args = pair.map(|factor| {
                let narrow = match factor {
                    Factor::Constant(bits) => function.make(Op::Constant(bits), half, []),
                    Factor::Value(value) => value,
                };
                function.make(Op::Cast(Cast::ZeroExtend), whole, [narrow])
            });
            let product = function.make(MUL, whole, args);
            function[block].insts.extend([args[0], args[1], product]);
            function.redefine(value, Op::Cast(Cast::Truncate), &[product]);
        }
        function[block].insts.push(value);
    }
}
