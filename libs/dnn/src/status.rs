//! `cudnnStatus_t`, which release 9 renumbered.

use library_common::{CStr, Error, List, Version, c_char};

/// An error, its numbers in releases 8 and 9, and its name.
const STATUSES: [(Error, [i32; 2], &CStr); 7] = [
    (Error::NotInitialized, [1, 1001], c"CUDNN_STATUS_NOT_INITIALIZED"),
    (Error::OutOfMemory, [2, 4004], c"CUDNN_STATUS_ALLOC_FAILED"),
    (Error::InvalidValue, [3, 2000], c"CUDNN_STATUS_BAD_PARAM"),
    (Error::InvalidHandle, [3, 2000], c"CUDNN_STATUS_BAD_PARAM"),
    (Error::Execution, [8, 5000], c"CUDNN_STATUS_EXECUTION_FAILED"),
    (Error::NotSupported, [9, 3000], c"CUDNN_STATUS_NOT_SUPPORTED"),
    (Error::Internal, [4, 4000], c"CUDNN_STATUS_INTERNAL_ERROR"),
];

pub fn of(error: Error, [major, ..]: Version) -> i32 {
    STATUSES.iter().find(|row| row.0 == error).unwrap_or(&STATUSES[6]).1[usize::from(major > 8)]
}

pub fn name([major, ..]: Version, status: i32) -> &'static CStr {
    let known = STATUSES.iter().find(|row| row.1[usize::from(major > 8)] == status);
    known.map_or(
        if status == 0 { c"CUDNN_STATUS_SUCCESS" } else { c"CUDNN_UNKNOWN_STATUS" },
        |row| row.2,
    )
}

/// Our explanations go to stderr, so there is none to add.
pub fn last(out: List<c_char>, room: u64) {
    let _ = out.fill(room as usize, [0]);
}
