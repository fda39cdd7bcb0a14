//! `cublasStatus_t`.

use std::ffi::CStr;

use library_common::{Error, Result, Version};
use library_types::cublas::*;

const STATUSES: [(cublasStatus_t, &CStr, &CStr); 10] = [
    (CUBLAS_STATUS_SUCCESS, c"CUBLAS_STATUS_SUCCESS", c"success"),
    (
        CUBLAS_STATUS_NOT_INITIALIZED,
        c"CUBLAS_STATUS_NOT_INITIALIZED",
        c"the library was not initialized",
    ),
    (CUBLAS_STATUS_ALLOC_FAILED, c"CUBLAS_STATUS_ALLOC_FAILED", c"out of memory"),
    (CUBLAS_STATUS_INVALID_VALUE, c"CUBLAS_STATUS_INVALID_VALUE", c"an argument is invalid"),
    (CUBLAS_STATUS_ARCH_MISMATCH, c"CUBLAS_STATUS_ARCH_MISMATCH", c"the device lacks a feature"),
    (
        CUBLAS_STATUS_MAPPING_ERROR,
        c"CUBLAS_STATUS_MAPPING_ERROR",
        c"device memory could not be reached",
    ),
    (
        CUBLAS_STATUS_EXECUTION_FAILED,
        c"CUBLAS_STATUS_EXECUTION_FAILED",
        c"the work did not run on the GPU",
    ),
    (
        CUBLAS_STATUS_INTERNAL_ERROR,
        c"CUBLAS_STATUS_INTERNAL_ERROR",
        c"an internal operation failed",
    ),
    (CUBLAS_STATUS_NOT_SUPPORTED, c"CUBLAS_STATUS_NOT_SUPPORTED", c"not supported"),
    (CUBLAS_STATUS_LICENSE_ERROR, c"CUBLAS_STATUS_LICENSE_ERROR", c"a licence is missing"),
];

pub fn of(result: Result, _: Version) -> cublasStatus_t {
    match result {
        Ok(()) => CUBLAS_STATUS_SUCCESS,
        Err(Error::NotInitialized | Error::InvalidHandle) => CUBLAS_STATUS_NOT_INITIALIZED,
        Err(Error::OutOfMemory) => CUBLAS_STATUS_ALLOC_FAILED,
        Err(Error::InvalidValue) => CUBLAS_STATUS_INVALID_VALUE,
        Err(Error::Execution) => CUBLAS_STATUS_EXECUTION_FAILED,
        Err(Error::Internal) => CUBLAS_STATUS_INTERNAL_ERROR,
        Err(Error::NotSupported) => CUBLAS_STATUS_NOT_SUPPORTED,
        Err(Error::Status(status)) => cublasStatus_t(status),
    }
}

pub fn name(status: cublasStatus_t) -> *const c_char {
    STATUSES.iter().find(|row| row.0 == status).map_or(c"<unknown>", |row| row.1).as_ptr()
}

pub fn text(status: cublasStatus_t) -> *const c_char {
    STATUSES.iter().find(|row| row.0 == status).map_or(c"<unknown>", |row| row.2).as_ptr()
}
