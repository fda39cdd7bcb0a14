//! The work that calls ask for.

mod convolution;
pub mod graph;
mod layers;
mod pointwise;
pub mod recurrent;
mod tensor;

pub use convolution::*;
pub use layers::*;
pub use pointwise::*;
pub use tensor::*;
