//! Computes the address of `array[index]` in one instruction.
//!
//! LLVM extends the index, shifts it and adds it in two halves. The GPU can multiply two words and add
//! a 64-bit base at once, but LLVM uses that only for a factor that it cannot turn into a shift. So this
//! pass hides the element's size. The address stays the same.

use rustc_hash::FxHashMap;

use super::Result;
use crate::Target;
use crate::analysis::Flow;
use crate::ir::{
    Binary, Cast, ENTRY, Effect, Function, Intrinsic, Module, Op, Space, Ty, Value,
    reverse_postorder,
};

/// With more arrays at one index, it is cheaper to scale the index once.
const MOST_ARRAYS: usize = 2;

pub fn run(module: &mut Module, _: &Target) -> Result {
    module.change_each(|_, function| {
        hide_sizes(function);
        Ok(())
    })
}

/// An offset that is an extended word times a power of two.
#[derive(Clone, Copy)]
struct Scaled {
    offset: Value,
    extended: Value,
    index: Value,
    size: u64,
}

impl Scaled {
    fn of(function: &Function, offset: Value) -> Option<Self> {
        let &[extended, factor] = function.args(offset) else { return None };
        let size = match (function[offset].op, function.constant(factor)?) {
            (Op::Binary(Binary::Mul), size) => size,
            (Op::Binary(Binary::Shl), shift) => 1u64.checked_shl(shift as u32)?,
            _ => return None,
        };
        let (Op::Cast(Cast::SignExtend | Cast::ZeroExtend), &[index]) =
            (function[extended].op, function.args(extended))
        else {
            return None;
        };
        let suits = function[index].ty == Ty::I32 && size.is_power_of_two() && size < 1 << 31;
        suits.then_some(Self { offset, extended, index, size })
    }
}

fn hide_sizes(function: &mut Function) {
    // Indices that differ by a constant may be neighbours, whose accesses LLVM can merge.
    let mut families: FxHashMap<Value, Vec<Scaled>> = FxHashMap::default();
    for value in function.placed().filter(|&it| {
        function[it].op == Op::Offset && function[it].ty.space() == Some(Space::Global)
    }) {
        if let Some(scaled) = Scaled::of(function, function.args(value)[1]) {
            families.entry(without_constant(function, scaled.index)).or_default().push(scaled);
        }
    }
    families.retain(|_, uses| {
        uses.len() <= MOST_ARRAYS && uses.iter().all(|it| it.index == uses[0].index)
    });
    let mut chosen = Vec::from_iter(families.into_values().flatten());
    // An offset that fits a word needs no addition, as an access can add it to a scalar base.
    chosen.retain(|it| most(function, it.index, 8) * it.size > u32::MAX.into());
    if chosen.is_empty() {
        return;
    }
    chosen.sort_unstable_by_key(|it| it.offset);
    let (flow, mut varies) = (Flow::new(function), function.per_value(false));
    flow.settle(function, &reverse_postorder(function), |value| {
        let now = is_per_lane(function[value].op)
            || flow.inputs(function, value).iter().any(|&it| varies[it]);
        std::mem::replace(&mut varies[value], now) != now
    });
    let (mut factors, mut prologue) = (FxHashMap::default(), Vec::new());
    // The scalar unit does better with shifts.
    for Scaled { offset, extended, size, .. } in chosen.into_iter().filter(|it| varies[it.index]) {
        let extension = function[extended].op;
        let factor = *factors.entry((size, extension)).or_insert_with(|| {
            let size = function.make(Op::Constant(size), Ty::I32, []);
            let hidden = function.make(Op::OpaqueScalar, Ty::I32, [size]);
            prologue.extend([hidden, function.make(extension, Ty::I64, [hidden])]);
            prologue[prologue.len() - 1]
        });
        function.redefine(offset, Op::Binary(Binary::Mul), &[extended, factor]);
    }
    function[ENTRY].insts.splice(..0, prologue);
}

/// A guess is enough, since either form is right.
fn is_per_lane(op: Op) -> bool {
    use Intrinsic::{LanesBelow, ThreadX, ThreadY, ThreadZ};
    match op {
        Op::Intrinsic(it) => {
            matches!(it, ThreadX | ThreadY | ThreadZ | LanesBelow) || it.effect() == Effect::Image
        }
        op => matches!(op, Op::Atomic(..)),
    }
}

fn without_constant(function: &Function, index: Value) -> Value {
    match (function[index].op, function.args(index)) {
        (Op::Binary(Binary::Add | Binary::Or), &[rest, step])
            if function.constant(step).is_some() =>
        {
            rest
        }
        _ => index,
    }
}

/// A bound on a word, from the instructions up to `depth` away.
fn most(function: &Function, value: Value, depth: u32) -> u64 {
    let unknown = function[value].ty.mask().min(u32::MAX.into());
    let args = function.args(value);
    let arg = |index: usize| most(function, args[index], depth - 1);
    let bound = match function[value].op {
        Op::Constant(bits) => bits,
        Op::Intrinsic(Intrinsic::ThreadX | Intrinsic::ThreadY | Intrinsic::ThreadZ) => 1023,
        _ if depth == 0 => unknown,
        Op::Cast(Cast::ZeroExtend) => arg(0),
        Op::Binary(Binary::Add | Binary::Or | Binary::Xor) => arg(0) + arg(1),
        Op::Binary(Binary::Mul) => arg(0) * arg(1),
        Op::Binary(Binary::And | Binary::URem) => arg(0).min(arg(1)),
        Op::Binary(Binary::Shl) => arg(0) << arg(1).min(32),
        Op::Binary(Binary::LShr) => arg(0) >> function.constant(args[1]).unwrap_or(0).min(32),
        _ => unknown,
    };
    bound.min(unknown)
}
