//! The hazards between vector instructions: of transcendentals, of `v_cmpx` and of WMMA.

use super::{Unit, dependency, drains, is_jump};
use crate::fault::{Outcome, stop};
use crate::strict::{RegisterSet, Violation};
use vgpu_isa::{File, Generation, Instruction, Operation, Registers, Trait, VectorOp};

/// A transcendental result is safe to read after this many other vector instructions, or two
/// transcendental ones.
const TRANSCENDENTAL_DISTANCE: u64 = 6;

#[derive(Default)]
pub struct Recent {
    /// Vector instructions so far.
    issued: u64,
    /// The results of the last two transcendental instructions, each with the value of `issued`
    /// that makes it safe.
    transcendentals: [(RegisterSet, u64); 2],
    after_cmpx: bool,
    /// The result of the last vector instruction, if that was a WMMA.
    matrix_result: Option<Registers>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Unrelated,
    /// Waits for all vector results.
    Drain,
    Nop,
    Plain,
    Transcendental,
    Cmpx,
    Permlane,
    Matrix {
        factors: [Option<Registers>; 2],
        result: Option<Registers>,
    },
}

pub struct Check {
    kind: Kind,
    reads: RegisterSet,
    writes: RegisterSet,
}

impl Check {
    pub fn new(instruction: &Instruction, generation: Generation) -> Self {
        let kind = match (instruction, Unit::of(instruction)) {
            _ if generation == Generation::Gfx10_3 => Kind::Unrelated,
            (Instruction::Scalar(scalar), _)
                if drains(scalar, dependency::VECTOR_RESULTS) || is_jump(scalar) =>
            {
                Kind::Drain
            }
            (_, Unit::Scalar | Unit::ScalarMemory) => Kind::Unrelated,
            (_, Unit::Lds | Unit::VectorMemory) => Kind::Drain,
            (Instruction::Vector(vector), _) => match (vector.op, vector.special()) {
                (_, Some(Trait::Transcendental)) if generation == Generation::Gfx11 => {
                    Kind::Transcendental
                }
                (_, Some(Trait::Matrix)) => Kind::Matrix {
                    factors: [0, 1].map(|index| vector.sources[index].registers()),
                    result: vector.result.and_then(|result| result.registers()),
                },
                (Operation::Compare(compare), _) if compare.writes_exec => Kind::Cmpx,
                _ if vector.name.starts_with("v_permlane") => Kind::Permlane,
                (Operation::Alu(VectorOp::v_nop), _) => Kind::Nop,
                _ => Kind::Plain,
            },
            (_, Unit::Vector) => Kind::Plain,
        };
        let vector = |list: Vec<Registers>| {
            RegisterSet::of(list.into_iter().filter(|item| item.file == File::Vector))
        };
        Self { kind, reads: vector(instruction.reads()), writes: vector(instruction.writes()) }
    }

    pub fn is_empty(&self) -> bool {
        self.kind == Kind::Unrelated
    }

    #[inline(always)]
    pub fn run(&self, recent: &mut Recent) -> Outcome {
        match self.kind {
            Kind::Unrelated => return Ok(()),
            Kind::Drain => {
                recent.issued += TRANSCENDENTAL_DISTANCE;
                return Ok(());
            }
            _ => {}
        }
        for (results, safe_at) in &recent.transcendentals {
            if recent.issued < *safe_at
                && let Some(register) = results.common(&self.reads)
            {
                return stop(Violation::TranscendentalUse(register));
            }
        }
        recent.issued += 1;
        let previous_matrix = recent.matrix_result.take();
        match self.kind {
            Kind::Transcendental => {
                recent.transcendentals = [
                    (self.writes, recent.issued + TRANSCENDENTAL_DISTANCE),
                    recent.transcendentals[0],
                ];
            }
            Kind::Permlane if recent.after_cmpx => return stop(Violation::PermlaneAfterCmpx),
            Kind::Matrix { factors, result } => {
                if previous_matrix.is_some_and(|previous| {
                    factors.iter().flatten().any(|factor| factor.overlaps(previous))
                }) {
                    return stop(Violation::MatrixUse);
                }
                recent.matrix_result = result;
            }
            // The sequencer drops a v_nop before it can separate a v_cmpx from a permlane.
            Kind::Nop => return Ok(()),
            _ => {}
        }
        recent.after_cmpx = matches!(self.kind, Kind::Cmpx);
        Ok(())
    }
}
