//! LLVM turns shifts and ORs of whole bytes into `v_perm_b32`. In doing so it takes the bytes that an
//! arithmetic shift fills with the sign for zeros, or for bytes of a wider source. So `x >> 24 | y << 8`
//! is wrong for a negative `x`. It makes such shifts from sign extensions too. Wherever sign bytes can
//! reach that matching, a zero that LLVM cannot see is mixed into them.

use index_vec::IndexVec;

use crate::analysis::Flow;
use crate::ir::{Binary, Builder, Cast, Function, Intrinsic, Op, Space, TerminatorKind, Ty, Value};
use crate::passes::Result;

const ALL: u64 = u64::MAX;

pub fn hide(function: &mut Function) -> Result {
    if function.placed().all(|value| sign_bytes(function, value) == 0) {
        return Ok(());
    }
    let matched = matched_bits(function);
    Builder::rewrite(
        function,
        |function, value| {
            matched.get(value).is_some_and(|it| it & sign_bytes(function, value) != 0)
        },
        |b, op, ty, args| {
            let zero = b.emit(Op::OpaqueZero, Ty::I32, &[]).to_width(ty.width());
            b.emit_with(op, ty, args) ^ if ty.width() > 32 { zero << 32 | zero } else { zero }
        },
    )
}

/// The bits of the result that may be in whole bytes of sign. A whole word of sign is safe, since LLVM
/// makes it with a shift by 31.
fn sign_bytes(function: &Function, value: Value) -> u64 {
    let ty = function[value].ty;
    let kept = match (function[value].op, function.args(value)) {
        (Op::Cast(Cast::SignExtend), &[from]) => function[from].ty.width(),
        (Op::Binary(Binary::AShr), &[_, by]) => ty
            .width()
            .saturating_sub(function.constant(by).unwrap_or(u64::from(ty.bits) - 8) as u32),
        _ => return 0,
    };
    let is_safe = ty.len > 1 || ty.bits > 64 || kept % 8 != 0 || kept % 32 == 0;
    if is_safe { 0 } else { ty.mask() & ALL << kept }
}

/// For each value, the bits that LLVM may follow back to it from an OR or a shift. It makes those for
/// narrow elements too, and sees through calls and through memory that may be local.
fn matched_bits(function: &Function) -> IndexVec<Value, u64> {
    let mut pending = Vec::new();
    for value in function.placed() {
        match (function[value].op, function.args(value)) {
            (Op::Binary(Binary::LShr | Binary::AShr), &[shifted, _]) => {
                pending.push((shifted, ALL))
            }
            (Op::Insert(_), &[_, element]) if function[element].ty.bits < 32 => {
                pending.push((element, ALL));
            }
            (Op::Store(_), &[pointer, stored])
                if function[stored].ty.bits < 32
                    || matches!(
                        function[pointer].ty.space(),
                        Some(Space::Private | Space::Generic)
                    ) =>
            {
                pending.push((stored, ALL));
            }
            (Op::Binary(Binary::Or) | Op::Call(_), args) => {
                pending.extend(args.iter().map(|&arg| (arg, ALL)));
            }
            _ => {}
        }
    }
    let returns = function.blocks.iter().filter(|it| it.terminator.kind == TerminatorKind::Return);
    pending.extend(returns.filter_map(|it| Some((it.terminator.operand?, ALL))));

    let (flow, mut matched) = (Flow::new(function), function.per_value(0));
    while let Some((value, bits)) = pending.pop() {
        let bits = bits & function[value].ty.mask() & !matched[value];
        if bits == 0 {
            continue;
        }
        matched[value] |= bits;
        let inputs = flow.inputs(function, value);
        let constant = || function.constant(inputs[1]);
        let of_inputs = match function[value].op {
            Op::Binary(Binary::And) => bits & constant().unwrap_or(ALL),
            Op::Binary(Binary::Shl) => constant().map_or(ALL, |by| bits >> by.min(63)),
            Op::Cast(Cast::Truncate | Cast::ZeroExtend) | Op::Select | Op::Parameter => bits,
            Op::Cast(Cast::SignExtend | Cast::Bits)
            | Op::Extract(_)
            | Op::Insert(_)
            | Op::Intrinsic(
                Intrinsic::FunnelLeft | Intrinsic::FunnelRight | Intrinsic::PermuteBytes,
            ) => ALL,
            _ => continue,
        };
        pending.extend(inputs.iter().map(|&input| (input, of_inputs)));
    }
    matched
}
