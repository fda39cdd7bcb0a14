//! The CUDA driver, `libcuda.so.1`, built over AMD's HIP runtime.
//!
//! A call passes through four layers. The last two never call back into an earlier one.
//!
//! 1. `exports` has one C function for each row of `cuda_base`'s list.
//! 2. `bindings` says which Rust function serves each symbol, or why none does. `abi` stops panics,
//!    and turns the C arguments into that function's types, with the help of the `ffi` crate.
//! 3. The areas under `impl/` hold CUDA's rules and state. `impl/mod.rs` gives their order.
//! 4. `hip` wraps the few HIP calls that we depend on, and `os` what differs between systems.
//!
//! HIP allocates, copies and dispatches. Contexts, the legacy stream's ordering, capture, graphs,
//! pools and module variables are our own, because HIP's differ from CUDA's.
//!
//! Each fault or oddity of HIP's that we work around has a comment that begins "Quirk", and a row in
//! docs/driver.md. Most are dealt with in `hip`; those that need CUDA's state are under `impl/`.
//!
//! The driver never asks whether its GPU is virtual, except to load that GPU and announce it.

mod abi;
mod bindings;
mod error;
mod exports;
mod hip;
mod r#impl;
mod os;
#[cfg(test)]
mod support_table;
mod sync;

/// What nearly every module under `impl/` needs. It names none of those modules, so that their
/// imports show how they depend on each other.
mod prelude {
    pub use std::sync::Arc;
    pub use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

    pub use cuda_types::*;
    pub use ffi::{AssertSend, Borrowed, Handle, MaybeOut, Object};
    pub use once_cell::sync::OnceCell;

    pub use crate::abi::{
        List, OrInvalidValue, Out, OutList, Untyped, argument, assert_send, next_id,
    };
    pub use crate::error::{Error, Result, ensure, require, unsupported};
    pub use crate::sync::Mutex;
    pub(crate) use crate::{abi::object, hip};
}
