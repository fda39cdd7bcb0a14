//! The pipeline hazards of RDNA that a compute kernel can meet, as AMD's manuals, Mesa's ACO and LLVM
//! describe them. A hazard has the name that those give it.

pub mod gfx10;
pub mod gfx12;
pub mod vector;

use vgpu_isa::{Encoding, File, Instruction, Registers, Scalar, ScalarOp};

#[derive(Default)]
pub struct Recent {
    pub vector: vector::Recent,
    pub gfx10: gfx10::Recent,
    pub gfx12: gfx12::Recent,
}

/// The fields of `s_waitcnt_depctr`, which gfx12 calls `s_wait_alu`.
mod dependency {
    pub const SCALAR_RESULTS: u16 = 0x0001;
    pub const VECTOR_VCC: u16 = 0x0002;
    pub const MEMORY_SOURCES: u16 = 0x001c;
    pub const VECTOR_SCALAR_RESULTS: u16 = 0x0e00;
    pub const VECTOR_RESULTS: u16 = 0xf000;
}

/// Whether the instruction waits until that one of the [`dependency`] counters is zero.
fn drains(instruction: &Scalar, counter: u16) -> bool {
    let is_zero = instruction.immediate.is_some_and(|counts| counts & counter == 0);
    match instruction.op {
        ScalarOp::s_waitcnt_depctr => is_zero,
        op => op == ScalarOp::s_wait_idle,
    }
}

/// LLVM does not look across calls, so a jump must be taken to outlast most hazards.
fn is_jump(instruction: &Scalar) -> bool {
    matches!(instruction.op, ScalarOp::s_setpc_b64 | ScalarOp::s_swappc_b64)
}

#[derive(Clone, Copy, PartialEq)]
enum Unit {
    Scalar,
    Vector,
    ScalarMemory,
    Lds,
    VectorMemory,
}

impl Unit {
    fn of(instruction: &Instruction) -> Self {
        match instruction {
            Instruction::Scalar(scalar) => match scalar.op {
                ScalarOp::s_memtime | ScalarOp::s_memrealtime => Self::ScalarMemory,
                _ => Self::Scalar,
            },
            Instruction::Vector(vector) if vector.encoding == Encoding::Scalar => Self::Scalar,
            Instruction::Vector(_) | Instruction::Dual(..) => Self::Vector,
            Instruction::ScalarLoad(_) => Self::ScalarMemory,
            Instruction::Cache(control) if control.name.starts_with("s_") => Self::ScalarMemory,
            Instruction::Ds(_) => Self::Lds,
            Instruction::Flat(_)
            | Instruction::Buffer(_)
            | Instruction::Image(_)
            | Instruction::Cache(_) => Self::VectorMemory,
        }
    }
}

/// A bit for each scalar register in the list.
fn scalars(list: Vec<Registers>) -> u128 {
    let numbers =
        list.into_iter().filter(|it| it.file == File::Scalar).flat_map(Registers::numbers);
    numbers.filter_map(|number| 1u128.checked_shl(number as u32)).fold(0, |set, bit| set | bit)
}

/// The lowest register of a set that [`scalars`] made.
fn first_scalar(set: u128) -> Registers {
    Registers::scalar(set.trailing_zeros() as u8, 1)
}
