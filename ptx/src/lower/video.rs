//! Video instructions: integer operations on bytes and half words (PTX ISA, "Video Instructions").
//!
//! Scalar forms are computed in 64 bits and SIMD forms in 32, where nothing overflows.
//!
//! Current GPUs emulate the scalar forms, and in several corners not as the manual says. Programs
//! are written against the GPUs, so those are followed here.

use ptx_parser::{OperandKind, Selector, Type};

use super::table::{Family, Form, form};
use super::{Instr, Lowered, compare};
use crate::ir::{Comparison, Val};

const fn scalar_form(syntax: &'static str) -> Form {
    form(syntax, "d a b c?", scalar)
}

const fn simd_form(syntax: &'static str) -> Form {
    form(syntax, "d a b c", simd)
}

pub const FAMILY: Family = Family {
    name: "Video",
    forms: &[
        scalar_form("vadd $word $word $word [sat] [add|min|max]"),
        scalar_form("vsub $word $word $word [sat] [add|min|max]"),
        scalar_form("vabsdiff $word $word $word [sat] [add|min|max]"),
        scalar_form("vmin $word $word $word [sat] [add|min|max]"),
        scalar_form("vmax $word $word $word [sat] [add|min|max]"),
        scalar_form("vshl $word $word u32 [sat] clamp|wrap [add|min|max]"),
        scalar_form("vshr $word $word u32 [sat] clamp|wrap [add|min|max]"),
        scalar_form("vset $word $word $order [add|min|max]"),
        form("vmad $word $word $word [po] [sat] [shr7|shr15]", "d a b c", multiply_add),
        simd_form("vadd2 $word $word $word [sat|add]"),
        simd_form("vsub2 $word $word $word [sat|add]"),
        simd_form("vavrg2 $word $word $word [sat|add]"),
        simd_form("vabsdiff2 $word $word $word [sat|add]"),
        simd_form("vmin2 $word $word $word [sat|add]"),
        simd_form("vmax2 $word $word $word [sat|add]"),
        simd_form("vset2 $word $word $order [add]"),
        simd_form("vadd4 $word $word $word [sat|add]"),
        simd_form("vsub4 $word $word $word [sat|add]"),
        simd_form("vavrg4 $word $word $word [sat|add]"),
        simd_form("vabsdiff4 $word $word $word [sat|add]"),
        simd_form("vmin4 $word $word $word [sat|add]"),
        simd_form("vmax4 $word $word $word [sat|add]"),
        simd_form("vset4 $word $word $order [add]"),
    ],
    refusals: &[],
};

/// A source as it is written.
struct Source<'a> {
    word: Val<'a>,
    negated: bool,
    selector: Option<Selector>,
}

fn source<'a>(i: &Instr<'a>, position: usize) -> Lowered<Source<'a>> {
    let operand = i.operand(position)?;
    match operand.kind {
        OperandKind::Part { negated: true, .. } if i.opcode() != "vmad" => {
            Err(i.expected("no sign", operand))
        }
        OperandKind::Part { register, negated, selector } => {
            Ok(Source { word: i.read_register(operand, register, Type::B32)?, negated, selector })
        }
        _ => Ok(Source { word: i.source(position)?, negated: false, selector: None }),
    }
}

fn destination_selector(i: &Instr) -> Option<Selector> {
    match i.operands[0].kind {
        OperandKind::Part { selector, .. } => selector,
        _ => None,
    }
}

fn write(i: &Instr, value: Val) -> Lowered {
    match i.operands[0].kind {
        OperandKind::Part { register, negated: false, .. } => {
            i.write_register(&i.operands[0], register, Type::B32, value)
        }
        _ => i.result(value),
    }
}

/// Whether the destination and the two sources are signed. A comparison's result has no type.
fn signs(i: &Instr) -> [bool; 3] {
    match i.mnemonic.types[..] {
        [a, b] => [false, a.is_signed(), b.is_signed()],
        _ => [0, 1, 2].map(|position| i.nth_type(position).is_signed()),
    }
}

/// The first bit and the width of the one part that operand `position` selects.
fn single_part(i: &Instr, position: usize, selector: Option<Selector>) -> Lowered<(u32, u32)> {
    match selector {
        None => Ok((0, 32)),
        Some(Selector { bits, len: 1, digits: [digit, ..] }) if digit * bits < 32 => {
            Ok(((digit * bits).into(), bits.into()))
        }
        Some(_) => Err(i.expected("one byte or half word", &i.operands[position])),
    }
}

/// The selected part of source `position`, extended to 64 bits.
fn part<'a>(i: &Instr<'a>, position: usize) -> Lowered<Val<'a>> {
    let (source, signed) = (source(i, position)?, signs(i)[position]);
    let (start, width) = single_part(i, position, source.selector)?;
    Ok(source.word.field(start, width, signed).resize(64, signed))
}

