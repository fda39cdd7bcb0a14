//! Exactly rounded floating-point arithmetic, in every precision.
//!
//! `bf16` is computed in single precision, which has enough bits to round twice without harm in
//! everything but a fused multiply-add.

use ptx_parser::Type;

use super::table::{Family, form};
use super::{Instr, Lowered, rounding};
use crate::ir::{Cast, Comparison, Flags, Intrinsic, ModeOp, Op, Rounding, Ty, Val, class};

pub const FAMILY: Family = Family {
    name: "Floating point",
    forms: &[
        form("add [$round] [ftz] [sat] f32", "d a b", arithmetic),
        form("add [$round] [ftz] f32x2", "d a b", arithmetic),
        form("add [$round] f64", "d a b", arithmetic),
        form("add [rn] [ftz] [sat] $half", "d a b", arithmetic),
        form("add [rn] $bfloat", "d a b", arithmetic),
        form("add [$round] [sat] f32 f16|bf16", "d a:1 b", arithmetic),
        form("sub [$round] [ftz] [sat] f32", "d a b", arithmetic),
        form("sub [$round] [ftz] f32x2", "d a b", arithmetic),
        form("sub [$round] f64", "d a b", arithmetic),
        form("sub [rn] [ftz] [sat] $half", "d a b", arithmetic),
        form("sub [rn] $bfloat", "d a b", arithmetic),
        form("sub [$round] [sat] f32 f16|bf16", "d a:1 b", arithmetic),
        form("mul [$round] [ftz] [sat] f32", "d a b", arithmetic),
        form("mul [$round] [ftz] f32x2", "d a b", arithmetic),
        form("mul [$round] f64", "d a b", arithmetic),
        form("mul [rn] [ftz] [sat] $half", "d a b", arithmetic),
        form("mul [rn] $bfloat", "d a b", arithmetic),
        form("fma $round [ftz] [sat] f32", "d a b c", arithmetic),
        form("fma $round [ftz] f32x2", "d a b c", arithmetic),
        form("fma $round f64", "d a b c", arithmetic),
        form("fma rn [ftz|oob] [sat|relu] $half", "d a b c", arithmetic),
        form("fma rn [oob] [relu] $bfloat", "d a b c", arithmetic),
        form("fma $round [sat] f32 f16|bf16", "d a:1 b:1 c", arithmetic),
        form("mad [$round] [ftz] [sat] f32", "d a b c", arithmetic),
        form("mad [$round] f64", "d a b c", arithmetic),
        form("div $round [ftz] f32", "d a b", divide),
        form("div $round f64", "d a b", divide),
        form("rcp $round [ftz] f32|f64", "d a", divide),
        form("sqrt $round [ftz] f32", "d a", square_root),
        form("sqrt $round f64", "d a", square_root),
        form("abs [ftz] f32|$half", "d a", change_sign),
        form("abs f64|$bfloat", "d a", change_sign),
        form("neg [ftz] f32|$half", "d a", change_sign),
        form("neg f64|$bfloat", "d a", change_sign),
        form("copysign f32|f64", "d a b", |i| {
            i.result(i.source(2)?.apply_with(Intrinsic::CopySign, i.source(1)?))
        }),
        form("min [ftz] [NaN] [xorsign] [abs] f32", "d a b c?", extreme),
        form("min [ftz] [NaN] [xorsign] [abs] $half", "d a b", extreme),
        form("min [NaN] [xorsign] [abs] $bfloat", "d a b", extreme),
        form("min f64", "d a b", extreme),
        form("max [ftz] [NaN] [xorsign] [abs] f32", "d a b c?", extreme),
        form("max [ftz] [NaN] [xorsign] [abs] $half", "d a b", extreme),
        form("max [NaN] [xorsign] [abs] $bfloat", "d a b", extreme),
        form("max f64", "d a b", extreme),
        form(
            "testp finite|infinite|number|notanumber|normal|subnormal f32|f64",
            "p:pred a",
            test_class,
        ),
    ],
    refusals: &[],
};

pub const ROUNDINGS: [(&str, Rounding); 4] = [
    ("rn", Rounding::Nearest),
    ("rz", Rounding::Zero),
    ("rm", Rounding::Down),
    ("rp", Rounding::Up),
];

/// What a tensor copy can put in place of a 16-bit element that is out of bounds.
const OUT_OF_BOUNDS_NAN: u32 = 0x7ff7;

pub fn is_bfloat(ty: Type) -> bool {
    matches!(ty, Type::Bf16 | Type::Bf16x2)
}

/// The NaN that PTX calls canonical.
pub fn canonical_nan(like: Val) -> Val {
    like.b.constant(like.ty, like.ty.mask() >> 1)
}

