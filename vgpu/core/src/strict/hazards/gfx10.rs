//! The hazards and flaws of RDNA1, and the one that RDNA2 has kept.

use super::{Unit, dependency, drains, is_jump, scalars};
use crate::context::Context;
use crate::fault::{Outcome, stop};
use crate::strict::Violation;
use crate::wave::{Wave, active};
use vgpu_isa::{
    Access, Atomic, BufferOp, Direction, DsOp, Generation, Instruction, Scalar, ScalarOp, Segment,
    sgpr,
};

const EXEC: u128 = 3 << sgpr::EXEC;
/// The wait states from a floating-point atomic to `s_denorm_mode`.
const DENORM_DISTANCE: u8 = 3;

#[derive(Default)]
pub struct Recent {
    /// The scalar registers that vector memory and LDS instructions may still be reading.
    vector_memory_reads: u128,
    /// The same for scalar loads.
    scalar_memory_reads: u128,
    scalar_exec_read: bool,
    /// The unit of the last access that is known to go to LDS or not to, and whether there has been a
    /// branch since.
    last_access: Option<(Unit, bool)>,
    after_long_image: bool,
    /// The wait states that `s_denorm_mode` still needs.
    denorm_delay: u8,
}

/// What an instruction does that matters here. Each `ends_` field resolves a hazard.
#[derive(Default)]
pub struct Check {
    unit: Option<Unit>,
    reads: u128,
    writes: u128,
    /// It is wrong wherever it stands.
    flaw: Option<&'static str>,
    is_jump: bool,
    is_branch: bool,
    has_known_space: bool,
    is_long_image: bool,
    has_unaligned_offset: bool,
    is_float_atomic: bool,
    sets_denorm_mode: bool,
    wait_states: u8,
    ends_vector_memory_reads: bool,
    ends_scalar_memory_reads: bool,
    ends_exec_read: bool,
    ends_last_access: bool,
    /// The address register, offset and alignment of an LDS access of several words.
    wide_lds: Option<(usize, u32, u32)>,
}

fn is_float_atomic(access: Access) -> bool {
    use Atomic::*;
    matches!(access.direction, Direction::Atomic(FloatCompareSwap | FloatMin | FloatMax))
}

impl Check {
    pub fn new(instruction: &Instruction, generation: Generation) -> Self {
        let (unit, writes) = (Unit::of(instruction), scalars(instruction.writes()));
        let mut check = Self {
            unit: (generation == Generation::Gfx10_1).then_some(unit),
            reads: scalars(instruction.reads()),
            writes,
            has_known_space: matches!(unit, Unit::Lds | Unit::VectorMemory),
            wait_states: if unit == Unit::Vector { DENORM_DISTANCE } else { 1 },
            ends_vector_memory_reads: unit == Unit::Vector,
            // A mask that goes to the null register counts too.
            ends_exec_read: unit == Unit::Vector
                && (writes != 0
                    || instruction.vector_operations().any(|it| it.mask_result.is_some())),
            ..Self::default()
        };
        match instruction {
            Instruction::Scalar(scalar) if unit == Unit::Scalar => check.describe_scalar(scalar),
            Instruction::Flat(flat) => {
                check.is_float_atomic = is_float_atomic(flat.access);
                check.has_known_space = flat.segment != Segment::Flat;
                if flat.segment == Segment::Flat && flat.offset != 0 {
                    check.flaw = Some("FlatSegmentOffsetBug");
                }
            }
            Instruction::Buffer(buffer) => {
                check.is_float_atomic =
                    matches!(buffer.op, BufferOp::Untyped(access) if is_float_atomic(access));
                check.has_unaligned_offset = buffer.offset & 6 != 0;
            }
            // More than five listed registers take a fourth word.
            Instruction::Image(image) => check.is_long_image = image.listed > 5,
            Instruction::Ds(ds) => {
                if let (DsOp::Single(Access { bytes: bytes @ 8.., .. }), Some(address)) =
                    (ds.op, ds.address)
                {
                    let alignment = bytes.next_power_of_two().into();
                    check.wide_lds = Some((address.first.into(), ds.offset.into(), alignment));
                }
            }
            _ => {}
        }
        check
    }

