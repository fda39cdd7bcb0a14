//! Folds what lowering makes of constant operands, so that one general lowering serves them too.

use super::{Binary, Cast, Comparison, Function, Intrinsic, Op, Ty, Value};

pub enum Folded {
    Constant(u64),
    Same(Value),
}

fn signed(bits: u64, ty: Ty) -> i64 {
    let spare = 64 - ty.width();
    (bits << spare) as i64 >> spare
}

#[inline]
pub fn fold(function: &Function, op: Op, ty: Ty, args: &[Value]) -> Option<Folded> {
    let &first = args.first()?;
    let from = function[first].ty;
    let constant = |index: usize| function.constant(args[index]);
    match op {
        Op::Cast(Cast::Bits) if function[first].op == op => {
            let original = function.args(first)[0];
            (function[original].ty == ty).then_some(Folded::Same(original))
        }
        Op::Select => Some(Folded::Same(args[if constant(0)? != 0 { 1 } else { 2 }])),
        _ if ty.bits > 64 || from.bits > 64 => None,
        Op::Extract(_) => constant(0).map(Folded::Constant),
        _ if ty.len != from.len => None,
        Op::Cast(Cast::Bits | Cast::Truncate | Cast::ZeroExtend) => {
            constant(0).map(Folded::Constant)
        }
        Op::Cast(Cast::SignExtend) => Some(Folded::Constant(signed(constant(0)?, from) as u64)),
        Op::Offset => (constant(1)? == 0).then_some(Folded::Same(first)),
        Op::Binary(op) => match (constant(0), constant(1)) {
            (Some(a), Some(b)) => arithmetic(op, a, b, ty).map(Folded::Constant),
            (None, Some(b)) => identity(op, first, b, ty),
            (Some(a), None) if matches!(op, Binary::Add | Binary::And | Binary::Or) => {
                identity(op, args[1], a, ty)
            }
            _ => None,
        },
        Op::Compare(comparison) => {
            let (a, b) = (constant(0)?, constant(1)?);
            Some(Folded::Constant(compare(comparison, a, b, from)?.into()))
        }
        Op::Intrinsic(Intrinsic::UMin) => Some(Folded::Constant(constant(0)?.min(constant(1)?))),
        Op::Intrinsic(Intrinsic::UMax) => Some(Folded::Constant(constant(0)?.max(constant(1)?))),
        _ => None,
    }
}

fn arithmetic(op: Binary, a: u64, b: u64, ty: Ty) -> Option<u64> {
    Some(match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Shl => a.unbounded_shl(b as u32),
        Binary::LShr => a.unbounded_shr(b as u32),
        Binary::AShr => signed(a, ty).unbounded_shr(b as u32) as u64,
        _ => return None,
    })
}

fn identity(op: Binary, value: Value, constant: u64, ty: Ty) -> Option<Folded> {
    use Binary::*;
    match (op, constant) {
        (Add | Sub | Or | Xor | Shl | LShr | AShr, 0) | (Mul, 1) => Some(Folded::Same(value)),
        (And | Mul, 0) => Some(Folded::Constant(0)),
        (And, _) if constant == ty.mask() => Some(Folded::Same(value)),
        _ => None,
    }
}

fn compare(comparison: Comparison, a: u64, b: u64, ty: Ty) -> Option<bool> {
    Some(match comparison {
        Comparison::Eq => a == b,
        Comparison::Ne => a != b,
        Comparison::ULt => a < b,
        Comparison::ULe => a <= b,
        Comparison::UGt => a > b,
        Comparison::UGe => a >= b,
        Comparison::SLt => signed(a, ty) < signed(b, ty),
        Comparison::SLe => signed(a, ty) <= signed(b, ty),
        Comparison::SGt => signed(a, ty) > signed(b, ty),
        Comparison::SGe => signed(a, ty) >= signed(b, ty),
        _ => return None,
    })
}
