//! Where each field sits. Integers are little-endian.

use crate::Error;

#[derive(Clone, Copy)]
pub struct Field {
    name: &'static str,
    offset: usize,
    size: usize,
}

pub const fn field(name: &'static str, offset: usize, size: usize) -> Field {
    Field { name, offset, size }
}

impl Field {
    pub fn read(self, bytes: &[u8]) -> Result<u64, Error> {
        let bytes = slice(bytes, self.offset as u64, self.size as u64, self.name)?;
        Ok(bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    pub fn write(self, bytes: &mut [u8], value: u64) {
        bytes[self.offset..][..self.size].copy_from_slice(&value.to_le_bytes()[..self.size]);
    }
}

pub fn slice<'a>(
    bytes: &'a [u8],
    offset: u64,
    size: u64,
    what: &'static str,
) -> Result<&'a [u8], Error> {
    let checked = || bytes.get(offset.try_into().ok()?..)?.get(..size.try_into().ok()?);
    checked().ok_or(Error::OutOfBounds(what))
}

pub const WRAPPER_MAGIC: [u8; 4] = 0x4662_43B1_u32.to_le_bytes();
pub const MAGIC: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();

/// The bytes that [`Fatbin::size`](crate::Fatbin::size) needs.
pub const HEADER_SIZE: usize = 16;

pub mod header {
    use super::{Field, field};

    pub const VERSION: Field = field("the version", 4, 2);
    pub const SIZE: Field = field("the header's size", 6, 2);
    pub const ENTRIES_SIZE: Field = field("the entries' size", 8, 8);
}

pub mod entry {
    use super::{Field, field};

    pub const MIN_SIZE: u64 = 64;
    pub const CURRENT_REVISION: u64 = 0x0101;
    pub const KIND: Field = field("an entry's kind", 0, 2);
    pub const REVISION: Field = field("an entry's revision", 2, 2);
    /// From the header to the payload. In a group's member, from the start of the group's contents.
    pub const PAYLOAD_OFFSET: Field = field("an entry's payload offset", 4, 4);
    pub const PAYLOAD_SIZE: Field = field("an entry's payload size", 8, 8);
    pub const COMPRESSED_SIZE: Field = field("an entry's compressed size", 16, 4);
    /// Locates a [`PAIR`]: the options' offset and length, or a group's member count and bytes.
    pub const PAIR_OFFSET: Field = field("an entry's option offset", 20, 4);
    pub const ISA_VERSION: Field = field("an entry's ISA version", 24, 4);
    pub const ARCHITECTURE: Field = field("an entry's architecture", 28, 4);
    pub const NAME_OFFSET: Field = field("an entry's name offset", 32, 4);
    pub const NAME_LENGTH: Field = field("an entry's name length", 36, 4);
    pub const FLAGS: Field = field("an entry's flags", 40, 8);
    pub const CONTENTS_SIZE: Field = field("an entry's decompressed size", 56, 8);
    pub const PAIR: [Field; 2] =
        [field("an entry's options", 0, 4), field("an entry's options", 4, 4)];
}

pub mod kind {
    pub const PTX: u64 = 1;
    pub const CUBIN: u64 = 2;
    pub const LINK_TIME_IR: u64 = 8;
    pub const GROUP: u64 = 0x100;
}

pub mod flag {
    pub const ADDRESS_64: u64 = 0x1;
    pub const LZ4: u64 = 0x2000;
    pub const ZSTD: u64 = 0x8000;
    pub const ARCH_SPECIFIC: u64 = 0x10_0000;
    pub const FAMILY_SPECIFIC: u64 = 0x20_0000;
}
