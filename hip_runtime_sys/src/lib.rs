//! AMD's HIP runtime, loaded at run time.
//!
//! [`Hip::load`] opens the library and has a method for each function. A function that the library
//! lacks returns `hipErrorNotSupported`, so one build serves HIP 6 and 7. The types are generated
//! from HIP 6.4's headers and keep their C names.

use std::path::Path;

/// A status other than `hipSuccess`, and the function that returned it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error {
    pub code: hipError_t,
    pub function: &'static str,
}

macro_rules! functions {
    ($(fn $name:ident($($parameter:ident: $type:ty),*);)*) => {
        use core::ffi::*;

        pub struct Hip {
            $($name: Option<unsafe extern "C" fn($($type),*) -> hipError_t>,)*
            _library: Option<libloading::Library>,
        }

        impl Hip {
            /// A HIP that lacks every function.
            pub const ABSENT: Self = Self { $($name: None,)* _library: None };

            pub(crate) unsafe fn resolve(library: libloading::Library) -> Self {
                Self {
                    $($name: library.get(concat!(stringify!($name), "\0").as_bytes()).ok().map(|f| *f),)*
                    _library: Some(library),
                }
            }

            $(#[inline]
            pub unsafe fn $name(&self, $($parameter: $type),*) -> Result<(), crate::Error> {
                match self.$name.map_or(hipErrorNotSupported, |function| function($($parameter),*)) {
                    hipSuccess => Ok(()),
                    code => Err(self.take_error(code, stringify!($name))),
                }
            })*

            /// Quirk: HIP 7 keeps a thread's last error until it is read. ROCm's libraries read it
            /// after they launch a kernel, and would take ours for their own.
            #[cold]
            unsafe fn take_error(&self, code: hipError_t, function: &'static str) -> crate::Error {
                if let Some(read) = self.hipGetLastError {
                    read();
                }
                crate::Error { code, function }
            }
        }
    };
}

#[rustfmt::skip]
#[allow(clippy::all, clippy::undocumented_unsafe_blocks, nonstandard_style, unnecessary_transmutes)]
#[allow(unsafe_op_in_unsafe_fn)]
mod generated;

pub use generated::*;

impl Hip {
    /// # Safety
    /// `path` must be a HIP runtime: its initialisers run, and its symbols are trusted by name.
    pub unsafe fn load(path: &Path) -> Result<Self, libloading::Error> {
        // SAFETY: the caller vouches for the library.
        unsafe { Ok(Self::resolve(libloading::Library::new(path)?)) }
    }
}
