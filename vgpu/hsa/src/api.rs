//! The conventions of the C interface.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::num::NonZeroU32;

/// `hsa_status_t`: success is zero.
pub type Status = Result<(), Error>;

#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Error(NonZeroU32);

macro_rules! errors {
    ($($name:ident = $code:literal, $text:literal;)*) => {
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
    INVALID_POOL = 40, c"The memory pool is invalid.";
    GENERIC = 0x1000, c"The operation failed or is not supported.";
    INVALID_ARGUMENT = 0x1001, c"An argument is invalid.";
    INVALID_ALLOCATION = 0x1003, c"The allocation is invalid.";
    INVALID_AGENT = 0x1004, c"The agent is invalid.";
    INVALID_SIGNAL = 0x1006, c"The signal is invalid.";
    INVALID_QUEUE = 0x1007, c"The queue is invalid.";
    OUT_OF_RESOURCES = 0x1008, c"There is not enough memory.";
    RESOURCE_FREE = 0x100a, c"The resource is still in use.";
    INCOMPATIBLE_ARGUMENTS = 0x100d, c"The arguments do not fit together.";
    INVALID_CODE_OBJECT = 0x1010, c"The code object is invalid.";
    INVALID_EXECUTABLE = 0x1011, c"The executable is invalid.";
    FROZEN_EXECUTABLE = 0x1012, c"The executable is frozen.";
    INVALID_SYMBOL_NAME = 0x1013, c"There is no symbol of this name.";
    VARIABLE_ALREADY_DEFINED = 0x1014, c"The variable is already defined.";
    VARIABLE_UNDEFINED = 0x1015, c"A variable is undefined.";
    IMAGE_FORMAT = 0x3000, c"The image format is not supported.";
    IMAGE_SIZE = 0x3001, c"The image size is not supported.";
    IMAGE_PITCH = 0x3002, c"The image pitch is not supported.";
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

/// A parameter that receives a result.
#[repr(transparent)]
pub struct Out<'a, T>(Option<&'a mut MaybeUninit<T>>);

impl<T> Out<'_, T> {
    pub fn set(self, value: T) -> Status {
        self.0.ok_or(Error::INVALID_ARGUMENT)?.write(value);
        Ok(())
    }
}

/// The parameter of a query, whose type depends on the attribute. Only C can make one, and promises
/// by that that it has room for the attribute's type.
#[repr(transparent)]
pub struct Answer(*mut c_void);

impl Answer {
    pub fn set<T: Copy>(self, value: T) -> Status {
        self.set_slice(&[value])
    }

    pub fn set_slice<T: Copy>(self, values: &[T]) -> Status {
        if self.0.is_null() {
            return Err(Error::INVALID_ARGUMENT);
        }
        // SAFETY: see the type.
        unsafe { self.0.cast::<u8>().copy_from(values.as_ptr().cast(), size_of_val(values)) };
        Ok(())
    }

    /// Pads with zeros to `size` bytes.
    pub fn set_text(self, text: &str, size: usize) -> Status {
        let mut bytes = text.as_bytes().to_vec();
        bytes.resize(size, 0);
        self.set_slice(&bytes)
    }
}

/// A C array whose length is another parameter.
#[repr(transparent)]
pub struct Array<T>(*const T);

impl<T> Array<T> {
    /// # Safety
    /// `count` must be the length that the caller passed with the array.
    pub unsafe fn slice(&self, count: usize) -> &[T] {
        // SAFETY: the caller's promise.
        if self.0.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(self.0, count) } }
    }
}

/// A C string. Only C can make one.
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    pub fn get(&self) -> Result<&str, Error> {
        // SAFETY: a string parameter that is not null is terminated.
        let text = (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) });
        text.and_then(|text| text.to_str().ok()).ok_or(Error::INVALID_ARGUMENT)
    }
}

/// The callback of an iteration.
pub type Visitor<T> = extern "C" fn(T, usize) -> Status;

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

#[unsafe(no_mangle)]
extern "C" fn hsa_status_string(status: Status, text: Out<*const c_char>) -> Status {
    text.set(
        status
            .map_or_else(Error::text, |()| Some(c"Success."))
            .ok_or(Error::INVALID_ARGUMENT)?
            .as_ptr(),
    )
}
