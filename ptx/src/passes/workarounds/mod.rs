//! Rewrites valid IR that some version of LLVM gets wrong, or takes too long over. docs/compiler.md lists
//! these faults, with their versions and tests.

mod carries;
mod dot_products;
mod dpp;
mod fusion;
mod joins;
mod long_blocks;
mod sign_bytes;
mod waits;

use super::Result;
use super::addresses::converted_space;
use crate::Target;
use crate::ir::{Binary, Builder, ENTRY, Function, KERNEL, Module, Op, Space, Ty, Value};

pub fn run(module: &mut Module, target: &Target) -> Result {
    let is_generic = |function: &Function| {
        function.placed().any(|value| converted_space(function, value) == Some(Space::Generic))
    };
    let common =
        if module.functions.iter().any(is_generic) { Space::Generic } else { Space::Global };
    module.change_each(|id, function| {
        keep_branches(function);
        waits::keep(function, id == KERNEL, target.facts.counters);
        hide_ranges_from_division(function)?;
        carries::hide(function)?;
        sign_bytes::hide(function)?;
        hide_generic_addresses(function)?;
        convert_through(common, function)?;
        fusion::stop_at_conversions(function);
        dot_products::fuse(function, target.facts)?;
        dpp::hide_sources(function);
        joins::pin(function)?;
        long_blocks::cut(function)
    })
}

/// WMMA, MFMA and `s_barrier` run even if no lane is active, and LLVM drops the branch round a short block
/// that has no lanes. It keeps the branch round any assembly.
fn keep_branches(function: &mut Function) {
    for block in function.block_ids().filter(|&block| block != ENTRY) {
        let ignores_exec =
            |&value: &Value| matches!(function[value].op, Op::Intrinsic(it) if it.ignores_exec());
        if function[block].insts.iter().any(ignores_exec) {
            let anchor = function.make(Op::Anchor, Ty::VOID, []);
            function[block].insts.insert(0, anchor);
        }
    }
}

/// LLVM can turn a loop's back edges into nested loops of lanes that it still takes for one. A lane that
/// leaves an inner one early then loses its conditions. Each call that recurses is such an edge. LLVM
/// would remove a latch that joined them, unless it held assembly.
pub fn keep_one_latch(function: &mut Function) {
    for latch in function.add_latches() {
        let anchor = function.make(Op::Anchor, Ty::VOID, []);
        function[latch].insts.push(anchor);
    }
}

/// LLVM divides in fewer bits if both operands have enough sign bits. It does so for unsigned
/// operands that are "negative" too, and its 24-bit division is not always exact. Mixing in a zero
/// that it cannot see leaves it only the full division. It multiplies instead for a constant divisor
/// of 32 bits, and for any power of two.
fn hide_ranges_from_division(function: &mut Function) -> Result {
    use Binary::{SDiv, SRem, UDiv, URem};
    let divides = |function: &Function, value: Value| {
        let width = function[value].ty.width();
        let multiplies = |divisor: u64| width == 32 || divisor.is_power_of_two();
        matches!(function[value].op, Op::Binary(UDiv | SDiv | URem | SRem))
            && width >= 32
            && !function.constant(function.args(value)[1]).is_some_and(multiplies)
    };
    if !function.placed().any(|value| divides(function, value)) {
        return Ok(());
    }
    // LLVM would not move assembly out of a branch, nor then a reciprocal out of its loop.
    let zero = function.make(Op::OpaqueZero, Ty::I32, []);
    function[ENTRY].insts.insert(0, zero);
    Builder::rewrite(function, divides, |b, op, ty, args| {
        let zero = b.val(zero).to_width(ty.width()) << (ty.width() - 32);
        match args[1].constant() {
            Some(_) => b.emit_with(op, ty, &[args[0] ^ zero, args[1]]),
            None => b.emit_with(op, ty, &[args[0], args[1] ^ zero]),
        }
    })
}

/// LLVM does the arithmetic on a generic pointer to a shared or local object in 32 bits, which wrap
/// just below the object. Where the program reads such a pointer's address, LLVM may not see its space.
fn hide_generic_addresses(function: &mut Function) -> Result {
    let widens = |function: &Function, value: Value| {
        matches!(function[value].op, Op::Cast(_))
            && function[value].ty.space() == Some(Space::Generic)
            && function[function.args(value)[0]].ty.space().is_some_and(|it| !it.is_flat())
    };
    let reads_address = |value: Value| {
        function[value].ty.space().is_none()
            && converted_space(function, value) == Some(Space::Generic)
            && !widens(function, function.args(value)[0])
    };
    if !function.placed().any(reads_address) {
        return Ok(());
    }
    Builder::rewrite(function, widens, |b, _, _, args| {
        let zero = b.emit(Op::OpaqueZero, Ty::I32, &[]).to_width(64);
        (args[0].to_space(Space::Generic).address() ^ zero).to_pointer(Space::Generic)
    })
}

/// Makes all conversions between 64-bit integers and pointers use one address space. LLVM 19 turns
/// a phi between conversions of two spaces into invalid IR (in `foldIntegerTypedPHI`).
fn convert_through(common: Space, function: &mut Function) -> Result {
    Builder::rewrite(
        function,
        |function, value| {
            converted_space(function, value).is_some_and(|space| space.is_flat() && space != common)
        },
        |_, _, ty, args| match ty.space() {
            Some(space) => args[0].to_pointer(common).to_space(space),
            None => args[0].to_space(common).address(),
        },
    )
}
