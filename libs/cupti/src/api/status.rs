//! `CUptiResult`.

use library_common::{Error, Out, Result, Version, ensure};
use library_types::cupti::*;

pub const fn error(status: CUptiResult) -> Error {
    Error::Status(status.0)
}

pub fn of(result: Result, _: Version) -> CUptiResult {
    match result {
        Ok(()) => CUPTI_SUCCESS,
        Err(Error::NotInitialized) => CUPTI_ERROR_NOT_INITIALIZED,
        Err(Error::InvalidHandle | Error::InvalidValue) => CUPTI_ERROR_INVALID_PARAMETER,
        Err(Error::NotSupported) => CUPTI_ERROR_NOT_SUPPORTED,
        Err(Error::OutOfMemory) => CUPTI_ERROR_OUT_OF_MEMORY,
        Err(Error::Execution | Error::Internal) => CUPTI_ERROR_UNKNOWN,
        Err(Error::Status(status)) => CUptiResult(status),
    }
}

pub fn text(status: CUptiResult, out: Out<*const c_char>) -> Result {
    let name = STATUS_NAMES.iter().find(|row| row.0 == status.0);
    out.set(name.map_or(std::ptr::null(), |row| row.1.as_ptr()))?;
    ensure(name.is_some())
}
