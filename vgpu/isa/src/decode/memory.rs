//! SMEM, DS, FLAT, MUBUF and MIMG, from the fields that a generation's decoder has found.

use super::{Decoded, Error, Reader};
use crate::{
    Atomic, Buffer, BufferOp, CacheControl, Dimension, Direction, Ds, DsOp, Flat, Generation, Half,
    Image, ImageOp, Instruction, Level, Operand, Place, Policy, Registers, Scalar, ScalarLoad,
    Scope, Segment, Type, sgpr,
};

/// The cache bits of an instruction. On gfx12 their meaning depends on what it does.
#[derive(Clone, Copy)]
pub(super) struct CacheBits {
    pub load: Policy,
    pub store: Policy,
    pub atomic: Policy,
    /// An atomic returns the old value.
    pub returns: bool,
}

impl CacheBits {
    /// For the generations that have these three. A load with them sees `scope`.
    pub fn named([glc, slc, dlc]: [bool; 3], scope: Scope) -> Self {
        let modifiers = [(glc, "glc"), (slc, "slc"), (dlc, "dlc")];
        let modifiers = modifiers.map(|(set, name)| if set { name } else { "" });
        let policy = Policy { scope, modifiers };
        Self { load: policy, store: policy, atomic: policy, returns: glc }
    }

    fn policy(self, direction: Direction) -> Policy {
        match direction {
            Direction::Load { .. } => self.load,
            Direction::Store => self.store,
            Direction::Atomic(_) => self.atomic,
        }
    }
}

pub(super) struct FlatFields {
    pub code: u32,
    pub segment: Segment,
    pub result: u8,
    pub data: u8,
    /// Only scratch can do without.
    pub vector_address: Option<u8>,
    pub scalar_address: Option<u8>,
    pub offset: i32,
    pub cache: CacheBits,
}

pub(super) struct BufferFields {
    pub code: u32,
    pub data: u8,
    pub address: u8,
    pub indexed: bool,
    pub has_vector_offset: bool,
    pub descriptor: u8,
    /// A source code.
    pub scalar_offset: u32,
    pub offset: u32,
    pub cache: CacheBits,
}

pub(super) struct ImageFields {
    pub code: u32,
    pub dimension: u32,
    pub data: u8,
    /// The last starts a run that holds the rest of the address.
    pub address: Vec<u8>,
    pub short: bool,
    pub descriptor: u8,
    pub sampler: u8,
    pub channel_mask: u8,
    pub unnormalized: bool,
    pub packed: bool,
    pub cache: CacheBits,
}

/// `count` vector registers; none if the count is zero.
fn vgprs(first: u8, count: u8) -> Option<Registers> {
    (count > 0).then(|| Registers::vector(first, count))
}

/// How many values an access returns, and how many it takes.
fn values(direction: Direction, atomics_return: bool) -> (u8, u8) {
    match direction {
        Direction::Load { .. } => (1, 0),
        Direction::Store => (0, 1),
        Direction::Atomic(atomic) => (atomics_return.into(), atomic.operands()),
    }
}

