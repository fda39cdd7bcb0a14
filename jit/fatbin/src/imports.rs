//! The symbols and libraries that a host file needs.

use std::collections::BTreeSet;

use goblin::elf::{Elf, sym::STB_GLOBAL};
use goblin::pe::PE;

/// What a program, library, object or archive uses and does not define.
#[derive(Default)]
pub struct Imports<'a> {
    pub functions: BTreeSet<String>,
    /// The libraries that it links with.
    pub files: BTreeSet<String>,
    /// Where it tells the loader to look for them. These may hold `$ORIGIN`.
    pub folders: Vec<String>,
    /// Its strings that may name one of NVIDIA's libraries, from the name's start.
    names: Vec<&'a [u8]>,
}

impl<'a> Imports<'a> {
    /// A file that cannot be read has none.
    pub fn of(binary: &'a [u8]) -> Self {
        let (mut imports, mut defined) = (Self::default(), Vec::new());
        let members = match goblin::archive::Archive::parse(binary) {
            Ok(archive) => {
                let members = (0..).map_while(|index| archive.get_at(index));
                members
                    .filter_map(|it| binary.get(it.offset as usize..)?.get(..it.size()))
                    .collect()
            }
            Err(_) => vec![binary],
        };
        let is_archive = members.len() > 1;
        for member in members {
            if let Ok(elf) = Elf::parse(member) {
                let (symbols, names) = match elf.dynsyms.is_empty() {
                    true => (&elf.syms, &elf.strtab),
                    false => (&elf.dynsyms, &elf.dynstrtab),
                };
                imports.files.extend(elf.libraries.iter().map(ToString::to_string));
                let folders = elf.rpaths.iter().chain(&elf.runpaths).flat_map(|it| it.split(':'));
                imports.folders.extend(folders.map(str::to_owned));
                // A weak import may be missing.
                for symbol in symbols.iter().filter(|symbol| symbol.st_bind() == STB_GLOBAL) {
                    if symbol.st_shndx == 0 {
                        imports.functions.extend(names.get_at(symbol.st_name).map(str::to_owned));
                    } else if is_archive {
                        defined.extend(names.get_at(symbol.st_name));
                    }
                }
                // Some links leave the strings in sections such as `.rodata.str1.1`.
                let constant = elf.section_headers.iter().filter(|it| {
                    elf.shdr_strtab.get_at(it.sh_name).is_some_and(|it| it.starts_with(".rodata"))
                });
                for bytes in constant.filter_map(|it| member.get(it.file_range()?)) {
                    imports.find_names(bytes, &["libcuda", "libnv"]);
                }
            } else if let Ok(pe) = PE::parse(member) {
                imports.files.extend(pe.libraries.iter().map(ToString::to_string));
                imports.functions.extend(pe.imports.iter().map(|import| import.name.to_string()));
                imports.find_names(member, &["cudart", "nv"]);
            }
        }
        for name in defined {
            imports.functions.remove(name);
        }
        imports
    }

    fn find_names(&mut self, bytes: &'a [u8], starts: &[&str]) {
        let places = starts.iter().flat_map(|start| memchr::memmem::find_iter(bytes, start));
        self.names.extend(places.map(|place| &bytes[place..]));
    }

    /// Whether it links with one of NVIDIA's libraries whose name begins so, or has the name for
    /// loading it later.
    pub fn may_load(&self, start: &str) -> bool {
        self.files.iter().any(|file| file.starts_with(start))
            || self.names.iter().any(|name| name.starts_with(start.as_bytes()))
    }
}
