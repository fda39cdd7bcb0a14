//! The virtual GPU under AMD's own HIP runtime, running code that AMD's compiler made.

#![cfg(target_os = "linux")]

#[macro_use]
mod harness;
mod images;
mod runtime;
