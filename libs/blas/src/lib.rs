//! cuBLAS and cuBLASLt, in the layers that `library_common` describes.
//!
//! Nearly every call describes its operands as matrices and becomes one `problem::Product`. That
//! runs on hipBLASLt or rocBLAS where they have kernels for the GPU, and otherwise on our own.
//! Calls that rocBLAS has in the same form are forwarded to it.

mod api;
mod backends;
pub mod cublas;
pub mod cublaslt;
mod problem;
