//! Looks for valid CUDA that we run wrongly.
//!
//! [`Kernel::generate`] makes a race-free kernel from a seed. Its source is compiled for the host as
//! well, where `runtime/model.h` runs its threads as the PTX manual describes, and the program
//! compares the two results. So it judges any driver, NVIDIA's included. [`reduce`] shrinks a kernel
//! that goes wrong.

mod generate;
mod judge;
mod source;

pub use judge::{Failure, Mode, failures, reduce, write_program};
pub use source::Kernel;
