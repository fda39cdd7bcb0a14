//! What the statuses of ROCm's libraries mean to us.

// The patterns are AMD's own constants.
#![allow(non_upper_case_globals)]

use std::fmt::Display;

use library_types::cusparse::CUSPARSE_STATUS_ZERO_PIVOT;
use rocm_sys::rocblas::*;
use rocm_sys::rocsparse::*;
use rocm_sys::{hipblaslt, miopen, rccl, rocfft};

use crate::{Error, unsupported};

impl<Status: Into<Error> + Display> From<rocm_sys::Error<Status>> for Error {
    fn from(error: rocm_sys::Error<Status>) -> Self {
        match error {
            rocm_sys::Error::Missing(function) => {
                let _ = unsupported::<()>(format_args!("this ROCm, which lacks {function}"));
                Self::NotSupported
            }
            rocm_sys::Error::Failed(function, status) => {
                host::log::info(format_args!("{function} returned {status}"));
                status.into()
            }
        }
    }
}

impl From<rocblas_status> for Error {
    fn from(status: rocblas_status) -> Self {
        match status {
            rocblas_status_invalid_pointer
            | rocblas_status_invalid_size
            | rocblas_status_invalid_value => Self::InvalidValue,
            rocblas_status_not_implemented
            | rocblas_status_excluded_from_build
            | rocblas_status_arch_mismatch => Self::NotSupported,
            rocblas_status_memory_error => Self::OutOfMemory,
            _ => Self::Execution,
        }
    }
}

impl From<rocsparse_status> for Error {
    fn from(status: rocsparse_status) -> Self {
        match status {
            rocsparse_status_invalid_pointer
            | rocsparse_status_invalid_size
            | rocsparse_status_invalid_value
            | rocsparse_status_type_mismatch => Self::InvalidValue,
            rocsparse_status_not_implemented
            | rocsparse_status_arch_mismatch
            | rocsparse_status_requires_sorted_storage => Self::NotSupported,
            rocsparse_status_memory_error => Self::OutOfMemory,
            rocsparse_status_zero_pivot => Self::Status(CUSPARSE_STATUS_ZERO_PIVOT.0),
            _ => Self::Execution,
        }
    }
}

/// RCCL is a port of NCCL, and has its statuses.
impl From<rccl::ncclResult_t> for Error {
    fn from(status: rccl::ncclResult_t) -> Self {
        Self::Status(status.0)
    }
}

/// MIOpen has one status for most problems that it has no kernel for.
impl From<miopen::miopenStatus_t> for Error {
    fn from(_: miopen::miopenStatus_t) -> Self {
        Self::NotSupported
    }
}

impl From<hipblaslt::hipblasStatus_t> for Error {
    fn from(_: hipblaslt::hipblasStatus_t) -> Self {
        Self::Execution
    }
}

impl From<rocfft::rocfft_status> for Error {
    fn from(_: rocfft::rocfft_status) -> Self {
        Self::Execution
    }
}
