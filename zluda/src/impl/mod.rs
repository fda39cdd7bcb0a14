//! CUDA's rules and state, in areas. `bindings` names the function that serves each entry point.
//!
//! The areas are declared below in layers, lowest first, with a blank line between two layers. An
//! area may use those of lower layers, and no others. `layers.rs` reads this file and checks that.
//! Two traits let a lower area hold what a higher one defines:
//!
//! - A context frees what it owns through [`context::Resource`].
//! - A stream runs or captures any kind of work through [`command::Command`].
//!
//! A function that serves an entry point is `unsafe` if its types do not say all that it trusts: an
//! array's length, the type behind a `void *`, an address on the host, or a function to call. Its
//! one condition is that its arguments are as CUDA's manual says, so it does not repeat that.

// Devices, whether the driver has started, and who watches it.
pub mod device;
pub mod driver;
pub mod observer;

pub mod context;

// What a stream can be given.
pub mod command;

pub mod activity;
pub mod stream;

pub mod event;
pub mod memory;
pub mod native;

pub mod array;
pub mod pointer;
pub mod synchronize;

pub mod graphics;
pub mod texture;

pub mod module;

pub mod launch;
pub mod link;
pub mod private;

// The driver's own kernels, and the commands that need them.
pub mod builtin;

pub mod memory_operation;
pub mod semaphore;
pub mod transfer;

// Graphs hold every kind of command, and a process starts and ends everything.
pub mod graph;
pub mod process;

#[cfg(test)]
mod layers;
