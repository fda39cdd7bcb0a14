//! Decodes the machine code of AMD's GPUs.
//!
//! [`decode`] turns the words at an address into an [`Instruction`], whose operands are resolved to
//! registers and constants with their types. Instructions print in LLVM's assembly syntax, which is
//! how the tests compare this decoder with LLVM's.
//!
//! `operation` lists what instructions can do, once for all chips. For each [`Generation`], `opcodes`
//! says which number and mnemonic stand for which operation, and `decode` where the fields are. They
//! cover what a compute kernel can execute; graphics, debugger and privileged instructions are
//! [`Error::Unknown`]. This crate knows what instructions look like, and `vgpu_core` what they do.

#![forbid(unsafe_code)]

pub mod counters;
mod decode;
mod generation;
mod instruction;
mod opcodes;
mod operand;
mod operation;
mod print;

pub use decode::{Error, MAX_WORDS, decode};
pub use generation::Generation;
pub use instruction::*;
pub use operand::*;
pub use operation::{Element, Mfma, ScalarOp, Signature, Trait, VectorOp};
