//! Operations on two 16-bit values in one register. Each runs as its 16-bit counterpart, once for
//! each half.

use super::Lanewise;
use super::operands::{Alu, Source, Target};
use crate::block::Builder;
use crate::exec::{Translated, Uniform};
use vgpu_isa::{Encoding, Operand, Operation, Place, Type, Vector, VectorOp};

fn counterpart(op: VectorOp) -> Option<VectorOp> {
    use VectorOp::*;
    Some(match op {
        v_pk_mad_i16 => v_mad_i16,
        v_pk_mad_u16 => v_mad_u16,
        v_pk_mul_lo_u16 => v_mul_lo_u16,
        v_pk_add_i16 => v_add_nc_i16,
        v_pk_add_u16 => v_add_nc_u16,
        v_pk_sub_i16 => v_sub_nc_i16,
        v_pk_sub_u16 => v_sub_nc_u16,
        v_pk_lshlrev_b16 => v_lshlrev_b16,
        v_pk_lshrrev_b16 => v_lshrrev_b16,
        v_pk_ashrrev_i16 => v_ashrrev_i16,
        v_pk_max_i16 => v_max_i16,
        v_pk_max_u16 => v_max_u16,
        v_pk_min_i16 => v_min_i16,
        v_pk_min_u16 => v_min_u16,
        v_pk_fma_f16 | v_pk_fmac_f16 => v_fma_f16,
        v_pk_add_f16 => v_add_f16,
        v_pk_mul_f16 => v_mul_f16,
        v_pk_min_f16 => v_min_f16,
        v_pk_max_f16 => v_max_f16,
        v_pk_minimum_f16 => v_minimum_f16,
        v_pk_maximum_f16 => v_maximum_f16,
        _ => return None,
    })
}

/// Packed operations, and the dot products, whose modifiers work on halves too.
pub fn handles(instruction: &Vector) -> bool {
    use VectorOp::*;
    let Operation::Alu(op) = instruction.op else { return false };
    counterpart(op).is_some()
        || matches!(
            instruction.sources.first().map(|source| source.ty),
            Some(Type::F16x2 | Type::BF16x2)
        )
        || matches!(op, v_dot4_i32_iu8 | v_dot8_i32_iu4 | v_dot2_i32_i16 | v_dot2_u32_u16)
}

pub fn translate(builder: &mut Builder, mut operation: Lanewise, target: Target) -> Translated {
    let Operation::Alu(op) = operation.op else { return operation.emit(builder, target) };
    let encoding = operation.instruction.encoding;
    let Some(counterpart) = counterpart(op) else {
        for (index, (source, operand)) in operation.sources.iter_mut().enumerate() {
            match operand.ty {
                Type::F16x2 | Type::BF16x2 | Type::B16x2 => {
                    *source = repacked(
                        builder,
                        [false, true].map(|high| half(*source, operand, encoding, index, high)),
                    )
                }
                // Here `neg` says that the elements are signed.
                Type::B32 => {}
                _ => {
                    operand.abs |= matches!(encoding, Encoding::Packed { negate_high, .. } if negate_high >> index & 1 != 0);
                    continue;
                }
            }
            (operand.neg, operand.abs) = (false, false);
        }
        return operation.emit(builder, target);
    };

    // The low result must not replace a half that the high result has yet to read.
    let clobbers = operation.sources.iter().enumerate().any(|(index, (source, operand))| {
        source.register == Some(target.register as u16)
            && !half(*source, operand, encoding, index, true).0.high
    });
    let register = if clobbers { builder.temporary(1) } else { target.register };
    for high in [false, true] {
        let sources = operation.sources.iter().enumerate();
        let sources = sources
            .map(|(index, (source, operand))| half(*source, operand, encoding, index, high))
            .collect();
        let one_half = Lanewise {
            op: Operation::Alu(counterpart),
            sources,
            result: counterpart.signature().result,
            ..operation
        };
        one_half.emit(builder, Target { register, high, ..target })?;
    }
    if clobbers {
        Alu::new(builder, [Source::vector(register)], target).copy();
    }
    Ok(())
}

/// The 16-bit operand that the source at `index` gives to the low or the high result.
fn half(
    source: Source,
    operand: &Operand,
    encoding: Encoding,
    index: usize,
    high: bool,
) -> (Source, Operand) {
    let inline = matches!(operand.place, Place::Integer(_) | Place::Float(_));
    let (select, neg) = match encoding {
        Encoding::Packed { select_high, negate_high } if high => {
            (select_high >> index & 1 != 0, negate_high >> index & 1 != 0)
        }
        Encoding::Packed { .. } => (operand.high, operand.neg),
        // Without selects of its own, an inline constant serves both halves.
        _ => (high && !inline, operand.neg),
    };
    let ty = if operand.ty == Type::F16x2 { Type::F16 } else { Type::B16 };
    (Source { high: select, ..source }, Operand { ty, neg, high: select, ..*operand })
}

/// Puts two halves of one source back into a register, with their modifiers applied.
fn repacked(
    builder: &mut Builder,
    [(low, low_operand), (high, high_operand)]: [(Source, Operand); 2],
) -> Source {
    let keep = if low_operand.abs { 0x7fff_7fff } else { u32::MAX };
    let toggle = u32::from(low_operand.neg) << 15 | u32::from(high_operand.neg) << 31;
    let combine = move |low: u16, high: u16| super::integer::pack(low, high) & keep ^ toggle;
    match (low.constant(), high.constant()) {
        (Some(low), Some(high)) => {
            Source::uniform(Uniform::constant(combine(low as u16, high as u16).into()))
        }
        _ if (low.high, high.high, keep, toggle) == (false, true, u32::MAX, 0) => low,
        _ => {
            let held = builder.temporary(1);
            Alu::new(builder, [low, high], Target::temporary(held)).fast(combine);
            Source::vector(held)
        }
    }
}
