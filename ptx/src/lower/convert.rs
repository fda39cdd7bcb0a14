//! `cvt`, between every pair of types.

use ptx_parser::Type;

use super::float::{ROUNDINGS, flush, flush_implied, flushing, relu, saturate};
use super::instr::value_type;
use super::table::{Family, Refusal, form, refuse};
use super::{Instr, Lowered, rounding};
use crate::ir::{Intrinsic, Rounding, Ty, Val, class};

pub const FAMILY: Family = Family {
    name: "Conversion",
    forms: &[
        form("cvt [sat] $anyint $anyint", "d a:1", between_integers),
        form("cvt $roundi [ftz] [sat] $anyint f16|bf16|f32|f64", "d a:1", to_integer),
        form("cvt [$round] [ftz] [sat] f16|bf16|f32|f64 $anyint", "d a:1", from_integer),
        form(
            "cvt [$round|$roundi] [ftz] [sat] f16|bf16|f32|f64 f16|bf16|f32|f64",
            "d a:1",
            between_floats,
        ),
        form("cvt rn|rz [relu] [satfinite] f16|bf16 f32", "d a:1", to_halves),
        form("cvt rn|rz [relu] [satfinite] f16x2|bf16x2 f32", "d a:1 b:1", to_halves),
        form("cvt rna [satfinite] tf32 f32", "d a:1", to_tensor_float),
        form("cvt rn|rz [relu] [satfinite] tf32 f32", "d a:1", to_tensor_float),
        form("cvt rn satfinite [relu] e4m3x2|e5m2x2 f32", "d a:1 b:1", to_eight_bits),
        form("cvt rn satfinite [relu] e4m3x2|e5m2x2 f16x2|bf16x2", "d a:1", to_eight_bits),
        form("cvt rn [relu] f16x2 e4m3x2|e5m2x2", "d a:1", from_eight_bits),
        form("cvt pack sat u16|s16 s32", "d:b32 a:1 b:1", pack),
        form("cvt pack sat u8|s8|u4|s4|u2|s2 s32 b32", "d:b32 a:1 b:1 c:2", pack),
    ],
    refusals: &[
        one_architecture("cvt.rs"),
        one_architecture("cvt.e2m1x2"),
        one_architecture("cvt.e2m3x2"),
        one_architecture("cvt.e3m2x2"),
        one_architecture("cvt.ue8m0x2"),
    ],
};

const fn one_architecture(words: &'static str) -> Refusal {
    refuse(words, "it belongs to particular architectures from sm_100a on")
}

const TO_WHOLE_NUMBER: [(&str, Intrinsic); 4] = [
    ("rni", Intrinsic::RoundEven),
    ("rzi", Intrinsic::RoundToZero),
    ("rmi", Intrinsic::Floor),
    ("rpi", Intrinsic::Ceiling),
];

fn between_integers(i: &Instr) -> Lowered {
    let (to, from) = (i.ty(), i.nth_type(1));
    let mut a = i.source(1)?;
    if i.has("sat") {
        let magnitude_bits = |ty: Type| ty.bits() - u32::from(ty.is_signed());
        if from.is_signed() && !to.is_signed() {
            a = a.max(0, true);
        }
        if magnitude_bits(to) < magnitude_bits(from) {
            let highest = u64::MAX >> (64 - magnitude_bits(to));
            a = a.min(highest, from.is_signed());
            if from.is_signed() && to.is_signed() {
                a = a.max(!highest, true);
            }
        }
    }
    i.result(a.resize(to.bits(), from.is_signed()))
}

fn to_integer(i: &Instr) -> Lowered {
    let (to, from) = (i.ty(), i.nth_type(1));
    // The conversion saturates, asked or not.
    i.has("sat");
    let ftz = i.has("ftz") && from == Type::F32;
    let a = i.number(1)?;
    let a = if from == Type::F16 { a.to_float(Ty::F32) } else { a };
    let whole = match i.choice(&TO_WHOLE_NUMBER)? {
        Intrinsic::RoundToZero => a,
        intrinsic => i.b.with_flags(flushing(ftz), || flush_implied(a, ftz).apply(intrinsic)),
    };
    let result = whole.float_to_int(value_type(to), to.is_signed());
    let nan_gives_top_bit = from == Type::F64 || to.bits() == 64;
    i.result(if nan_gives_top_bit {
        result.unless(a.is_nan(), 1u64 << (to.bits() - 1))
    } else {
        result
    })
}

