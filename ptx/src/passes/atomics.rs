//! Keeps atomics right in memory that the GPU reaches over PCIe.
//!
//! That link carries only addition, exchange and compare-and-swap. Any other atomic on pinned or
//! managed memory does nothing, and reports no error. So those become loops of compare-and-swap,
//! unless their address is proven to come from the module's variables or the kernel's parameters. The
//! driver looks such parameters up at the launch, and uses a variant if one is not device memory.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::{Result, ssa};
use crate::Target;
use crate::analysis::Flow;
use crate::ir::dispatch::parameter_offset;
use crate::ir::{Atomic, Binary, Builder, Cast, Function, Module, Op, Space, Val, Value};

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
        Builder::rewrite(
            function,
            |_, value| is_unproven.get(value) == Some(&true),
            |_, op, ty, args| {
                let Op::Atomic(op, access) = op else { unreachable!("only these were picked") };
                args[0].update(ty, access, |old| apply(op, old, args[1]))
            },
        )?;
        ssa::promote_variables(function)
    })?;
    module.atomic_parameters = parameters.into_iter().collect();
    Ok(())
}

fn needs_device_memory(function: &Function, value: Value) -> bool {
    matches!(function[value].op, Op::Atomic(op, _) if op.needs_device_memory())
        && function[function.args(value)[0]].ty.space() != Some(Space::Shared)
}

/// The offsets of the parameters that `pointer` may be based on, or `None` if it may be based on
/// anything but those and variables.
fn sources(function: &Function, flow: &Flow, pointer: Value) -> Option<Vec<u16>> {
    let (mut offsets, mut has_variable) = (Vec::new(), false);
    let (mut seen, mut pending) = (FxHashSet::default(), vec![pointer]);
    while let Some(value) = pending.pop() {
        if !seen.insert(value) {
            continue;
        }
        let inputs = flow.inputs(function, value);
        match function[value].op {
            _ if seen.len() > MOST_SOURCES => return None,
            _ if function[value].ty.space() == Some(Space::Shared) => has_variable = true,
            // These are offsets.
            Op::Constant(0..0x1_0000_0000 | 0xffff_ffff_0000_0000..)
            | Op::Binary(Binary::Mul | Binary::Shl)
            | Op::Cast(Cast::ZeroExtend | Cast::SignExtend) => {}
            Op::Load(_) if is_in_address_table(function, inputs[0]) => has_variable = true,
            Op::Load(_) => offsets.push(parameter_offset(function, inputs[0])?),
            Op::Select => pending.extend(&inputs[1..]),
            Op::Parameter
            | Op::Offset
            | Op::Binary(Binary::Add | Binary::Sub | Binary::And)
            | Op::Cast(Cast::ToAddress | Cast::ToPointer | Cast::ToSpace) => pending.extend(inputs),
            _ => return None,
        }
    }
    (has_variable || !offsets.is_empty()).then_some(offsets)
}

fn is_in_address_table(function: &Function, pointer: Value) -> bool {
    let base = if function[pointer].op == Op::Offset { function.args(pointer)[0] } else { pointer };
    function[base].op == Op::AddressTable
}

/// What an atomic leaves in memory.
fn apply<'b>(op: Atomic, old: Val<'b>, operand: Val<'b>) -> Val<'b> {
    match op {
        Atomic::Sub => old - operand,
        Atomic::And => old & operand,
        Atomic::Or => old | operand,
        Atomic::Xor => old ^ operand,
        Atomic::SMin | Atomic::UMin => old.min(operand, op == Atomic::SMin),
        Atomic::SMax | Atomic::UMax => old.max(operand, op == Atomic::SMax),
        Atomic::Increment => (old + 1).unless(old.ge(operand), 0),
        Atomic::Decrement => (old - 1).unless(old.eq(0) | old.gt(operand), operand),
        Atomic::Add | Atomic::Exchange | Atomic::CompareSwap | Atomic::FAdd => {
            unreachable!("{op:?} needs no loop")
        }
    }
}
