//! Comparison and selection.

use ptx_parser::Type;

use super::float::{flush_implied, flushing};
use super::table::{Family, form};
use super::{Instr, Lowered};
use crate::ir::{Comparison, Ty, Val};

pub const FAMILY: Family = Family {
    name: "Comparison and selection",
    forms: &[
        form("setp eq|ne [$bool] $bits", "p|q:pred a b c:pred?", set_predicate),
        form("setp $order [$bool] $signed", "p|q:pred a b c:pred?", set_predicate),
        form("setp $order|lo|ls|hi|hs [$bool] $unsigned", "p|q:pred a b c:pred?", set_predicate),
        form("setp $forder [$bool] [ftz] f32|$half", "p|q:pred a b c:pred?", set_predicate),
        form("setp $forder [$bool] f64|$bfloat", "p|q:pred a b c:pred?", set_predicate),
        form("set eq|ne [$bool] $word|f32|f16|bf16 $bits", "d a:1 b:1 c:pred?", set),
        form("set $order [$bool] $word|f32|f16|bf16 $signed", "d a:1 b:1 c:pred?", set),
        form(
            "set $order|lo|ls|hi|hs [$bool] $word|f32|f16|bf16 $unsigned",
            "d a:1 b:1 c:pred?",
            set,
        ),
        form("set $forder [$bool] [ftz] $word|f32|f16|bf16 f32|f64", "d a:1 b:1 c:pred?", set),
        form("set $forder [$bool] [ftz] u16|s16|$word|f16|bf16 f16|bf16", "d a:1 b:1 c:pred?", set),
        form("set $forder [$bool] [ftz] $word|f16x2 f16x2", "d a:1 b:1 c:pred?", set),
        form("set $forder [$bool] $word|bf16x2 bf16x2", "d a:1 b:1 c:pred?", set),
        form("selp $scalar", "d a b c:pred", |i| {
            i.result(i.source(3)?.select(i.source(1)?, i.source(2)?))
        }),
        form("slct $scalar s32", "d a b c:1", select_by_sign),
        form("slct [ftz] $scalar f32", "d a b c:1", select_by_sign),
    ],
    refusals: &[],
};

/// The comparison that the instruction names, of values of this type.
pub fn comparison(i: &Instr, is_float: bool, is_signed: bool) -> Lowered<Comparison> {
    use Comparison::*;
    const FLOAT: [(&str, Comparison); 14] = [
        ("eq", FEq),
        ("ne", FNe),
        ("lt", FLt),
        ("le", FLe),
        ("gt", FGt),
        ("ge", FGe),
        ("equ", FEqU),
        ("neu", FNeU),
        ("ltu", FLtU),
        ("leu", FLeU),
        ("gtu", FGtU),
        ("geu", FGeU),
        ("num", Ordered),
        ("nan", Unordered),
    ];
    const SIGNED: [(&str, Comparison); 6] =
        [("eq", Eq), ("ne", Ne), ("lt", SLt), ("le", SLe), ("gt", SGt), ("ge", SGe)];
    const UNSIGNED: [(&str, Comparison); 10] = [
        ("eq", Eq),
        ("ne", Ne),
        ("lt", ULt),
        ("le", ULe),
        ("gt", UGt),
        ("ge", UGe),
        ("lo", ULt),
        ("ls", ULe),
        ("hi", UGt),
        ("hs", UGe),
    ];
    i.choice(if is_float {
        &FLOAT
    } else if is_signed {
        &SIGNED
    } else {
        &UNSIGNED
    })
}

/// Compares the sources, element by element.
fn compare<'a>(i: &Instr<'a>) -> Lowered<Val<'a>> {
    let ty = i.operand_type(1);
    let ftz = i.has("ftz") && ty != Type::F64;
    let how = comparison(i, ty.is_float(), ty.is_signed())?;
    let (a, b) = (flush_implied(i.number(1)?, ftz), flush_implied(i.number(2)?, ftz));
    Ok(i.b.with_flags(flushing(ftz), || a.compare(how, b)))
}

/// Joins `value` to the predicate operand at `position` by `.and`, `.or` or `.xor`, if there is one.
pub fn combine<'a>(i: &Instr<'a>, value: Val<'a>, position: usize) -> Lowered<Val<'a>> {
    Ok(match i.optional_source(position)? {
        None => value,
        Some(other) if i.has("and") => value & other,
        Some(other) if i.has("or") => value | other,
        Some(other) if i.has("xor") => value ^ other,
        Some(_) => return Err(i.wrong_operands()),
    })
}

fn set_predicate(i: &Instr) -> Lowered {
    let truth = compare(i)?;
    let (first, second) = i.pair(&i.operands[0]);
    let result = combine(i, truth.element(0), 3)?;
    if let Some(second) = second {
        let other = if truth.ty.len == 2 { truth.element(1) } else { !truth };
        i.write(second, Type::Pred, combine(i, other, 3)?)?;
    }
    i.write(first, Type::Pred, result)
}

fn set(i: &Instr) -> Lowered {
    let truth = compare(i)?;
    let element = Ty::int(i.ty().bits() / u32::from(truth.ty.len));
    let one = match i.ty() {
        Type::F32 => 0x3f80_0000,
        Type::F16 | Type::F16x2 => 0x3c00,
        Type::Bf16 | Type::Bf16x2 => 0x3f80,
        _ => u64::MAX,
    };
    let value = |truth| Ok(combine(i, truth, 3)?.select(i.b.constant(element, one), 0));
    i.result(i.b.vector(&truth.elements().map(value).collect::<Lowered<Vec<_>>>()?))
}

fn select_by_sign(i: &Instr) -> Lowered {
    let [a, b, c] = i.sources()?;
    let ftz = i.has("ftz");
    let takes_first = match c.ty.is_float() {
        true => i.b.with_flags(flushing(ftz), || flush_implied(c, ftz).ge(0.0)),
        false => !c.is_negative(),
    };
    i.result(takes_first.select(a, b))
}
