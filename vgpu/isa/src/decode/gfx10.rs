//! The encodings of RDNA1 and RDNA2.

use super::memory::{BufferFields, CacheBits, FlatFields, ImageFields, segment};
use super::{Decoded, Error, Reader};
use crate::{Policy, Scope, Segment, sgpr};

pub fn decode(reader: &mut Reader) -> Decoded {
    match reader.field(31, 26) {
        0b00_0000..=0b01_1111 => reader.short_vector(),
        0b10_0000..=0b10_1111 => reader.scalar(),
        0b11_0011 if reader.field(25, 24) == 0 => reader.words(2)?.packed_vector(),
        0b11_0101 => {
            let fields = reader.words(2)?.long_fields();
            reader.long_vector(fields)
        }
        0b11_0110 => {
            let code = reader.field(25, 18);
            reader.words(2)?.ds(code, 17)
        }
        0b11_0111 => flat(reader.words(2)?),
        0b11_1000 => buffer(reader.words(2)?),
        0b11_1100 => image(reader.words(2)?),
        0b11_1101 => scalar_memory(reader.words(2)?),
        _ => Err(Error::Unknown),
    }
}

/// `glc` goes past the compute unit's cache, and `dlc` past the shader array's.
fn cache([glc, slc, dlc]: [bool; 3]) -> CacheBits {
    let scope = match (glc, dlc) {
        (false, _) => Scope::ComputeUnit,
        (true, false) => Scope::Engine,
        (true, true) => Scope::Device,
    };
    CacheBits::named([glc, slc, dlc], scope)
}

fn scalar_memory(reader: &Reader) -> Decoded {
    let policy = cache([reader.flag(16), false, reader.flag(14)]).load;
    let (register, offset) = (reader.sgpr(reader.byte(63, 57)), reader.signed_field(52, 32));
    reader.scalar_memory(reader.field(25, 18), register, offset, policy)
}

fn flat(reader: &Reader) -> Decoded {
    reader.refuse(&[(13, "a load into LDS")])?;
    let (segment, scalar_code) = (segment(reader.field(15, 14))?, reader.byte(54, 48));
    // Scratch takes one register at most, and none with this field's second code for none.
    let has_vector_address = segment != Segment::Scratch || reader.sgpr(scalar_code) == sgpr::NULL;
    reader.flat(FlatFields {
        code: reader.field(24, 18),
        segment,
        result: reader.byte(63, 56),
        data: reader.byte(47, 40),
        vector_address: has_vector_address.then(|| reader.byte(39, 32)),
        scalar_address: reader.scalar_address(scalar_code),
        offset: match segment {
            Segment::Flat => reader.field(10, 0) as i32,
            Segment::Scratch | Segment::Global => reader.signed_field(11, 0),
        },
        cache: cache([16, 17, 12].map(|bit| reader.flag(bit))),
    })
}

fn buffer(reader: &mut Reader) -> Decoded {
    let code = reader.field(25, 18);
    if let Some(instruction) = reader.cache_control(code, Policy::default()) {
        return Ok(instruction);
    }
    reader.refuse(&[(16, "a load into LDS"), (55, "tfe")])?;
    reader.buffer(BufferFields {
        code,
        data: reader.byte(47, 40),
        address: reader.byte(39, 32),
        indexed: reader.flag(13),
        has_vector_offset: reader.flag(12),
        descriptor: reader.byte(52, 48) * 4,
        scalar_offset: reader.field(63, 56),
        offset: reader.field(11, 0),
        cache: cache([14, 54, 15].map(|bit| reader.flag(bit))),
    })
}

fn image(reader: &mut Reader) -> Decoded {
    reader.refuse(&[(15, "r128"), (16, "tfe"), (17, "lwe")])?;
    let mut address = vec![reader.byte(39, 32)];
    for _ in 0..reader.field(2, 1) {
        address.extend(reader.extend()?.to_le_bytes());
    }
    reader.image(ImageFields {
        code: reader.field(0, 0) << 7 | reader.field(24, 18),
        dimension: reader.field(5, 3),
        data: reader.byte(47, 40),
        address,
        short: reader.flag(62),
        descriptor: reader.byte(52, 48) * 4,
        sampler: reader.byte(57, 53) * 4,
        channel_mask: reader.byte(11, 8),
        unnormalized: reader.flag(12),
        packed: reader.flag(63),
        cache: cache([13, 25, 7].map(|bit| reader.flag(bit))),
    })
}
