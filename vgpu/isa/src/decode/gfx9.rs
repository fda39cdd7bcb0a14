//! The encodings of GCN5, CDNA2 and CDNA3.

use super::memory::{BufferFields, CacheBits, FlatFields, ImageFields, segment};
use super::{Decoded, Error, Reader};
use crate::{
    Atomic, Buffer, Deferred, Direction, Ds, Encoding, File, Flat, Generation, Image, Instruction,
    Mfma, Operand, Operation, Place, Policy, Registers, Scope, Segment, VectorOp, sgpr,
};

/// In `SADDR`, says that there is no scalar address.
const OFF: u8 = 0x7f;

pub fn decode(reader: &mut Reader) -> Decoded {
    let instruction = match reader.field(31, 26) {
        0b00_0000..=0b01_1111 => alu(reader.short_vector()?),
        0b10_0000..=0b10_1111 => reader.scalar(),
        0b11_0000 => scalar_memory(reader.words(2)?),
        0b11_0100 if reader.field(25, 23) == 7 => packed(reader.words(2)?),
        0b11_0100 => {
            let fields = reader.words(2)?.long_fields();
            alu(reader.long_vector(fields)?)
        }
        0b11_0110 => {
            let code = reader.field(24, 17);
            let ds = reader.words(2)?.ds(code, 16)?;
            Ok(with_data_file(reader, ds, 25))
        }
        0b11_0111 => flat(reader.words(2)?),
        0b11_1000 => buffer(reader.words(2)?),
        0b11_1100 => image(reader.words(2)?),
        _ => Err(Error::Unknown),
    }?;
    let is_misaligned =
        |it: Registers| it.file != File::Scalar && it.count > 1 && it.first % 2 == 1;
    let mut named = instruction.reads().into_iter().chain(instruction.writes());
    if is_cdna(reader) && named.any(is_misaligned) || reader.has_literal && reader.length > 1 {
        return Err(Error::Operand);
    }
    Ok(instruction)
}

fn is_cdna(reader: &Reader) -> bool {
    reader.generation != Generation::Gfx9
}

/// The same number in the other vector file.
fn to_accumulator(operand: &mut Operand) {
    if let Place::Vgpr(number) = operand.place {
        operand.place = Place::Agpr(number);
    }
}

/// Adds what gfx9 does otherwise than later generations.
fn alu(mut instruction: Instruction) -> Decoded {
    use VectorOp::*;
    let Instruction::Vector(vector) = &mut instruction else { return Ok(instruction) };
    let Operation::Alu(op) = vector.op else { return Ok(instruction) };
    // Operations that are older than `op_sel` clear the half above a 16-bit result.
    let is_old = match vector.encoding {
        Encoding::Short | Encoding::Long { has_short_form: true } => true,
        _ => vector.name.contains("_legacy_"),
    };
    vector.clears_high = is_old && vector.result.is_some_and(|result| result.ty.is_short());
    if matches!(op, v_accvgpr_write_b32 | v_accvgpr_mov_b32) {
        vector.result.iter_mut().for_each(to_accumulator);
    }
    if matches!(op, v_accvgpr_read_b32 | v_accvgpr_mov_b32) {
        vector.sources.iter_mut().for_each(to_accumulator);
    }
    Ok(instruction)
}

fn packed(reader: &mut Reader) -> Decoded {
    match reader.opcode(|opcodes| opcodes.matrix, reader.field(22, 16)) {
        Ok((name, mfma)) => matrix(reader, name, mfma),
        Err(_) => alu(reader.packed_vector()?),
    }
}

fn matrix(reader: &mut Reader, name: &'static str, mfma: Mfma) -> Decoded {
    let encoding = Encoding::Matrix {
        cbsz: reader.byte(10, 8),
        abid: reader.byte(14, 11),
        blgp: reader.byte(63, 61),
    };
    let fields = reader.long_fields();
    let mut vector = reader.vector((name, Operation::Mfma(mfma)), encoding, fields)?;
    let is_vector = |operand: &Operand| matches!(operand.place, Place::Vgpr(_));
    let addend = &vector.sources[2];
    if !vector.sources[..2].iter().all(is_vector)
        || !is_vector(addend) && addend.constant().is_none()
    {
        return Err(Error::Operand);
    }
    let operands = vector.sources.iter_mut().chain(&mut vector.result);
    for (operand, bit) in operands.zip([59, 60, 15, 15]) {
        if reader.flag(bit) {
            to_accumulator(operand);
        }
    }
    Ok(Instruction::Vector(vector))
}

/// On CDNA, the bit `acc` moves a memory instruction's data to the accumulation registers.
fn with_data_file(reader: &Reader, mut instruction: Instruction, acc: usize) -> Instruction {
    let registers = match &mut instruction {
        _ if !is_cdna(reader) || !reader.flag(acc) => Vec::new(),
        Instruction::Ds(Ds { result, data: [first, second], .. }) => vec![result, first, second],
        Instruction::Flat(Flat { result, data, .. })
        | Instruction::Buffer(Buffer { result, data, .. })
        | Instruction::Image(Image { result, data, .. }) => vec![result, data],
        _ => Vec::new(),
    };
    registers.into_iter().flatten().for_each(|registers| registers.file = File::Accumulator);
    instruction
}