    fn describe_scalar(&mut self, instruction: &Scalar) {
        use ScalarOp::*;
        let (op, immediate) = (instruction.op, instruction.immediate.unwrap_or(0));
        self.is_jump = is_jump(instruction);
        self.is_branch = op == s_branch || instruction.name.starts_with("s_cbranch");
        self.sets_denorm_mode = op == s_denorm_mode;
        self.ends_exec_read = drains(instruction, dependency::SCALAR_RESULTS);
        self.ends_vector_memory_reads =
            drains(instruction, dependency::MEMORY_SOURCES) || op == s_waitcnt && immediate == 0;
        self.ends_last_access = op == s_waitcnt_vscnt && immediate == 0;
        self.ends_scalar_memory_reads = match op {
            s_waitcnt => immediate >> 8 & 63 == 0,
            s_waitcnt_lgkmcnt => immediate == 0,
            s_waitcnt_vscnt | s_waitcnt_vmcnt | s_waitcnt_expcnt => false,
            // Any instruction that goes through the ALU does.
            _ => instruction.result.is_some() || !instruction.sources.is_empty(),
        };
        if instruction.name.contains("exec_b") {
            self.reads |= EXEC;
        }
        self.wait_states = match op {
            s_nop => 1 + (immediate & 7) as u8,
            s_waitcnt | s_waitcnt_vscnt | s_waitcnt_vmcnt | s_waitcnt_expcnt
            | s_waitcnt_lgkmcnt | s_wait_idle => DENORM_DISTANCE,
            _ => 1,
        };
        self.flaw = match op {
            s_set_inst_prefetch_distance => Some("InstFwdPrefetchBug"),
            _ if self.is_branch && immediate == 0x3f => Some("Offset3fBug"),
            _ => None,
        };
    }

    #[inline(always)]
    pub fn run(&self, wave: &mut Wave, context: &Context) -> Outcome {
        let recent = &mut wave.scoreboard.hazards.gfx10;
        if self.sets_denorm_mode && recent.denorm_delay > 0 {
            return stop(Violation::Hazard("FPAtomicToDenormModeHazard"));
        }
        recent.denorm_delay = match self.is_float_atomic {
            true => DENORM_DISTANCE,
            false => recent.denorm_delay.saturating_sub(self.wait_states),
        };
        let Some(unit) = self.unit else { return Ok(()) };
        if let Some(name) = self.hazard(unit, recent) {
            return stop(Violation::Hazard(name));
        }
        self.record(unit, recent);
        if let Some((address, offset, alignment)) = self.wide_lds
            && context.launch.kernel.spans_units()
            && active(wave.exec())
                .any(|lane| wave.vgprs[address][lane].wrapping_add(offset) % alignment != 0)
        {
            return stop(Violation::Hazard("LdsMisalignedBug"));
        }
        Ok(())
    }

    #[inline(always)]
    fn hazard(&self, unit: Unit, recent: &Recent) -> Option<&'static str> {
        match unit {
            Unit::Scalar | Unit::ScalarMemory if self.writes & recent.vector_memory_reads != 0 => {
                Some("VMEMtoScalarWriteHazard")
            }
            Unit::Vector if self.writes & recent.scalar_memory_reads != 0 => {
                Some("SMEMtoVectorWriteHazard")
            }
            Unit::Vector if self.writes & EXEC != 0 && recent.scalar_exec_read => {
                Some("VcmpxExecWARHazard")
            }
            _ if self.has_known_space
                && recent.last_access.is_some_and(|(last, branched)| last != unit && branched) =>
            {
                Some("LdsBranchVmemWARHazard")
            }
            _ if self.has_unaligned_offset && recent.after_long_image => Some("NSAtoVMEMBug"),
            _ => self.flaw,
        }
    }

    #[inline(always)]
    fn record(&self, unit: Unit, recent: &mut Recent) {
        if self.is_jump {
            *recent = Recent::default();
            return;
        }
        if self.ends_vector_memory_reads {
            recent.vector_memory_reads = 0;
        }
        if self.ends_scalar_memory_reads {
            recent.scalar_memory_reads = 0;
        }
        recent.scalar_exec_read &= !self.ends_exec_read;
        match unit {
            Unit::Lds | Unit::VectorMemory => recent.vector_memory_reads |= self.reads | EXEC,
            Unit::ScalarMemory => recent.scalar_memory_reads |= self.reads,
            Unit::Scalar => recent.scalar_exec_read |= self.reads & EXEC != 0,
            Unit::Vector => {}
        }
        recent.last_access = match recent.last_access {
            _ if self.has_known_space => Some((unit, false)),
            Some((last, branched)) if !self.ends_last_access => {
                Some((last, branched | self.is_branch))
            }
            _ => None,
        };
        recent.after_long_image = self.is_long_image;
    }
}
