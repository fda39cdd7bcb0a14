//! Why a call fails. Each library has its own numbers for these.

use std::fmt::Display;

use cuda_types::*;

use crate::running;

pub type Result<T = ()> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// There is no driver, or no GPU.
    NotInitialized,
    InvalidHandle,
    InvalidValue,
    NotSupported,
    OutOfMemory,
    /// The driver or ROCm did not run the work.
    Execution,
    /// A fault of ours.
    Internal,
    /// A status that only this library has.
    Status(u32),
}

impl ffi::Error for Error {
    const INVALID_ARGUMENT: Self = Self::InvalidValue;
    const OUT_OF_MEMORY: Self = Self::OutOfMemory;
}

impl From<ffi::Panicked<'_>> for Error {
    fn from(panic: ffi::Panicked) -> Self {
        host::log::error(panic);
        Self::Internal
    }
}

impl From<cuda_base::loader::Error> for Error {
    fn from(error: cuda_base::loader::Error) -> Self {
        host::log::debug(format_args!("in a library, {error}"));
        match error.status {
            CUDA_ERROR_OUT_OF_MEMORY => Self::OutOfMemory,
            CUDA_ERROR_NOT_INITIALIZED | CUDA_ERROR_DEINITIALIZED | CUDA_ERROR_NO_DEVICE => {
                Self::NotInitialized
            }
            _ => Self::Execution,
        }
    }
}

impl From<std::num::TryFromIntError> for Error {
    fn from(_: std::num::TryFromIntError) -> Self {
        Self::InvalidValue
    }
}

pub fn require(condition: bool, error: Error) -> Result {
    if condition { Ok(()) } else { Err(error) }
}

/// Checks an argument.
pub fn ensure(condition: bool) -> Result {
    require(condition, Error::InvalidValue)
}

/// Refuses a feature by name, and names the call that asked for it.
pub fn unsupported<T>(feature: impl Display) -> Result<T> {
    host::log::error(format_args!("not supported: {} with {feature}", running::symbol()));
    Err(Error::NotSupported)
}
