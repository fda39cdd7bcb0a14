//! Rewrites valid IR that some version of LLVM gets wrong. docs/compiler.md lists these faults, with
//! their versions and tests.

use super::Result;
use super::addresses::converted_space;
use crate::Target;
use crate::ir::{
    Binary, BlockId, Builder, Cfg, ENTRY, Effect, Function, Intrinsic, KERNEL, Module, Op, Scope,
    Space, Ty, Value,
};
use crate::target::Counters;

pub fn run(module: &mut Module, target: &Target) -> Result {
    let is_generic = |function: &Function| {
        function.placed().any(|value| converted_space(function, value) == Some(Space::Generic))
    };
    let common =
        if module.functions.iter().any(is_generic) { Space::Generic } else { Space::Global };
    module.change_each(|id, function| {
        keep_branches(function);
        keep_waits(function, id == KERNEL, target.facts.counters);
        hide_ranges_from_division(function)?;
        hide_generic_addresses(function)?;
        convert_through(common, function)
    })
}

/// WMMA and `s_barrier` run even if no lane is active, and LLVM drops the branch round a short block
/// that has no lanes. It keeps the branch round any assembly.
fn keep_branches(function: &mut Function) {
    use Intrinsic::{Barrier, WmmaBfloat, WmmaBytes, WmmaHalf};
    for block in function.block_ids().filter(|&block| block != ENTRY) {
        let ignores_exec = |&value: &Value| {
            matches!(function[value].op, Op::Intrinsic(Barrier | WmmaBfloat | WmmaBytes | WmmaHalf))
        };
        if function[block].insts.iter().any(ignores_exec) {
            let anchor = function.make(Op::Anchor, Ty::VOID, []);
            function[block].insts.insert(0, anchor);
        }
    }
}

/// LLVM 22 drops a fence's waits if nothing is pending when it first gets there, which is before it
/// has followed any back edge. It keeps a wait that is spelt out, and merges the fence's into that.
fn keep_waits(function: &mut Function, is_kernel: bool, counters: Counters) {
    let orders = |function: &Function, value: Value| match function[value].op {
        Op::Fence(_, scope) => scope != Scope::Warp,
        Op::Store(access) | Op::Atomic(_, access) => access.ordering.releases(),
        _ => false,
    };
    if !function.placed().any(|value| orders(function, value)) {
        return;
    }
    let cfg = Cfg::new(function);
    let has_store = |block: BlockId| {
        function[block].insts.iter().any(|&value| match function[value].op {
            Op::Store(_) | Op::Atomic(..) => {
                function[function.args(value)[0]].ty.space().is_some_and(Space::is_flat)
            }
            Op::Intrinsic(intrinsic) => intrinsic.effect() == Effect::Image,
            op => matches!(op, Op::Call(_)),
        })
    };
    // A block is on a cycle only if it lies between the ends of a back edge. Any other function may
    // be inlined into a loop.
    let (mut last_latch, mut loops_store) = (None, !is_kernel);
    let mut first_header = (!is_kernel).then_some(0);
    for (&block, position) in cfg.order.iter().zip(0..) {
        last_latch = last_latch.max(cfg.latches(block).map(|it| cfg.position(it)).max());
        if Some(position) <= last_latch {
            first_header.get_or_insert(position);
            loops_store |= has_store(block);
        }
    }
    let Some(first_header) = first_header else { return };
    let waits: &[_] = match counters {
        Counters::Combined => {
            &[(Op::Intrinsic(Intrinsic::Wait), Some(Ty::I32)), (Op::DrainStores, None)]
        }
        Counters::Separate => {
            &[Intrinsic::WaitForLoads, Intrinsic::WaitForLds, Intrinsic::WaitForStores]
                .map(|wait| (Op::Intrinsic(wait), Some(Ty::I16)))
        }
    };
    // The wait for stores comes last.
    let waits = &waits[..waits.len() - usize::from(!loops_store)];
    for &block in &cfg.order[first_header as usize..] {
        let mut follows_barrier = false;
        for value in std::mem::take(&mut function[block].insts) {
            for &(op, count) in waits.iter().filter(|_| !follows_barrier) {
                if orders(function, value) {
                    let zero = count.map(|ty| function.make(Op::Constant(0), ty, []));
                    let wait = function.make(op, Ty::VOID, zero);
                    function[block].insts.push(wait);
                }
            }
            follows_barrier = function[value].op == Op::Intrinsic(Intrinsic::Barrier);
            function[block].insts.push(value);
        }
    }
}

/// LLVM divides in fewer bits if both operands have enough sign bits. It does so for unsigned
/// operands that are "negative" too, and its 24-bit division is not always exact. Mixing in a zero
/// that it cannot see leaves it only the full division. It multiplies instead for a constant divisor
/// of 32 bits, and for any power of two.
fn hide_ranges_from_division(function: &mut Function) -> Result {
    use Binary::{SDiv, SRem, UDiv, URem};
    Builder::rewrite(
        function,
        |function, value| {
            let width = function[value].ty.width();
            let multiplies = |divisor: u64| width == 32 || divisor.is_power_of_two();
            matches!(function[value].op, Op::Binary(UDiv | SDiv | URem | SRem))
                && width >= 32
                && !function.constant(function.args(value)[1]).is_some_and(multiplies)
        },
        |b, op, ty, args| {
            let zero =
                b.emit(Op::OpaqueZero, Ty::I32, &[]).to_width(ty.width()) << (ty.width() - 32);
            match args[1].constant() {
                Some(_) => b.emit_with(op, ty, &[args[0] ^ zero, args[1]]),
                None => b.emit_with(op, ty, &[args[0], args[1] ^ zero]),
            }
        },
    )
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
