//! Translates PTX kernels to LLVM IR for AMD GPUs.

#![forbid(unsafe_code)]

mod diagnostic;
pub mod interface;
mod program;
mod target;

pub use diagnostic::{Diagnostic, DiagnosticKind, Location};
pub use program::{Options, Program, Source, Translation};
pub use target::{Target, TargetError};
