//! What our stand-ins for NVIDIA's libraries share.
//!
//! A library is a crate of safe functions, and a `.bindings` file that names the function for each
//! symbol. libs/exports makes the C functions from those, for each major release. They stop panics
//! ([`export`]), convert arguments ([`abi`]) and look handles up ([`handle`]).
//!
//! Work reaches the GPU in one of two ways, and both keep the order of a [`Stream`] and are
//! captured into graphs: as a [`kernel`] of our own, which the driver compiles like any other PTX,
//! or as a call to one of ROCm's libraries, a [`Backend`].

pub mod abi;
mod backend;
mod driver;
mod error;
pub mod export;
pub mod handle;
pub mod kernel;
mod number;
pub mod os;

pub use std::ffi::{CStr, c_char, c_void};
pub use std::sync::Arc;

pub use abi::{Argument, Integers, List, MaybeOut, Out, Untyped};
pub use backend::{Backend, Forwarded, Owned, Session};
pub use driver::{Buffer, Native, Scratch, Stream, cuda, started};
pub use error::{Error, Result, ensure, require, unsupported};
pub use export::{Api, Twin};
pub use handle::{Lock, Object, Raw};
pub use host::catalog::Version;
pub use number::{Scalar, Type};

/// Serves each library's `GetProperty`.
pub fn property(version: Version, which: i32, out: Out<i32>) -> Result {
    out.set(*version.get(which as usize).ok_or(Error::InvalidValue)? as i32)
}

/// Serves each library's `GetCudartVersion`. We use no cudart, so this is the release of the driver.
pub fn runtime_version() -> u64 {
    let mut version = 0;
    // SAFETY: the result has room.
    let _ = cuda().map(|cuda| unsafe { cuda.cuDriverGetVersion(&mut version) });
    version as u64
}

/// Serves a call that takes a handle first, and asks last how large a workspace must be.
///
/// # Safety
/// `words` must be the arguments of such a call.
pub unsafe fn needs_no_bytes<Handle: Object>(words: &[u64]) -> Result {
    Handle::find(words[0] as Raw)?;
    // SAFETY: the caller's promise.
    unsafe { Out::from_raw(words[words.len() - 1] as *mut u64) }?.set(0)
}
