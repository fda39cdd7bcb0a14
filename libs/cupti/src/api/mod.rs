//! The interface: CUPTI's arguments and statuses.
//!
//! A function here is unsafe if it trusts a length or keeps a function to call. All of them have one
//! contract: the arguments are valid as NVIDIA's manual requires.

#![allow(unsafe_op_in_unsafe_fn)]

pub mod activity;
pub mod callbacks;
pub mod names;
pub mod status;
