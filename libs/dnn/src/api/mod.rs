//! The interface: cuDNN's descriptors and arguments, checked and made into problems.
//!
//! A function here is unsafe if other arguments decide how much it reads or writes through a pointer.
//! All of them have one contract: the arguments are valid as NVIDIA's manual requires. So their
//! bodies do not repeat it at each access.

// The functions have the parameters of NVIDIA's.
#![allow(clippy::too_many_arguments, unsafe_op_in_unsafe_fn)]

mod arguments;
pub mod convolution;
pub mod ctc;
pub mod dropout;
pub mod graph;
pub mod handle;
pub mod normalise;
pub mod pointwise;
pub mod pooling;
pub mod recurrent;
pub mod reduce;
pub mod response;
pub mod softmax;
pub mod status;
pub mod tensor;
pub mod transformer;
