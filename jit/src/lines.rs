//! Finds the PTX behind an address of machine code. No compile pays for that until a kernel faults.

use gimli::{DebugLine, DebugLineOffset, LittleEndian};
use goblin::elf::Elf;

/// Where a kernel has stopped.
pub struct Stop<'a> {
    /// All its machine code, and the instruction's offset in it.
    pub code: &'a [u8],
    pub offset: u64,
}

/// The line that `elf` gives the address, if `elf` has the very code that stopped.
pub(crate) fn line_at(elf: &[u8], stop: &Stop) -> Option<u32> {
    let parsed = Elf::parse(elf).ok()?;
    let section = |name| {
        let mut headers = parsed.section_headers.iter();
        let header = headers.find(|it| parsed.shdr_strtab.get_at(it.sh_name) == Some(name))?;
        Some((header.sh_addr, elf.get(header.file_range()?)?))
    };
    let (start, _) = section(".text").filter(|&(_, text)| text == stop.code)?;
    let address = start + stop.offset;
    let (_, tables) = section(".debug_line")?;
    let (mut offset, mut best) = (0, None);
    // Each part of the kernel has a table.
    while offset < tables.len() {
        let table = DebugLine::new(tables, LittleEndian);
        let program = table.program(DebugLineOffset(offset), 8, None, None).ok()?;
        let header = program.header();
        offset += usize::from(header.format().initial_length_size()) + header.unit_length();
        let mut rows = program.rows();
        while let Some((_, row)) = rows.next_row().ok()? {
            let is_nearer = best.is_none_or(|(nearest, _)| nearest <= row.address());
            if row.address() <= address && is_nearer && !row.end_sequence() {
                best = Some((row.address(), row.line()));
            }
        }
    }
    best?.1?.get().try_into().ok()
}
