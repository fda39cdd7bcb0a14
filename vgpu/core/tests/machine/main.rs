//! The interpreter without HIP: code from AMD's compiler and assembler, results from elsewhere.

#![cfg(target_os = "linux")]

mod compiled;
mod cycles;
mod decoder;
mod faults;
mod gfx10;
mod gfx12;
mod gfx9;
mod harness;
mod rounding;
