//! Our own kernels, which run on every GPU.

pub mod convert;
pub mod product;
pub mod sort;
mod views;
