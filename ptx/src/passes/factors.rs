//! Tells LLVM that short sums of byte products fit 24 bits. Multiplying them by a small scale, as
//! quantised models do, is then four times as fast.

use rustc_hash::FxHashMap;

use super::Result;
use crate::Target;
use crate::ir::{
    Binary, Builder, Function, Intrinsic, Matrix, Module, Op, OperandType, Ty, Value,
    reverse_postorder,
};

const BITS: u32 = 24;
/// How many products of bytes always fit those bits, whatever their signs.
const MOST_PRODUCTS: u32 = (1 << (BITS - 1)) / (255 * 255);

pub fn run(module: &mut Module, _: &Target) -> Result {
    module.change_each(|_, function| {
        let sums = short_sums(function);
        let is_wanted = |function: &Function, value: Value| {
            (function[value].op, function[value].ty) == (Op::Binary(Binary::Mul), Ty::I32)
                && function.args(value).iter().any(|arg| sums.contains_key(arg))
        };
        Builder::rewrite(function, is_wanted, |_, _, _, args| {
            // The instruction reads only these bits, so extending them costs nothing.
            let [left, right] = [args[0], args[1]]
                .map(|it| if sums.contains_key(&it.id) { it.field(0, BITS, true) } else { it });
            left * right
        })
    })
}

/// How many products each such sum has.
fn short_sums(function: &Function) -> FxHashMap<Value, u32> {
    use Intrinsic::{MixedDot4, SignedDot4, UnsignedDot4};
    let mut sums = FxHashMap::<Value, u32>::default();
    for block in reverse_postorder(function) {
        for &value in &function[block].insts {
            let args = function.args(value);
            let (addends, products) = match function[value].op {
                Op::Matrix(Matrix::Mma(OperandType::Bytes { .. }, _)) => (&args[3..], 16),
                Op::Intrinsic(SignedDot4 | UnsignedDot4) => (&args[2..3], 4),
                Op::Intrinsic(MixedDot4) => (&args[4..5], 4),
                Op::Extract(_) => (args, 0),
                _ => continue,
            };
            let before = addends.iter().try_fold(0, |most, addend| {
                let zero = (function.constant(*addend) == Some(0)).then_some(0);
                Some(most.max(zero.or(sums.get(addend).copied())?))
            });
            let count = before.map(|count| count + products).filter(|&it| it <= MOST_PRODUCTS);
            sums.extend(count.map(|count| (value, count)));
        }
    }
    sums
}
