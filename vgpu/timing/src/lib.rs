//! Estimates how many cycles a launch would take, from the instructions that its waves executed.
//!
//! The interpreter fills one [`Trace`] for each wave. [`estimate`] replays them on a model of the
//! chip, in which waves compete for [`Unit`]s and wait for registers, counters and barriers. So
//! latency is hidden only as far as the resident waves hide it.
//!
//! - `rates` has each generation's figures, and says where they come from.
//! - `cost` classifies an instruction, and `trace` reduces its addresses to bank conflicts and lines.
//! - `memory` has the caches and their bandwidth, and `replay` the waves.
//!
//! **The result ranks two programs, and is no measurement:** it has not been compared with hardware.

#![forbid(unsafe_code)]

mod cost;
mod memory;
mod rates;
mod replay;
mod trace;
mod wave;

pub use replay::estimate;
pub use trace::{Space, Trace};

use vgpu_isa::Generation;

/// The part of a chip on which a launch is replayed.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    pub generation: Generation,
    /// Each has four SIMDs.
    pub processors: u32,
    /// Each has an LDS port and a first-level cache.
    pub units_per_processor: u32,
    /// How many of the launch's workgroups fit in one processor.
    pub groups_per_processor: u32,
    pub first_level_bytes: u32,
    /// What these processors together can move to and from the card's memory.
    pub memory_bytes_per_cycle: f64,
}

/// Hardware that serves one wave at a time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unit {
    Scalar,
    Vector,
    Transcendental,
    /// CDNA's matrix cores. RDNA multiplies matrices in the vector unit.
    Matrix,
    Lds,
    /// A compute unit's address and first-level cache pipeline.
    Cache,
    /// A processor's link to the second-level cache.
    Link,
}

impl Unit {
    /// In the order of [`Estimate::busy`].
    pub const NAMES: [&str; 7] =
        ["scalar", "vector", "transcendental", "matrix", "lds", "cache", "link"];
}

#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    /// From the first wave's start to the last one's end.
    pub cycles: u64,
    /// For each kind of [`Unit`], the cycles for which the busiest one worked.
    pub busy: [u64; Unit::NAMES.len()],
    /// What the card's bus would take to move each touched line once, if no cache held them.
    pub bus_cycles: u64,
}

/// A unit's timetable. It serves requests in the order in which they come.
#[derive(Clone, Copy, Default)]
struct Server {
    free: u64,
    busy: u64,
}

impl Server {
    /// Takes the unit for `cycles`, no sooner than `time`, and returns when that starts.
    fn reserve(&mut self, time: u64, cycles: u64) -> u64 {
        let start = time.max(self.free);
        (self.free, self.busy) = (start + cycles, self.busy + cycles);
        start
    }
}
