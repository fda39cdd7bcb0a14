//! Runs a wave of 64 lanes as two halves of 32.
//!
//! The lower half is the wave, and has the scalar registers. Before a vector instruction, one step
//! hands the upper half the scalars that it needs, with the upper word of each mask where a wave of
//! 32 has the whole. The instruction's steps then run in both halves, and need not know of each
//! other. Those that do reach across use [`Builder::across_halves`].

use super::{Translated, Uniform, scalar_target, translate_lanes, vector};
use crate::block::Builder;
use crate::wave::{Wave, hidden};
use vgpu_isa::{File, Instruction, Operation, Place, Registers, Vector, sgpr};

pub fn translate(builder: &mut Builder, instruction: &Instruction) -> Translated {
    match instruction {
        Instruction::Vector(vector) => alu(builder, vector),
        Instruction::Ds(_)
        | Instruction::Flat(_)
        | Instruction::Buffer(_)
        | Instruction::Image(_) => memory(builder, instruction),
        _ => translate_lanes(builder, instruction),
    }
}

/// Hands over what any instruction may read without naming it.
#[inline(always)]
fn share(lower: &Wave, upper: &mut Wave) {
    upper.set_sgpr(sgpr::EXEC, lower.sgpr(sgpr::EXEC_HI));
    upper.set_sgpr(sgpr::VCC, lower.sgpr(sgpr::VCC_HI));
    upper.set_sgpr(sgpr::M0, lower.sgpr(sgpr::M0));
    upper.mode = lower.mode;
}

fn memory(builder: &mut Builder, instruction: &Instruction) -> Translated {
    let named = instruction.reads().into_iter().filter(|registers| registers.file == File::Scalar);
    let flat_scratch = Registers::scalar(sgpr::FLAT_SCRATCH, 2);
    let numbers: Vec<_> = named.chain([flat_scratch]).flat_map(Registers::numbers).collect();
    builder.update(move |wave| {
        wave.with_upper(|lower, upper| {
            share(lower, upper);
            numbers.iter().for_each(|&number| upper.sgprs[number] = lower.sgprs[number]);
        })
    });
    builder.in_halves(|builder| translate_lanes(builder, instruction))
}

fn alu(builder: &mut Builder, original: &Vector) -> Translated {
    // Scalar sources move to hidden registers, because one register can be both a mask and a number.
    let (mut instruction, mut moves) = (original.clone(), Vec::new());
    for (source, held) in instruction.sources.iter_mut().zip((hidden::SOURCES..).step_by(2)) {
        let is_mask = source.ty.is_mask();
        if is_mask || matches!(source.place, Place::Sgpr(_)) {
            moves.extend(Uniform::of(source).map(|value| (value, held, 32 * u32::from(is_mask))));
            source.place = Place::Sgpr(held);
        }
    }
    builder.update(move |wave| {
        wave.with_upper(|lower, upper| {
            share(lower, upper);
            upper.set_sgpr(hidden::FLAGS, 0);
            for &(value, held, shift) in &moves {
                let value = value.get(lower);
                lower.set_sgpr_pair(held, value);
                upper.set_sgpr_pair(held, value >> shift);
            }
        })
    });
    let flags = instruction
        .mask_result
        .as_mut()
        .map(|mask| std::mem::replace(&mut mask.first, hidden::FLAGS));
    builder.in_halves(|builder| vector::translate(builder, &instruction))?;
    if let Some(result) = flags.map(scalar_target) {
        let sets_exec = matches!(original.op, Operation::Compare(compare) if compare.writes_exec);
        builder.update(move |wave| {
            let flags = wave.mask_of_halves(hidden::FLAGS);
            wave.set_sgpr_pair(result, flags);
            if sets_exec {
                wave.set_sgpr_pair(sgpr::EXEC, flags);
            }
        });
    }
    Ok(())
}
