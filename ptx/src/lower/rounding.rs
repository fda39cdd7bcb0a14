//! Directed rounding without changing the hardware's mode: compute to nearest, find on which
//! side of the exact result that fell, and step one unit if it is the wrong one.

use crate::ir::{Intrinsic, Rounding, Ty, Val, class};

/// A result rounded to nearest, and how its magnitude compares with the exact result's.
struct Nearest<'b> {
    value: Val<'b>,
    too_small: Val<'b>,
    too_large: Val<'b>,
}

/// Whether rounding a number of this sign moves it away from zero.
fn rounds_away(rounding: Rounding, is_negative: Val) -> Val {
    match rounding {
        Rounding::Up => !is_negative,
        Rounding::Down => is_negative,
        Rounding::Zero | Rounding::Nearest => is_negative.like(0),
    }
}

impl<'b> Nearest<'b> {
    /// `residual` has the sign of the exact magnitude less that of `value`, where it `applies`.
    fn with_residual(value: Val<'b>, residual: Val<'b>, applies: Val<'b>) -> Self {
        Self { value, too_small: residual.gt(0.0) & applies, too_large: residual.lt(0.0) & applies }
    }

    fn narrowing(exact: Val<'b>, ty: Ty) -> Self {
        let value = exact.to_float(ty);
        let (magnitude, wanted) = (value.to_float(exact.ty).abs(), exact.abs());
        Self { value, too_small: magnitude.lt(wanted), too_large: magnitude.gt(wanted) }
    }

    /// Neighbouring numbers have neighbouring bits, from zero up to infinity.
    fn round(&self, rounding: Rounding) -> Val<'b> {
        let (away, width) =
            (rounds_away(rounding, self.value.is_negative()), self.value.ty.width());
        let step =
            (self.too_small & away).to_width(width) - (self.too_large & !away).to_width(width);
        (self.value.bits() + step).bitcast(self.value.ty)
    }
}

fn exponent(value: Val) -> Val {
    value.b.call(Intrinsic::Exponent, Ty::I32, [value])
}

fn scale<'b>(value: Val<'b>, exponent: Val<'b>) -> Val<'b> {
    value.b.call(Intrinsic::Scale, value.ty, [value, exponent])
}

fn is_ordinary(value: Val) -> Val {
    value.is_class(class::NORMAL | class::SUBNORMAL)
}

pub fn divide<'b>(a: Val<'b>, b: Val<'b>, rounding: Rounding) -> Val<'b> {
    let quotient = a / b;
    if rounding == Rounding::Nearest {
        return quotient;
    }
    // With everything scaled to near 1, the residual cannot underflow.
    let [dividend, divisor] = [a, b].map(|operand| operand.apply(Intrinsic::Mantissa).abs());
    let scaled = scale(quotient.abs(), exponent(b) - exponent(a));
    let residual = (-scaled).fma(divisor, dividend);
    Nearest::with_residual(quotient, residual, is_ordinary(a) & is_ordinary(b)).round(rounding)
}

pub fn square_root(a: Val, rounding: Rounding) -> Val {
    let root = a.apply(Intrinsic::Sqrt);
    if rounding == Rounding::Nearest {
        return root;
    }
    let scaled = root.apply(Intrinsic::Mantissa);
    let residual = (-scaled).fma(scaled, scale(a, exponent(root) * -2));
    Nearest::with_residual(root, residual, is_ordinary(root)).round(rounding)
}

/// Converts to a narrower floating-point type.
pub fn narrow(value: Val, ty: Ty, rounding: Rounding) -> Val {
    match rounding {
        Rounding::Nearest => value.to_float(ty),
        _ => Nearest::narrowing(value, ty).round(rounding),
    }
}

/// Converts to single precision with the last bit set if any was lost. Rounding that again, to
/// two bits fewer or less, gives what one rounding would.
pub fn narrow_to_odd(value: Val) -> Val {
    if value.ty == Ty::F32 {
        return value;
    }
    let nearest = Nearest::narrowing(value, Ty::F32);
    let inexact = (nearest.too_small | nearest.too_large).to_width(32);
    (nearest.round(Rounding::Zero).bits() | inexact).bitcast(Ty::F32)
}

/// An integer converted toward zero, and whether that lost anything.
fn truncate_integer(value: Val, signed: bool, ty: Ty) -> (Val, Val) {
    let (magnitude, width) = (if signed { value.abs() } else { value }, value.ty.width());
    let precision = ty.fraction_bits() + 1;
    let lost_bits =
        (value.like(width.saturating_sub(precision)) - magnitude.leading_zeros()).max(0, true);
    let kept = magnitude >> lost_bits << lost_bits;
    let result = kept.int_to_float(ty, false);
    (if signed { result.unless(value.is_negative(), -result) } else { result }, kept.ne(magnitude))
}

/// Converts an integer to single or double precision.
pub fn from_integer(value: Val, signed: bool, ty: Ty, rounding: Rounding) -> Val {
    if rounding == Rounding::Nearest || value.ty.width() <= ty.fraction_bits() {
        return value.int_to_float(ty, signed);
    }
    let (value, too_small) = truncate_integer(value, signed, ty);
    Nearest { value, too_small, too_large: too_small.like(0) }.round(rounding)
}

/// Like [`narrow_to_odd`], from an integer.
pub fn from_integer_to_odd(value: Val, signed: bool) -> Val {
    if value.ty.width() <= Ty::F32.fraction_bits() {
        return value.int_to_float(Ty::F32, signed);
    }
    let (value, inexact) = truncate_integer(value, signed, Ty::F32);
    (value.bits() | inexact.to_width(32)).bitcast(Ty::F32)
}

/// Rounds the bits of a number that is no NaN so that the lowest `dropped` are zero.
pub fn drop_bits(bits: Val, dropped: u32, rounding: Rounding) -> Val {
    let lost = (1u32 << dropped) - 1;
    let increment = match rounding {
        Rounding::Nearest => (bits >> dropped & 1) + (lost >> 1),
        _ => rounds_away(rounding, bits.is_negative()).select(bits.like(lost), 0),
    };
    (bits + increment) & !lost
}

/// Single precision to the bits of `bf16`, element by element.
pub fn to_bfloat(value: Val, rounding: Rounding) -> Val {
    (drop_bits(value.bits(), 16, rounding) >> 16).to_width(16).unless(value.is_nan(), 0x7fff)
}

pub fn from_bfloat(bits: Val) -> Val {
    (bits.to_width(32) << 16).bitcast(Ty::F32.times(bits.ty.len.into()))
}
