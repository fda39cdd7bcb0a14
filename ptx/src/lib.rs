//! Translates PTX kernels to LLVM IR for AMD GPUs.
//!
//! [`Program::new`] links PTX modules and reads their declarations. [`Program::translate`] is a
//! pure function from one kernel and a [`Target`] to LLVM text:
//!
//! 1. `link::reach` parses the bodies of the functions that the kernel can call, and no others.
//! 2. `lower` finds each instruction's row in the instruction table and builds `ir` for it.
//! 3. `passes` bring that into SSA form and recover what PTX leaves implicit.
//! 4. `ir::verify` checks it, and `llvm` prints it.
//!
//! [`Program::translate_observed`] shows the IR after each step, and [`run_passes`] runs passes on
//! IR that is given as text.
//!
//! An instruction, modifier or operand is either implemented or refused by name, with a
//! [`Diagnostic`] that costs only the kernels that reach it. [`support`] lists what is accepted.
//!
//! The crate knows nothing of HIP, files or the environment.

#![forbid(unsafe_code)]

mod analysis;
mod diagnostic;
pub mod interface;
mod ir;
pub mod limits;
mod link;
mod llvm;
mod lower;
mod passes;
mod program;
pub mod support;
mod target;

pub use diagnostic::{Diagnostic, DiagnosticKind, Location};
pub use ir::Mapping;
pub use link::validate::Check;
pub use llvm::parts::{Part, Parts, Usage};
pub use program::{Observer, Options, Program, Source, Translation, Variant, run_passes, steps};
pub use target::{Target, TargetError};
