//! Keeps atomics right in memory that the GPU reaches over PCIe.
//!
//! That link carries only addition, exchange and compare-and-swap. Any other atomic on pinned or
//! managed memory does nothing, and reports no error. So those become loops of compare-and-swap,
//! unless their address is proven to come from the module's variables or the kernel's parameters. The
//! driver looks such parameters up at the launch, and uses a variant if one is not device memory.
//!
//! A sum of single floats also gets NVIDIA's treatment of denormals here.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::{Result, ssa};
use crate::Target;
use crate::analysis::Flow;
use crate::ir::dispatch::parameter_offset;
use crate::ir::{
    Access, Atomic, Binary, Builder, Cast, Flags, Function, Intrinsic, Module, Op, Ordering, Space,
    Ty, Val, Value, class, lanes,
};

/// How many values an address may be made from.
const MOST_SOURCES: usize = 256;

pub fn run(module: &mut Module, _: &Target) -> Result {
    let (mut parameters, has_host_atomics) = (BTreeSet::new(), module.has_host_atomics);
    module.change_each(|_, function| {
        // The device runtime uses these only on its heap.
        if function.is_wait_free || !function.placed().any(|it| needs_device_memory(function, it)) {
            return Ok(());
        }
        let (flow, mut is_unproven) = (Flow::new(function), function.per_value(false));
        for value in function.placed().filter(|&it| needs_device_memory(function, it)) {
            match sources(function, &flow, function.args(value)[0]).filter(|_| !has_host_atomics) {
                Some(offsets) => parameters.extend(offsets),
                None => is_unproven[value] = true,
            }
        }
        let rounds_oddly = |function: &Function, value: Value| {
            is_unproven.get(value) == Some(&false)
                && needs_device_memory(function, value)
                && function[value].ty == Ty::F32
        };
        Builder::rewrite(function, rounds_oddly, |_, op, _, args| {
            add_single(args[0], args[1], parts(op).1)
        })?;
        Builder::rewrite(
            function,
            |_, value| is_unproven.get(value) == Some(&true),
            |_, op, ty, args| {
                let (op, access) = parts(op);
                as_loop(args[0], access, ty, |old| apply(op, args[0], old, args[1]))
            },
        )?;
        ssa::promote_variables(function)
    })?;
    module.atomic_parameters = parameters.into_iter().collect();
    Ok(())
}

fn parts(op: Op) -> (Atomic, Access) {
    let Op::Atomic(op, access) = op else { unreachable!("only these were picked") };
    (op, access)
}

/// Replaces the value of type `ty` at `pointer` by `change` of it, and gives the old one.
pub fn as_loop<'b>(
    pointer: Val<'b>,
    access: Access,
    ty: Ty,
    change: impl FnOnce(Val<'b>) -> Val<'b>,
) -> Val<'b> {
    pointer
        .update(Ty::int(ty.total_bits()), access, |old| change(old.bitcast(ty)).packed())
        .bitcast(ty)
}

/// NVIDIA flushes denormals in a sum in global memory, and AMD's GPUs differ. With an addend of at
/// least 2^-100 none can tell: it absorbs a denormal, and leaves none when it cancels. So only a
/// smaller addend takes a loop, and only if it changes the sum.
fn add_single<'b>(pointer: Val<'b>, addend: Val<'b>, access: Access) -> Val<'b> {
    let (b, least) = (pointer.b, 2f32.powi(-100));
    if addend.constant().is_some_and(|bits| f32::from_bits(bits as u32).abs() >= least) {
        return pointer.atomic(Atomic::FAdd, addend, access);
    }
    let is_tiny = addend.abs().lt(f64::from(least));
    let (rest, found) = (b.var(addend), b.var(addend));
    // A branch that the whole wave takes or skips is the cheapest, and the anchor keeps it one.
    b.when(lanes::ballot(is_tiny).ne(0), || {
        b.emit(Op::Anchor, Ty::VOID, &[]);
        b.when(is_tiny, || {
            let sum = |old| apply(Atomic::FAdd, pointer, old, addend);
            let seen = pointer.load(Ty::F32, Access::atomic(Ordering::Relaxed, access.scope));
            let changes = sum(seen).bits().ne(seen.bits());
            b.set(found, b.either(changes, || as_loop(pointer, access, Ty::F32, sum), || seen));
        });
        b.set(rest, addend.unless(is_tiny, -0.0));
    });
    is_tiny.select(b.get(found), pointer.atomic(Atomic::FAdd, b.get(rest), access))
}

