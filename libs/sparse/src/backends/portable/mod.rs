//! Our own kernels, which run on every GPU.

pub mod banded;
pub mod convert;
pub mod factors;
mod levels;
mod lists;
pub mod offsets;
pub mod product;
pub mod select;
pub mod sort;
pub mod sparse_product;
pub mod sum;
pub mod triangular;
mod views;
