//! The work that calls ask for.

mod compact;
mod matrix;
mod product;
mod solve;

pub use compact::*;
pub use matrix::*;
pub use product::*;
pub use solve::*;

/// What turns a vector, or two, into one number.
#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Reduction {
    Dot,
    /// A dot product whose first vector is conjugated.
    Dotc,
    Nrm2,
    Asum,
    /// The index of the largest element, counted from 1.
    Largest,
    Smallest,
}
kernel_builder::constant_parameter!(Reduction);
