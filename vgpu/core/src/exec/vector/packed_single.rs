//! CDNA's operations on two f32 values in a pair of registers. Each runs as its plain counterpart,
//! once for each register.

use super::Lanewise;
use super::operands::{Alu, Source, Target};
use crate::block::Builder;
use crate::exec::{Translated, Uniform};
use vgpu_isa::{Encoding, Operand, Operation, Type, VectorOp};

pub fn translate(builder: &mut Builder, operation: Lanewise, target: Target) -> Translated {
    use VectorOp::*;
    let (Operation::Alu(op), Encoding::Packed { select_high, negate_high }) =
        (operation.op, operation.instruction.encoding)
    else {
        return Err(vgpu_isa::Error::Operand.into());
    };
    // The first result must not replace a register that the second has yet to read.
    let held = builder.temporary(2);
    for word in 0..2 {
        let sources = operation.sources.iter().enumerate().map(|(index, &(source, operand))| {
            let (second, neg) = match word {
                1 if op != v_pk_mov_b32 => {
                    (select_high >> index & 1 != 0, negate_high >> index & 1 != 0)
                }
                _ => (operand.high, operand.neg),
            };
            let source = if second { second_word(source) } else { source };
            (source, Operand { ty: Type::F32, high: false, neg, ..operand })
        });
        let mut sources: Vec<_> = sources.collect();
        let counterpart = match op {
            v_pk_add_f32 => v_add_f32,
            v_pk_mul_f32 => v_mul_f32,
            v_pk_fma_f32 => v_fma_f32,
            _ => {
                let (source, operand) = sources[word];
                sources = vec![(source, Operand { ty: Type::B32, ..operand })];
                v_mov_b32
            }
        };
        let result = counterpart.signature().result;
        Lanewise { op: Operation::Alu(counterpart), sources, result, ..operation }
            .emit(builder, Target { register: held + word, ..target })?;
    }
    Alu::new(builder, [Source::vector(held)], target).fast(|pair: u64| pair);
    Ok(())
}

fn second_word(source: Source) -> Source {
    match (source.register, source.constant()) {
        (Some(first), _) => Source::vector(usize::from(first) + 1),
        (None, Some(bits)) => Source::uniform(Uniform::constant(bits >> 32)),
        (None, None) => Source::uniform(Uniform::register(source.uniform.register + 1)),
    }
}
