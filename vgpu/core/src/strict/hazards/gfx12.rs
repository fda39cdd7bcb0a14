//! RDNA4's hazard on scalar registers. Once the vector unit has read one of a pair, hardware no longer
//! waits for later writes to that pair: whoever reads their values needs an `s_wait_alu` first.

use super::{Unit, dependency, drains, first_scalar, scalars};
use crate::fault::{Outcome, stop};
use crate::strict::Violation;
use vgpu_isa::{Instruction, Operation, ScalarOp, VectorOp, sgpr};

const VCC: u128 = 3 << sgpr::VCC;
/// All but M0 and EXEC.
const AFFECTED: u128 = (1 << sgpr::NULL) - 1;
const EVEN: u128 = u128::MAX / 3;

#[derive(Default)]
pub struct Recent {
    /// The pairs that the vector unit has read.
    exposed: u128,
    /// Those of their registers that each unit has written, with no wait since.
    scalar_writes: u128,
    vector_writes: u128,
}

pub struct Check {
    is_vector: bool,
    reads: u128,
    writes: u128,
    /// The writes by each unit that it waits for.
    covered_scalar_writes: u128,
    covered_vector_writes: u128,
}

impl Check {
    pub fn new(instruction: &Instruction) -> Self {
        use ScalarOp::*;
        let unit = Unit::of(instruction);
        let mut check = Self {
            is_vector: unit == Unit::Vector,
            reads: scalars(instruction.reads()) & AFFECTED,
            writes: scalars(instruction.writes()) & AFFECTED,
            covered_scalar_writes: 0,
            covered_vector_writes: 0,
        };
        match instruction {
            Instruction::Scalar(scalar) => {
                let covered = |counter, set| if drains(scalar, counter) { set } else { 0 };
                check.covered_scalar_writes = covered(dependency::SCALAR_RESULTS, u128::MAX);
                check.covered_vector_writes = covered(dependency::VECTOR_VCC, VCC)
                    | covered(dependency::VECTOR_SCALAR_RESULTS, !VCC);
                check.reads |= match scalar.op {
                    s_cbranch_vccz | s_cbranch_vccnz => 1 << sgpr::VCC,
                    s_addk_i32 | s_mulk_i32 | s_bitset0_b32 | s_bitset0_b64 | s_bitset1_b32
                    | s_bitset1_b64 => check.writes,
                    _ => 0,
                };
            }
            Instruction::Vector(vector) => {
                if let Operation::Alu(VectorOp::v_div_fmas_f32 | VectorOp::v_div_fmas_f64) =
                    vector.op
                {
                    check.reads |= 1 << sgpr::VCC;
                }
            }
            Instruction::Dual(..) => {}
            // Memory instructions read registers safely.
            Instruction::Flat(_) | Instruction::Ds(_) => (check.reads, check.writes) = (0, 0),
            // These wait for every write as well.
            _ => {
                (check.reads, check.writes) = (0, 0);
                (check.covered_scalar_writes, check.covered_vector_writes) = (u128::MAX, u128::MAX);
            }
        }
        if unit == Unit::Scalar {
            // The scalar unit does wait for the vector unit, and for all its writes of that kind.
            let kinds = [VCC, !VCC].into_iter().filter(|kind| check.reads & kind != 0);
            check.covered_vector_writes |= kinds.sum::<u128>();
        }
        check
    }

    pub fn is_empty(&self) -> bool {
        self.reads | self.writes | self.covered_scalar_writes | self.covered_vector_writes == 0
    }

    #[inline(always)]
    pub fn run(&self, recent: &mut Recent) -> Outcome {
        recent.scalar_writes &= !self.covered_scalar_writes;
        recent.vector_writes &= !self.covered_vector_writes;
        let stale = self.reads & (recent.scalar_writes | recent.vector_writes);
        if stale != 0 {
            return stop(Violation::ScalarForwarding(first_scalar(stale)));
        }
        if self.is_vector {
            recent.exposed |= ((self.reads | self.reads >> 1) & EVEN) * 3;
        }
        let (own, other) = match self.is_vector {
            true => (&mut recent.vector_writes, &mut recent.scalar_writes),
            false => (&mut recent.scalar_writes, &mut recent.vector_writes),
        };
        *own |= self.writes & recent.exposed;
        // The two halves of VCC count as one.
        *other &= !if self.writes & VCC != 0 { self.writes | VCC } else { self.writes };
        Ok(())
    }
}
