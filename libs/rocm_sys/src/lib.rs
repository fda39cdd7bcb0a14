//! ROCm's libraries, loaded at run time.
//!
//! Each module has a structure, such as [`rocblas::Rocblas`], with a method for each function. A
//! field of the same name is `None` if the installed release lacks the function, and the method then
//! returns [`Error::Missing`].
//!
//! `cargo xtask bindgen` generates the declarations from AMD's headers, and only those that libs/
//! names. An enumeration is a structure around an integer, so that one cannot be passed for another.

/// Why a call failed, and the function's name.
#[derive(Clone, Copy, Debug)]
pub enum Error<Status> {
    Missing(&'static str),
    Failed(&'static str, Status),
}

pub trait Library: Send + Sync + 'static {
    type Status;

    /// # Safety
    /// `library` must be this one of ROCm's, since its symbols are trusted by name.
    unsafe fn resolve(library: libloading::Library) -> Self;
}

macro_rules! functions {
    (
        $library:ident, $success:ident: $status:ident;
        $(fn $name:ident($($parameter:ident: $type:ty),*);)*
    ) => {
        pub struct $library {
            $(pub $name: Option<unsafe extern "C" fn($($type),*) -> $status>,)*
            _library: libloading::Library,
        }

        impl std::fmt::Display for $status {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                self.0.fmt(formatter)
            }
        }

        impl crate::Library for $library {
            type Status = $status;

            unsafe fn resolve(library: libloading::Library) -> Self {
                Self {
                    $($name: std::mem::transmute(crate::address(&library, stringify!($name))),)*
                    _library: library,
                }
            }
        }

        impl $library {
            $(#[inline]
            pub unsafe fn $name(&self, $($parameter: $type),*) -> Result<(), crate::Error<$status>> {
                let function = self.$name.ok_or(crate::Error::Missing(stringify!($name)))?;
                match function($($parameter),*) {
                    $success => Ok(()),
                    status => Err(crate::Error::Failed(stringify!($name), status)),
                }
            })*
        }
    };
}

/// Not generic, so that looking up hundreds of functions compiles to little.
#[inline(never)]
fn address(library: &libloading::Library, name: &str) -> Option<unsafe extern "C" fn()> {
    // SAFETY: only the address is taken.
    unsafe { library.get(name.as_bytes()) }.ok().map(|function| *function)
}

#[rustfmt::skip]
#[allow(clippy::all, clippy::undocumented_unsafe_blocks, nonstandard_style, unnecessary_transmutes)]
#[allow(unsafe_op_in_unsafe_fn, unused_imports)]
mod generated {
    /// HIP's stream, which the libraries share.
    pub mod hip;
    pub mod hipblaslt;
    pub mod miopen;
    pub mod rccl;
    pub mod rocblas;
    pub mod rocfft;
    pub mod rocsparse;
}

pub use generated::*;

/// What the signatures name, beside their own module's types.
mod prelude {
    pub use core::ffi::{c_int, c_void};

    pub use crate::hip::*;
}
