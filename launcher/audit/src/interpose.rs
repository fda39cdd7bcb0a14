//! Putting hooks in the place of some of a library's functions, as it is loaded.
//!
//! The loader's own way, `la_symbind`, misses callers built with `-fno-plt`. So the library's symbol
//! table is changed in memory, before anything has been bound to it.

use std::borrow::Cow;
use std::error::Error;
use std::ffi::{CStr, c_char};
use std::fs::File;

use goblin::elf::Elf;
use goblin::elf::program_header::{PF_W, PF_X, PT_LOAD};
use goblin::elf64::sym::Sym;

const PAGE: usize = 4096;

/// The start of the loader's `link_map`.
#[repr(C)]
pub struct Loaded {
    base: usize,
    path: *const c_char,
}

impl Loaded {
    /// # Safety
    /// The loader must have made this record.
    pub unsafe fn path(&self) -> Cow<'_, str> {
        // SAFETY: the loader's record has a C string.
        unsafe { CStr::from_ptr(self.path) }.to_string_lossy()
    }
}

/// # Safety
/// The loader must have just mapped `library`.
pub unsafe fn hook(library: &Loaded) {
    // SAFETY: the caller's promise.
    let path = unsafe { library.path() };
    let file = path.rsplit('/').next().unwrap_or_default();
    crate::missing::note_load(file);
    host::app_profiles::warning_on_load(file.as_ref()).into_iter().for_each(host::log::warning);
    if !nvrtc_hooks::has_hooks(file) {
        return;
    }
    // SAFETY: the caller's promise.
    let patched = ffi::guard("hooking it", || unsafe { patch(&path, library.base) });
    if let Err(error) = patched.unwrap_or_else(|panicked| Err(panicked.to_string().into())) {
        host::log::warning(format_args!("{path} will give cubins, which cannot run here: {error}"));
    }
}

/// # Safety
/// The file must be mapped at `base`, and not yet in use.
unsafe fn patch(path: &str, base: usize) -> Result<(), Box<dyn Error>> {
    // SAFETY: the loader has mapped the same file, on the same trust.
    let file = unsafe { memmap2::Mmap::map(&File::open(path)?) }?;
    let elf = Elf::parse(&file)?;
    let defined =
        elf.dynsyms.iter().enumerate().filter(|(_, it)| it.is_function() && it.st_shndx != 0);
    let (indices, functions): (Vec<_>, Vec<_>) = defined
        .filter_map(|(index, symbol)| {
            Some((index, (elf.dynstrtab.get_at(symbol.st_name)?, base + symbol.st_value as usize)))
        })
        .unzip();
    // SAFETY: the addresses come from the file's own symbols, and the file is mapped at `base`.
    let hooks = unsafe { nvrtc_hooks::hooks(path, &functions) };
    let hooks = hooks.ok_or("the process has too many copies of it")?;

    let offset = elf.dynamic.as_ref().ok_or("it has no symbols")?.info.symtab;
    let mut segments = elf.program_headers.iter().filter(|it| it.p_type == PT_LOAD);
    let segment =
        segments.find(|it| it.file_range().contains(&offset)).ok_or("it has no symbols")?;
    let table = base + segment.p_vaddr as usize + (offset - segment.p_offset as usize);
    let (start, end) = (table / PAGE * PAGE, table + elf.dynsyms.len() * size_of::<Sym>());
    let flag = |theirs, ours| if segment.p_flags & theirs != 0 { ours } else { 0 };
    // SAFETY: the pages are those of the symbol table, which nothing reads while the loader waits.
    unsafe {
        let protect =
            |access| match libc::mprotect(start as *mut _, end - start, libc::PROT_READ | access) {
                0 => Ok(()),
                _ => Err(std::io::Error::last_os_error()),
            };
        protect(libc::PROT_WRITE)?;
        for (index, hook) in indices.into_iter().zip(hooks).filter_map(|it| Some((it.0, it.1?))) {
            (*(table as *mut Sym).add(index)).st_value = hook.wrapping_sub(base) as u64;
        }
        Ok(protect(flag(PF_W, libc::PROT_WRITE) | flag(PF_X, libc::PROT_EXEC))?)
    }
}
