//! Gives an environment's libraries a C++ runtime of their own.
//!
//! A C++ program has loaded the system's libstdc++ long before it loads ROCm. The loader keeps one
//! library per name, and conda-forge's HIP needs a newer one than most systems have. Under another
//! name, its own copy loads beside the program's.

use std::fs;
use std::mem::offset_of;
use std::path::Path;

use anyhow::Result;
use goblin::elf::Elf;
use goblin::elf64::sym::{STB_GNU_UNIQUE, STB_WEAK, Sym};

use crate::relocate::{replace, rewrite};

/// They have one length, so that nothing in a file moves.
const SHARED_NAME: &str = "libstdc++.so.6";
pub const PRIVATE_NAME: &str = "librocm++.so.6";

pub fn make_private(libraries: &Path) -> Result<()> {
    let [old, new] = [SHARED_NAME, PRIVATE_NAME].map(|name| format!("{name}\0"));
    for entry in fs::read_dir(libraries)? {
        let entry = entry?;
        if entry.file_type()?.is_file() && entry.file_name().to_string_lossy().contains(".so") {
            rewrite(&entry.path(), |bytes| replace(&bytes, old.as_bytes(), new.as_bytes()))?;
        }
    }
    rewrite(&libraries.join(SHARED_NAME).canonicalize()?, share_nothing)?;
    Ok(fs::rename(libraries.join(SHARED_NAME), libraries.join(PRIVATE_NAME))?)
}

/// The loader gives a whole process one copy of each "unique" symbol. Two runtimes that shared those
/// and nothing else would each use the other's numbers for their locales' parts.
fn share_nothing(mut library: Vec<u8>) -> Vec<u8> {
    let Ok(elf) = Elf::parse(&library) else { return library };
    let table = elf.dynamic.as_ref().map_or(0, |dynamic| dynamic.info.symtab);
    let unique = elf.dynsyms.iter().enumerate().filter(|(_, it)| it.st_bind() == STB_GNU_UNIQUE);
    let places: Vec<_> = unique.map(|(index, _)| table + index * size_of::<Sym>()).collect();
    for place in places {
        let info = &mut library[place + offset_of!(Sym, st_info)];
        *info = STB_WEAK << 4 | *info & 0xf;
    }
    library
}
