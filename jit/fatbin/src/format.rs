//! Telling images apart by their first bytes.

use goblin::elf::Elf;
use goblin::elf::header::{EI_ABIVERSION, ELFMAG};

use crate::Architecture;
use crate::layout::{MAGIC, WRAPPER_MAGIC};

/// The bytes that [`elf_size`] needs.
pub const ELF_HEADER_SIZE: usize = goblin::elf64::header::SIZEOF_EHDR;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// The runtime's record that points to a fatbin. It has a meaning only in memory.
    Wrapper,
    Fatbin,
    /// A cubin, or a host object, library or program.
    Elf,
    /// A PE file or an archive.
    Host,
    /// Anything else is taken for PTX.
    Text,
}

impl Format {
    /// Looks at four bytes at most.
    pub fn of(bytes: &[u8]) -> Self {
        let magics: [(&[u8], Self); 5] = [
            (&WRAPPER_MAGIC, Self::Wrapper),
            (&MAGIC, Self::Fatbin),
            (ELFMAG, Self::Elf),
            (&goblin::archive::MAGIC[..4], Self::Host),
            (b"MZ", Self::Host),
        ];
        magics.iter().find(|(magic, _)| bytes.starts_with(magic)).map_or(Self::Text, |row| row.1)
    }
}

/// The size of an ELF file whose header tables come last, as they do in cubins and objects.
pub fn elf_size(header: &[u8]) -> Option<usize> {
    let header = Elf::parse_header(header).ok()?;
    let end =
        |offset: u64, count: u16, size: u16| offset.checked_add(u64::from(count) * u64::from(size));
    let sections = end(header.e_shoff, header.e_shnum, header.e_shentsize)?;
    let segments = end(header.e_phoff, header.e_phnum, header.e_phentsize)?;
    isize::try_from(sections.max(segments)).ok().map(|size| size as usize)
}

/// The architecture of a cubin, or `None` for any other file.
pub fn cubin_architecture(bytes: &[u8]) -> Option<Architecture> {
    const EM_CUDA: u16 = 190;
    let header = Elf::parse_header(bytes).ok().filter(|header| header.e_machine == EM_CUDA)?;
    // Version 8 of the CUDA ELF ABI moved the number up a byte.
    let shift = if header.e_ident[EI_ABIVERSION] >= 8 { 8 } else { 0 };
    Some(Architecture { number: header.e_flags >> shift & 0xff, suffix: None })
}

/// The PTX that `ptxas -lineinfo` or `-g` keeps in a cubin for debuggers. A linked cubin has a
/// section for only some of its modules, under other names, which is not enough to run it.
pub fn debug_ptx(cubin: &[u8]) -> Option<Vec<u8>> {
    let elf = Elf::parse(cubin).ok()?;
    let mut sections = elf.section_headers.iter();
    let section =
        sections.find(|it| elf.shdr_strtab.get_at(it.sh_name) == Some(".nv_debug_ptx_txt"))?;
    // Each line ends with a NUL.
    let lines = cubin.get(section.file_range()?)?;
    Some(lines.iter().map(|&byte| if byte == 0 { b'\n' } else { byte }).collect())
}

/// The names of a cubin's kernels, from its symbol table.
pub fn kernel_names(cubin: &[u8]) -> Option<Vec<String>> {
    const STO_CUDA_ENTRY: u8 = 0x10;
    let elf = Elf::parse(cubin).ok()?;
    let kernels =
        elf.syms.iter().filter(|it| it.is_function() && it.st_other & STO_CUDA_ENTRY != 0);
    kernels.map(|symbol| elf.strtab.get_at(symbol.st_name).map(str::to_owned)).collect()
}