fn operate<'a>(i: &Instr, a: Val<'a>, b: Val<'a>) -> Lowered<Val<'a>> {
    let amount = || if i.has("clamp") { b.min(32, false) } else { b & 31 };
    Ok(match i.opcode().trim_end_matches(['2', '4']) {
        "vadd" => a + b,
        "vsub" => a - b,
        "vabsdiff" => (a - b).abs(),
        "vmin" => a.min(b, true),
        "vmax" => a.max(b, true),
        "vavrg" => (a + b + (a + b).compare(Comparison::SGe, 0).to_width(a.ty.width()))
            .shift_right(1, true),
        "vshl" => a << amount(),
        "vshr" => a.shift_right(amount(), true),
        _ => a.compare(compare::comparison(i, false, true)?, b).to_width(a.ty.width()),
    })
}

/// `base` with `width` bits from bit `start` on taken from the low bits of `value`.
fn merge<'a>(base: Val<'a>, value: Val<'a>, start: u32, width: u32) -> Val<'a> {
    let mask = u32::MAX >> (32 - width) << start;
    base & !mask | value << start & mask
}

fn saturate_scalar<'a>(i: &Instr, value: Val<'a>, width: u32, signed: bool) -> Val<'a> {
    match (i.opcode(), width, signed) {
        // A part saturates only upwards, and a negative number counts as large.
        (_, ..32, _) => value.min(u32::MAX >> (32 - width + u32::from(signed)), false),
        ("vshl", ..) => value.field(0, 34, true).saturate(width, signed),
        ("vadd" | "vsub" | "vabsdiff", _, false) => value.max(0, true),
        _ => value.saturate(width, signed),
    }
}

fn scalar(i: &Instr) -> Lowered {
    let (signed, (start, width)) = (signs(i)[0], single_part(i, 0, destination_selector(i))?);
    let mut result = operate(i, part(i, 1)?, part(i, 2)?)?;
    if i.has("sat") {
        result = saturate_scalar(i, result, width, signed);
    } else if matches!(i.opcode(), "vadd" | "vsub") {
        result = result.field(0, 32, true);
    }
    let word = result.to_width(32);
    let Some(c) = i.optional_source(3)? else { return i.result(word) };
    let combined = if width < 32 {
        // `.h1` takes the upper half of the result, where the bytes take its lowest.
        merge(c, if width == 16 { word >> start } else { word }, start, width)
    } else if i.has("add") {
        word + c
    } else if i.has("min") {
        result.min(c.resize(64, signed), signed).to_width(32)
    } else if i.has("max") {
        result.max(c.resize(64, signed), signed).to_width(32)
    } else {
        return Err(i.wrong_operands());
    };
    write(i, combined)
}

/// Whole words count as signed here, whatever their types.
fn multiply_add<'a>(i: &Instr<'a>) -> Lowered {
    let ([_, a_signed, b_signed], c) = (signs(i), source(i, 3)?);
    let negates_product = source(i, 1)?.negated != source(i, 2)?.negated;
    let signed = a_signed || b_signed || negates_product || c.negated;
    let product = part(i, 1)?.field(0, 32, true) * part(i, 2)?.field(0, 32, true);
    let negated = |value: Val<'a>, is_negated| if is_negated { -value } else { value };
    let sum = negated(product, negates_product)
        + negated(c.word.resize(64, true), c.negated)
        + u32::from(i.has("po"));
    let result = sum.shift_right(i.pick(&[("shr7", 7), ("shr15", 15)]).unwrap_or(0), signed);
    i.result(if i.has("sat") { result.saturate(32, signed) } else { result }.to_width(32))
}

fn simd(i: &Instr) -> Lowered {
    let count = if i.opcode().ends_with('2') { 2 } else { 4 };
    let (width, signs) = (32 / count, signs(i));
    let sources = [source(i, 1)?, source(i, 2)?];
    let element = |side: usize, lane: u32| {
        let index = match sources[side].selector {
            None => side as u32 * count + lane,
            Some(selector)
                if u32::from(selector.bits) == width && u32::from(selector.len) == count =>
            {
                selector.digits[lane as usize].into()
            }
            Some(_) => {
                return Err(
                    i.expected(&format!("a selector of {count} parts"), &i.operands[1 + side])
                );
            }
        };
        Ok(sources[(index / count) as usize].word.field(
            index % count * width,
            width,
            signs[1 + side],
        ))
    };
    let lanes: Vec<u32> = match destination_selector(i) {
        None => (0..count).collect(),
        Some(Selector { bits, len, digits })
            if u32::from(bits) == width && digits.iter().all(|digit| digit * bits < 32) =>
        {
            digits[..len.into()].iter().map(|&digit| digit.into()).collect()
        }
        Some(_) => return Err(i.expected("a mask of its own parts", &i.operands[0])),
    };
    let mut result = i.source(3)?;
    for lane in lanes {
        let value = operate(i, element(0, lane)?, element(1, lane)?)?;
        let value = if i.has("sat") { value.saturate(width, signs[0]) } else { value };
        result =
            if i.has("add") { result + value } else { merge(result, value, lane * width, width) };
    }
    write(i, result)
}
