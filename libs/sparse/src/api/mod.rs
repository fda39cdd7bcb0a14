//! The interface: cuSPARSE's descriptors and arguments, checked and made into problems.
//!
//! A function here is unsafe if other arguments decide how much it reads or writes through a pointer.
//! All of them have one contract: the arguments are valid as NVIDIA's manual requires. So their
//! bodies do not repeat it at each access.

// The functions have the parameters of NVIDIA's.
#![allow(clippy::too_many_arguments, unsafe_op_in_unsafe_fn)]

mod arguments;
pub mod banded;
pub mod convert;
pub mod dense;
pub mod factors;
pub mod handle;
pub mod legacy;
pub mod product;
pub mod prune;
pub mod sparse;
pub mod staged;
pub mod status;
pub mod sum;
