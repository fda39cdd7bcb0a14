//! `cudnnStatus_t`, which release 9 renumbered.

use std::ffi::CStr;

use library_common::{Error, OutList, Result, Version};
use library_types::cudnn::*;
use library_types::cudnn8;

/// An outcome, its statuses in releases 8 and 9, and its name in 8.
const STATUSES: [(Result, cudnn8::cudnnStatus_t, cudnnStatus_t, &CStr); 8] = [
    (Ok(()), cudnn8::CUDNN_STATUS_SUCCESS, CUDNN_STATUS_SUCCESS, c"CUDNN_STATUS_SUCCESS"),
    (
        Err(Error::NotInitialized),
        cudnn8::CUDNN_STATUS_NOT_INITIALIZED,
        CUDNN_STATUS_NOT_INITIALIZED,
        c"CUDNN_STATUS_NOT_INITIALIZED",
    ),
    (
        Err(Error::OutOfMemory),
        cudnn8::CUDNN_STATUS_ALLOC_FAILED,
        CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED,
        c"CUDNN_STATUS_ALLOC_FAILED",
    ),
    (
        Err(Error::InvalidValue),
        cudnn8::CUDNN_STATUS_BAD_PARAM,
        CUDNN_STATUS_BAD_PARAM,
        c"CUDNN_STATUS_BAD_PARAM",
    ),
    (
        Err(Error::InvalidHandle),
        cudnn8::CUDNN_STATUS_BAD_PARAM,
        CUDNN_STATUS_BAD_PARAM,
        c"CUDNN_STATUS_BAD_PARAM",
    ),
    (
        Err(Error::Execution),
        cudnn8::CUDNN_STATUS_EXECUTION_FAILED,
        CUDNN_STATUS_EXECUTION_FAILED,
        c"CUDNN_STATUS_EXECUTION_FAILED",
    ),
    (
        Err(Error::NotSupported),
        cudnn8::CUDNN_STATUS_NOT_SUPPORTED,
        CUDNN_STATUS_NOT_SUPPORTED,
        c"CUDNN_STATUS_NOT_SUPPORTED",
    ),
    (
        Err(Error::Internal),
        cudnn8::CUDNN_STATUS_INTERNAL_ERROR,
        CUDNN_STATUS_INTERNAL_ERROR,
        c"CUDNN_STATUS_INTERNAL_ERROR",
    ),
];

fn statuses([major, ..]: Version) -> [(Result, cudnnStatus_t, &'static CStr); STATUSES.len()] {
    STATUSES.map(|(outcome, old, new, name)| {
        (outcome, if major > 8 { new } else { cudnnStatus_t(old.0) }, name)
    })
}

pub fn of(result: Result, version: Version) -> cudnnStatus_t {
    let row = statuses(version).into_iter().find(|row| row.0 == result);
    row.map_or_else(|| of(Err(Error::Internal), version), |row| row.1)
}

pub fn name(status: cudnnStatus_t) -> *const c_char {
    let row = statuses(library_common::version()).into_iter().find(|row| row.1 == status);
    row.map_or(c"CUDNN_UNKNOWN_STATUS", |row| row.2).as_ptr()
}

/// Our explanations go to stderr, so there is none to add.
///
/// # Safety
/// `out` must be null, or have `room` bytes.
pub unsafe fn last(out: OutList<c_char>, room: usize) {
    let _ = out.fill_text(room, "");
}
