//! `cublasStatus_t`.

use library_common::{CStr, Error, Version};

const STATUSES: [(i32, &CStr, &CStr); 10] = [
    (0, c"CUBLAS_STATUS_SUCCESS", c"success"),
    (1, c"CUBLAS_STATUS_NOT_INITIALIZED", c"the library was not initialized"),
    (3, c"CUBLAS_STATUS_ALLOC_FAILED", c"out of memory"),
    (7, c"CUBLAS_STATUS_INVALID_VALUE", c"an argument is invalid"),
    (8, c"CUBLAS_STATUS_ARCH_MISMATCH", c"the device lacks a feature"),
    (11, c"CUBLAS_STATUS_MAPPING_ERROR", c"device memory could not be reached"),
    (13, c"CUBLAS_STATUS_EXECUTION_FAILED", c"the work did not run on the GPU"),
    (14, c"CUBLAS_STATUS_INTERNAL_ERROR", c"an internal operation failed"),
    (15, c"CUBLAS_STATUS_NOT_SUPPORTED", c"not supported"),
    (16, c"CUBLAS_STATUS_LICENSE_ERROR", c"a licence is missing"),
];

pub fn of(error: Error, _: Version) -> i32 {
    match error {
        Error::NotInitialized | Error::InvalidHandle => 1,
        Error::OutOfMemory => 3,
        Error::InvalidValue => 7,
        Error::Execution => 13,
        Error::Internal => 14,
        Error::NotSupported => 15,
        Error::Status(status) => status,
    }
}

pub fn name(status: i32) -> &'static CStr {
    STATUSES.iter().find(|row| row.0 == status).map_or(c"<unknown>", |row| row.1)
}

pub fn text(status: i32) -> &'static CStr {
    STATUSES.iter().find(|row| row.0 == status).map_or(c"<unknown>", |row| row.2)
}
