//! The pipeline hazards of gfx1100 that a wave32 compute kernel can meet, as Mesa's ACO and LLVM
//! describe them.

use super::{RegisterSet, Violation};
use crate::fault::{Outcome, stop};
use vgpu_isa::{File, Instruction, Operation, Registers, ScalarOp, Trait, VectorOp};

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
    pub fn new(instruction: &Instruction) -> Self {
        let kind = match instruction {
            Instruction::Scalar(scalar) => match scalar.op {
                ScalarOp::s_waitcnt_depctr
                    if scalar.immediate.is_some_and(|counts| counts >> 12 == 0) =>
                {
                    Kind::Drain
                }
                // LLVM does not look across calls, so a jump must be taken to outlast the hazard.
                ScalarOp::s_wait_idle | ScalarOp::s_setpc_b64 | ScalarOp::s_swappc_b64 => {
                    Kind::Drain
                }
                _ => Kind::Unrelated,
            },
            Instruction::Vector(vector) => match (vector.op, vector.special()) {
                (_, Some(Trait::Transcendental)) => Kind::Transcendental,
                (_, Some(Trait::Matrix)) => Kind::Matrix {
                    factors: [0, 1].map(|index| vector.sources[index].registers()),
                    result: vector.result.and_then(|result| result.registers()),
                },
                (Operation::Compare(compare), _) if compare.writes_exec => Kind::Cmpx,
                (Operation::Alu(VectorOp::v_permlane16_b32 | VectorOp::v_permlanex16_b32), _) => {
                    Kind::Permlane
                }
                (Operation::Alu(VectorOp::v_nop), _) => Kind::Nop,
                _ => Kind::Plain,
            },
            Instruction::Dual(..) => Kind::Plain,
            Instruction::ScalarLoad(_) => Kind::Unrelated,
            Instruction::Cache(control) if control.name.starts_with("s_") => Kind::Unrelated,
            Instruction::Ds(_)
            | Instruction::Flat(_)
            | Instruction::Buffer(_)
            | Instruction::Image(_)
            | Instruction::Cache(_) => Kind::Drain,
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