impl Reader<'_> {
    /// `code` is a number in the table of cache operations.
    pub(super) fn cache_control(&self, code: u32, policy: Policy) -> Option<Instruction> {
        let (name, cache) = self.opcodes.find(|opcodes| opcodes.cache, code)?;
        Some(Instruction::Cache(CacheControl { name, cache, policy }))
    }

    pub(super) fn scalar_memory(
        &self,
        code: u32,
        offset_register: u8,
        offset: i32,
        policy: Policy,
    ) -> Decoded {
        let (result, base) = (self.sgpr(self.byte(12, 6)), self.byte(5, 0) * 2);
        if let Some(instruction) = self.cache_control(0x100 + code, Policy::default()) {
            return Ok(instruction);
        }
        if let Ok((name, op)) = self.opcode(|opcodes| opcodes.scalar, 0x500 + code) {
            let result = op.signature().result.map(|ty| Operand::new(Place::Sgpr(result), ty));
            let clock = Scalar { name, op, result, sources: Vec::new(), immediate: None };
            return Ok(Instruction::Scalar(clock));
        }
        let (name, access) = self.opcode(|opcodes| opcodes.scalar_load, code)?;
        if base == sgpr::NULL {
            return Err(Error::Operand);
        }
        Ok(Instruction::ScalarLoad(ScalarLoad {
            name,
            access,
            result: Registers::scalar(result, access.registers()),
            base: Registers::scalar(base, if name.starts_with("s_buffer") { 4 } else { 2 }),
            offset_register,
            offset,
            policy,
        }))
    }

    pub(super) fn ds(&self, code: u32, gds_bit: usize) -> Decoded {
        let (name, op) = self.opcode(|opcodes| opcodes.ds, code)?;
        self.refuse(&[(gds_bit, "the global data share")])?;
        // How many values come back, how many go out, and the registers in each.
        let (results, operands, width) = match op {
            DsOp::Single(access) | DsOp::ByLane(access) | DsOp::Returning(access) => {
                let (results, operands) =
                    values(access.direction, matches!(op, DsOp::Returning(_)));
                (results, operands, access.registers())
            }
            DsOp::Pair(access, _) => {
                let (results, operands) = values(access.direction, true);
                (2 * results, 2 * operands, access.registers())
            }
            DsOp::Permute | DsOp::BackwardPermute => (1, 1, 1),
            DsOp::Swizzle | DsOp::Append | DsOp::Consume => (1, 0, 1),
            DsOp::Nop => (0, 0, 0),
        };
        let addressed = !matches!(op, DsOp::ByLane(_) | DsOp::Append | DsOp::Consume | DsOp::Nop);
        let mut data = [
            vgprs(self.byte(47, 40), width * u8::from(operands > 0)),
            vgprs(self.byte(55, 48), width * u8::from(operands > 1)),
        ];
        let compares = matches!(
            op,
            DsOp::Single(access) | DsOp::Returning(access) if matches!(
                access.direction,
                Direction::Atomic(Atomic::CompareSwap | Atomic::FloatCompareSwap)
            )
        );
        let reversed = compares && self.generation < Generation::Gfx11;
        if reversed {
            data.reverse();
        }
        Ok(Instruction::Ds(Ds {
            name,
            op,
            result: vgprs(self.byte(63, 56), results * width),
            address: vgprs(self.byte(39, 32), addressed.into()),
            data,
            reversed,
            offset: self.field(15, 0) as u16,
        }))
    }

    pub(super) fn flat(&self, fields: FlatFields) -> Decoded {
        let (name, access) = self.opcode(|opcodes| opcodes.access, fields.code)?;
        let scalar = |count| fields.scalar_address.map(|first| Registers::scalar(first, count));
        let (vector_registers, scalar_address) = match (fields.segment, access.direction) {
            (Segment::Scratch, Direction::Atomic(_)) => return Err(Error::Unknown),
            (Segment::Flat, Direction::Atomic(Atomic::ClampedSub))
                if self.generation < Generation::Gfx12 =>
            {
                return Err(Error::Unknown);
            }
            (Segment::Flat, _) => (2, None),
            (Segment::Scratch, _) => (1, scalar(1)),
            (Segment::Global, _) => (if scalar(2).is_some() { 1 } else { 2 }, scalar(2)),
        };
        let (results, operands) = values(access.direction, fields.cache.returns);
        Ok(Instruction::Flat(Flat {
            name,
            segment: fields.segment,
            access,
            result: vgprs(fields.result, results * access.registers()),
            data: vgprs(fields.data, operands * access.registers()),
            vector_address: fields.vector_address.and_then(|first| vgprs(first, vector_registers)),
            scalar_address,
            offset: fields.offset,
            policy: fields.cache.policy(access.direction),
        }))
    }

    pub(super) fn buffer(&mut self, fields: BufferFields) -> Decoded {
        let (name, op) = self.opcode(|opcodes| opcodes.format, fields.code).or_else(|_| {
            let (name, access) = self.opcode(|opcodes| opcodes.access, fields.code)?;
            Ok((name, BufferOp::Untyped(access)))
        })?;
        let (direction, width) = match op {
            BufferOp::Untyped(access) => (access.direction, access.registers()),
            BufferOp::Formatted { store, components, packed } => (
                if store { Direction::Store } else { Direction::Load { signed: false } },
                if packed { components.div_ceil(2) } else { components },
            ),
        };
        let (results, operands) = values(direction, fields.cache.returns);
        let offset_register =
            fields.address.checked_add(fields.indexed.into()).ok_or(Error::Operand);
        let scalar_offset = self.source(fields.scalar_offset, Type::B32)?;
        if self.has_literal {
            return Err(Error::Operand);
        }
        Ok(Instruction::Buffer(Buffer {
            name,
            op,
            result: vgprs(fields.data, results * width),
            data: vgprs(fields.data, operands * width),
            index: fields.indexed.then_some(fields.address),
            vector_offset: fields.has_vector_offset.then_some(offset_register).transpose()?,
            descriptor: Registers::scalar(fields.descriptor, 4),
            scalar_offset,
            offset: fields.offset,
            policy: fields.cache.policy(direction),
        }))
    }

    pub(super) fn image(&self, fields: ImageFields) -> Decoded {
        use Dimension::*;
        let ImageFields { mut address, short, channel_mask, packed, .. } = fields;
        let (name, (op, level)) = self.opcode(|opcodes| opcodes.image, fields.code)?;
        let dimensions = [One, Two, Three, Cube, OneArray, TwoArray];
        let dimension = *dimensions
            .get(fields.dimension as usize)
            .ok_or(Error::Unsupported("multisampling"))?;
        let (mut parts, mut count) = (Vec::new(), 0);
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
        let listed = address.len().min(count);
        while address.len() < count {
            address.push(address[address.len() - 1].checked_add(1).ok_or(Error::Operand)?);
        }
        address.truncate(count);
        let parts = parts.into_iter().map(|(index, half)| (address[index], half)).collect();

        let components = if op == ImageOp::Gather { 4 } else { channel_mask.count_ones() as u8 };
        let registers = if packed { components.div_ceil(2) } else { components };
        let (direction, results, operands) = match op {
            ImageOp::Store => (Direction::Store, 0, registers),
            ImageOp::Atomic(atomic) => (
                Direction::Atomic(atomic),
                u8::from(fields.cache.returns) * registers / atomic.operands(),
                registers,
            ),
            ImageOp::Load | ImageOp::Size | ImageOp::Sample | ImageOp::Gather => {
                (Direction::Load { signed: false }, registers, 0)
            }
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
            result: vgprs(fields.data, results),
            data: vgprs(fields.data, operands),
            address,
            parts,
            short,
            listed,
            deferred: None,
            descriptor: Registers::scalar(fields.descriptor, 8),
            sampler: sampled.then(|| Registers::scalar(fields.sampler, 4)),
            channel_mask,
            unnormalized: fields.unnormalized,
            packed,
            policy: fields.cache.policy(direction),
        }))
    }

    /// The register in a flat instruction's `SADDR` field, which has two codes for none.
    pub(super) fn scalar_address(&self, code: u8) -> Option<u8> {
        Some(self.sgpr(code)).filter(|&number| number != sgpr::NULL && number != sgpr::EXEC_HI)
    }
}

/// The segment that a flat instruction's `SEG` field names.
pub(super) fn segment(code: u32) -> Result<Segment, Error> {
    let segments = [Segment::Flat, Segment::Scratch, Segment::Global];
    segments.get(code as usize).copied().ok_or(Error::Unknown)
}
