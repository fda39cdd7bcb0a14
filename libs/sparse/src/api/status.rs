//! `cusparseStatus_t`.

use std::ffi::CStr;

use library_common::{Error, Result, Version};
use library_types::cusparse::*;

const STATUSES: [(cusparseStatus_t, &CStr, &CStr); 12] = [
    (CUSPARSE_STATUS_SUCCESS, c"CUSPARSE_STATUS_SUCCESS", c"success"),
    (
        CUSPARSE_STATUS_NOT_INITIALIZED,
        c"CUSPARSE_STATUS_NOT_INITIALIZED",
        c"the library was not initialized",
    ),
    (CUSPARSE_STATUS_ALLOC_FAILED, c"CUSPARSE_STATUS_ALLOC_FAILED", c"out of memory"),
    (CUSPARSE_STATUS_INVALID_VALUE, c"CUSPARSE_STATUS_INVALID_VALUE", c"an argument is invalid"),
    (
        CUSPARSE_STATUS_ARCH_MISMATCH,
        c"CUSPARSE_STATUS_ARCH_MISMATCH",
        c"the device lacks a feature",
    ),
    (
        CUSPARSE_STATUS_MAPPING_ERROR,
        c"CUSPARSE_STATUS_MAPPING_ERROR",
        c"device memory could not be reached",
    ),
    (
        CUSPARSE_STATUS_EXECUTION_FAILED,
        c"CUSPARSE_STATUS_EXECUTION_FAILED",
        c"the work did not run on the GPU",
    ),
    (
        CUSPARSE_STATUS_INTERNAL_ERROR,
        c"CUSPARSE_STATUS_INTERNAL_ERROR",
        c"an internal operation failed",
    ),
    (
        CUSPARSE_STATUS_MATRIX_TYPE_NOT_SUPPORTED,
        c"CUSPARSE_STATUS_MATRIX_TYPE_NOT_SUPPORTED",
        c"the type of matrix is not supported",
    ),
    (CUSPARSE_STATUS_ZERO_PIVOT, c"CUSPARSE_STATUS_ZERO_PIVOT", c"a pivot is zero"),
    (CUSPARSE_STATUS_NOT_SUPPORTED, c"CUSPARSE_STATUS_NOT_SUPPORTED", c"not supported"),
    (
        CUSPARSE_STATUS_INSUFFICIENT_RESOURCES,
        c"CUSPARSE_STATUS_INSUFFICIENT_RESOURCES",
        c"too few resources",
    ),
];

pub fn of(result: Result, _: Version) -> cusparseStatus_t {
    match result {
        Ok(()) => CUSPARSE_STATUS_SUCCESS,
        Err(Error::NotInitialized) => CUSPARSE_STATUS_NOT_INITIALIZED,
        Err(Error::OutOfMemory) => CUSPARSE_STATUS_ALLOC_FAILED,
        Err(Error::InvalidHandle | Error::InvalidValue) => CUSPARSE_STATUS_INVALID_VALUE,
        Err(Error::Execution) => CUSPARSE_STATUS_EXECUTION_FAILED,
        Err(Error::Internal) => CUSPARSE_STATUS_INTERNAL_ERROR,
        Err(Error::NotSupported) => CUSPARSE_STATUS_NOT_SUPPORTED,
        Err(Error::Status(status)) => cusparseStatus_t(status),
    }
}

pub fn name(status: cusparseStatus_t) -> *const c_char {
    let row = STATUSES.iter().find(|row| row.0 == status);
    row.map_or(c"unrecognized error code", |row| row.1).as_ptr()
}

pub fn text(status: cusparseStatus_t) -> *const c_char {
    let row = STATUSES.iter().find(|row| row.0 == status);
    row.map_or(c"unrecognized error code", |row| row.2).as_ptr()
}
