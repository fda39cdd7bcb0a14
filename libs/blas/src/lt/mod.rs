//! cuBLASLt.

pub mod algorithm;
pub mod descriptor;
mod hipblaslt;
pub mod matmul;
