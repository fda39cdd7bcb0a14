//! The boundary between a C program and a library that is written in Rust.
//!
//! The driver, the math libraries and the virtual GPU each export C functions. They have the same
//! three problems, which this crate solves once. It knows nothing of the APIs that they implement.
//!
//! | Problem | Answer |
//! | --- | --- |
//! | A parameter is a raw pointer | [`Argument`] converts it to a reference, a `&CStr`, an [`Out`], a [`List`] and so on |
//! | A handle may be stale, or of the wrong kind | It is a number that is looked up in a [`Table`], and never followed |
//! | A panic must not unwind into C | [`guard`] stops it |
//!
//! # What makes it sound
//!
//! A C caller promises that each pointer is null, or is valid for what the function is documented to
//! do with it, until the function returns. The types here carry that promise into Rust:
//!
//! - **Safe code cannot make one from a pointer.** They come from [`Argument::from_raw`], which is
//!   unsafe, or straight from C: each is `repr(transparent)` over its pointer, so an `extern "C"`
//!   function may take it as a parameter.
//! - **They cannot outlive the call.** `from_raw` borrows the variable that holds the pointer, and
//!   the result has the lifetime of that borrow. A parameter has the function's own lifetime.
//! - **A method is safe only if the pointer's type says all that it needs.** [`Out::set`] is safe.
//!   A method that is told a length ([`List::slice`]) or a type ([`Untyped::get`]) is unsafe, because
//!   only its caller knows which other argument gives that.
//! - **Only `Copy` values are read,** so no value gets two owners.
//!
//! # Errors
//!
//! Each user has its own error type, which implements [`Error`] and is the last type parameter of
//! everything here. Aliases hide it. Because the error is the user's own type, the orphan rules let
//! the user implement [`Argument`] for foreign types such as `Arc<Stream>`.
//!
//! ```
//! use ffi::Argument;
//!
//! #[derive(Clone, Copy)]
//! enum Error {
//!     InvalidValue = 1,
//!     OutOfMemory,
//!     Internal,
//! }
//!
//! impl ffi::Error for Error {
//!     const INVALID_ARGUMENT: Self = Self::InvalidValue;
//!     const OUT_OF_MEMORY: Self = Self::OutOfMemory;
//! }
//!
//! type Out<'call, T> = ffi::Out<'call, T, Error>;
//!
//! fn version(out: Out<i32>) -> Result<(), Error> {
//!     out.set(7)
//! }
//!
//! unsafe extern "C" fn get_version(out: *mut i32) -> i32 {
//!     // SAFETY: `out` is an argument of this call.
//!     let call = || version(unsafe { Argument::<_, Error>::from_raw(&out) }?);
//!     let result = ffi::guard("get_version", call).unwrap_or(Err(Error::Internal));
//!     result.map_or_else(|error| error as i32, |()| 0)
//! }
//!
//! let mut number = 0;
//! assert_eq!((unsafe { get_version(&mut number) }, number), (0, 7));
//! assert_eq!(unsafe { get_version(std::ptr::null_mut()) }, 1);
//! ```

mod argument;
mod assert_send;
mod handle;
mod panic;
mod pointer;

pub use argument::Argument;
pub use assert_send::AssertSend;
pub use handle::{Borrowed, Handle, Object, Table};
pub use panic::{Panicked, guard};
pub use pointer::{List, MaybeOut, Out, OutList, Text, Untyped};

/// The errors that this crate returns, as values of its user's error type.
pub trait Error {
    /// A pointer that is needed is null, or a length is impossible.
    const INVALID_ARGUMENT: Self;
    /// A table has run out of handles.
    const OUT_OF_MEMORY: Self;
}

#[cfg(test)]
#[derive(Debug, PartialEq)]
enum TestError {
    Invalid,
    Full,
    Missing,
}

#[cfg(test)]
impl Error for TestError {
    const INVALID_ARGUMENT: Self = Self::Invalid;
    const OUT_OF_MEMORY: Self = Self::Full;
}
