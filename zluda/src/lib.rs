//! The CUDA driver, `libcuda.so.1`, built over AMD's HIP runtime.
//!
//! A call passes through four layers:
//!
//! 1. `exports` has one C function for each row of `cuda_base`'s list. It stops panics.
//! 2. `bindings` says which Rust function serves each symbol, or why none does. `abi` turns the C
//!    arguments into that function's types, and looks handles up in the tables of `handle`.
//! 3. The modules under `impl/` hold CUDA's rules and state.
//! 4. `hip` wraps the few HIP calls that we depend on. Every HIP workaround is in that folder.
//!
//! HIP allocates, copies and dispatches. Contexts, the legacy stream's ordering, capture, graphs,
//! pools and module variables are our own, because HIP's differ from CUDA's.
//!
//! The driver never asks whether its GPU is virtual, except to load that GPU and announce it.

mod abi;
mod error;
mod handle;
mod hip;
mod r#impl;
mod os;
mod sync;

#[macro_use]
mod bindings;
mod exports;
#[cfg(test)]
mod support_table;

/// What nearly every module under `impl/` needs.
mod prelude {
    pub use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
    pub use std::sync::{Arc, OnceLock};

    pub use cuda_types::*;

    pub use crate::abi::{Field, List, MaybeOut, Out, OutList, Plain, Untyped, Value};
    pub use crate::error::{Error, Result, ensure, require, unsupported};
    pub use crate::handle::{Borrowed, Handle, Object, Table, next_id};
    pub use crate::r#impl::context::{self, Context};
    pub use crate::r#impl::device::Device;
    pub use crate::r#impl::stream::Stream;
    pub use crate::sync::{Lazy, Lock};
    pub(crate) use crate::{handle::object, hip};
}
