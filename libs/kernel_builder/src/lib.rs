//! The libraries' own kernels are written in Rust that prints PTX. This crate is that Rust.
//!
//! ```ignore
//! kernel!("axpy", stream, Grid::over(n), |n, alpha, x, y| {
//!     for_each(n, |i| y.set(i, alpha.fma(x.get(i), y.get(i))));
//! })
//! ```
//!
//! The names between the bars are variables of the caller's. In the body they are what
//! [`Parameter`] makes of them: numbers become [`Val`]s, whose operators print instructions, and
//! types, flags and `usize`s stay as they are. The body runs once for each combination of the
//! latter, so an ordinary `if` or `for` in it specialises or unrolls the kernel. It cannot capture
//! anything else, so a cached kernel is never stale.
//!
//! The driver compiles and caches the PTX as it does a program's. So these kernels run on every GPU
//! that the compiler has, and are ordinary nodes in a graph.

mod control;
mod divisor;
mod functions;
mod launch;
mod memory;
mod packed;
mod text;
mod upload;
mod value;

pub use control::*;
pub use divisor::{Divisor, DivisorView};
pub use launch::{Blocks, Grid, Launch, Parameter, Size, launch};
pub use memory::{Array, Step, Stride, Vector, View};
pub use packed::{Piece, alignment};
pub use text::{instruction, statements};
pub use upload::upload;
pub use value::{Operand, Val};

/// Queues a kernel. The crate's first page has an example.
#[macro_export]
macro_rules! kernel {
    (@list) => { () };
    (@list $first:ident $($rest:ident)*) => { (&$first, $crate::kernel!(@list $($rest)*)) };
    (@pattern) => { () };
    (@pattern $first:ident $($rest:ident)*) => { ($first, $crate::kernel!(@pattern $($rest)*)) };
    ($name:expr, $stream:expr, $grid:expr, |$($parameter:ident),*| $body:expr) => {
        $crate::launch(
            $name,
            $stream,
            $grid.into(),
            $crate::kernel!(@list $($parameter)*),
            |$crate::kernel!(@pattern $($parameter)*)| $body,
        )
    };
}
