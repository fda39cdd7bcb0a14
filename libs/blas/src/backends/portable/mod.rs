//! Our own kernels, which run on every GPU.

pub mod elementwise;
pub mod gemm;
pub mod orthogonal;
pub mod reduce;
pub mod solve;
mod views;
