//! Our own kernels, which run on every GPU.

pub mod convolution;
pub mod ctc;
pub mod dropout;
pub mod expression;
pub mod normalise;
pub mod pointwise;
pub mod pooling;
pub mod product;
pub mod recurrent;
pub mod reduce;
pub mod response;
pub mod softmax;
pub mod transformer;
mod views;
