//! One image in a fatbin, and its decompression.

use std::borrow::Cow;
use std::fmt;

use crate::Error;
use crate::layout::slice;

/// The most that one entry may decompress to.
pub const MAX_CONTENTS: u64 = 512 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Ptx,
    /// NVIDIA machine code.
    Cubin,
    LinkTimeIr,
    Other(u16),
}

/// The `90a` of `sm_90a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Architecture {
    pub number: u32,
    /// `a` for features of this one architecture, `f` for those of its family.
    pub suffix: Option<char>,
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.number)?;
        self.suffix.map_or(Ok(()), |suffix| write!(f, "{suffix}"))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry<'a> {
    pub kind: Kind,
    pub architecture: Architecture,
    /// Major and minor.
    pub isa_version: (u16, u16),
    /// The source file's name, often empty.
    pub name: Cow<'a, str>,
    /// What nvcc would have passed to `ptxas`.
    pub options: Cow<'a, str>,
    pub payload: Payload<'a>,
}

impl Entry<'_> {
    /// Built with `-rdc=true`, so it may use symbols of other objects.
    pub fn is_relocatable(&self) -> bool {
        self.options.split_whitespace().any(|option| option == "--compile-only")
    }

    pub fn contents(&self) -> Result<Vec<u8>, Error> {
        self.payload.contents()
    }
}

/// The entry's name in nvcc's terms, such as `sm_90a` or `compute_80`.
impl fmt::Display for Entry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Kind::Ptx => write!(f, "compute_{}", self.architecture),
            Kind::Cubin => write!(f, "sm_{}", self.architecture),
            Kind::LinkTimeIr => write!(f, "lto_{}", self.architecture),
            Kind::Other(kind) => write!(f, "an image of kind {kind}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Compression {
    None,
    Lz4,
    Zstd,
}

/// An entry's bytes as stored. Its hash identifies the contents without decompressing them.
#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Payload<'a> {
    pub(crate) stored: Cow<'a, [u8]>,
    pub(crate) compression: Compression,
    pub(crate) unpacked_size: u64,
    /// The entry's offset and size in the unpacked bytes, which a group's members share.
    pub(crate) window: (u64, u64),
}

impl<'a> Payload<'a> {
    pub fn uncompressed(bytes: &'a [u8]) -> Self {
        let size = bytes.len() as u64;
        Self {
            stored: bytes.into(),
            compression: Compression::None,
            unpacked_size: size,
            window: (0, size),
        }
    }

    pub fn compression(&self) -> Compression {
        self.compression
    }

    pub fn stored(&self) -> &[u8] {
        &self.stored
    }

    /// The most memory that [`Self::contents`] needs.
    pub fn size(&self) -> u64 {
        self.unpacked_size.max(self.stored.len() as u64)
    }

    pub fn into_owned(self) -> Payload<'static> {
        let Self { stored, compression, unpacked_size, window } = self;
        Payload { stored: stored.into_owned().into(), compression, unpacked_size, window }
    }

    pub fn contents(&self) -> Result<Vec<u8>, Error> {
        let unpacked = self.unpack()?;
        let contents = slice(&unpacked, self.window.0, self.window.1, "a group's member")?;
        Ok(if contents.len() == unpacked.len() { unpacked.into_owned() } else { contents.to_vec() })
    }

    fn unpack(&self) -> Result<Cow<'_, [u8]>, Error> {
        if self.unpacked_size > MAX_CONTENTS {
            return Err(Error::TooLarge(self.unpacked_size));
        }
        let decompress: fn(&[u8], &mut [u8]) -> Result<usize, String> = match self.compression {
            Compression::None => return Ok(Cow::Borrowed(&self.stored)),
            Compression::Lz4 => {
                |from, to| lz4_flex::decompress_into(from, to).map_err(|e| e.to_string())
            }
            Compression::Zstd => {
                |from, to| zstd::bulk::decompress_to_buffer(from, to).map_err(|e| e.to_string())
            }
        };
        // Zeroed pages cost nothing until written, so a false size wastes no memory. But unlike
        // reserving, asking for them cannot fail without ending the process.
        let size = self.unpacked_size as usize;
        std::hint::black_box(&mut Vec::<u8>::new())
            .try_reserve_exact(size)
            .map_err(|_| Error::NoMemory(size))?;
        let mut bytes = vec![0; size];
        match decompress(&self.stored, &mut bytes).map_err(Error::Decompress)? {
            size if size == bytes.len() => Ok(bytes.into()),
            size => {
                Err(Error::Decompress(format!("{size} bytes where {} were promised", bytes.len())))
            }
        }
    }
}
