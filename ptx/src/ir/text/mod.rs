//! The IR as text, for reading and for the tests of single passes.
//!
//! ```text
//! module arguments 8, hidden 0, addresses 0, threads 1024, stack 0
//! shared 128, align 16
//!
//! function "count"(ptr.constant) -> void {
//!     v0: ptr.constant = argument.0
//! b0:
//!     v1: ptr.global = load.invariant v0
//!     jump b1(i32 0)
//! b1(v2: i32): no_unroll
//!     v3: i32 = add v2, i32 1
//!     store v1, v3
//!     v4: i1 = icmp.ult v3, i32 10
//!     branch v4, b1(v3), b2
//! b2:
//!     return
//! }
//! ```
//!
//! The first function is the kernel. Its variables and global values come before its blocks, and
//! constants are written where they are used. [`spelling`] has the name of each operation.
//!
//! The printer numbers values and blocks in the order that it meets them, and leaves out blocks that
//! cannot be reached. The parser takes any names, and skips what follows a `;`.

mod parse;
mod print;
mod spelling;

pub use parse::parse;
