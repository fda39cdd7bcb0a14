//! `ncclResult_t`.

use std::ffi::CStr;

use library_common::{Error, Result, Version};
use library_types::nccl::*;

const TEXTS: [(ncclResult_t, &CStr); 8] = [
    (ncclSuccess, c"no error"),
    (ncclUnhandledCudaError, c"unhandled cuda error"),
    (ncclSystemError, c"unhandled system error"),
    (ncclInternalError, c"internal error"),
    (ncclInvalidArgument, c"invalid argument"),
    (ncclInvalidUsage, c"invalid usage"),
    (ncclRemoteError, c"remote process exited or there was a network error"),
    (ncclInProgress, c"NCCL operation in progress"),
];

pub fn of(result: Result, _: Version) -> ncclResult_t {
    match result {
        Ok(()) => ncclSuccess,
        Err(Error::NotInitialized | Error::OutOfMemory | Error::Execution) => {
            ncclUnhandledCudaError
        }
        Err(Error::Internal) => ncclInternalError,
        Err(Error::InvalidHandle | Error::InvalidValue) => ncclInvalidArgument,
        Err(Error::NotSupported) => ncclInvalidUsage,
        Err(Error::Status(status)) => ncclResult_t(status),
    }
}

pub fn text(status: ncclResult_t) -> *const c_char {
    TEXTS.iter().find(|row| row.0 == status).map_or(c"unknown result code", |row| row.1).as_ptr()
}

pub fn last(_: ncclComm_t) -> *const c_char {
    c"see zluda's messages on stderr, with ZLUDA_LOG=info".as_ptr()
}
