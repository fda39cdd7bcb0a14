//! The work that calls ask for.

mod convolution;
mod graph;
mod layers;
mod pointwise;
mod tensor;

pub use convolution::*;
pub use graph::*;
pub use layers::*;
pub use pointwise::*;
pub use tensor::*;
