//! Chooses whether the kernel flushes single-precision denormals, and makes both kinds of
//! instruction right under that choice.
//!
//! Lowering assumes that denormals are kept, and spells `.ftz` with explicit flushes. If those
//! outweigh the instructions that need denormals, the kernel flushes instead: most flushes go,
//! and each of the other instructions switches the mode for itself.

use super::Result;
use crate::Target;
use crate::ir::{
    Binary, Builder, Cast, Comparison, Flags, Function, Intrinsic, ModeOp, Module, Op, Rounding,
    Ty, Val, Value, class,
};

/// The cost of switching the mode around one instruction, in explicit flushes.
const SWITCH_COST: usize = 2;

pub fn run(module: &mut Module, _: &Target) -> Result {
    let has_flush = |function: &Function| {
        function.placed().any(|value| matches!(function[value].op, Op::Flush { .. }))
    };
    if !module.functions.iter().any(has_flush) {
        return Ok(());
    }
    let (mut flushes, mut switches, mut can_flush) = (0, 0, true);
    for function in &module.functions {
        for value in function.placed() {
            let inst = &function[value];
            flushes += usize::from(matches!(inst.op, Op::Flush { .. }) && inst.ty == Ty::F32);
            if needs_denormals(function, value) {
                switches += 1;
                can_flush &= can_switch_mode(inst.op) && inst.ty.len == 1;
            }
        }
    }
    let flushing = can_flush && flushes > switches * SWITCH_COST;
    module.flushes_denormals = flushing;
    module.change_each(|_, function| {
        Builder::rewrite(
            function,
            |function, value| {
                matches!(function[value].op, Op::Flush { .. })
                    || flushing
                        && (needs_denormals(function, value) || compares_plainly(function, value))
            },
            |b, op, ty, args| match op {
                Op::Flush { implied: true } if flushing && ty == Ty::F32 => {
                    if may_fold_away(args[0]) {
                        args[0].apply(Intrinsic::Canonicalize)
                    } else {
                        args[0]
                    }
                }
                Op::Flush { .. } if flushing && ty == Ty::F32 => match doubled(args[0]) {
                    Some(twice) => args[0].zero_if(twice.is_twice_tiny()),
                    None => args[0].apply(Intrinsic::Canonicalize),
                },
                Op::Flush { .. } => flush(args[0]),
                // LLVM would make a minimum or maximum of this and a selection, and that flushes.
                Op::Compare(_) if args[1].constant().is_some_and(is_clear_of_denormals) => {
                    b.emit_with(op, ty, &[args[0].unary(Op::Unanalysed, Ty::F32), args[1]])
                }
                _ => keep_denormals(b, op, ty, args),
            },
        )
    })
}

/// Whether LLVM may find that an operand of this `.ftz` arithmetic is 0 or 1, and replace it by the
/// other, which would then not be flushed. Where it does not, it drops the flush that follows.
fn may_fold_away(result: Val) -> bool {
    let inst = result.b.function()[result.id];
    inst.flags.any_denormal_mode
        && matches!(
            inst.op,
            Op::Binary(Binary::FMul | Binary::FAdd | Binary::FSub) | Op::Intrinsic(Intrinsic::Fma)
        )
}

fn flush(value: Val) -> Val {
    let is_flushed = matches!(value.b.function()[value.id].op, Op::Flush { .. });
    let exponent = value.ty.mask() >> 1 >> value.ty.fraction_bits() << value.ty.fraction_bits();
    if is_flushed || value.constant().is_some_and(|bits| bits == 0 || bits & exponent != 0) {
        return value;
    }
    let is_denormal = value.is_class(class::SUBNORMAL);
    value.zero_if(doubled(value).map_or(is_denormal, |twice| is_denormal | twice.is_twice_tiny()))
}