/// Rounds single or double precision to `to`. A `bf16` is returned as its bits.
fn narrow(value: Val, to: Type, rounding: Rounding) -> Val {
    match to {
        Type::Bf16 | Type::Bf16x2 => rounding::to_bfloat(rounding::narrow_to_odd(value), rounding),
        Type::F16 | Type::F16x2 => {
            rounding::narrow(rounding::narrow_to_odd(value), Ty::F16, rounding)
        }
        _ => rounding::narrow(value, value_type(to), rounding),
    }
}

fn from_integer(i: &Instr) -> Lowered {
    let (to, signed) = (i.ty(), i.nth_type(1).is_signed());
    let (a, rounding) = (i.source(1)?, i.pick(&ROUNDINGS).unwrap_or(Rounding::Nearest));
    // No integer becomes a denormal.
    i.has("ftz");
    let a = if i.has("sat") { a.max(0, signed).min(1, signed) } else { a };
    i.result(match to {
        Type::F32 | Type::F64 => rounding::from_integer(a, signed, value_type(to), rounding),
        // What single precision cannot hold exactly overflows half precision anyway.
        Type::F16 => narrow(a.int_to_float(Ty::F32, signed), to, rounding),
        _ => narrow(rounding::from_integer_to_odd(a, signed), to, rounding),
    })
}

fn between_floats(i: &Instr) -> Lowered {
    let (to, from, ftz) = (i.ty(), i.nth_type(1), i.has("ftz"));
    let rounding = i.pick(&ROUNDINGS).unwrap_or(Rounding::Nearest);
    // On the way to half precision NVIDIA does not flush, which shows in directed rounding.
    let flushes_source = ftz && from == Type::F32 && to != Type::F16;
    let mut a = flush(i.number(1)?, flushes_source);
    let flags =
        flushing(flushes_source || ftz && rounding == Rounding::Nearest && to != Type::Bf16);
    let result = i.b.with_flags(flags, || {
        if let Some(intrinsic) = i.pick(&TO_WHOLE_NUMBER) {
            a = a.apply(intrinsic);
        }
        if i.has("sat") {
            a = saturate(a);
        }
        match to {
            Type::F64 => a.to_float(Ty::F64),
            Type::F32 if from != Type::F64 => a.to_float(Ty::F32),
            Type::F16 if from == Type::F16 => a,
            _ => narrow(if from == Type::F16 { a.to_float(Ty::F32) } else { a }, to, rounding),
        }
    });
    i.result(flush(result, ftz && to == Type::F32 && matches!(from, Type::F64 | Type::Bf16)))
}

/// Applies `.relu`, and `.satfinite` for a format whose largest number is `largest`.
fn clamp<'a>(i: &Instr, mut value: Val<'a>, largest: f64) -> Val<'a> {
    if i.has("relu") {
        value = relu(value);
    }
    if i.has("satfinite") {
        value = value.unless(
            value.abs().gt(largest),
            value.like(largest).apply_with(Intrinsic::CopySign, value),
        );
    }
    value
}

/// The sources in single precision, from the one for the lowest bits of the result on.
fn singles<'a>(i: &Instr<'a>) -> Lowered<Vec<Val<'a>>> {
    let mut values = Vec::new();
    for position in (1..i.operands.len()).rev() {
        values.extend(i.number(position)?.elements().map(|value| value.to_float(Ty::F32)));
    }
    Ok(values)
}

