//! comgr's C interface, and the numbers that differ between its versions.

use std::ffi::{c_char, c_void};
use std::path::Path;

use libloading::Library;

use crate::Error;

/// Every comgr object is a structure holding one `u64`.
pub type Handle = u64;
pub type Status = u32;

#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Kind {
    Source = 1,
    Log = 5,
    Bitcode = 6,
    Relocatable = 7,
    Executable = 8,
}

#[derive(Clone, Copy)]
pub enum Action {
    CompileToBitcode,
    LinkBitcode,
    Codegen,
    CodegenToAssembly,
    LinkExecutable,
    Assemble,
}

/// A constant's value in comgr 2 and in comgr 3.
pub type Renumbered = [u32; 2];

pub const LANGUAGE_LLVM_IR: Renumbered = [5, 4];

impl Action {
    pub fn describe(self) -> (&'static str, Renumbered) {
        match self {
            Self::CompileToBitcode => ("compiling to bitcode", [2, 2]),
            Self::LinkBitcode => ("reading LLVM IR", [4, 3]),
            Self::Codegen => ("generating code", [6, 4]),
            Self::CodegenToAssembly => ("generating assembly", [7, 5]),
            Self::LinkExecutable => ("linking", [9, 7]),
            Self::Assemble => ("assembling", [10, 8]),
        }
    }
}

/// Declares a table of C functions that return a status, with a checked method for each.
macro_rules! functions {
    ($table:ident, $prefix:literal: $($name:ident($($arg:ident: $ty:ty),*);)*) => {
        #[allow(non_snake_case)]
        pub struct $table {
            $($name: unsafe extern "C" fn($($ty),*) -> $crate::api::Status,)*
        }

        #[allow(non_snake_case)]
        impl $table {
            /// # Safety
            /// `library` must have these signatures and outlive the table.
            unsafe fn resolve(library: &libloading::Library) -> Result<Self, libloading::Error> {
                // SAFETY: the caller's promise.
                unsafe {
                    Ok(Self { $($name: *library.get(concat!($prefix, stringify!($name)).as_bytes())?,)* })
                }
            }

            $(pub unsafe fn $name(&self, $($arg: $ty),*) -> Result<(), $crate::Error> {
                // SAFETY: the caller keeps the C function's contract.
                match unsafe { (self.$name)($($arg),*) } {
                    0 => Ok(()),
                    status => Err($crate::Error::Call { call: concat!($prefix, stringify!($name)), status }),
                }
            })*
        }
    };
}
pub(crate) use functions;

functions! { Functions, "amd_comgr_":
    create_data(kind: Kind, data: *mut Handle);
    release_data(data: Handle);
    set_data(data: Handle, size: usize, bytes: *const u8);
    set_data_name(data: Handle, name: *const c_char);
    get_data(data: Handle, size: *mut usize, bytes: *mut u8);
    create_data_set(set: *mut Handle);
    destroy_data_set(set: Handle);
    data_set_add(set: Handle, data: Handle);
    action_data_get_data(set: Handle, kind: Kind, index: usize, data: *mut Handle);
    create_action_info(info: *mut Handle);
    destroy_action_info(info: Handle);
    action_info_set_isa_name(info: Handle, name: *const c_char);
    action_info_set_language(info: Handle, language: u32);
    action_info_set_option_list(info: Handle, options: *const *const c_char, count: usize);
    action_info_set_logging(info: Handle, logging: bool);
    do_action(action: u32, info: Handle, input: Handle, output: Handle);
    get_data_metadata(data: Handle, node: *mut Handle);
    destroy_metadata(node: Handle);
    metadata_lookup(node: Handle, key: *const c_char, value: *mut Handle);
    index_list_metadata(node: Handle, index: usize, value: *mut Handle);
    get_metadata_string(node: Handle, size: *mut usize, text: *mut u8);
    create_disassembly_info(
        isa: *const c_char,
        read: unsafe extern "C" fn(u64, *mut u8, u64, *mut c_void) -> u64,
        print: unsafe extern "C" fn(*const c_char, *mut c_void),
        annotate: unsafe extern "C" fn(u64, *mut c_void),
        info: *mut Handle
    );
    destroy_disassembly_info(info: Handle);
    disassemble_instruction(info: Handle, address: u64, state: *mut c_void, size: *mut u64);
}

