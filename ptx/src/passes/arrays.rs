//! Keeps small local arrays in registers even if they are indexed at run time.
//!
//! LLVM does that for typed arrays, and PTX has only bytes. CUDA's `sinf` has such an array, so
//! without this pass much arithmetic would need scratch memory.

use rustc_hash::FxHashMap;

use super::Result;
use super::{dead_code, ssa};
use crate::Target;
use crate::analysis::Flow;
use crate::ir::{
    Binary, Builder, Cast, Function, Module, Op, Space, Ty, Val, Value, reverse_postorder,
};

/// An index that differs between lanes costs a selection for each word.
const MOST_WORDS: u32 = 16;
/// Each array costs a pass over the function.
const MOST_ARRAYS: usize = 8;

pub fn run(module: &mut Module, _: &Target) -> Result {
    module.change_each(|_, function| promote(function))
}

fn promote(function: &mut Function) -> Result {
    let mut arrays: Vec<_> = (function.placed())
        .filter(|&value| function[value].op == Op::Cast(Cast::ToAddress))
        .filter_map(|value| match function.args(value) {
            &[slot] if let Op::Slot { size: size @ 5.., .. } = function[slot].op => {
                Some((slot, size.div_ceil(4)))
            }
            _ => None,
        })
        .filter(|&(_, words)| words <= MOST_WORDS)
        .collect();
    arrays.sort_unstable();
    arrays.dedup();
    for (slot, words) in arrays.into_iter().take(MOST_ARRAYS) {
        dead_code::remove(function);
        let addresses = addresses_in(function, slot);
        if is_worth_promoting(function, &addresses) {
            let array = function.add_var(Ty::I32.times(words));
            function.redefine(slot, Op::Constant(0), &[]);
            Builder::rewrite(
                function,
                |function, value| {
                    matches!(function[value].op, Op::Load(_) | Op::Store(_))
                        && addresses.contains_key(&function.args(value)[0])
                },
                |b, _, ty, args| match *args {
                    [pointer, value] => {
                        b.set(array, store(b.get(array), pointer.address(), value));
                        value
                    }
                    _ => load(b.get(array), args[0].address(), ty),
                },
            )?;
            ssa::promote_variables(function)?;
        }
    }
    Ok(())
}

fn carries_address(function: &Function, value: Value) -> bool {
    match function[value].op {
        Op::Cast(Cast::ToPointer) => function[value].ty.space() == Some(Space::Private),
        Op::Cast(Cast::ToAddress | Cast::Truncate | Cast::ZeroExtend) => {
            function[value].ty.bits >= 32
        }
        Op::Binary(Binary::Add) | Op::Offset | Op::Select | Op::Parameter => true,
        _ => false,
    }
}

/// The values that are computed from the slot's address, each with whether it varies at run time.
fn addresses_in(function: &Function, slot: Value) -> FxHashMap<Value, bool> {
    let (flow, order) = (Flow::new(function), reverse_postorder(function));
    let mut addresses = FxHashMap::from_iter([(slot, false)]);
    flow.settle(function, &order, |value| {
        let inputs = flow.inputs(function, value);
        if !carries_address(function, value) || !inputs.iter().any(|it| addresses.contains_key(it))
        {
            return false;
        }
        let varies = |input| *addresses.get(input).unwrap_or(&function.constant(*input).is_none());
        let varies = function[value].op == Op::Parameter || inputs.iter().any(varies);
        addresses.insert(value, varies) != Some(varies)
    });
    addresses
}

/// Whether the addresses serve only for aligned accesses to the array, of which one varies.
fn is_worth_promoting(function: &Function, addresses: &FxHashMap<Value, bool>) -> bool {
    let (flow, is_address) = (Flow::new(function), |value: &Value| addresses.contains_key(value));
    // A register that was never set reads as zero.
    let stays_inside = |value: &Value| is_address(value) || function.constant(*value) == Some(0);
    let parameters = function.blocks.iter().flat_map(|block| block.parameters.iter().copied());
    let mut varies = false;
    for value in function.placed().chain(parameters) {
        let inputs = flow.inputs(function, value);
        let count = inputs.iter().filter(|input| is_address(input)).count();
        let is_contained = match function[value].op {
            _ if count == 0 => true,
            Op::Load(access) | Op::Store(access) if count == 1 && is_address(&inputs[0]) => {
                varies |= addresses[&inputs[0]];
                access.align == 0 && function[*inputs.get(1).unwrap_or(&value)].ty.space().is_none()
            }
            Op::Parameter => inputs.iter().all(stays_inside),
            Op::Select => inputs[1..].iter().all(stays_inside),
            Op::Compare(_) => count == 2,
            _ => count == 1 && is_address(&value),
        };
        if !is_contained {
            return false;
        }
    }
    varies && !function.blocks.iter().any(|block| block.terminator.operand.iter().any(is_address))
}

/// nvcc may read past an array's end and discard the result. That must not name another register.
fn position<'b>(array: Val<'b>, address: Val<'b>, further: u32) -> Val<'b> {
    ((address >> 2) + further).min(u32::from(array.ty.len) - 1, false)
}

fn word<'b>(array: Val<'b>, address: Val<'b>, further: u32) -> Val<'b> {
    array.b.emit_with(Op::ExtractAt, Ty::I32, &[array, position(array, address, further)])
}

fn load<'b>(array: Val<'b>, address: Val<'b>, ty: Ty) -> Val<'b> {
    if ty.bytes() < 4 {
        return (word(array, address, 0) >> ((address & 3) * 8))
            .to_width(ty.total_bits())
            .bitcast(ty);
    }
    let words: Vec<_> = (0..ty.bytes() / 4).map(|index| word(array, address, index)).collect();
    array.b.vector(&words).bitcast(ty)
}

/// The array with `value` in it.
fn store<'b>(array: Val<'b>, address: Val<'b>, value: Val<'b>) -> Val<'b> {
    let words = match value.ty.bytes() {
        bytes @ ..4 => {
            let (shift, mask) = ((address & 3) * 8, array.b.word((1 << (8 * bytes)) - 1));
            word(array, address, 0) & !(mask << shift) | value.packed().to_width(32) << shift
        }
        bytes => value.bitcast(Ty::I32.times(bytes / 4)),
    };
    words.elements().zip(0u32..).fold(array, |array, (word, index)| {
        array.b.emit_with(Op::InsertAt, array.ty, &[array, word, position(array, address, index)])
    })
}
