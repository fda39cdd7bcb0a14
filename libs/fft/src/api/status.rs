//! `cufftResult`.

use library_common::{Error, Result, Version};
use library_types::cufft::*;

pub const INVALID_DEVICE: Error = Error::Status(CUFFT_INVALID_DEVICE.0);
pub const INVALID_TYPE: Error = Error::Status(CUFFT_INVALID_TYPE.0);
pub const INVALID_SIZE: Error = Error::Status(CUFFT_INVALID_SIZE.0);
pub const NO_WORKSPACE: Error = Error::Status(CUFFT_NO_WORKSPACE.0);

pub fn of(result: Result, _: Version) -> cufftResult {
    match result {
        Ok(()) => CUFFT_SUCCESS,
        Err(Error::InvalidHandle) => CUFFT_INVALID_PLAN,
        Err(Error::OutOfMemory) => CUFFT_ALLOC_FAILED,
        Err(Error::InvalidValue) => CUFFT_INVALID_VALUE,
        Err(Error::Internal) => CUFFT_INTERNAL_ERROR,
        Err(Error::Execution) => CUFFT_EXEC_FAILED,
        Err(Error::NotInitialized) => CUFFT_SETUP_FAILED,
        Err(Error::NotSupported) => CUFFT_NOT_SUPPORTED,
        Err(Error::Status(status)) => cufftResult(status),
    }
}
