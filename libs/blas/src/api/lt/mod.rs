//! cuBLASLt.

pub mod algorithm;
pub mod descriptor;
pub mod matmul;
