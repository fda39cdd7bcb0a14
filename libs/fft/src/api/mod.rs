//! The interface: cuFFT's plans, and the ways to describe a transform.
//!
//! A function here is unsafe if other arguments decide how much it reads or writes through a pointer.
//! All of them have one contract: the arguments are valid as NVIDIA's manual requires. So their
//! bodies do not repeat it at each access.

// The functions have the parameters of NVIDIA's.
#![allow(clippy::too_many_arguments, unsafe_op_in_unsafe_fn)]

pub mod callback;
pub mod make;
pub mod plan;
pub mod spread;
pub mod status;
