//! The CUDA functions that a binary imports and we lack. Our libraries are asked, so there is no
//! second list to keep.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString, c_char};
use std::path::Path;

use anyhow::Result;
use goblin::elf::{Elf, sym::STB_GLOBAL};
use goblin::pe::PE;
use libloading::Library;

use super::report::MissingFunction;
use crate::installation::{self, DRIVER};

/// Imports that begin like the driver's and belong to other libraries.
const NOT_THE_DRIVERS: [&str; 3] = ["cuFile", "cuObj", "cuDSS"];

pub struct Providers {
    driver: Library,
}

impl Providers {
    pub fn load() -> Result<Self> {
        // SAFETY: the library is our own, and does nothing until it is called.
        Ok(Self { driver: unsafe { Library::new(installation::file(DRIVER)?) }? })
    }

    pub fn replaces(&self, path: &Path) -> bool {
        path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("libcuda.so"))
    }

    pub fn missing(&self, binary: &[u8]) -> Vec<MissingFunction> {
        let lacking = |name: String| Some(MissingFunction { reason: self.refusal(&name)?, name });
        imports(binary).into_iter().filter_map(lacking).collect()
    }

    fn refusal(&self, name: &str) -> Option<String> {
        // The runtime's functions are thin over the driver's of the same name.
        if let Some(rest) = after_prefix(name, "cuda") {
            return ask(&self.driver, &format!("cu{rest}")).flatten();
        }
        after_prefix(name, "cu")
            .filter(|_| !NOT_THE_DRIVERS.iter().any(|it| name.starts_with(it)))?;
        ask(&self.driver, name).unwrap_or_else(|| Some("this zluda does not know it".to_owned()))
    }
}

/// NVIDIA's names go on with a capital.
fn after_prefix<'a>(name: &'a str, prefix: &str) -> Option<&'a str> {
    name.strip_prefix(prefix).filter(|rest| rest.starts_with(|c: char| c.is_ascii_uppercase()))
}

/// `None` if the library does not export the function, and else why it refuses it, if it does.
fn ask(library: &Library, function: &str) -> Option<Option<String>> {
    let function = CString::new(function).ok()?;
    // SAFETY: each of our libraries has this export, which returns null or a lasting C string.
    unsafe {
        library.get::<usize>(function.as_bytes_with_nul()).ok()?;
        let refusal =
            library.get::<unsafe extern "C" fn(*const c_char) -> *const c_char>(b"zludaRefusal");
        let reason = refusal.ok()?(function.as_ptr());
        Some((!reason.is_null()).then(|| {
            format!("not supported, because {}", CStr::from_ptr(reason).to_string_lossy())
        }))
    }
}

/// The symbols that a program, library, object or archive uses and does not define.
fn imports(binary: &[u8]) -> BTreeSet<String> {
    let (mut used, mut defined) = (BTreeSet::new(), BTreeSet::new());
    let members = match goblin::archive::Archive::parse(binary) {
        Ok(archive) => {
            let members = (0..).map_while(|index| archive.get_at(index));
            members.filter_map(|it| binary.get(it.offset as usize..)?.get(..it.size())).collect()
        }
        Err(_) => vec![binary],
    };
    for member in members {
        if let Ok(elf) = Elf::parse(member) {
            let (symbols, names) = match elf.dynsyms.is_empty() {
                true => (&elf.syms, &elf.strtab),
                false => (&elf.dynsyms, &elf.dynstrtab),
            };
            // A weak import may be missing.
            for symbol in symbols.iter().filter(|symbol| symbol.st_bind() == STB_GLOBAL) {
                let set = if symbol.st_shndx == 0 { &mut used } else { &mut defined };
                set.extend(names.get_at(symbol.st_name).map(str::to_owned));
            }
        } else if let Ok(pe) = PE::parse(member) {
            used.extend(pe.imports.iter().map(|import| import.name.to_string()));
        }
    }
    &used - &defined
}
