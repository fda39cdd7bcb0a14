//! `nvmlReturn_t`.

use library_common::{Error, Result, Version};
use library_types::nvml::*;

pub const NOT_FOUND: Error = Error::Status(NVML_ERROR_NOT_FOUND.0);
pub const TOO_SMALL: Error = Error::Status(NVML_ERROR_INSUFFICIENT_SIZE.0);
pub const NO_DRIVER: Error = Error::Status(NVML_ERROR_DRIVER_NOT_LOADED.0);
pub const WRONG_VERSION: Error = Error::Status(NVML_ERROR_ARGUMENT_VERSION_MISMATCH.0);

pub fn of(result: Result, _: Version) -> nvmlReturn_t {
    match result {
        Ok(()) => NVML_SUCCESS,
        Err(Error::NotInitialized) => NVML_ERROR_UNINITIALIZED,
        Err(Error::InvalidHandle | Error::InvalidValue) => NVML_ERROR_INVALID_ARGUMENT,
        Err(Error::NotSupported) => NVML_ERROR_NOT_SUPPORTED,
        Err(Error::OutOfMemory) => NVML_ERROR_MEMORY,
        Err(Error::Execution | Error::Internal) => NVML_ERROR_UNKNOWN,
        Err(Error::Status(status)) => nvmlReturn_t(status),
    }
}

pub fn text(status: nvmlReturn_t) -> *const c_char {
    let text = match status {
        NVML_SUCCESS => c"Success",
        NVML_ERROR_UNINITIALIZED => c"Uninitialized",
        NVML_ERROR_INVALID_ARGUMENT => c"Invalid Argument",
        NVML_ERROR_NOT_SUPPORTED => c"Not Supported",
        NVML_ERROR_NOT_FOUND => c"Not Found",
        NVML_ERROR_INSUFFICIENT_SIZE => c"Insufficient Size",
        NVML_ERROR_DRIVER_NOT_LOADED => c"Driver Not Loaded",
        NVML_ERROR_MEMORY => c"Insufficient Memory",
        NVML_ERROR_ARGUMENT_VERSION_MISMATCH => c"Argument version mismatch",
        _ => c"Unknown Error",
    };
    text.as_ptr()
}