fn needs_device_memory(function: &Function, value: Value) -> bool {
    matches!(function[value].op, Op::Atomic(op, _) if op.needs_device_memory())
        && function[function.args(value)[0]].ty.space() != Some(Space::Shared)
}

/// The offsets of the parameters that `pointer` may be based on, or `None` if it may be based on
/// anything but those and variables.
fn sources(function: &Function, flow: &Flow, pointer: Value) -> Option<Vec<u16>> {
    let (mut offsets, mut bases) = (Vec::new(), FxHashSet::default());
    let (mut seen, mut pending) = (FxHashSet::default(), vec![pointer]);
    while let Some(value) = pending.pop() {
        if !seen.insert(value) {
            continue;
        }
        let inputs = flow.inputs(function, value);
        match function[value].op {
            _ if seen.len() > MOST_SOURCES => return None,
            _ if function[value].ty.space() == Some(Space::Shared) => _ = bases.insert(value),
            // These are offsets.
            Op::Constant(0..0x1_0000_0000 | 0xffff_ffff_0000_0000..)
            | Op::Binary(Binary::Mul | Binary::Shl)
            | Op::Cast(Cast::ZeroExtend | Cast::SignExtend) => {}
            Op::Load(_) if is_in_address_table(function, inputs[0]) => _ = bases.insert(value),
            Op::Load(_) => {
                offsets.push(parameter_offset(function, inputs[0])?);
                bases.insert(value);
            }
            Op::Select => pending.extend(&inputs[1..]),
            Op::Parameter
            | Op::Offset
            | Op::Binary(Binary::Add | Binary::Sub | Binary::And)
            | Op::Cast(Cast::ToAddress | Cast::ToPointer | Cast::ToSpace) => pending.extend(inputs),
            _ => return None,
        }
    }
    // A choice between a base and a mere offset has no base. The offset may be a whole address.
    let mut based = seen;
    loop {
        let before = based.clone();
        based.retain(|&value| {
            let (inputs, is_based) = (flow.inputs(function, value), |it| before.contains(it));
            match function[value].op {
                _ if bases.contains(&value) => true,
                Op::Select => {
                    inputs[1..].iter().filter(|&&it| function.constant(it) != Some(0)).all(is_based)
                }
                Op::Parameter => inputs.iter().all(is_based),
                _ => inputs.iter().any(is_based),
            }
        });
        if based.len() == before.len() {
            return (based.contains(&pointer) && !bases.is_empty()).then_some(offsets);
        }
    }
}

fn is_in_address_table(function: &Function, pointer: Value) -> bool {
    let base = if function[pointer].op == Op::Offset { function.args(pointer)[0] } else { pointer };
    function[base].op == Op::AddressTable
}

/// What an atomic leaves in memory.
fn apply<'b>(op: Atomic, pointer: Val<'b>, old: Val<'b>, operand: Val<'b>) -> Val<'b> {
    match op {
        Atomic::Sub => old - operand,
        Atomic::And => old & operand,
        Atomic::Or => old | operand,
        Atomic::Xor => old ^ operand,
        Atomic::SMin | Atomic::UMin => old.min(operand, op == Atomic::SMin),
        Atomic::SMax | Atomic::UMax => old.max(operand, op == Atomic::SMax),
        Atomic::Increment => (old + 1).unless(old.ge(operand), 0),
        Atomic::Decrement => (old - 1).unless(old.eq(0) | old.gt(operand), operand),
        Atomic::FAdd if old.ty == Ty::F32 => flushed_sum(pointer, old, operand),
        Atomic::FAdd => old + operand,
        Atomic::Add | Atomic::Exchange | Atomic::CompareSwap => {
            unreachable!("{op:?} needs no loop")
        }
    }
}

/// NVIDIA's sum flushes denormals in global memory, and keeps them in shared memory.
fn flushed_sum<'b>(pointer: Val<'b>, old: Val<'b>, addend: Val<'b>) -> Val<'b> {
    let (b, flags) = (pointer.b, Flags { contract: false, any_denormal_mode: true });
    let flush = |value: Val<'b>| value.zero_if(value.is_class(class::SUBNORMAL));
    let flushed = b.with_flags(flags, || flush(flush(old) + flush(addend)));
    match pointer.ty.space() {
        Some(Space::Generic) => {
            flushed.unless(b.call(Intrinsic::IsShared, Ty::I1, [pointer]), old + addend)
        }
        _ => flushed,
    }
}