/// Clamps to between 0 and 1. A NaN gives 0.
pub fn saturate(value: Val) -> Val {
    value.apply_with(Intrinsic::FMax, 0.0).apply_with(Intrinsic::FMin, 1.0)
}

pub fn relu(value: Val) -> Val {
    value.unless(value.is_negative(), 0.0).unless(value.is_nan(), canonical_nan(value))
}

/// Flushes a denormal beside arithmetic that a flushing kernel would flush it in.
pub fn flush_implied(value: Val, ftz: bool) -> Val {
    if ftz { value.unary(Op::Flush { implied: true }, value.ty) } else { value }
}

pub fn flush(value: Val, ftz: bool) -> Val {
    if ftz { value.unary(Op::Flush { implied: false }, value.ty) } else { value }
}

/// The flags for arithmetic whose operands and result are flushed if `ftz`.
pub fn flushing(ftz: bool) -> Flags {
    Flags { contract: false, any_denormal_mode: ftz }
}

impl<'a> Instr<'a> {
    /// A source as something to compute with.
    pub(super) fn number(&self, position: usize) -> Lowered<Val<'a>> {
        let value = self.source(position)?;
        Ok(if is_bfloat(self.operand_type(position)) {
            rounding::from_bfloat(value)
        } else {
            value
        })
    }

    /// Writes what was computed from [`Self::number`]s.
    pub(super) fn number_result(&self, value: Val) -> Lowered {
        self.result(if is_bfloat(self.ty()) {
            rounding::to_bfloat(value, Rounding::Nearest)
        } else {
            value
        })
    }
}

pub fn in_mode<'a>(op: ModeOp, rounding: Rounding, operands: &[Val<'a>]) -> Val<'a> {
    let (b, ty) = (operands[0].b, operands[0].ty);
    let element = |index| {
        let operands: Vec<_> = operands.iter().map(|operand| operand.element(index)).collect();
        b.emit_with(Op::InMode(op, rounding), ty.element(), &operands)
    };
    b.vector(&(0..ty.len.into()).map(element).collect::<Vec<_>>())
}

/// A fused multiply-add of `bf16` values, to be rounded once more.
fn fma_to_odd<'a>(a: Val<'a>, b: Val<'a>, c: Val<'a>) -> Val<'a> {
    let [down, up] =
        [Rounding::Down, Rounding::Up].map(|rounding| in_mode(ModeOp::Fma, rounding, &[a, b, c]));
    (down.bits() & 1).ne(0).select(down, up)
}

/// Whether every element of an operand is a constant with these bits.
fn is_splat(value: Val, bits: u64) -> bool {
    let function = value.b.function();
    let original = match function[value.id].op {
        Op::Cast(Cast::Bits) => function.args(value.id)[0],
        _ => value.id,
    };
    function.constant(original) == Some((0..value.ty.len).fold(0, |all, _| all << 16 | bits))
}

fn arithmetic(i: &Instr) -> Lowered {
    let operands = (1..i.operands.len()).map(|position| {
        let value = i.number(position)?;
        Ok(if i.ty() == Type::F32 { value.to_float(Ty::F32) } else { value })
    });
    let operands = operands.collect::<Lowered<Vec<_>>>()?;
    let mut result = if i.ty() == Type::F32x2 {
        let element =
            |index| calculate(i, operands.iter().map(|pair| pair.element(index)).collect());
        i.b.vector(&[element(0)?, element(1)?])
    } else {
        calculate(i, operands)?
    };
    if i.has("oob") {
        let [a, b] = i.sources()?.map(|factor| (factor.bits() & 0x7fff).eq(OUT_OF_BOUNDS_NAN));
        result = result.unless(a | b, 0.0);
    }
    if i.has("sat") {
        result = i.b.with_flags(flushing(i.has("ftz")), || saturate(result));
    }
    i.number_result(if i.has("relu") { relu(result) } else { result })
}

