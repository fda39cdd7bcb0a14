//! Linux's dynamic loader, reached through the import table of Wine's own Linux half.

use std::ffi::{CStr, CString, c_char, c_int};
use std::sync::OnceLock;

use goblin::elf64::dynamic::{
    DT_JMPREL, DT_NULL, DT_PLTRELSZ, DT_RELA, DT_RELASZ, DT_STRTAB, DT_SYMTAB, Dyn,
};
use goblin::elf64::header::Header;
use goblin::elf64::program_header::{PT_DYNAMIC, ProgramHeader};
use goblin::elf64::reloc::{Rela, r_sym};
use goblin::elf64::sym::Sym;

use crate::call;

struct Loader {
    open: usize,
    symbol: usize,
    error: usize,
}

/// The address of a function that the loaded ELF file at `base` imports.
///
/// # Safety
/// `base` must be the start of a shared library that the loader has relocated.
unsafe fn import(base: usize, name: &CStr) -> Option<usize> {
    // SAFETY: the caller's promise makes each of these tables readable.
    unsafe {
        let header = &*(base as *const Header);
        let segments = (base + header.e_phoff as usize) as *const ProgramHeader;
        let segments = std::slice::from_raw_parts(segments, header.e_phnum.into());
        let dynamic = base + segments.iter().find(|it| it.p_type == PT_DYNAMIC)?.p_vaddr as usize;
        let value = |tag| {
            let entries = (0..).map(|index| &*(dynamic as *const Dyn).add(index));
            entries
                .take_while(|it| it.d_tag != DT_NULL)
                .find(|it| it.d_tag == tag)
                .map(|it| it.d_val as usize)
        };
        // glibc turns these offsets into addresses, and other loaders do not.
        let address = |tag| value(tag).map(|value| if value < base { base + value } else { value });
        let (symbols, names) = (address(DT_SYMTAB)? as *const Sym, address(DT_STRTAB)?);
        let table = |(start, size)| {
            Some(std::slice::from_raw_parts(
                address(start)? as *const Rela,
                value(size)? / size_of::<Rela>(),
            ))
        };
        let mut relocations = [(DT_JMPREL, DT_PLTRELSZ), (DT_RELA, DT_RELASZ)]
            .into_iter()
            .filter_map(table)
            .flatten();
        let slot = relocations.find(|it| {
            let offset = (*symbols.add(r_sym(it.r_info) as usize)).st_name as usize;
            CStr::from_ptr((names + offset) as *const c_char) == name
        })?;
        Some(*((base + slot.r_offset as usize) as *const usize))
    }
}

fn loader() -> Option<&'static Loader> {
    static LOADER: OnceLock<Option<Loader>> = OnceLock::new();
    let find = || {
        // Each of these variables points to code in ntdll.so, which follows its header with no gap.
        let variable = [c"__wine_unix_call_dispatcher", c"__wine_syscall_dispatcher"]
            .into_iter()
            .find_map(|name| crate::export(c"ntdll.dll", name))?;
        // SAFETY: the variable is a pointer, and every page from its target back to the header is mapped.
        unsafe {
            let mut pages = (0..=*(variable as *const usize) >> 12).rev().map(|page| page << 12);
            let base = pages.find(|&page| *(page as *const [u8; 4]) == *b"\x7fELF")?;
            let [open, symbol, error] =
                [c"dlopen", c"dlsym", c"dlerror"].map(|name| import(base, name));
            Some(Loader { open: open?, symbol: symbol?, error: error? })
        }
    };
    LOADER.get_or_init(find).as_ref()
}

/// A Linux library, loaded for good.
pub struct Library(usize);

impl Library {
    /// The error is a message for the user.
    ///
    /// # Safety
    /// Its initialisers run.
    pub unsafe fn open(path: &str) -> Result<Self, String> {
        const RTLD_NOW: c_int = 2;
        let loader = loader().ok_or("this DLL works only under Wine on Linux")?;
        let path = CString::new(path).map_err(|error| error.to_string())?;
        // SAFETY: these are the signatures of dlopen and dlerror.
        unsafe {
            match call!(loader.open, (path.as_ptr() => *const c_char, RTLD_NOW => c_int) -> usize) {
                0 => Err(CStr::from_ptr(call!(loader.error, () -> *const c_char))
                    .to_string_lossy()
                    .into()),
                handle => Ok(Self(handle)),
            }
        }
    }

    pub fn symbol(&self, name: &str) -> Option<usize> {
        let name = CString::new(name).ok()?;
        // SAFETY: this is the signature of dlsym.
        let address = unsafe {
            call!(loader()?.symbol, (self.0 => usize, name.as_ptr() => *const c_char) -> usize)
        };
        (address != 0).then_some(address)
    }
}
