//! The interface: NVML's questions and their structures.
//!
//! A function here is unsafe if other arguments decide how much it reads or writes through a pointer.
//! All of them have one contract: the arguments are valid as NVIDIA's manual requires. So their
//! bodies do not repeat it at each access.

#![allow(unsafe_op_in_unsafe_fn)]

pub mod device;
pub mod lacking;
pub mod processes;
pub mod status;
pub mod system;
