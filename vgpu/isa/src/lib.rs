//! Decodes RDNA3 machine code.
//!
//! [`decode`] turns the words at an address into an [`Instruction`], whose operands are resolved to
//! registers and constants with their types. Instructions print in LLVM's assembly syntax, which is
//! how the tests compare this decoder with LLVM's.
//!
//! Every opcode is one row in `table/`. The rows cover what a wave32 compute kernel on gfx1100 can
//! execute; graphics, debugger and privileged instructions are [`Error::Unknown`]. This crate knows
//! what instructions look like, and `vgpu_core` what they do.

#![forbid(unsafe_code)]

mod decode;
mod generation;
mod instruction;
mod operand;
mod print;
mod table;

pub use decode::{Error, MAX_WORDS, decode};
pub use generation::Generation;
pub use instruction::*;
pub use operand::*;
pub use table::{ScalarOp, Signature, Trait, VectorOp};
