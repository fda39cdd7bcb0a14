//! cuBLAS's enumerations.

use library_common::{Argument, Error, Result, Type, enumeration, enumeration_roles, unsupported};
use library_types::cublas::*;
use rocm_sys::rocblas::{Rocblas, rocblas_diagonal, rocblas_fill, rocblas_operation, rocblas_side};

use crate::problem::{Diagonal, Fill, Operation, Side};

enumeration!(cublasOperation_t => Operation {
    CUBLAS_OP_N => None,
    CUBLAS_OP_T => Transpose,
    CUBLAS_OP_C => Adjoint,
});
enumeration!(cublasFillMode_t => Fill {
    CUBLAS_FILL_MODE_LOWER => Lower,
    CUBLAS_FILL_MODE_UPPER => Upper,
});
enumeration!(cublasDiagType_t => Diagonal {
    CUBLAS_DIAG_NON_UNIT => Stored,
    CUBLAS_DIAG_UNIT => Unit,
});
enumeration!(cublasSideMode_t => Side {
    CUBLAS_SIDE_LEFT => Left,
    CUBLAS_SIDE_RIGHT => Right,
});

enumeration_roles! { Rocblas:
    Operation => rocblas_operation,
    Fill => rocblas_fill,
    Diagonal => rocblas_diagonal,
    Side => rocblas_side,
}

/// The precision that a product is computed in.
#[derive(Clone, Copy)]
pub struct Compute(pub Type);

impl Compute {
    /// The "fast" and "emulated" types allow less precision, which we need not use.
    pub fn new(code: cublasComputeType_t) -> Result<Self> {
        Ok(Self(match code {
            CUBLAS_COMPUTE_16F | CUBLAS_COMPUTE_16F_PEDANTIC => Type::F16,
            CUBLAS_COMPUTE_32F
            | CUBLAS_COMPUTE_32F_PEDANTIC
            | CUBLAS_COMPUTE_32F_FAST_16F
            | CUBLAS_COMPUTE_32F_FAST_16BF
            | CUBLAS_COMPUTE_32F_FAST_TF32
            | CUBLAS_COMPUTE_32F_EMULATED_16BFX9 => Type::F32,
            CUBLAS_COMPUTE_64F
            | CUBLAS_COMPUTE_64F_PEDANTIC
            | CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT => Type::F64,
            CUBLAS_COMPUTE_32I | CUBLAS_COMPUTE_32I_PEDANTIC => Type::I32,
            // Programs from before CUDA 11 pass this type in its place.
            cublasComputeType_t(code) => Type::new(cudaDataType(code))?,
        }))
    }

    /// The type of the scalars and the accumulators, for a result of this type.
    pub fn of(self, result: Type) -> Type {
        if result.is_complex() { self.0.complex() } else { self.0 }
    }
}

impl Argument<'_, cublasComputeType_t, Error> for Compute {
    unsafe fn from_raw(&code: &cublasComputeType_t) -> Result<Self> {
        Self::new(code)
    }
}

/// The Ex forms take vectors of one floating-point type, and compute in its wide type.
pub fn check_types(x: Type, y: Type, compute: Type) -> Result {
    if x == y && x.is_float() && compute.real() == x.wide().real() {
        return Ok(());
    }
    unsupported(format_args!("vectors of {x:?} and {y:?}, computed as {compute:?}"))
}
