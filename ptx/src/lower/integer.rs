//! Integer arithmetic (PTX ISA, "Integer Arithmetic" and "Extended-Precision Integer Arithmetic").

use super::table::{Family, form};
use super::{Instr, Lowered};
use crate::ir::{Binary, Comparison, Intrinsic, Ty, Val};
use crate::target::Dot;

pub const FAMILY: Family = Family {
    name: "Integer arithmetic",
    forms: &[
        form("add $int|u16x2|s16x2", "d a b", add),
        form("add sat s32", "d a b", add),
        form("add cc $long", "d a b", add_with_carry),
        form("addc [cc] $long", "d a b", add_with_carry),
        form("sub $int|u16x2|s16x2", "d a b", subtract),
        form("sub sat s32", "d a b", subtract),
        form("sub cc $long", "d a b", add_with_carry),
        form("subc [cc] $long", "d a b", add_with_carry),
        form("mul lo|hi $int", "d a b", multiply),
        form("mul wide u16|s16|$word", "d:wide a b", multiply),
        form("mad lo|hi $int", "d a b c", multiply),
        form("mad hi sat s32", "d a b c", multiply),
        form("mad wide u16|s16|$word", "d:wide a b c:wide", multiply),
        form("mad lo|hi cc $long", "d a b c", add_with_carry),
        form("madc lo|hi [cc] $long", "d a b c", add_with_carry),
        form("mul24 lo|hi $word", "d a b", multiply_24),
        form("mad24 lo|hi $word", "d a b c", multiply_24),
        form("mad24 hi sat s32", "d a b c", multiply_24),
        form("sad $int", "d a b c", sum_of_difference),
        form("div $int", "d a b", divide),
        form("rem $int", "d a b", divide),
        form("abs $signed", "d a", |i| i.result(i.source(1)?.abs())),
        form("neg $signed", "d a", |i| i.result(-i.source(1)?)),
        form("min $unsigned|s16|s64|u16x2", "d a b", extreme),
        form("min [relu] s32|s16x2", "d a b", extreme),
        form("max $unsigned|s16|s64|u16x2", "d a b", extreme),
        form("max [relu] s32|s16x2", "d a b", extreme),
        form("dp4a $word $word", "d a b c", dot_of_bytes),
        form("dp2a lo|hi $word $word", "d a b c", dot_of_halves),
    ],
    refusals: &[],
};

fn sum<'a>(i: &Instr, a: Val<'a>, b: Val<'a>) -> Val<'a> {
    if i.has("sat") { a.apply_with(Intrinsic::SaturatingAdd, b) } else { a + b }
}

fn add(i: &Instr) -> Lowered {
    let [a, b] = i.sources()?;
    i.result(sum(i, a, b))
}

fn subtract(i: &Instr) -> Lowered {
    let [a, b] = i.sources()?;
    i.result(if i.has("sat") { a.apply_with(Intrinsic::SaturatingSub, b) } else { a - b })
}

/// The flag is the carry of an addition, and a subtraction adds the complement. That shows when
/// a chain mixes the two.
fn add_with_carry(i: &Instr) -> Lowered {
    let [a, b] = i.sources()?;
    let subtracts = i.opcode().starts_with("sub");
    let (a, b) = match i.opcode() {
        "mad" | "madc" => (product(i, a, b), i.source(3)?),
        _ => (a, b),
    };
    let step = |x, y| {
        let result: Val = if subtracts { x - y } else { x + y };
        (result, if subtracts { Val::lt(x, y) } else { result.lt(x) })
    };
    let mut carry =
        i.opcode().ends_with('c').then(|| i.b.get(i.frame.carry) ^ u32::from(subtracts));
    // The GPU carries only between words.
    let [a_words, b_words] =
        [a, b].map(|it| it.bitcast(Ty::I32.times(a.ty.width() / 32)).elements());
    let words = Vec::from_iter(a_words.zip(b_words).map(|(a, b)| {
        let (mut result, mut overflow) = step(a, b);
        if let Some(incoming) = carry {
            let (total, again) = step(result, incoming.to_width(32));
            (result, overflow) = (total, overflow | again);
        }
        carry = Some(overflow);
        result
    }));
    if let Some(carry) = carry.filter(|_| i.has("cc")) {
        i.b.set(i.frame.carry, carry ^ u32::from(subtracts));
    }
    i.result(i.b.vector(&words).bitcast(a.ty))
}

