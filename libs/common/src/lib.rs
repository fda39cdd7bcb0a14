//! What our stand-ins for NVIDIA's libraries share.
//!
//! Every library has the same layers, and each layer knows only those below it:
//!
//! | Layer | Holds |
//! | --- | --- |
//! | `cublas.rs` and the like | The table of [`bindings!`], which says what serves each symbol |
//! | `api` | The interface: C arguments, handles and descriptors, checked and made into a problem |
//! | `backends` | Runs a problem: on `rocm` if that takes it, and otherwise on `portable` kernels |
//! | `problem` | The work in plain Rust types, which know neither vendor |
//!
//! A back end that may decline a problem returns an [`Attempt`]. Both back ends keep the order of a
//! [`Stream`], and both are captured into graphs.

mod argument;
mod attempt;
mod bindings;
mod device;
mod driver;
mod error;
pub mod export;
pub mod forward;
mod gpu;
mod number;
pub mod object;
pub mod os;
pub mod rocm;
mod running;
mod workspace;

pub use argument::{
    Argument, Enumeration, Integers, List, MaybeOut, Nullable, Out, OutAddress, OutList, Untyped,
    argument,
};
pub use attempt::Attempt;
pub use device::Device;
pub use driver::{Buffer, Queue, Stream, beside_capture, cuda, current, private_table, started};
pub use error::{Error, Result, ensure, require, unsupported};
pub use gpu::Gpu;
pub use host::catalog::Version;
pub use number::{Scalar, Type};
pub use object::{Object, Shared};
pub use running::version;
pub use workspace::Lease;
