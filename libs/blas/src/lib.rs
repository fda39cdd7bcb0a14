//! cuBLAS and cuBLASLt.
//!
//! Nearly every call describes its operands as [`matrix::Matrix`]es and becomes one
//! [`product::Product`]. That runs on hipBLASLt or rocBLAS where they have kernels for the GPU, and
//! otherwise on the portable kernels of [`gemm`]. Calls that rocBLAS has in the same form go
//! straight to it.

// The functions have the parameters of NVIDIA's.
#![allow(clippy::too_many_arguments)]

mod gemm;
pub mod handle;
pub mod level1;
pub mod level2;
pub mod level3;
mod lt;
mod matrix;
pub mod orthogonal;
mod product;
pub mod reduce;
mod rocblas;
pub mod solve;
pub mod status;
pub mod transfer;
pub mod update;

pub use library_common::export;

/// The names that cublas.bindings uses.
pub mod cublas {
    pub use library_common::Object;
    use library_common::Type;
    pub use library_common::Type::{C32 as C, C64 as Z, F16 as H, F32 as S, F64 as D};

    pub use crate::handle::{Handle, Setting};
    pub use crate::matrix::Rest;
    pub use crate::reduce::Reduction;
    pub use crate::{
        handle, level1, level2, level3, orthogonal, reduce, solve, status, transfer, update,
    };

    pub mod lower {
        pub use super::{C as c, D as d, S as s, Z as z};
    }

    // The types of the inputs and of the output.
    pub const HSH: [Type; 2] = [H, H];
    pub const HSS: [Type; 2] = [H, S];
    pub const TST: [Type; 2] = [Type::Bf16; 2];
    pub const TSS: [Type; 2] = [Type::Bf16, S];

    pub static API: library_common::Api = library_common::Api {
        status: status::of,
        backend: Some(&crate::rocblas::ROCBLAS),
        forward: Some(crate::rocblas::forward),
    };
}

/// The names that cublaslt.bindings uses.
pub mod cublaslt {
    pub use library_common::Object;

    pub use crate::lt::descriptor::{Descriptor, Kind};
    pub use crate::lt::{algorithm, descriptor, matmul};
    pub use crate::status;

    pub static API: library_common::Api =
        library_common::Api { status: status::of, backend: None, forward: None };

    pub fn version([major, minor, patch]: library_common::Version) -> u64 {
        (major * 10000 + minor * 100 + patch).into()
    }
}
