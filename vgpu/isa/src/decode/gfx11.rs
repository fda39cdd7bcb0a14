//! The encodings of RDNA3.

use super::memory::{BufferFields, CacheBits, FlatFields, ImageFields, segment};
use super::{Decoded, Error, Reader};
use crate::{Policy, Scope, Segment};

pub fn decode(reader: &mut Reader) -> Decoded {
    match reader.field(31, 26) {
        0b00_0000..=0b01_1111 => reader.short_vector(),
        0b10_0000..=0b10_1111 => reader.scalar(),
        0b11_0010 => reader.words(2)?.dual(),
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

fn cache(reader: &Reader, slc: bool) -> CacheBits {
    let glc = reader.flag(14);
    let scope = if glc { Scope::Device } else { Scope::ComputeUnit };
    CacheBits::named([glc, slc, reader.flag(13)], scope)
}

fn scalar_memory(reader: &Reader) -> Decoded {
    let (register, offset) = (reader.byte(63, 57), reader.signed_field(52, 32));
    reader.scalar_memory(reader.field(25, 18), register, offset, cache(reader, false).load)
}

fn flat(reader: &Reader) -> Decoded {
    let segment = segment(reader.field(17, 16))?;
    let has_vector_address = segment != Segment::Scratch || reader.flag(55);
    reader.flat(FlatFields {
        code: reader.field(24, 18),
        segment,
        result: reader.byte(63, 56),
        data: reader.byte(47, 40),
        vector_address: has_vector_address.then(|| reader.byte(39, 32)),
        scalar_address: reader.scalar_address(reader.byte(54, 48)),
        offset: match segment {
            Segment::Flat => reader.field(11, 0) as i32,
            Segment::Scratch | Segment::Global => reader.signed_field(12, 0),
        },
        cache: cache(reader, reader.flag(15)),
    })
}

fn buffer(reader: &mut Reader) -> Decoded {
    let code = reader.field(25, 18);
    if let Some(instruction) = reader.cache_control(code, Policy::default()) {
        return Ok(instruction);
    }
    reader.refuse(&[(53, "tfe")])?;
    reader.buffer(BufferFields {
        code,
        data: reader.byte(47, 40),
        address: reader.byte(39, 32),
        indexed: reader.flag(55),
        has_vector_offset: reader.flag(54),
        descriptor: reader.byte(52, 48) * 4,
        scalar_offset: reader.field(63, 56),
        offset: reader.field(11, 0),
        cache: cache(reader, reader.flag(12)),
    })
}

fn image(reader: &mut Reader) -> Decoded {
    reader.refuse(&[(15, "r128"), (53, "tfe"), (54, "lwe")])?;
    let mut address = vec![reader.byte(39, 32)];
    if reader.flag(0) {
        address.extend(reader.extend()?.to_le_bytes());
    }
    reader.image(ImageFields {
        code: reader.field(25, 18),
        dimension: reader.field(4, 2),
        data: reader.byte(47, 40),
        address,
        short: reader.flag(16),
        descriptor: reader.byte(52, 48) * 4,
        sampler: reader.byte(62, 58) * 4,
        channel_mask: reader.byte(11, 8),
        unnormalized: reader.flag(7),
        packed: reader.flag(17),
        cache: cache(reader, reader.flag(12)),
    })
}
