//! An HSA runtime whose only GPUs are virtual gfx1100s.
//!
//! This library has the soname of AMD's `libhsa-runtime64.so.1`. Loaded before HIP, it takes that
//! library's place, and unmodified HIP then sends it the packets and code objects that it would
//! send to a Radeon. `vgpu_core` runs them.
//!
//! It exports what HIP 6.3 and 6.4 import, and no more. Each module holds the exports of one
//! chapter of the HSA manual. A handle is the address of its object, and is trusted as AMD's
//! runtime trusts it: the caller is HIP.
//!
//! A fault in a kernel or a copy ends the process with a message, as it does on hardware.

#![cfg(target_os = "linux")]

mod agent;
mod api;
mod copy;
mod executable;
mod image;
mod pool;
mod queue;
mod records;
mod runtime;
mod settings;
mod sharing;
mod signal;
mod statistics;
