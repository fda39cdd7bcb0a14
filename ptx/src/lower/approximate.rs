//! The `.approx` instructions, which map to AMD's own approximations.
//!
//! Those always flush single-precision denormals. Without `.ftz`, an operand or result in that
//! range is scaled out of it by a power of two.

use std::f64::consts::{LOG2_E, TAU};

use ptx_parser::Type;

use super::float::{flush, flush_implied, flushing};
use super::table::{Family, form};
use super::{Instr, Lowered};
use crate::ir::{Intrinsic, Ty, Val, class};

pub const FAMILY: Family = Family {
    name: "Approximate floating point",
    forms: &[
        form("div approx|full [ftz] f32", "d a b", divide),
        form("rcp approx [ftz] f32", "d a", reciprocal),
        form("rcp approx ftz f64", "d a", |i| upper_word(i, Intrinsic::NativeReciprocal)),
        form("sqrt approx [ftz] f32", "d a", |i| root(i, Intrinsic::NativeSqrt, -16)),
        form("rsqrt approx [ftz] f32", "d a", |i| root(i, Intrinsic::NativeRsqrt, 16)),
        form("rsqrt approx ftz f64", "d a", |i| upper_word(i, Intrinsic::NativeRsqrt)),
        form("rsqrt approx f64", "d a", refined_reciprocal_root),
        form("sin approx [ftz] f32", "d a", |i| periodic(i, Intrinsic::NativeSin)),
        form("cos approx [ftz] f32", "d a", |i| periodic(i, Intrinsic::NativeCos)),
        form("lg2 approx [ftz] f32", "d a", logarithm),
        form("ex2 approx [ftz] f32", "d a", exponential),
        form("ex2 approx $half", "d a", |i| in_single(i, |a| a.apply(Intrinsic::NativeExp2))),
        form("ex2 approx ftz $bfloat", "d a", |i| in_single(i, |a| a.apply(Intrinsic::NativeExp2))),
        form("tanh approx f32|$half|$bfloat", "d a", |i| in_single(i, hyperbolic_tangent)),
    ],
    refusals: &[],
};

fn power_of_two(exponent: i32) -> f64 {
    2f64.powi(exponent)
}

/// 2 to the power `exponent` where `condition` holds, else 1.
fn factor(condition: Val, exponent: i32) -> Val {
    let one = condition.b.constant(Ty::F32, 1f32.to_bits().into());
    one.unless(condition, power_of_two(exponent))
}

/// A factor that keeps both `b` and its reciprocal normal.
fn divisor_scale(b: Val) -> Val {
    factor(b.abs().gt(power_of_two(126)), -2).unless(b.is_class(class::SUBNORMAL), power_of_two(24))
}

fn divide(i: &Instr) -> Lowered {
    let ftz = i.has("ftz");
    let [a, b] = i.sources()?.map(|operand| flush_implied(operand, ftz));
    let quotient = i.b.with_flags(flushing(ftz), || {
        let scale = match (i.has("full"), ftz) {
            (false, true) => return a * b.apply(Intrinsic::NativeReciprocal),
            (false, false) => factor(b.is_class(class::SUBNORMAL), 24),
            (true, true) => factor(b.abs().gt(power_of_two(126)), -2),
            (true, false) => divisor_scale(b),
        };
        a * scale * (b * scale).apply(Intrinsic::NativeReciprocal)
    });
    i.result(flush_implied(quotient, ftz))
}

fn reciprocal(i: &Instr) -> Lowered {
    let a = i.source(1)?;
    if i.has("ftz") {
        return i.result(a.apply(Intrinsic::NativeReciprocal));
    }
    let scale = divisor_scale(a);
    i.result((a * scale).apply(Intrinsic::NativeReciprocal) * scale)
}

/// `correction` is the power of two that undoes, in the result, an operand scaled by 2^32.
fn root<'a>(i: &Instr<'a>, intrinsic: Intrinsic, correction: i32) -> Lowered {
    let a = i.source(1)?;
    if i.has("ftz") {
        return i.result(a.apply(intrinsic));
    }
    let is_tiny = a.lt(f64::from(f32::MIN_POSITIVE));
    let scaled = |value: Val<'a>, exponent| value.unless(is_tiny, value * power_of_two(exponent));
    i.result(scaled(scaled(a, 32).apply(intrinsic), correction))
}

/// The rough double-precision forms, which read and write only the upper 32 bits.
fn upper_word(i: &Instr, intrinsic: Intrinsic) -> Lowered {
    let upper = |value| (flush(value, true).bits() & (u64::MAX << 32)).bitcast(Ty::F64);
    let result = upper(upper(i.source(1)?).apply(intrinsic));
    i.result(result.bits().unless(result.is_nan(), 0x7fff_ffff_u64 << 32))
}

/// CUDA's `rsqrt` relies on this being good to about one unit.
fn refined_reciprocal_root(i: &Instr) -> Lowered {
    let a = i.source(1)?;
    let guess = a.apply(Intrinsic::NativeRsqrt);
    let error = (-guess * a).fma(guess, 1.0);
    let refined = (guess * error).fma(error.fma(0.375, 0.5), guess);
    i.result(guess.is_class(class::NORMAL).select(refined, guess))
}

/// AMD measures the angle in turns. NVIDIA flushes denormals here with or without `.ftz`.
fn periodic(i: &Instr, intrinsic: Intrinsic) -> Lowered {
    i.has("ftz");
    let a = i.source(1)?;
    i.result(i.b.with_flags(flushing(true), || a * (1.0 / TAU)).apply(intrinsic))
}

fn logarithm(i: &Instr) -> Lowered {
    let a = i.source(1)?;
    if i.has("ftz") {
        return i.result(a.apply(Intrinsic::NativeLog2));
    }
    let is_tiny = a.is_class(class::SUBNORMAL);
    i.result(
        (a * factor(is_tiny, 32)).apply(Intrinsic::NativeLog2) - a.like(0.0).unless(is_tiny, 32.0),
    )
}

fn exponential(i: &Instr) -> Lowered {
    let a = i.source(1)?;
    if i.has("ftz") {
        return i.result(a.apply(Intrinsic::NativeExp2));
    }
    let is_tiny = a.lt(-126.0);
    let shifted = i.b.with_flags(flushing(true), || a + a.like(0.0).unless(is_tiny, 64.0));
    i.result(shifted.apply(Intrinsic::NativeExp2) * factor(is_tiny, -64))
}

/// Applies a single-precision function to each element.
fn in_single(i: &Instr, function: fn(Val) -> Val) -> Lowered {
    let results: Vec<_> = i.number(1)?.elements().map(|a| function(a.to_float(Ty::F32))).collect();
    let result = i.b.vector(&results);
    i.number_result(if matches!(i.ty(), Type::F16 | Type::F16x2) {
        result.to_float(Ty::F16)
    } else {
        result
    })
}

fn hyperbolic_tangent(a: Val) -> Val {
    a.b.with_flags(flushing(true), || {
        let grown = (a.abs() * (2.0 * LOG2_E)).apply(Intrinsic::NativeExp2);
        let result = (grown + 1.0).apply(Intrinsic::NativeReciprocal).fma(-2.0, 1.0);
        // Near zero the subtraction cancels, and the function is its own argument.
        result.apply_with(Intrinsic::CopySign, a).unless(a.abs().lt(power_of_two(-8)), a)
    })
}
