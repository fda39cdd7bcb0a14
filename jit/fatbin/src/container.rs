//! Walking a fatbin's entries, and choosing among them.

use crate::layout::{HEADER_SIZE, MAGIC, entry, flag, header, kind, slice};
use crate::{Architecture, Compression, Entry, Error, Kind, Payload};

/// The most entries in a group, which has one for each architecture.
pub const MAX_MEMBERS: u64 = 256;

#[derive(Clone, Debug)]
pub struct Fatbin<'a> {
    /// In stored order, with each group replaced by its members.
    pub entries: Vec<Entry<'a>>,
}

impl<'a> Fatbin<'a> {
    /// The whole fatbin's size, from its first [`HEADER_SIZE`] bytes.
    pub fn size(bytes: &[u8]) -> Result<usize, Error> {
        if !bytes.starts_with(&MAGIC) {
            return Err(Error::NotFatbin);
        }
        match header::VERSION.read(bytes)? {
            1 => {}
            version => return Err(Error::Version(version as u16)),
        }
        let (head, entries) = (header::SIZE.read(bytes)?, header::ENTRIES_SIZE.read(bytes)?);
        let size = head.checked_add(entries).and_then(|size| isize::try_from(size).ok());
        let size = size.filter(|_| head >= HEADER_SIZE as u64);
        size.map(|size| size as usize).ok_or(Error::OutOfBounds("the fatbin's size"))
    }

    /// Reads the fatbin at the start of `bytes`. Nothing is decompressed.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let whole = slice(bytes, 0, Self::size(bytes)? as u64, "the fatbin's end")?;
        let mut rest = &whole[header::SIZE.read(bytes)? as usize..];
        let mut entries = Vec::new();
        while !rest.is_empty() {
            let offset = entry::PAYLOAD_OFFSET.read(rest)?;
            let head = slice(rest, 0, offset, "an entry's header")?;
            let stored =
                slice(rest, offset, entry::PAYLOAD_SIZE.read(head)?, "an entry's payload")?;
            let payload = read_payload(head, stored)?;
            match entry::KIND.read(head)? {
                kind::GROUP => read_group(head, &payload, &mut entries)?,
                _ => entries.push(read_entry(head, payload)?),
            }
            rest = &rest[head.len() + stored.len()..];
        }
        Ok(Self { entries })
    }

    /// The PTX to run on a device of this compute capability (86 for 8.6): that for the highest
    /// architecture not above it, which host code assumes, or else for the lowest above it.
    ///
    /// Several entries come back only when the fatbin holds different modules for one target.
    pub fn select_ptx(&self, capability: u32) -> Vec<&Entry<'a>> {
        let rank = |entry: &Entry| rank(entry, capability);
        let ptx = || self.entries.iter().filter(|entry| entry.kind == Kind::Ptx);
        let best = ptx().map(rank).min();
        let mut chosen: Vec<_> = ptx().filter(|entry| Some(rank(entry)) == best).collect();
        chosen.dedup_by(|a, b| a.payload == b.payload);
        chosen
    }

    /// The [PTX for debuggers](crate::debug_ptx) in the cubin that suits this compute capability best.
    pub fn debug_ptx(&self, capability: u32) -> Option<(Architecture, Vec<u8>)> {
        let cubins = self.entries.iter().filter(|entry| entry.kind == Kind::Cubin);
        let best = cubins.min_by_key(|entry| rank(entry, capability))?;
        Some((best.architecture, crate::debug_ptx(&best.contents().ok()?)?))
    }
}

/// The least is the best.
fn rank(entry: &Entry, capability: u32) -> impl Ord + Copy + use<> {
    let Architecture { number, suffix } = entry.architecture;
    (number > capability, number.abs_diff(capability), suffix, entry.isa_version)
}

/// Every fatbin in a file, with its offset. Libraries keep them in sections of many names, so
/// this goes by content, and reads ELF files, PE files and archives alike.
pub fn scan(bytes: &[u8]) -> impl Iterator<Item = (usize, Result<Fatbin<'_>, Error>)> {
    let signature = [MAGIC, [1, 0, HEADER_SIZE as u8, 0]].concat();
    let finder = memchr::memmem::Finder::new(&signature).into_owned();
    // Code that handles fatbins has the signature as a constant, but no entry after it.
    let has_entry = |start: &usize| {
        let first = bytes.get(start + HEADER_SIZE..).unwrap_or_default();
        entry::REVISION.read(first) == Ok(entry::CURRENT_REVISION)
    };
    let mut next = 0;
    std::iter::from_fn(move || {
        let start = finder.find_iter(&bytes[next..]).map(|offset| next + offset).find(has_entry)?;
        let fatbin = Fatbin::parse(&bytes[start..]);
        let size = fatbin.as_ref().ok().and_then(|_| Fatbin::size(&bytes[start..]).ok());
        next = start + size.unwrap_or(signature.len());
        Some((start, fatbin))
    })
}

