//! Our own kernels, which run on every GPU.

pub mod compact;
pub mod elementwise;
pub mod gemm;
pub mod orthogonal;
pub mod reduce;
pub mod rotation;
pub mod solve;
pub mod training;
mod views;