fn product<'a>(i: &Instr, a: Val<'a>, b: Val<'a>) -> Val<'a> {
    if i.has("lo") {
        return a * b;
    }
    let width = a.ty.width();
    let wide = a.resize(2 * width, i.is_signed()) * b.resize(2 * width, i.is_signed());
    if i.has("hi") { (wide >> width).to_width(width) } else { wide }
}

/// Writes `product`, plus the addend if there is one.
fn accumulate(i: &Instr, product: Val) -> Lowered {
    i.result(i.optional_source(3)?.map_or(product, |addend| sum(i, product, addend)))
}

fn multiply(i: &Instr) -> Lowered {
    let [a, b] = i.sources()?;
    accumulate(i, product(i, a, b))
}

fn multiply_24(i: &Instr) -> Lowered {
    let [a, b] =
        i.sources()?.map(|factor| factor.field(0, 24, i.is_signed()).resize(64, i.is_signed()));
    accumulate(i, ((a * b) >> if i.has("hi") { 16 } else { 0 }).to_width(32))
}

fn sum_of_difference(i: &Instr) -> Lowered {
    let [a, b, c] = i.sources()?;
    i.result(a.max(b, i.is_signed()) - a.min(b, i.is_signed()) + c)
}

/// LLVM leaves division by zero and overflow undefined. NVIDIA gives all ones and wraps.
fn divide<'a>(i: &Instr<'a>) -> Lowered {
    let [a, b] = i.sources()?;
    let (is_quotient, by_zero) = (i.opcode() == "div", b.eq(0));
    let unsigned = |a: Val<'a>, b: Val<'a>| {
        a.binary(if is_quotient { Binary::UDiv } else { Binary::URem }, b.max(1, false))
    };
    let result = if !i.is_signed() {
        unsigned(a, b)
    } else if a.ty == Ty::I32 && b.constant().is_none() {
        // The GPU divides magnitudes anyway, and those cannot overflow.
        let sign = if is_quotient { a ^ b } else { a }.shift_right(31, true);
        (unsigned(a.abs(), b.abs()) ^ sign) - sign
    } else {
        let divisor = b.unless((b + 1).le(1), 1);
        match is_quotient {
            true => a.binary(Binary::SDiv, divisor).unless(b.compare(Comparison::Eq, -1), -a),
            false => a.binary(Binary::SRem, divisor),
        }
    };
    i.result(result.unless(by_zero, -1))
}

fn extreme(i: &Instr) -> Lowered {
    let [a, b] = i.sources()?;
    let result =
        if i.opcode() == "min" { a.min(b, i.is_signed()) } else { a.max(b, i.is_signed()) };
    i.result(if i.has("relu") { result.max(0, true) } else { result })
}

/// `sum` plus the products of the four bytes of two words, each with whether it is signed.
pub fn dot4<'a>(
    dot: Dot,
    (a, a_signed): (Val<'a>, bool),
    (b, b_signed): (Val<'a>, bool),
    sum: Val<'a>,
) -> Val<'a> {
    let builder = sum.b;
    let clamp = builder.truth(false);
    match (dot, a_signed, b_signed) {
        (Dot::SameSign | Dot::MixedSign, false, false) => {
            builder.call(Intrinsic::UnsignedDot4, Ty::I32, [a, b, sum, clamp])
        }
        (Dot::SameSign, true, true) => {
            builder.call(Intrinsic::SignedDot4, Ty::I32, [a, b, sum, clamp])
        }
        (Dot::MixedSign, ..) => builder.call(
            Intrinsic::MixedDot4,
            Ty::I32,
            [builder.truth(a_signed), a, builder.truth(b_signed), b, sum, clamp],
        ),
        (Dot::None, ..) | (Dot::SameSign, true, false) | (Dot::SameSign, false, true) => (0..4)
            .fold(sum, |sum, byte| {
                sum + a.field(8 * byte, 8, a_signed) * b.field(8 * byte, 8, b_signed)
            }),
    }
}

fn dot_of_bytes(i: &Instr) -> Lowered {
    let [a, b, c] = i.sources()?;
    let dot = i.frame.context.options.target.facts.dot;
    i.result(dot4(dot, (a, i.is_signed()), (b, i.nth_type(1).is_signed()), c))
}

fn dot_of_halves(i: &Instr) -> Lowered {
    let [a, b, c] = i.sources()?;
    let first_byte = if i.has("hi") { 2 } else { 0 };
    i.result((0..2).fold(c, |sum, index| {
        sum + a.field(16 * index, 16, i.is_signed())
            * b.field(8 * (first_byte + index), 8, i.nth_type(1).is_signed())
    }))
}
