//! The symbols that a host file needs.

use std::collections::BTreeSet;

use goblin::elf::{Elf, sym::STB_GLOBAL};
use goblin::pe::PE;

/// What a program, library, object or archive uses and does not define.
pub struct Imports {
    pub functions: BTreeSet<String>,
    /// The libraries that it links with.
    pub files: BTreeSet<String>,
}

impl Imports {
    /// A file that cannot be read has none.
    pub fn of(binary: &[u8]) -> Self {
        let [mut used, mut defined, mut files] = [const { BTreeSet::new() }; 3];
        let members = match goblin::archive::Archive::parse(binary) {
            Ok(archive) => {
                let members = (0..).map_while(|index| archive.get_at(index));
                members
                    .filter_map(|it| binary.get(it.offset as usize..)?.get(..it.size()))
                    .collect()
            }
            Err(_) => vec![binary],
        };
        for member in members {
            if let Ok(elf) = Elf::parse(member) {
                let (symbols, names) = match elf.dynsyms.is_empty() {
                    true => (&elf.syms, &elf.strtab),
                    false => (&elf.dynsyms, &elf.dynstrtab),
                };
                files.extend(elf.libraries.iter().map(ToString::to_string));
                // A weak import may be missing.
                for symbol in symbols.iter().filter(|symbol| symbol.st_bind() == STB_GLOBAL) {
                    let set = if symbol.st_shndx == 0 { &mut used } else { &mut defined };
                    set.extend(names.get_at(symbol.st_name).map(str::to_owned));
                }
            } else if let Ok(pe) = PE::parse(member) {
                files.extend(pe.libraries.iter().map(ToString::to_string));
                used.extend(pe.imports.iter().map(|import| import.name.to_string()));
            }
        }
        Self { functions: &used - &defined, files }
    }
}
