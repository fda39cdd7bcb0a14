//! `cusparseStatus_t`.

use library_common::{CStr, Error, Version};

pub(crate) const ZERO_PIVOT: Error = Error::Status(9);

const STATUSES: [(&CStr, &CStr); 12] = [
    (c"CUSPARSE_STATUS_SUCCESS", c"success"),
    (c"CUSPARSE_STATUS_NOT_INITIALIZED", c"the library was not initialized"),
    (c"CUSPARSE_STATUS_ALLOC_FAILED", c"out of memory"),
    (c"CUSPARSE_STATUS_INVALID_VALUE", c"an argument is invalid"),
    (c"CUSPARSE_STATUS_ARCH_MISMATCH", c"the device lacks a feature"),
    (c"CUSPARSE_STATUS_MAPPING_ERROR", c"device memory could not be reached"),
    (c"CUSPARSE_STATUS_EXECUTION_FAILED", c"the work did not run on the GPU"),
    (c"CUSPARSE_STATUS_INTERNAL_ERROR", c"an internal operation failed"),
    (c"CUSPARSE_STATUS_MATRIX_TYPE_NOT_SUPPORTED", c"the type of matrix is not supported"),
    (c"CUSPARSE_STATUS_ZERO_PIVOT", c"a pivot is zero"),
    (c"CUSPARSE_STATUS_NOT_SUPPORTED", c"not supported"),
    (c"CUSPARSE_STATUS_INSUFFICIENT_RESOURCES", c"too few resources"),
];

pub fn of(error: Error, _: Version) -> i32 {
    match error {
        Error::NotInitialized => 1,
        Error::OutOfMemory => 2,
        Error::InvalidHandle | Error::InvalidValue => 3,
        Error::Execution => 6,
        Error::Internal => 7,
        Error::NotSupported => 10,
        Error::Status(status) => status,
    }
}

pub fn name(status: i32) -> &'static CStr {
    STATUSES.get(status as usize).map_or(c"unrecognized error code", |row| row.0)
}

pub fn text(status: i32) -> &'static CStr {
    STATUSES.get(status as usize).map_or(c"unrecognized error code", |row| row.1)
}
