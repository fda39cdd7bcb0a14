//! What an instruction costs, apart from what depends on its addresses.

use std::ops::Range;

use vgpu_isa::counters::{self, Effect};
use vgpu_isa::{
    Access, BufferOp, Cache, Direction, Element, Encoding, File, Generation, Instruction,
    Operation, Policy, Registers, Scalar, ScalarOp, Scope, Trait, Type, Vector, VectorOp, sgpr,
};

use crate::Unit;
use crate::rates::{self, Rate, Rates};

/// Scalar registers, vector registers and accumulation registers, in one numbering.
pub const REGISTERS: usize = 3 * 256;
/// The multiply-adds of a WMMA.
const WMMA_WORK: u64 = 16 * 16 * 16;

pub struct Cost {
    pub kind: Kind,
    pub words: u32,
    pub reads: Vec<Range<usize>>,
    pub writes: Vec<Range<usize>>,
    /// What it does to the counters of operations in flight.
    pub effect: Effect,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Alu(Unit, Rate),
    /// Holds only its own wave, for this long.
    Idle(u64),
    /// Waits until the wave's arithmetic has finished, as a change of mode does.
    Drain,
    Barrier,
    ScalarLoad,
    Lds,
    Memory(Transfer),
    Image,
    /// Empties the compute unit's first-level cache.
    Invalidate,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Transfer {
    Load,
    /// A load that goes past the first-level cache.
    CoherentLoad,
    Store,
    Atomic,
}

impl Cost {
    pub fn new(instruction: &Instruction, words: usize, generation: Generation) -> Self {
        let (mut reads, writes) = (instruction.reads(), instruction.writes());
        if let Instruction::Scalar(scalar) = instruction {
            reads.extend(branch_condition(scalar.op));
        }
        Self {
            kind: kind(instruction, generation),
            words: words as u32,
            reads: reads.into_iter().map(numbered).collect(),
            writes: writes.into_iter().map(numbered).collect(),
            effect: counters::effect(instruction, generation),
        }
    }
}

fn numbered(registers: Registers) -> Range<usize> {
    let first = match registers.file {
        File::Scalar => 0,
        File::Vector => 256,
        File::Accumulator => 512,
    };
    first + registers.numbers().start..first + registers.numbers().end.min(256)
}

fn branch_condition(op: ScalarOp) -> Option<Registers> {
    use ScalarOp::*;
    match op {
        s_cbranch_vccz | s_cbranch_vccnz => Some(Registers::scalar(sgpr::VCC, 1)),
        s_cbranch_execz | s_cbranch_execnz => Some(Registers::scalar(sgpr::EXEC, 1)),
        _ => None,
    }
}

fn kind(instruction: &Instruction, generation: Generation) -> Kind {
    let rates = Rates::of(generation);
    match instruction {
        Instruction::Scalar(scalar) => scalar_kind(scalar, rates),
        Instruction::ScalarLoad(_) => Kind::ScalarLoad,
        Instruction::Vector(vector) => vector_kind(vector, rates),
        Instruction::Dual(..) => Kind::Alu(Unit::Vector, rates.vector),
        Instruction::Ds(_) => Kind::Lds,
        Instruction::Flat(flat) => transfer(flat.access, flat.policy),
        Instruction::Buffer(buffer) => match buffer.op {
            BufferOp::Untyped(access) => transfer(access, buffer.policy),
            BufferOp::Formatted { .. } => Kind::Image,
        },
        Instruction::Image(_) => Kind::Image,
        Instruction::Cache(control) => match control.cache {
            Cache::Vector0 | Cache::Vector => Kind::Invalidate,
            Cache::Vector1 | Cache::Scalar | Cache::Scalar1 | Cache::WriteBack | Cache::Level2 => {
                Kind::Alu(Unit::Scalar, rates.scalar)
            }
        },
    }
}

fn transfer(access: Access, policy: Policy) -> Kind {
    Kind::Memory(match access.direction {
        Direction::Load { .. } if policy.scope > Scope::ComputeUnit => Transfer::CoherentLoad,
        Direction::Load { .. } => Transfer::Load,
        Direction::Store => Transfer::Store,
        Direction::Atomic(_) => Transfer::Atomic,
    })
}

fn scalar_kind(scalar: &Scalar, rates: &Rates) -> Kind {
    use ScalarOp::*;
    let immediate = u64::from(scalar.immediate.unwrap_or(0));
    match scalar.op {
        // The replay finds dependences by itself, so the hint that names them is free.
        s_delay_alu => Kind::Idle(0),
        s_nop => Kind::Idle(rates.cadence * (immediate % 16 + 1)),
        s_sleep => Kind::Idle(rates::SLEEP * (immediate % 128)),
        s_round_mode | s_denorm_mode | s_setreg_b32 | s_setreg_imm32_b32 => Kind::Drain,
        // The top four bits say how many vector results may be outstanding.
        s_waitcnt_depctr if immediate >> 12 == 0 => Kind::Drain,
        s_barrier | s_barrier_wait => Kind::Barrier,
        s_waitcnt_depctr | s_clause | s_set_inst_prefetch_distance => Kind::Idle(rates.cadence),
        _ => Kind::Alu(Unit::Scalar, rates.scalar),
    }
}

fn vector_kind(vector: &Vector, rates: &Rates) -> Kind {
    use VectorOp::*;
    let matrix =
        |unit, issue| Kind::Alu(unit, Rate { issue, latency: issue + rates.vector.latency });
    let uses = |types: &[Type]| {
        vector.sources.iter().chain(&vector.result).any(|operand| types.contains(&operand.ty))
    };
    let rate = match vector.op {
        _ if vector.encoding == Encoding::Scalar => return Kind::Alu(Unit::Scalar, rates.scalar),
        Operation::Mfma(mfma) => {
            let factors = [mfma.size, mfma.size, mfma.depth, mfma.blocks];
            let per_cycle = match mfma.element {
                Element::I8 => rates.matrix_bytes,
                Element::F16 | Element::BF16 => rates.matrix_halves,
                Element::F32 | Element::F64 => 32,
            };
            let work: u64 = factors.into_iter().map(u64::from).product();
            return matrix(Unit::Matrix, (work / per_cycle).max(8));
        }
        Operation::Alu(op) if vector.special() == Some(Trait::Matrix) => {
            let per_cycle = match op {
                v_wmma_i32_16x16x16_iu8 | v_wmma_split_i32_iu8 | v_wmma_i32_16x16x32_iu4 => {
                    rates.matrix_bytes
                }
                v_wmma_i32_16x16x16_iu4 | v_wmma_split_i32_iu4 => 2 * rates.matrix_bytes,
                _ => rates.matrix_halves,
            };
            return matrix(Unit::Vector, WMMA_WORK / per_cycle);
        }
        _ if uses(&[Type::F64]) => rates.double,
        // RDNA's transcendental unit works beside the vector unit, and GCN has none.
        _ if vector.special() == Some(Trait::Transcendental) => {
            let unit = if rates.cadence == 1 { Unit::Transcendental } else { Unit::Vector };
            return Kind::Alu(unit, rates.transcendental);
        }
        Operation::Alu(
            v_mul_lo_u32 | v_mul_hi_u32 | v_mul_hi_i32 | v_mad_u64_u32 | v_mad_i64_i32,
        ) => rates.multiply,
        _ if uses(&[Type::B64, Type::I64]) => rates.wide,
        _ => rates.vector,
    };
    Kind::Alu(Unit::Vector, rate)
}
