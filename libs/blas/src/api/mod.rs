//! The interface: cuBLAS's arguments, checked and made into problems.
//!
//! A function here is unsafe if other arguments decide how much it reads or writes through a pointer.
//! All of them have one contract: the arguments are valid as NVIDIA's manual requires. So their
//! bodies do not repeat it at each access.

// The functions have the parameters of NVIDIA's.
#![allow(clippy::too_many_arguments, unsafe_op_in_unsafe_fn)]

mod arguments;
pub mod compact;
pub mod handle;
pub mod level1;
pub mod level2;
pub mod level3;
pub mod lt;
pub mod reduce;
pub mod rotation;
pub mod solve;
pub mod status;
pub mod transfer;
pub mod update;
pub mod xt;
