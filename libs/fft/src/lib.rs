//! cuFFT, in the layers that `library_common` describes.
//!
//! A plan holds one `problem::Transform`, which runs on rocFFT where that is installed and otherwise
//! on our own kernels.

mod api;
mod backends;
pub mod cufft;
mod problem;