/// Until gfx942, `glc` goes past the compute unit's cache. There the same bits are named `sc0`, `nt`
/// and `sc1`, and two of them give the scope, in which a workgroup is a compute unit.
fn cache(reader: &Reader, bits: [usize; 3]) -> CacheBits {
    let [glc, slc, scc] = bits.map(|bit| reader.flag(bit));
    let (names, scope) = match (reader.generation, glc, scc) {
        (Generation::Gfx942, _, false) => (["sc0", "nt", "sc1"], Scope::ComputeUnit),
        (Generation::Gfx942, false, true) => (["sc0", "nt", "sc1"], Scope::Device),
        (Generation::Gfx942, true, true) => (["sc0", "nt", "sc1"], Scope::System),
        (_, false, _) => (["glc", "slc", "scc"], Scope::ComputeUnit),
        (_, true, _) => (["glc", "slc", "scc"], Scope::Device),
    };
    let set = [glc, slc, scc && is_cdna(reader)];
    let modifiers = [0, 1, 2].map(|index| if set[index] { names[index] } else { "" });
    let policy = Policy { scope, modifiers };
    CacheBits { load: policy, store: policy, atomic: policy, returns: glc }
}

fn scalar_memory(reader: &Reader) -> Decoded {
    let (glc, immediate, has_register) = (reader.flag(16), reader.flag(17), reader.flag(14));
    let scope = if glc { Scope::Device } else { Scope::ComputeUnit };
    let register = match (has_register, immediate) {
        (true, _) => reader.sgpr(reader.byte(63, 57)),
        (false, false) => reader.sgpr(reader.byte(38, 32)),
        (false, true) => sgpr::NULL,
    };
    let offset = if immediate { reader.signed_field(52, 32) } else { 0 };
    let policy = CacheBits::named([glc, false, false], scope).load;
    reader.scalar_memory(reader.field(25, 18), register, offset, policy)
}

fn flat(reader: &Reader) -> Decoded {
    let (segment, scalar_code) = (segment(reader.field(15, 14))?, reader.byte(54, 48));
    let has_vector_address = match segment {
        Segment::Scratch if reader.generation == Generation::Gfx942 => reader.flag(13),
        _ => {
            reader.refuse(&[(13, "a load into LDS")])?;
            segment != Segment::Scratch || scalar_code == OFF
        }
    };
    let instruction = reader.flat(FlatFields {
        code: reader.field(24, 18),
        segment,
        result: reader.byte(63, 56),
        data: reader.byte(47, 40),
        vector_address: has_vector_address.then(|| reader.byte(39, 32)),
        scalar_address: reader.scalar_address(scalar_code),
        offset: match segment {
            Segment::Flat => reader.field(11, 0) as i32,
            Segment::Scratch | Segment::Global => reader.signed_field(12, 0),
        },
        cache: cache(reader, [16, 17, 25]),
    })?;
    // gfx90a adds narrow floats only in the global segment.
    if let Instruction::Flat(Flat { access, segment: Segment::Flat, .. }) = instruction
        && let Direction::Atomic(Atomic::FloatAdd | Atomic::PackedAdd(_)) = access.direction
        && (access.bytes, reader.generation) == (4, Generation::Gfx90a)
    {
        return Err(Error::Unknown);
    }
    Ok(with_data_file(reader, instruction, 55))
}

fn buffer(reader: &mut Reader) -> Decoded {
    let (code, cache) = (reader.field(24, 18), cache(reader, [14, 17, 15]));
    let policy = match reader.generation {
        Generation::Gfx942 => cache.load,
        _ => Policy { scope: Scope::Device, ..Policy::default() },
    };
    if let Some(instruction) = reader.cache_control(code, policy) {
        return Ok(instruction);
    }
    reader.refuse(&[(16, "a load into LDS")])?;
    if !is_cdna(reader) {
        reader.refuse(&[(55, "tfe")])?;
    }
    let instruction = reader.buffer(BufferFields {
        code,
        data: reader.byte(47, 40),
        address: reader.byte(39, 32),
        indexed: reader.flag(13),
        has_vector_offset: reader.flag(12),
        descriptor: reader.byte(52, 48) * 4,
        scalar_offset: reader.field(63, 56),
        offset: reader.field(11, 0),
        cache,
    })?;
    Ok(with_data_file(reader, instruction, 55))
}

fn image(reader: &Reader) -> Decoded {
    reader.refuse(&[(17, "lwe")])?;
    if !is_cdna(reader) {
        reader.refuse(&[(16, "tfe")])?;
    }
    let form = |dimension| {
        let instruction = reader.image(ImageFields {
            code: reader.field(0, 0) << 7 | reader.field(24, 18),
            dimension,
            data: reader.byte(47, 40),
            address: vec![reader.byte(39, 32)],
            short: reader.flag(15),
            descriptor: reader.byte(52, 48) * 4,
            sampler: reader.byte(57, 53) * 4,
            channel_mask: reader.byte(11, 8),
            unnormalized: reader.flag(12),
            packed: reader.flag(63),
            cache: cache(reader, [13, 25, 7]),
        })?;
        match with_data_file(reader, instruction, 16) {
            Instruction::Image(image) => Ok(image),
            _ => Err(Error::Unknown),
        }
    };
    let deferred = Deferred { layered: reader.flag(14), forms: (0..6).flat_map(form).collect() };
    Ok(Instruction::Image(Image { deferred: Some(deferred), ..form(0)? }))
}
