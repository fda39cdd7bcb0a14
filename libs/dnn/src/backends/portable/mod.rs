//! Our own kernels, which run on every GPU.

pub mod convolution;
pub mod normalise;
pub mod pointwise;
pub mod pooling;
pub mod softmax;
mod views;
