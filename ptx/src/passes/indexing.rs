//! Computes the address of `array[index]` in one instruction.
//!
//! LLVM extends the index, shifts it and adds it in two halves. The GPU can multiply two words and add
//! a 64-bit base at once, but LLVM uses that only for a factor that it cannot turn into a shift. So this
//! pass hides the element's size. nvcc also adds a block's own start to the index, and that moves to
//! the base, where it is scalar work. The address stays the same.

use index_vec::IndexVec;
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
const MUL: Op = Op::Binary(Binary::Mul);

pub fn run(module: &mut Module, _: &Target) -> Result {
    module.change_each(|_, function| {
        let is_scaled = |it| {
            is_global_offset(function, it) && scaling(function, function.args(it)[1]).is_some()
        };
        if function.placed().any(is_scaled) {
            let elements = elements(function);
            rebuild(function, &elements);
        }
        Ok(())
    })
}

fn is_global_offset(function: &Function, value: Value) -> bool {
    function[value].op == Op::Offset && function[value].ty.space() == Some(Space::Global)
}

/// What `offset` multiplies by a power of two, and that power.
fn scaling(function: &Function, offset: Value) -> Option<(Value, u64)> {
    let &[scaled, factor] = function.args(offset) else { return None };
    let size = match (function[offset].op, function.constant(factor)?) {
        (MUL, size) => size,
        (Op::Binary(Binary::Shl), shift) => 1u64.checked_shl(shift as u32)?,
        _ => return None,
    };
    (size.is_power_of_two() && size < 1 << 31).then_some((scaled, size))
}

/// An offset of `(extended + the starts) * size`. Only the first, an extended word, differs between
/// lanes. The scalar unit does better with shifts.
struct Element {
    extended: Value,
    index: Value,
    starts: Vec<Value>,
    size: u64,
}

impl Element {
    const MOST_STARTS: usize = 3;

    fn of(function: &Function, offset: Value, varies: &IndexVec<Value, bool>) -> Option<Self> {
        let ((mut extended, size), mut starts) = (scaling(function, offset)?, Vec::new());
        while let (Op::Binary(Binary::Add), &[a, b]) =
            (function[extended].op, function.args(extended))
        {
            let (rest, start) = if varies[a] { (a, b) } else { (b, a) };
            (!varies[start] && starts.len() < Self::MOST_STARTS).then_some(())?;
            starts.push(start);
            extended = rest;
        }
        let (Op::Cast(Cast::SignExtend | Cast::ZeroExtend), &[index]) =
            (function[extended].op, function.args(extended))
        else {
            return None;
        };
        (function[index].ty == Ty::I32 && varies[index]).then_some(Self {
            extended,
            index,
            starts,
            size,
        })
    }
}

/// The addresses that are worth rebuilding.
fn elements(function: &Function) -> FxHashMap<Value, Element> {
    let (flow, mut varies) = (Flow::new(function), function.per_value(false));
    flow.settle(function, &reverse_postorder(function), |value| {
        let now = is_per_lane(function[value].op)
            || flow.inputs(function, value).iter().any(|&it| varies[it]);
        std::mem::replace(&mut varies[value], now) != now
    });
    // Indices that differ by a constant may be neighbours, whose accesses LLVM can merge.
    let mut families: FxHashMap<Value, Vec<_>> = FxHashMap::default();
    for address in function.placed().filter(|&it| is_global_offset(function, it)) {
        let &[base, offset] = function.args(address) else { continue };
        let suits = |it: &Element| it.starts.is_empty() || !varies[base];
        if let Some(element) = Element::of(function, offset, &varies).filter(suits) {
            let family = families.entry(without_constant(function, element.index));
            family.or_default().push((address, element));
        }
    }
    families.retain(|_, uses| {
        uses.len() <= MOST_ARRAYS && uses.iter().all(|it| it.1.index == uses[0].1.index)
    });
    families.into_values().flatten().collect()
}

fn rebuild(function: &mut Function, elements: &FxHashMap<Value, Element>) {
    let (mut factors, mut prologue) = (FxHashMap::default(), Vec::new());
    for block in function.block_ids() {
        for value in std::mem::take(&mut function[block].insts) {
            if let Some(&Element { extended, index, ref starts, size }) = elements.get(&value) {
                let (plain, extension) =
                    (function.make(Op::Constant(size), Ty::I64, []), function[extended].op);
                // An offset that fits a word needs no addition, as an access can add it to a scalar base.
                let factor = match most(function, index, 8) * size <= u32::MAX.into() {
                    true => plain,
                    false => *factors.entry((size, extension)).or_insert_with(|| {
                        let size = function.make(Op::Constant(size), Ty::I32, []);
                        let hidden = function.make(Op::OpaqueScalar, Ty::I32, [size]);
                        prologue.extend([hidden, function.make(extension, Ty::I64, [hidden])]);
                        prologue[prologue.len() - 1]
                    }),
                };
                let mut base = function.args(value)[0];
                for &start in starts {
                    let bytes = function.make(MUL, Ty::I64, [start, plain]);
                    base = function.make(Op::Offset, function[value].ty, [base, bytes]);
                    function[block].insts.extend([bytes, base]);
                }
                let bytes = function.make(MUL, Ty::I64, [extended, factor]);
                function[block].insts.push(bytes);
                function.redefine(value, Op::Offset, &[base, bytes]);
            }
            function[block].insts.push(value);
        }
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
