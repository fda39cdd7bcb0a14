//! The encodings of RDNA4.

use super::memory::{BufferFields, CacheBits, FlatFields, ImageFields, segment};
use super::vector::Fields;
use super::{Decoded, Error, Reader};
use crate::{Compare, Encoding, Instruction, Operation, Policy, Scope, Segment, Test, Type, sgpr};

pub fn decode(reader: &mut Reader) -> Decoded {
    match reader.field(31, 26) {
        0b00_0000..=0b01_1111 => reader.short_vector(),
        0b10_0000..=0b10_1111 => scalar(reader),
        0b11_0001 => buffer(reader.words(3)?),
        0b11_0010 => reader.words(2)?.dual(),
        0b11_0011 if reader.field(25, 24) == 0 => reader.words(2)?.packed_vector(),
        0b11_0100 => image(reader.words(3)?, false),
        0b11_0101 => long_vector(reader.words(2)?),
        0b11_0110 => {
            let code = reader.field(25, 18);
            reader.words(2)?.ds(code, 17)
        }
        0b11_1001 => image(reader.words(3)?, true),
        0b11_1011 => flat(reader.words(3)?),
        0b11_1101 => scalar_memory(reader.words(2)?),
        _ => Err(Error::Unknown),
    }
}

/// The scalar unit's floating-point instructions give what the vector unit's give, and so are those
/// operations.
fn scalar(reader: &mut Reader) -> Decoded {
    const CVT_HI_F32_F16: u32 = 0x16a;
    let code = reader.scalar_code();
    let compare = |ty| {
        let test = Test::Relation(code as u8 & 15);
        ("s_cmp", Operation::Compare(Compare { test, ty, signed: false, writes_exec: false }))
    };
    let op = match (code, reader.opcodes.find(|opcodes| opcodes.scalar_float, code)) {
        (0x241..=0x24e, _) => compare(Type::F32),
        (0x251..=0x25e, _) => compare(Type::F16),
        (_, Some((name, op))) => (name, Operation::Alu(op)),
        (_, None) => return reader.scalar(),
    };
    let sources = [reader.field(7, 0), reader.field(15, 8), 0];
    let fields = Fields { result: reader.field(22, 16), mask_result: sgpr::SCC, sources };
    let mut vector = reader.vector(op, Encoding::Scalar, fields)?;
    vector.sources[0].high = code == CVT_HI_F32_F16;
    Ok(Instruction::Vector(vector))
}

fn long_vector(reader: &mut Reader) -> Decoded {
    /// The transcendentals from and to a scalar register.
    const PSEUDO_SCALAR: std::ops::Range<u32> = 0x280..0x28a;
    let mut fields = reader.long_fields();
    if PSEUDO_SCALAR.contains(&reader.field(25, 16)) {
        fields.result = reader.field(7, 0);
        if reader.flag(40) {
            return Err(Error::Operand);
        }
    }
    reader.long_vector(fields)
}

/// From the `SCOPE` and `TH` fields.
fn cache(scope: u32, hint: u32) -> CacheBits {
    macro_rules! hints {
        ($prefix:literal: $($name:literal)*) => { ["", $(concat!("th:TH_", $prefix, "_", $name)),*] };
    }
    let mut loads = hints!("LOAD": "NT" "HT" "LU" "NT_RT" "RT_NT" "NT_HT" "RESERVED");
    let mut stores = hints!("STORE": "NT" "HT" "WB" "NT_RT" "RT_NT" "NT_HT" "NT_WB");
    let atomics = hints!(
        "ATOMIC": "RETURN" "NT" "NT_RETURN" "CASCADE_RT" "CASCADE_RETURN" "CASCADE_NT" "CASCADE_NT_RETURN"
    );
    let (scope, name) = [
        (Scope::ComputeUnit, ""),
        (Scope::Engine, "scope:SCOPE_SE"),
        (Scope::Device, "scope:SCOPE_DEV"),
        (Scope::System, "scope:SCOPE_SYS"),
    ][scope as usize];
    if scope == Scope::System {
        (loads[3], stores[3]) = ("th:TH_LOAD_BYPASS", "th:TH_STORE_BYPASS");
    }
    let [load, store, atomic] = [loads, stores, atomics]
        .map(|hints| Policy { scope, modifiers: [hints[hint as usize], name, ""] });
    CacheBits { load, store, atomic, returns: hint & 1 != 0 }
}

fn vector_cache(reader: &Reader) -> CacheBits {
    cache(reader.field(51, 50), reader.field(54, 52))
}

fn scalar_memory(reader: &Reader) -> Decoded {
    let policy = cache(reader.field(22, 21), reader.field(24, 23)).load;
    let (register, offset) = (reader.byte(63, 57), reader.signed_field(55, 32));
    reader.scalar_memory(reader.field(18, 13), register, offset, policy)
}

fn flat(reader: &Reader) -> Decoded {
    let (code, segment, cache) =
        (reader.field(21, 14), segment(reader.field(25, 24))?, vector_cache(reader));
    if segment == Segment::Global
        && let Some(instruction) = reader.cache_control(code, cache.load)
    {
        return Ok(instruction);
    }
    let has_vector_address = segment != Segment::Scratch || reader.flag(49);
    reader.flat(FlatFields {
        code,
        segment,
        result: reader.byte(39, 32),
        data: reader.byte(62, 55),
        vector_address: has_vector_address.then(|| reader.byte(71, 64)),
        scalar_address: reader.scalar_address(reader.byte(6, 0)),
        offset: reader.signed_field(95, 72),
        cache,
    })
}

fn buffer(reader: &mut Reader) -> Decoded {
    reader.refuse(&[(22, "tfe"), (95, "a negative buffer offset")])?;
    reader.buffer(BufferFields {
        code: reader.field(21, 14),
        data: reader.byte(39, 32),
        address: reader.byte(71, 64),
        indexed: reader.flag(63),
        has_vector_offset: reader.flag(62),
        descriptor: reader.byte(47, 41),
        scalar_offset: reader.field(6, 0),
        offset: reader.field(95, 72),
        cache: vector_cache(reader),
    })
}

/// VIMAGE, or with a sampler VSAMPLE.
fn image(reader: &Reader, has_sampler: bool) -> Decoded {
    let mut address = reader.word(2)?.to_le_bytes().to_vec();
    if has_sampler {
        reader.refuse(&[(4, "r128"), (3, "tfe"), (40, "lwe")])?;
    } else {
        reader.refuse(&[(4, "r128"), (55, "tfe")])?;
        address.push(reader.byte(63, 56));
    }
    let instruction = reader.image(ImageFields {
        code: reader.field(21, 14),
        dimension: reader.field(2, 0),
        data: reader.byte(39, 32),
        address,
        short: reader.flag(6),
        descriptor: reader.byte(47, 41),
        sampler: reader.byte(61, 55),
        channel_mask: reader.byte(25, 22),
        unnormalized: has_sampler && reader.flag(13),
        packed: reader.flag(5),
        cache: vector_cache(reader),
    })?;
    match &instruction {
        Instruction::Image(image) if image.sampler.is_some() != has_sampler => Err(Error::Unknown),
        _ => Ok(instruction),
    }
}
