//! The types, constants and signatures of NVIDIA's libraries, under NVIDIA's own names.
//!
//! `cargo xtask bindgen` generates them from the headers, and only those that libs/ names. An
//! enumeration is a structure around an integer, because a program may pass any value.
//!
//! Each module has a macro, such as [`cublas_signature!`], that hands a function's signature to
//! another macro. `cublas_signature!(cublasDestroy_v2, then, more)` becomes
//! `then! { fn cublasDestroy_v2(handle: cublasHandle_t) -> cublasStatus_t; more }`.

#[rustfmt::skip]
#[allow(clippy::all, clippy::undocumented_unsafe_blocks, nonstandard_style, unnecessary_transmutes)]
#[allow(unsafe_op_in_unsafe_fn, unused_imports)]
mod generated {
    pub mod cublas;
    /// The toolkit's types, which the libraries share.
    pub mod cuda;
    pub mod cudnn;
    /// The statuses of cuDNN 8, which release 9 renumbered.
    pub mod cudnn8;
    pub mod cufft;
    pub mod cupti;
    pub mod cusparse;
    pub mod nccl;
    pub mod nvml;
}

pub use generated::*;

/// What the signatures name, beside their own module's types.
mod prelude {
    pub use core::ffi::{c_char, c_int, c_longlong, c_uint, c_ulong, c_ulonglong, c_void};

    pub use crate::cuda::*;
}
