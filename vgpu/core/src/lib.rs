//! Executes kernels for AMD GPUs on the CPU.
//!
//! A [`Gpu`] is one kind of [`Chip`], and owns an address space ([`Memory`]). Load a [`CodeObject`]
//! into it and [`Gpu::run`] one of its kernels: the call returns when the grid has finished, or with
//! the [`Fault`] that stopped it.
//!
//! - `block` translates each basic block once, for one value of the MODE register, into a list of
//!   *steps*: closures that hold resolved operands. An instruction is usually one step. Modifiers,
//!   DPP, denormal flushing and strict checks are further steps, so code that has none of them pays
//!   for none.
//! - `exec` holds what the instructions do, after AMD's manuals. A register is 32 lanes, and
//!   `simd` builds each lane loop for AVX-512, for AVX2 and portably. A wave of 64 is two halves.
//! - `schedule` spreads workgroups over the cores. A wave is plain data, so it can be set aside at
//!   any block's end.
//! - `strict` finds what hardware would punish only now and then: missing waits, pipeline hazards,
//!   stale caches.
//!
//! The host's floating-point mode must be the default one, and is never changed. This crate knows
//! nothing of PTX or CUDA, and shares no code with the compiler: a mistake that both made would
//! otherwise go unseen.

#![cfg(target_os = "linux")]

mod block;
pub mod chip;
mod context;
mod exec;
mod fault;
mod float;
pub mod image;
mod lane;
mod loader;
pub mod memory;
mod noise;
mod places;
mod schedule;
mod simd;
mod strict;
mod wave;

pub use block::Counts;
pub use chip::Chip;
pub use fault::{Cause, Fault};
pub use loader::{CodeObject, Kernel, LoadError, Symbol};
pub use memory::Memory;
pub use noise::Random;
pub use schedule::{Extent, Gpu, Launch, Statistics};
pub use simd::Simd;
pub use strict::Violation;
pub use vgpu_timing::{Estimate, Unit};

use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub chip: &'static Chip,
    /// Stops at anything that hardware does not promise to get right, and makes it go wrong where
    /// it cannot be seen.
    pub strict: bool,
    /// Whether the link to host memory carries any atomics.
    pub has_link_atomics: bool,
    /// Seeds the noise of strict mode. Any value but zero also shuffles waves and workgroups.
    pub seed: u64,
    /// Stops a kernel that has written no memory for this long.
    pub timeout: Option<Duration>,
    /// Estimates the cycles of each launch.
    pub cycles: Option<Extent>,
    pub simd: Simd,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            chip: Chip::DEFAULT,
            strict: false,
            has_link_atomics: true,
            seed: 0,
            timeout: None,
            cycles: None,
            simd: Simd::best(),
        }
    }
}

/// The one clock of kernels and runtime.
pub fn nanoseconds() -> u64 {
    static START: std::sync::LazyLock<Instant> = std::sync::LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64 + 1
}
