//! From words to instructions. Field positions are those of the manuals' chapters on microcode
//! formats, counted from bit 0 of the first word.
//!
//! Each generation's module tells its encodings apart and knows where their fields are. `scalar`,
//! `vector` and `memory` have what generations share.

mod gfx10;
mod gfx11;
mod gfx12;
mod gfx9;
mod memory;
mod scalar;
mod vector;

use crate::opcodes::{Opcodes, Table};
use crate::{Aperture, File, Generation, Instruction, Operand, Place, Type, sgpr};

/// No instruction is longer than this.
pub const MAX_WORDS: usize = 5;
/// The source code of a literal, which follows the instruction.
const LITERAL: u32 = 255;
/// On gfx9 the codes from here up to VCC are FLAT_SCRATCH and XNACK_MASK.
const GFX9_SGPRS: u8 = 102;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("unknown opcode")]
    Unknown,
    #[error("the code ends inside an instruction")]
    Truncated,
    #[error("invalid operand")]
    Operand,
    #[error("{0} is not supported")]
    Unsupported(&'static str),
}

type Decoded = Result<Instruction, Error>;

/// Decodes the instruction at the start of `words`, and returns it with the number of words it
/// takes.
pub fn decode(words: &[u32], generation: Generation) -> Result<(Instruction, usize), Error> {
    let opcodes = Opcodes::of(generation);
    let mut reader = Reader { words, generation, opcodes, length: 0, has_literal: false };
    reader.extend()?;
    let instruction = match generation {
        Generation::Gfx9 | Generation::Gfx90a | Generation::Gfx942 => gfx9::decode(&mut reader),
        Generation::Gfx10_1 | Generation::Gfx10_3 => gfx10::decode(&mut reader),
        Generation::Gfx11 => gfx11::decode(&mut reader),
        Generation::Gfx12 => gfx12::decode(&mut reader),
    }?;
    for registers in instruction.reads().into_iter().chain(instruction.writes()) {
        let limit = match (registers.file, registers.first) {
            (File::Scalar, first @ (sgpr::FLAT_SCRATCH | sgpr::XNACK_MASK)) => {
                usize::from(first) + 2
            }
            (File::Scalar, ..GFX9_SGPRS) if generation.is_gfx9() => GFX9_SGPRS.into(),
            (File::Scalar, ..128) => 128,
            _ => 256,
        };
        if registers.numbers().end > limit {
            return Err(Error::Operand);
        }
    }
    Ok((instruction, reader.length + usize::from(reader.has_literal)))
}

struct Reader<'a> {
    words: &'a [u32],
    generation: Generation,
    opcodes: &'static Opcodes,
    /// Words so far, without the literal.
    length: usize,
    has_literal: bool,
}

impl Reader<'_> {
    fn word(&self, index: usize) -> Result<u32, Error> {
        self.words.get(index).copied().ok_or(Error::Truncated)
    }

    /// Makes the next word part of the instruction.
    fn extend(&mut self) -> Result<u32, Error> {
        self.length += 1;
        self.word(self.length - 1)
    }

    /// For an encoding of `length` words.
    fn words(&mut self, length: usize) -> Result<&mut Self, Error> {
        self.length = length;
        self.word(length - 1)?;
        Ok(self)
    }

    /// Bits `high` down to `low`, which lie in one word.
    fn field(&self, high: usize, low: usize) -> u32 {
        (self.words[low / 32] >> (low % 32)) & (u32::MAX >> (31 - (high - low)))
    }

    fn signed_field(&self, high: usize, low: usize) -> i32 {
        let unused = 31 - (high - low);
        (self.field(high, low) << unused) as i32 >> unused
    }

    fn byte(&self, high: usize, low: usize) -> u8 {
        self.field(high, low) as u8
    }

    fn flag(&self, bit: usize) -> bool {
        self.field(bit, bit) != 0
    }

    /// Fails if one of these bits is set.
    fn refuse(&self, features: &[(usize, &'static str)]) -> Result<(), Error> {
        let asked = features.iter().find(|&&(bit, _)| self.flag(bit));
        asked.map_or(Ok(()), |&(_, name)| Err(Error::Unsupported(name)))
    }

    fn opcode<T: Copy + 'static>(
        &self,
        table: impl Fn(&Opcodes) -> Table<T>,
        code: u32,
    ) -> Result<(&'static str, T), Error> {
        self.opcodes.find(table, code).ok_or(Error::Unknown)
    }

    /// The number in [`sgpr`] of the scalar register with this code.
    fn sgpr(&self, code: u8) -> u8 {
        match code {
            GFX9_SGPRS..sgpr::VCC if self.generation.is_gfx9() => {
                code - GFX9_SGPRS + sgpr::FLAT_SCRATCH
            }
            // gfx11 exchanged the two.
            sgpr::NULL if self.generation < Generation::Gfx11 => sgpr::M0,
            sgpr::M0 if self.generation < Generation::Gfx11 => sgpr::NULL,
            _ => code,
        }
    }

    /// The type of a register with a bit for each lane.
    fn mask_type(&self) -> Type {
        if self.generation.lanes() == 64 { Type::WideMask } else { Type::Mask }
    }

    fn literal(&mut self, ty: Type) -> Result<Operand, Error> {
        if self.length > 2 {
            return Err(Error::Operand);
        }
        self.has_literal = true;
        Ok(Operand::new(Place::Literal(self.word(self.length)?), ty))
    }

    /// The operand that a source field of up to nine bits selects.
    fn source(&mut self, code: u32, ty: Type) -> Result<Operand, Error> {
        let place = match code {
            0..=127 | 253 => Place::Sgpr(self.sgpr(code as u8)),
            128..=192 => Place::Integer((code - 128) as i8),
            193..=208 => Place::Integer(-((code - 192) as i8)),
            235 => Place::Aperture(Aperture::SharedBase),
            236 => Place::Aperture(Aperture::SharedLimit),
            237 => Place::Aperture(Aperture::PrivateBase),
            238 => Place::Aperture(Aperture::PrivateLimit),
            240..=248 => Place::Float((code - 240) as u8),
            LITERAL => return self.literal(ty),
            256.. if ty != Type::Mask => Place::Vgpr(code as u8),
            _ => return Err(Error::Operand),
        };
        Ok(Operand::new(place, if ty == Type::Mask { self.mask_type() } else { ty }))
    }
}