fn to_halves(i: &Instr) -> Lowered {
    let rounding = i.choice(&ROUNDINGS)?;
    let largest = if matches!(i.ty(), Type::F16 | Type::F16x2) {
        65504.0
    } else {
        f32::from_bits(0x7f7f_0000).into()
    };
    let halves: Vec<_> =
        singles(i)?.into_iter().map(|a| narrow(clamp(i, a, largest), i.ty(), rounding)).collect();
    i.result(i.b.vector(&halves))
}

fn to_tensor_float<'a>(i: &Instr<'a>) -> Lowered {
    const DROPPED: u32 = 13;
    const UNIT: u32 = 1 << DROPPED;
    let a = i.source(1)?;
    if let Some(rounding) = i.pick(&ROUNDINGS) {
        let a = clamp(i, a, f32::from_bits(f32::INFINITY.to_bits() - UNIT).into());
        return i.result(
            rounding::drop_bits(a.bits(), DROPPED, rounding).unless(a.is_nan(), 0x7fff_e000),
        );
    }
    // NVIDIA does `.rna` with integer instructions, which treat a NaN as they do an infinity.
    let is_finite = |bits: Val<'a>| bits.bitcast(Ty::F32).is_class(class::FINITE);
    let rounded = a.bits().unless(is_finite(a), a.bits() + UNIT / 2) & !(UNIT - 1);
    i.result(if i.has("satfinite") {
        is_finite(rounded).select(rounded, rounded - UNIT)
    } else {
        rounded
    })
}

/// An 8-bit floating-point format.
#[derive(Clone, Copy)]
pub struct EightBits {
    fraction_bits: u32,
    bias: i32,
    largest: f64,
}

impl EightBits {
    pub fn of(ty: Type) -> Self {
        match ty {
            Type::E4m3 | Type::E4m3x2 => Self { fraction_bits: 3, bias: 7, largest: 448.0 },
            _ => Self { fraction_bits: 2, bias: 15, largest: 57344.0 },
        }
    }

    /// Rounds a single-precision value that is in range or a NaN.
    fn encode(self, value: Val) -> Val {
        let (magnitude, dropped) = (value.abs(), Ty::F32.fraction_bits() - self.fraction_bits);
        let rebiased = magnitude.bits() - ((127 - self.bias) << 23);
        let normal = rounding::drop_bits(rebiased, dropped, Rounding::Nearest) >> dropped;
        // Adding a number whose last bit is worth the smallest denormal rounds to that unit.
        let anchor = value.like(2f64.powi(dropped as i32 + 1 - self.bias));
        let denormal =
            value.b.with_flags(flushing(true), || magnitude + anchor).bits() - anchor.bits();
        let bits = normal.unless(magnitude.lt(2f64.powi(1 - self.bias)), denormal)
            | value.bits() >> 24 & 0x80;
        bits.unless(value.is_nan(), 0x7f).to_width(8)
    }

    /// The half-precision value of each byte.
    pub fn decode(self, bytes: Val) -> Val {
        let (bits, half) = (bytes.to_width(16), Ty::F16.times(bytes.ty.len.into()));
        if self.bias == 15 {
            return (bits << 8).bitcast(half);
        }
        let value = ((bits & 0x7f) << 7 | (bits & 0x80) << 8).bitcast(half) * 256.0;
        value.unless((bits & 0x7f).eq(0x7f), super::float::canonical_nan(value))
    }
}

fn to_eight_bits(i: &Instr) -> Lowered {
    let format = EightBits::of(i.ty());
    let bytes: Vec<_> =
        singles(i)?.into_iter().map(|a| format.encode(clamp(i, a, format.largest))).collect();
    i.result(i.b.vector(&bytes))
}

fn from_eight_bits(i: &Instr) -> Lowered {
    let halves = EightBits::of(i.nth_type(1)).decode(i.source(1)?);
    i.result(if i.has("relu") { relu(halves) } else { halves })
}

fn pack(i: &Instr) -> Lowered {
    let width = i.ty().bits();
    let [high, low] =
        i.sources()?.map(|value| value.saturate(width, i.is_signed()).field(0, width, false));
    let packed = high << width | low;
    i.result(i.optional_source(3)?.map_or(packed, |rest| packed | rest << (2 * width)))
}
