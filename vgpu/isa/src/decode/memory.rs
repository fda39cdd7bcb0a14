//! SMEM, DS, FLAT, MUBUF and MIMG.

use super::{Error, Reader};
use crate::Half;
use crate::table::memory::{DS, IMAGE, VECTOR_MEMORY, find};
use crate::{
    Access, Atomic, Buffer, BufferOp, Cache, Dimension, Direction, Ds, DsOp, Flat, Image, ImageOp,
    Instruction, Level, Policy, Registers, ScalarLoad, Segment, Type, sgpr,
};

impl Reader<'_> {
    /// `count` vector registers from the byte at bit `low`; none if the count is zero.
    fn vgprs(&self, low: usize, count: u8) -> Option<Registers> {
        (count > 0).then(|| Registers::vector(self.byte(low + 7, low), count))
    }

    fn policy(&self, slc: Option<usize>) -> Policy {
        Policy {
            glc: self.flag(14),
            dlc: self.flag(13),
            slc: slc.is_some_and(|bit| self.flag(bit)),
        }
    }

    pub(super) fn scalar_memory(&mut self) -> Result<Instruction, Error> {
        let (dwords, base_registers) = match self.field(25, 18) {
            op @ 0..=4 => (1 << op, 2),
            op @ 8..=12 => (1 << (op - 8), 4),
            32 => return Ok(Instruction::Invalidate(Cache::Scalar1)),
            33 => return Ok(Instruction::Invalidate(Cache::Scalar)),
            _ => return Err(Error::Unknown),
        };
        if self.byte(5, 0) * 2 == sgpr::NULL {
            return Err(Error::Operand);
        }
        Ok(Instruction::ScalarLoad(ScalarLoad {
            result: Registers::scalar(self.byte(12, 6), dwords),
            base: Registers::scalar(self.byte(5, 0) * 2, base_registers),
            offset_register: self.byte(63, 57),
            offset: self.signed_field(52, 32),
            policy: self.policy(None),
        }))
    }

    pub(super) fn ds(&mut self) -> Result<Instruction, Error> {
        let (name, op) = find(DS, self.field(25, 18)).ok_or(Error::Unknown)?;
        if self.flag(17) {
            return Err(Error::Unsupported("the global data share"));
        }
        // How many values come back, how many go out, and the registers in each.
        let (results, operands, width) = match op {
            DsOp::Single(access) | DsOp::ByLane(access) | DsOp::Returning(access) => {
                let (results, operands) = values(access, matches!(op, DsOp::Returning(_)));
                (results, operands, access.registers())
            }
            DsOp::Pair(access, _) => {
                let (results, operands) = values(access, true);
                (2 * results, 2 * operands, access.registers())
            }
            DsOp::Permute | DsOp::BackwardPermute => (1, 1, 1),
            DsOp::Swizzle | DsOp::Append | DsOp::Consume => (1, 0, 1),
            DsOp::Nop => (0, 0, 0),
        };
        let addressed = !matches!(op, DsOp::ByLane(_) | DsOp::Append | DsOp::Consume | DsOp::Nop);
        Ok(Instruction::Ds(Ds {
            name,
            op,
            result: self.vgprs(56, results * width),
            address: self.vgprs(32, addressed.into()),
            data: [
                self.vgprs(40, width * u8::from(operands > 0)),
                self.vgprs(48, width * u8::from(operands > 1)),
            ],
            offset: self.field(15, 0) as u16,
        }))
    }

    pub(super) fn flat(&mut self) -> Result<Instruction, Error> {
        let (name, access) = find(VECTOR_MEMORY, self.field(24, 18)).ok_or(Error::Unknown)?;
        let base = Some(self.byte(54, 48))
            .filter(|&number| number != sgpr::NULL && number != sgpr::EXEC_HI);
        let atomic = matches!(access.direction, Direction::Atomic(_));
        let (segment, vector_registers, scalar_address) = match self.field(17, 16) {
            0 if access.direction != Direction::Atomic(Atomic::ClampedSub) => {
                (Segment::Flat, 2, None)
            }
            1 if !atomic => {
                (Segment::Scratch, self.byte(55, 55), base.map(|first| Registers::scalar(first, 1)))
            }
            2 => (
                Segment::Global,
                if base.is_some() { 1 } else { 2 },
                base.map(|first| Registers::scalar(first, 2)),
            ),
            _ => return Err(Error::Unknown),
        };
        let policy = self.policy(Some(15));
        let (results, operands) = values(access, policy.glc);
        Ok(Instruction::Flat(Flat {
            name,
            segment,
            access,
            result: self.vgprs(56, results * access.registers()),
            data: self.vgprs(40, operands * access.registers()),
            vector_address: self.vgprs(32, vector_registers),
            scalar_address,
            offset: if segment == Segment::Flat {
                self.field(11, 0) as i32
            } else {
                self.signed_field(12, 0)
            },
            policy,
        }))
    }

    pub(super) fn buffer(&mut self) -> Result<Instruction, Error> {
        let policy = self.policy(Some(12));
        let (op, results, operands) = match self.field(25, 18) {
            43 => return Ok(Instruction::Invalidate(Cache::Vector0)),
            44 => return Ok(Instruction::Invalidate(Cache::Vector1)),
            code @ 0..=15 => {
                let (store, components, packed) =
                    (code & 4 != 0, code as u8 % 4 + 1, code & 8 != 0);
                let registers = if packed { components.div_ceil(2) } else { components };
                let op = BufferOp::Formatted { store, components, packed };
                if store { (op, 0, registers) } else { (op, registers, 0) }
            }
            code => {
                let (name, access) = find(VECTOR_MEMORY, code).ok_or(Error::Unknown)?;
                let (results, operands) = values(access, policy.glc);
                (
                    BufferOp::Untyped(name, access),
                    results * access.registers(),
                    operands * access.registers(),
                )
            }
        };
        if self.flag(53) {
            return Err(Error::Unsupported("tfe"));
        }
        let (address, indexed) = (self.byte(39, 32), self.flag(55));
        let offset_register = address.checked_add(indexed.into()).ok_or(Error::Operand);
        let scalar_offset = self.source(self.field(63, 56), Type::B32)?;
        if self.has_literal {
            return Err(Error::Operand);
        }
        Ok(Instruction::Buffer(Buffer {
            op,
            result: self.vgprs(40, results),
            data: self.vgprs(40, operands),
            index: indexed.then_some(address),
            vector_offset: self.flag(54).then_some(offset_register).transpose()?,
            descriptor: Registers::scalar(self.byte(52, 48) * 4, 4),
            scalar_offset,
            offset: self.field(11, 0),
            policy,
        }))
    }

    pub(super) fn image(&mut self) -> Result<Instruction, Error> {
        use Dimension::*;
        let (name, (op, level)) = find(IMAGE, self.field(25, 18)).ok_or(Error::Unknown)?;
        for (bit, name) in [(15, "r128"), (53, "tfe"), (54, "lwe")] {
            if self.flag(bit) {
                return Err(Error::Unsupported(name));
            }
        }
        let dimensions = [One, Two, Three, Cube, OneArray, TwoArray];
        let dimension = *dimensions
            .get(self.field(4, 2) as usize)
            .ok_or(Error::Unsupported("multisampling"))?;
        let (short, mut parts, mut count) = (self.flag(16), Vec::new(), 0);
        // Parts of 16 bits go two to a register, but each group of them starts a new one.
        let mut group = |length: usize, short: bool| {
            parts.extend((0..length).map(|index| match short {
                true => (count + index / 2, [Half::Low, Half::High][index % 2]),
                false => (count + index, Half::Whole),
            }));
            count += if short { length.div_ceil(2) } else { length };
        };
        if level == Level::Gradients {
            (0..2).for_each(|_direction| group(dimension.axes(), name.ends_with("_g16")));
        }
        let coordinates = if op == ImageOp::Size { 0 } else { dimension.coordinates() };
        group(coordinates + usize::from(level == Level::Explicit), short);
        let scattered = self.flag(0);
        let mut address = vec![self.byte(39, 32)];
        if scattered {
            address.extend(self.extend()?.to_le_bytes());
        }
        // The last listed register starts a run that holds the rest.
        while address.len() < count {
            address.push(address[address.len() - 1].checked_add(1).ok_or(Error::Operand)?);
        }
        address.truncate(count);
        let parts = parts.into_iter().map(|(index, half)| (address[index], half)).collect();

        let (policy, channel_mask, packed) =
            (self.policy(Some(12)), self.byte(11, 8), self.flag(17));
        let components = if op == ImageOp::Gather { 4 } else { channel_mask.count_ones() as u8 };
        let registers = if packed { components.div_ceil(2) } else { components };
        let (results, operands) = match op {
            ImageOp::Store => (0, registers),
            ImageOp::Atomic(atomic) => {
                (u8::from(policy.glc) * registers / atomic.operands(), registers)
            }
            ImageOp::Load | ImageOp::Size | ImageOp::Sample | ImageOp::Gather => (registers, 0),
        };
        let valid_mask = match op {
            ImageOp::Atomic(atomic) => {
                !packed
                    && [1, 2]
                        .map(|width| (1 << (width * atomic.operands())) - 1)
                        .contains(&channel_mask)
            }
            ImageOp::Gather => channel_mask.is_power_of_two(),
            _ => channel_mask != 0,
        };
        if !valid_mask {
            return Err(Error::Operand);
        }
        let sampled = matches!(op, ImageOp::Sample | ImageOp::Gather);
        Ok(Instruction::Image(Image {
            name,
            op,
            level,
            dimension,
            result: self.vgprs(40, results),
            data: self.vgprs(40, operands),
            address,
            parts,
            short,
            scattered,
            descriptor: Registers::scalar(self.byte(52, 48) * 4, 8),
            sampler: sampled.then(|| Registers::scalar(self.byte(62, 58) * 4, 4)),
            channel_mask,
            unnormalized: self.flag(7),
            packed,
            policy,
        }))
    }
}

/// How many values an access returns, and how many it takes.
fn values(access: Access, atomics_return: bool) -> (u8, u8) {
    match access.direction {
        Direction::Load { .. } => (1, 0),
        Direction::Store => (0, 1),
        Direction::Atomic(atomic) => (atomics_return.into(), atomic.operands()),
    }
}