fn read_payload<'a>(head: &[u8], stored: &'a [u8]) -> Result<Payload<'a>, Error> {
    let (flags, unpacked_size) = (entry::FLAGS.read(head)?, entry::CONTENTS_SIZE.read(head)?);
    let compression = match flags {
        _ if flags & flag::LZ4 != 0 => Compression::Lz4,
        _ if flags & flag::ZSTD != 0 => Compression::Zstd,
        _ => return Ok(Payload::uncompressed(stored)),
    };
    let stored =
        slice(stored, 0, entry::COMPRESSED_SIZE.read(head)?, "an entry's compressed size")?;
    Ok(Payload { stored: stored.into(), compression, unpacked_size, window: (0, unpacked_size) })
}

fn read_entry<'a>(head: &'a [u8], payload: Payload<'a>) -> Result<Entry<'a>, Error> {
    let kind = match entry::KIND.read(head)? {
        kind::PTX => Kind::Ptx,
        kind::CUBIN => Kind::Cubin,
        kind::LINK_TIME_IR => Kind::LinkTimeIr,
        other => Kind::Other(other as u16),
    };
    let flags = entry::FLAGS.read(head)?;
    let suffixes = [(flag::ARCH_SPECIFIC, 'a'), (flag::FAMILY_SPECIFIC, 'f')];
    let suffix = suffixes.iter().find(|(flag, _)| flags & flag != 0).map(|&(_, suffix)| suffix);
    let version = entry::ISA_VERSION.read(head)?;
    let name = slice(
        head,
        entry::NAME_OFFSET.read(head)?,
        entry::NAME_LENGTH.read(head)?,
        "an entry's name",
    )?;
    let (offset, length) = match entry::PAIR_OFFSET.read(head)? {
        0 => (0, 0),
        pair => read_pair(head, pair)?,
    };
    let options = slice(head, offset, length, "an entry's options")?;
    Ok(Entry {
        kind,
        architecture: Architecture { number: entry::ARCHITECTURE.read(head)? as u32, suffix },
        isa_version: ((version >> 16) as u16, version as u16),
        name: String::from_utf8_lossy(name),
        options: String::from_utf8_lossy(options),
        payload,
    })
}

fn read_pair(head: &[u8], offset: u64) -> Result<(u64, u64), Error> {
    let pair = slice(head, offset, 8, "an entry's options")?;
    Ok((entry::PAIR[0].read(pair)?, entry::PAIR[1].read(pair)?))
}

fn read_group<'a>(
    head: &'a [u8],
    payload: &Payload<'a>,
    entries: &mut Vec<Entry<'a>>,
) -> Result<(), Error> {
    let offset = entry::PAIR_OFFSET.read(head)?;
    let (count, size) = read_pair(head, offset)?;
    if count > MAX_MEMBERS {
        return Err(Error::TooManyMembers(count));
    }
    let mut rest = slice(head, offset + 8, size.saturating_sub(8), "a group's member list")?;
    for _ in 0..count {
        let member = slice(rest, 0, member_header_size(rest)?, "a group's member")?;
        let window = (entry::PAYLOAD_OFFSET.read(member)?, entry::PAYLOAD_SIZE.read(member)?);
        entries.push(read_entry(member, Payload { window, ..payload.clone() })?);
        rest = &rest[member.len()..];
    }
    Ok(())
}

/// A member's header does not state its size: it ends after its last string.
fn member_header_size(head: &[u8]) -> Result<u64, Error> {
    let name_end = entry::NAME_OFFSET.read(head)? + entry::NAME_LENGTH.read(head)?;
    let options_end = match entry::PAIR_OFFSET.read(head)? {
        0 => 0,
        offset => {
            read_pair(head, offset).map(|(start, length)| (start + length).max(offset + 7))?
        }
    };
    Ok((name_end.max(options_end) + 1).max(entry::MIN_SIZE).next_multiple_of(8))
}
