//! From words to instructions. Field positions are those of the manual's chapter on microcode
//! formats, counted from bit 0 of the first word.

mod memory;
mod vector;

use crate::{Aperture, File, Instruction, Operand, Place, Scalar, ScalarOp, Type, sgpr};

/// No instruction is longer than this.
pub const MAX_WORDS: usize = 3;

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

/// Decodes the instruction at the start of `words`, and returns it with the number of words it
/// takes.
pub fn decode(words: &[u32]) -> Result<(Instruction, usize), Error> {
    let mut reader = Reader { words, length: 1, has_literal: false };
    let first = reader.word(0)?;
    let instruction = match first >> 26 {
        0b00_0000..=0b01_1111 => reader.short_vector(),
        0b10_0000..=0b10_1111 => reader.scalar(),
        0b11_0010 => reader.two_words()?.dual(),
        0b11_0011 if first >> 24 == 0xcc => reader.two_words()?.packed_vector(),
        0b11_0101 => reader.two_words()?.long_vector(),
        0b11_0110 => reader.two_words()?.ds(),
        0b11_0111 => reader.two_words()?.flat(),
        0b11_1000 => reader.two_words()?.buffer(),
        0b11_1100 => reader.two_words()?.image(),
        0b11_1101 => reader.two_words()?.scalar_memory(),
        _ => Err(Error::Unknown),
    }?;
    for registers in instruction.reads().into_iter().chain(instruction.writes()) {
        let limit =
            if registers.file == File::Vector || registers.first == sgpr::SCC { 256 } else { 128 };
        if registers.numbers().end > limit {
            return Err(Error::Operand);
        }
    }
    Ok((instruction, reader.length + usize::from(reader.has_literal)))
}

struct Reader<'a> {
    words: &'a [u32],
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

    fn two_words(&mut self) -> Result<&mut Self, Error> {
        self.extend()?;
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

    fn literal(&mut self, ty: Type) -> Result<Operand, Error> {
        if self.length == MAX_WORDS {
            return Err(Error::Operand);
        }
        self.has_literal = true;
        Ok(Operand::new(Place::Literal(self.word(self.length)?), ty))
    }

    /// The operand that a source field of up to nine bits selects.
    fn source(&mut self, code: u32, ty: Type) -> Result<Operand, Error> {
        let place = match code {
            0..=127 | 253 => Place::Sgpr(code as u8),
            128..=192 => Place::Integer((code - 128) as i8),
            193..=208 => Place::Integer(-((code - 192) as i8)),
            235 => Place::Aperture(Aperture::SharedBase),
            236 => Place::Aperture(Aperture::SharedLimit),
            237 => Place::Aperture(Aperture::PrivateBase),
            238 => Place::Aperture(Aperture::PrivateLimit),
            240..=248 => Place::Float((code - 240) as u8),
            255 => return self.literal(ty),
            256.. if ty != Type::Mask => Place::Vgpr(code as u8),
            _ => return Err(Error::Operand),
        };
        Ok(Operand::new(place, ty))
    }

    fn scalar(&mut self) -> Result<Instruction, Error> {
        let register = self.field(22, 16);
        let (low, high) = (self.field(7, 0), self.field(15, 8));
        let simm16 = Some(self.field(15, 0) as u16);
        let (code, mut fields, mut immediate) = match self.field(29, 23) {
            0x7d => (0x100 + high, [low, 0], None),
            0x7e => (0x200 + register, [low, high], None),
            0x7f => (0x400 + register, [0, 0], simm16),
            0x60.. => (0x300 + self.field(27, 23), [register, 0], simm16),
            op => (op, [low, high], None),
        };
        let op = ScalarOp::from_code(code).ok_or(Error::Unknown)?;
        match op {
            ScalarOp::s_setreg_imm32_b32 => fields[0] = 255,
            ScalarOp::s_sendmsg_rtn_b32 | ScalarOp::s_sendmsg_rtn_b64 => {
                immediate = Some(low as u16)
            }
            _ => {}
        }
        let signature = op.signature();
        let sources = signature.sources.iter().zip(fields).map(|(&ty, code)| self.source(code, ty));
        Ok(Instruction::Scalar(Scalar {
            op,
            sources: sources.collect::<Result<_, _>>()?,
            result: signature.result.map(|ty| Operand::new(Place::Sgpr(register as u8), ty)),
            immediate,
        }))
    }
}