/// The `.ftz` product or quotient `result`, computed again twice as large.
fn doubled(result: Val) -> Option<Val> {
    let b = result.b;
    let inst = b.function()[result.id];
    let scales = matches!(
        inst.op,
        Op::Binary(Binary::FMul | Binary::FDiv)
            | Op::Intrinsic(Intrinsic::Fma)
            | Op::InMode(ModeOp::Mul | ModeOp::Fma, _)
            | Op::Cast(Cast::FloatNarrow)
    );
    if !scales || !inst.flags.any_denormal_mode {
        return None;
    }
    let args = b.function().args(result.id).to_vec();
    let scaled = |(position, &arg)| if position == 1 { b.val(arg) } else { b.val(arg) * 2.0 };
    let args: Vec<_> = args.iter().enumerate().map(scaled).collect();
    let flags = Flags { contract: false, ..inst.flags };
    Some(b.with_flags(flags, || b.emit_with(inst.op, inst.ty, &args)))
}

/// Whether flushing single-precision denormals could change the instruction's result.
fn needs_denormals(function: &Function, value: Value) -> bool {
    let (inst, args) = (&function[value], function.args(value));
    let reads_single =
        || args.first().is_some_and(|&first| function[first].ty.element() == Ty::F32);
    if inst.flags.any_denormal_mode {
        return false;
    }
    match inst.op {
        Op::Cast(Cast::FloatWiden) => reads_single(),
        Op::Binary(_) | Op::Cast(Cast::FloatNarrow) => inst.ty.element() == Ty::F32,
        Op::Compare(Comparison::Ordered | Comparison::Unordered) => false,
        Op::Compare(_) => {
            reads_single()
                && function.constant(args[1]).is_none_or(|bits| !is_clear_of_denormals(bits))
        }
        Op::Intrinsic(intrinsic) => {
            use Intrinsic::*;
            reads_single()
                && matches!(
                    intrinsic,
                    Canonicalize
                        | Fma
                        | FMin
                        | FMax
                        | Sqrt
                        | Floor
                        | Ceiling
                        | Scale
                        | Mantissa
                        | Exponent
                )
        }
        _ => false,
    }
}

/// A denormal and a zero are on the same side of such a number.
fn is_clear_of_denormals(bits: u64) -> bool {
    bits & 0x7f80_0000 != 0
}

/// Whether it compares a number with a constant, and without `.ftz`.
fn compares_plainly(function: &Function, value: Value) -> bool {
    matches!((function[value].op, function.args(value)), (Op::Compare(_), &[number, bound])
        if function[number].ty == Ty::F32 && !function[value].flags.any_denormal_mode
            && function.constant(bound).is_some_and(is_clear_of_denormals))
}

fn can_switch_mode(op: Op) -> bool {
    !matches!(op, Op::Intrinsic(Intrinsic::Scale | Intrinsic::Mantissa | Intrinsic::Exponent))
}

fn keep_denormals<'b>(b: &'b Builder, op: Op, ty: Ty, args: &[Val<'b>]) -> Val<'b> {
    let in_mode = |op, ty, args: &[Val]| b.emit_with(Op::InMode(op, Rounding::Nearest), ty, args);
    match op {
        Op::Binary(Binary::FAdd) => in_mode(ModeOp::Add, ty, args),
        Op::Binary(Binary::FSub) => in_mode(ModeOp::Add, ty, &[args[0], -args[1]]),
        Op::Binary(Binary::FMul) => in_mode(ModeOp::Mul, ty, args),
        Op::Intrinsic(Intrinsic::Fma) => in_mode(ModeOp::Fma, ty, args),
        Op::Cast(Cast::FloatWiden) => in_mode(ModeOp::Widen, ty, args),
        Op::Cast(Cast::FloatNarrow) => in_mode(ModeOp::Narrow, ty, args),
        // Double precision has room for the rest to round twice without harm.
        _ => {
            let wide: Vec<_> =
                args.iter().map(|&arg| in_mode(ModeOp::Widen, Ty::F64, &[arg])).collect();
            match ty {
                Ty::F32 => in_mode(ModeOp::Narrow, ty, &[b.emit_with(op, Ty::F64, &wide)]),
                _ => b.emit_with(op, ty, &wide),
            }
        }
    }
}
