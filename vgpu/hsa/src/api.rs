//! The conventions of the C interface: statuses, parameters and the guard against panics.

use std::ffi::{CStr, c_char};
use std::num::NonZeroU32;

pub use macro_rules_attribute::apply;

use crate::generated::*;

/// `hsa_status_t`: success is zero.
pub type Status = Result<(), Error>;

#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Error(NonZeroU32);

macro_rules! errors {
    ($($name:ident = $code:ident, $text:literal;)*) => {
        impl Error {
            $(pub const $name: Self = Self(NonZeroU32::new($code).unwrap());)*

            fn text(self) -> Option<&'static CStr> {
                match self {
                    $(Self::$name => Some($text),)*
                    _ => None,
                }
            }
        }
    };
}

errors! {
    INVALID_POOL = HSA_STATUS_ERROR_INVALID_MEMORY_POOL, c"The memory pool is invalid.";
    GENERIC = HSA_STATUS_ERROR, c"The operation failed or is not supported.";
    INVALID_ARGUMENT = HSA_STATUS_ERROR_INVALID_ARGUMENT, c"An argument is invalid.";
    INVALID_ALLOCATION = HSA_STATUS_ERROR_INVALID_ALLOCATION, c"The allocation is invalid.";
    INVALID_AGENT = HSA_STATUS_ERROR_INVALID_AGENT, c"The agent is invalid.";
    INVALID_SIGNAL = HSA_STATUS_ERROR_INVALID_SIGNAL, c"The signal is invalid.";
    INVALID_QUEUE = HSA_STATUS_ERROR_INVALID_QUEUE, c"The queue is invalid.";
    OUT_OF_RESOURCES = HSA_STATUS_ERROR_OUT_OF_RESOURCES, c"There is not enough memory.";
    RESOURCE_FREE = HSA_STATUS_ERROR_RESOURCE_FREE, c"The resource is still in use.";
    INCOMPATIBLE_ARGUMENTS = HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS,
        c"The arguments do not fit together.";
    INVALID_CODE_OBJECT = HSA_STATUS_ERROR_INVALID_CODE_OBJECT, c"The code object is invalid.";
    INVALID_EXECUTABLE = HSA_STATUS_ERROR_INVALID_EXECUTABLE, c"The executable is invalid.";
    FROZEN_EXECUTABLE = HSA_STATUS_ERROR_FROZEN_EXECUTABLE, c"The executable is frozen.";
    INVALID_SYMBOL_NAME = HSA_STATUS_ERROR_INVALID_SYMBOL_NAME, c"There is no symbol of this name.";
    VARIABLE_ALREADY_DEFINED = HSA_STATUS_ERROR_VARIABLE_ALREADY_DEFINED,
        c"The variable is already defined.";
    VARIABLE_UNDEFINED = HSA_STATUS_ERROR_VARIABLE_UNDEFINED, c"A variable is undefined.";
    IMAGE_FORMAT = HSA_EXT_STATUS_ERROR_IMAGE_FORMAT_UNSUPPORTED,
        c"The image format is not supported.";
    IMAGE_SIZE = HSA_EXT_STATUS_ERROR_IMAGE_SIZE_UNSUPPORTED, c"The image size is not supported.";
    IMAGE_PITCH = HSA_EXT_STATUS_ERROR_IMAGE_PITCH_UNSUPPORTED,
        c"The image pitch is not supported.";
}

impl ffi::Error for Error {
    const INVALID_ARGUMENT: Self = Error::INVALID_ARGUMENT;
    const OUT_OF_MEMORY: Self = Error::OUT_OF_RESOURCES;
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        match error.raw_os_error() {
            Some(libc::ENOMEM | libc::EMFILE | libc::ENFILE | libc::ENOSPC | libc::EAGAIN) => {
                Self::OUT_OF_RESOURCES
            }
            _ if error.kind() == std::io::ErrorKind::OutOfMemory => Self::OUT_OF_RESOURCES,
            _ => Self::INVALID_ARGUMENT,
        }
    }
}

pub type Out<'call, T> = ffi::Out<'call, T, Error>;
pub type List<'call, T> = ffi::List<'call, T, Error>;
pub type Text<'call> = ffi::Text<'call, Error>;
pub type Untyped<'call> = ffi::Untyped<'call, Error>;

/// The callback of an iteration.
pub type Visitor<T> = extern "C" fn(T, usize) -> Status;

/// Makes a function a C export. It is `unsafe` if its parameters' types do not say all that it needs
/// of its caller; the HSA manual has the rest.
macro_rules! export {
    ($(#[$attribute:meta])* fn $name:ident $parameters:tt $(-> $result:ty)? $body:block) => {
        $(#[$attribute])*
        #[unsafe(no_mangle)]
        extern "C" fn $name $parameters $(-> $result)? {
            $crate::api::guard(stringify!($name), || $body)
        }
    };
    ($(#[$attribute:meta])* unsafe fn $name:ident $parameters:tt -> $result:ty $body:block) => {
        $(#[$attribute])*
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name $parameters -> $result {
            $crate::api::guard(stringify!($name), || $body)
        }
    };
}
pub(crate) use export;

/// Gives a type with a field `handle` its table, and the error for a handle that is not in it.
macro_rules! object {
    ($type:ident, $missing:expr) => {
        impl ffi::Object for $type {
            type Error = $crate::api::Error;
            const MISSING: Self::Error = $missing;

            fn table() -> &'static ffi::Table<Self> {
                static TABLE: ffi::Table<$type> = ffi::Table::empty();
                &TABLE
            }

            fn handle(&self) -> ffi::Handle {
                self.handle
            }
        }
    };
}
pub(crate) use object;

/// A panic ends the process. Otherwise some signal might never be set, and the application would
/// wait for ever.
#[inline(always)]
pub fn guard<T>(name: &str, body: impl FnOnce() -> T) -> T {
    ffi::guard(name, body).unwrap_or_else(|panicked| fatal(panicked))
}

/// Answers a query with `size` bytes: the text, cut or padded with zeros.
///
/// # Safety
/// `answer` must be null or have room for them.
pub unsafe fn set_text(answer: Untyped, text: &str, size: usize) -> Status {
    // SAFETY: the caller's promise.
    unsafe { answer.out_list().fill(size, text.bytes().chain(std::iter::repeat(0))) }
}

/// Answers a call that the virtual GPU does not have.
pub fn refuse(what: &str) -> Status {
    host::log::error(format_args!("the virtual GPU does not support {what}"));
    Err(Error::GENERIC)
}

/// Ends the process, as AMD's runtime does after a fault on the GPU.
pub fn fatal(message: impl std::fmt::Display) -> ! {
    host::log::error(message);
    std::process::abort()
}

#[apply(export)]
fn hsa_status_string(status: Status, out: Out<*const c_char>) -> Status {
    let text = match status {
        Ok(()) => c"Success.",
        Err(error) => error.text().ok_or(Error::INVALID_ARGUMENT)?,
    };
    out.set(text.as_ptr())
}
