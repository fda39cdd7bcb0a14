//! What instructions do. Each module turns one family into steps.

mod control;
mod memory;
mod scalar;
mod vector;
mod wave64;

use crate::block::Builder;
use crate::chip::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::fault::Cause;
use crate::wave::{Wave, hidden};
use vgpu_isa::{Aperture, Instruction, Operand, Place, sgpr};

/// Fails for an instruction that cannot be run.
type Translated = Result<(), Cause>;

pub fn translate(builder: &mut Builder, instruction: &Instruction) -> Translated {
    match builder.is_wave64() {
        true => wave64::translate(builder, instruction),
        false => translate_lanes(builder, instruction),
    }
}

/// Adds the steps for 32 lanes.
fn translate_lanes(builder: &mut Builder, instruction: &Instruction) -> Translated {
    if builder.settings.cycles.is_some() {
        memory::footprint(builder, instruction);
    }
    match instruction {
        Instruction::Scalar(scalar) => scalar::translate(builder, scalar),
        Instruction::ScalarLoad(load) => memory::scalar_load(builder, load),
        Instruction::Vector(vector) => vector::translate(builder, vector),
        Instruction::Dual(x, y) => vector::translate_dual(builder, x, y),
        Instruction::Ds(ds) => memory::ds(builder, ds),
        Instruction::Flat(flat) => memory::flat(builder, flat),
        Instruction::Buffer(buffer) => memory::buffer(builder, buffer),
        Instruction::Image(image) => memory::image(builder, image),
        Instruction::Cache(control) => memory::invalidate(builder, control),
    }
}

/// A value that is the same in all lanes: a register pair ORed with a constant, one of which is
/// zero. So reading it takes no branch.
#[derive(Clone, Copy)]
struct Uniform {
    register: u8,
    constant: u64,
}

impl Uniform {
    fn constant(constant: u64) -> Self {
        Self { register: hidden::ZERO, constant }
    }

    fn register(number: u8) -> Self {
        Self { register: if number == sgpr::NULL { hidden::ZERO } else { number }, constant: 0 }
    }

    /// Nothing for a vector register.
    fn of(operand: &Operand) -> Option<Self> {
        match operand.place {
            Place::Sgpr(number) => Some(Self::register(number)),
            Place::Aperture(aperture) => Some(Self::constant(match aperture {
                Aperture::SharedBase => SHARED_APERTURE,
                Aperture::SharedLimit => SHARED_APERTURE + u64::from(u32::MAX),
                Aperture::PrivateBase => PRIVATE_APERTURE,
                Aperture::PrivateLimit => PRIVATE_APERTURE + u64::from(u32::MAX),
            })),
            _ => operand.constant().map(Self::constant),
        }
    }

    /// The caller keeps as many bits as its operand has.
    #[inline(always)]
    fn get(self, wave: &Wave) -> u64 {
        wave.sgpr_pair(self.register) | self.constant
    }
}

/// The register that takes a scalar result.
fn scalar_target(number: u8) -> u8 {
    if number == sgpr::NULL { hidden::SINK } else { number }
}

/// The low `width` bits set, for a width of up to 127.
#[inline(always)]
fn low_bits(width: u32) -> u64 {
    1u64.checked_shl(width).unwrap_or(0).wrapping_sub(1)
}

/// A count of bits, or -1 if the search ran off the end of a value of `width` bits.
#[inline(always)]
fn found(count: u32, width: u32) -> u32 {
    if count == width { u32::MAX } else { count }
}
