//! ROCm's libraries.

pub mod hipblaslt;
mod operand;
pub mod rocblas;