/// Loads a library for good: LLVM registers exit handlers and cannot be unloaded safely.
pub fn load_library(path: &Path) -> Result<&'static Library, libloading::Error> {
    // SAFETY: ROCm's libraries have no initialisers with preconditions.
    #[cfg(unix)]
    let library = unsafe { Library::new(path) }?;
    // SAFETY: the same. Without the flag, Windows does not look for its imports in its own folder.
    #[cfg(windows)]
    let library = unsafe {
        use libloading::os::windows::{LOAD_WITH_ALTERED_SEARCH_PATH, Library};
        Library::load_with_flags(path, LOAD_WITH_ALTERED_SEARCH_PATH)?.into()
    };
    Ok(Box::leak(Box::new(library)))
}

pub struct Api {
    pub call: Functions,
    get_version: unsafe extern "C" fn(*mut usize, *mut usize),
    /// Which half of a [`Renumbered`] applies.
    numbering: usize,
}

impl Api {
    pub fn load(path: &Path) -> Result<Self, Error> {
        let resolve = || {
            let library = load_library(path)?;
            // SAFETY: the signatures are those of amd_comgr.h, and the library is never unloaded.
            unsafe { Ok((Functions::resolve(library)?, *library.get(b"amd_comgr_get_version")?)) }
        };
        let (call, get_version) =
            resolve().map_err(|source| Error::Load { path: path.to_owned(), source })?;
        let mut api = Self { call, get_version, numbering: 0 };
        api.numbering = api.probe_numbering()?;
        Ok(api)
    }

    pub fn version(&self) -> (usize, usize) {
        let (mut major, mut minor) = (0, 0);
        // SAFETY: both pointers are to live integers.
        unsafe { (self.get_version)(&mut major, &mut minor) };
        (major, minor)
    }

    pub fn number(&self, constant: Renumbered) -> u32 {
        constant[self.numbering]
    }

    /// Some builds report version 2 and use the numbers of 3, where the old value is out of range.
    fn probe_numbering(&self) -> Result<usize, Error> {
        let info = self.action_info()?;
        // SAFETY: `info` is live.
        let old = unsafe { self.call.action_info_set_language(info.handle, LANGUAGE_LLVM_IR[0]) };
        match self.version() {
            (2, _) if old.is_ok() => Ok(0),
            version if version >= (2, 8) => Ok(1),
            (major, minor) => Err(Error::TooOld(major, minor)),
        }
    }

    pub fn action_info(&self) -> Result<Owned<'_>, Error> {
        // SAFETY: `create` passes a pointer to a live handle.
        self.create(
            |out| unsafe { self.call.create_action_info(out) },
            Functions::destroy_action_info,
        )
    }

    pub fn create(
        &self,
        create: impl FnOnce(&mut Handle) -> Result<(), Error>,
        destroy: Destroy,
    ) -> Result<Owned<'_>, Error> {
        let mut handle = 0;
        create(&mut handle)?;
        Ok(Owned { api: self, handle, destroy })
    }
}

type Destroy = unsafe fn(&Functions, Handle) -> Result<(), Error>;

/// A comgr object that is destroyed when dropped.
pub struct Owned<'a> {
    pub api: &'a Api,
    pub handle: Handle,
    destroy: Destroy,
}

impl Drop for Owned<'_> {
    fn drop(&mut self) {
        // SAFETY: the handle is live and `destroy` is the function for its kind. It fails only
        // for a handle that is not.
        let _ = unsafe { (self.destroy)(&self.api.call, self.handle) };
    }
}
