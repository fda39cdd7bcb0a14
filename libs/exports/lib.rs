//! One of NVIDIA's libraries at one major release. Every folder here builds this file, from its
//! own list of symbols. `library_generator` describes how.

#![allow(nonstandard_style, unsafe_op_in_unsafe_fn, clippy::all)]

include!(concat!(env!("OUT_DIR"), "/exports.rs"));