fn calculate<'a>(i: &Instr<'a>, mut operands: Vec<Val<'a>>) -> Lowered<Val<'a>> {
    let (ftz, written) = (i.has("ftz"), i.pick(&ROUNDINGS));
    let rounding = written.unwrap_or(Rounding::Nearest);
    operands.iter_mut().for_each(|operand| *operand = flush_implied(*operand, ftz));
    let (a, b) = (operands[0], operands[1]);
    // Before sm_90, sums and products of `bf16` are written with a factor 1 or an addend -0.
    let rounds_twice = is_bfloat(i.ty())
        && operands.len() == 3
        && !is_splat(i.source(2)?, 0x3f80)
        && !is_splat(i.source(3)?, 0x8000);
    let flags = Flags { contract: written.is_none(), ..flushing(ftz) };
    let result = i.b.with_flags(flags, || match (i.opcode(), rounding) {
        ("add", Rounding::Nearest) => a + b,
        ("sub", Rounding::Nearest) => a - b,
        ("mul", Rounding::Nearest) => a * b,
        ("add", _) => in_mode(ModeOp::Add, rounding, &operands),
        ("sub", _) => in_mode(ModeOp::Add, rounding, &[a, -b]),
        ("mul", _) => in_mode(ModeOp::Mul, rounding, &operands),
        _ if rounds_twice => fma_to_odd(a, b, operands[2]),
        (_, Rounding::Nearest) => a.fma(b, operands[2]),
        _ => in_mode(ModeOp::Fma, rounding, &operands),
    });
    // The hardware may round a product up to the smallest normal number where NVIDIA flushes it.
    // Ruling that out takes five instructions, too many for what fast-math code is made of.
    let is_hot = rounding == Rounding::Nearest && (written.is_none() || operands.len() == 3);
    Ok(if is_hot || matches!(i.opcode(), "add" | "sub") {
        flush_implied(result, ftz)
    } else {
        flush(result, ftz)
    })
}

/// Computes a function of the sources that is exact in any rounding, with or without `.ftz`.
fn rounded<'a>(
    i: &Instr<'a>,
    compute: impl FnOnce(Val<'a>, Option<Val<'a>>, Rounding) -> Val<'a>,
) -> Lowered {
    let (ftz, rounding) = (i.has("ftz"), i.choice(&ROUNDINGS)?);
    let (a, b) = (flush(i.source(1)?, ftz), i.optional_source(2)?.map(|b| flush(b, ftz)));
    let flags = flushing(ftz && rounding == Rounding::Nearest);
    i.result(flush(i.b.with_flags(flags, || compute(a, b, rounding)), ftz))
}

fn divide(i: &Instr) -> Lowered {
    rounded(i, |a, b, rounding| {
        let (dividend, divisor) = b.map_or((a.like(1.0), a), |b| (a, b));
        let quotient = rounding::divide(dividend, divisor, rounding);
        match i.has("ftz") && rounding != Rounding::Nearest {
            true => quotient
                .zero_if(rounding::divide(dividend * 2.0, divisor, rounding).is_twice_tiny()),
            false => quotient,
        }
    })
}

fn square_root(i: &Instr) -> Lowered {
    rounded(i, |a, _, rounding| rounding::square_root(a, rounding))
}

fn change_sign(i: &Instr) -> Lowered {
    let a = flush(i.source(1)?, i.has("ftz"));
    i.result(match (i.opcode(), is_bfloat(i.ty())) {
        ("abs", false) => a.abs(),
        ("abs", true) => a & 0x7fff,
        (_, false) => -a,
        (_, true) => a ^ 0x8000,
    })
}

fn extreme(i: &Instr) -> Lowered {
    let ftz = i.has("ftz");
    let intrinsic = if i.opcode() == "min" { Intrinsic::FMin } else { Intrinsic::FMax };
    let operand = |position| Lowered::Ok(flush(i.number(position)?, ftz));
    let magnitude = |value| if i.has("abs") { Val::abs(value) } else { value };
    let (a, b) = (operand(1)?, operand(2)?);
    let mut result = magnitude(a);
    for position in 2..i.operands.len() {
        let other = magnitude(if position == 2 { b } else { operand(position)? });
        let either_is_nan = i.has("NaN").then(|| result.compare(Comparison::Unordered, other));
        // LLVM joins two of these into one instruction that does not ignore a signalling NaN.
        let quiet = |value| Val::apply(value, Intrinsic::Canonicalize);
        result =
            i.b.with_flags(flushing(ftz), || quiet(result).apply_with(intrinsic, quiet(other)));
        result = either_is_nan.map_or(result, |is_nan| result.unless(is_nan, canonical_nan(a)));
    }
    if i.has("xorsign") {
        let signed = result.apply_with(Intrinsic::CopySign, (a.bits() ^ b.bits()).bitcast(a.ty));
        result = signed.unless(result.is_nan(), result);
    }
    i.number_result(result)
}

fn test_class(i: &Instr) -> Lowered {
    let mask = i.choice(&[
        ("finite", class::FINITE),
        ("infinite", class::INFINITE),
        ("number", class::FINITE | class::INFINITE),
        ("notanumber", class::NAN),
        ("normal", class::NORMAL | class::ZERO),
        ("subnormal", class::SUBNORMAL),
    ])?;
    i.result(i.source(1)?.is_class(mask))
}
