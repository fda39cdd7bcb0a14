//! An HSA runtime whose only GPUs are virtual.
//!
//! This library has the soname of AMD's `libhsa-runtime64.so.1`. Loaded before HIP, it takes that
//! library's place, and unmodified HIP then sends it the packets and code objects that it would
//! send to a Radeon. `vgpu_core` runs them.
//!
//! It exports what HIP 6.3, 6.4 and 7.2 import, and no more. Each module holds the exports of one
//! chapter of the HSA manual. `generated` has HSA's numbers and records, from AMD's headers.
//!
//! Parameters have the types of the `ffi` crate. Most handles are numbers that are looked up. Those
//! of signals, queues, images and samplers must be addresses, because HIP and kernels read what is
//! there; they arrive as references, and are trusted as AMD's runtime trusts them.
//!
//! A fault in a kernel or a copy ends the process with a message, as it does on hardware, unless the
//! driver or HIP 7 has asked to hear of it.

#![cfg(target_os = "linux")]

mod agent;
mod api;
mod copy;
mod executable;
mod fault;
#[rustfmt::skip]
#[allow(clippy::all, clippy::undocumented_unsafe_blocks, nonstandard_style, unused)]
mod generated;
mod image;
mod pinning;
mod pool;
mod queue;
mod records;
mod runtime;
mod settings;
mod sharing;
mod signal;
mod statistics;
