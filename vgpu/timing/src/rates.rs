//! The model's figures, in cycles.
//!
//! Issue costs follow the cycle estimator of Mesa's ACO and the peak rates that AMD publishes.
//! Latencies follow ACO and LLVM's scheduling model. Those marked as guesses have no such source.

use vgpu_isa::Generation;

/// How long an instruction holds its unit, and how long after its start the result can be used.
#[derive(Clone, Copy)]
pub struct Rate {
    pub issue: u64,
    pub latency: u64,
}

const fn rate(issue: u64, latency: u64) -> Rate {
    Rate { issue, latency }
}

pub struct Rates {
    /// The least time between two instructions of one wave.
    pub cadence: u64,
    pub scalar: Rate,
    pub vector: Rate,
    /// Shifts and comparisons of 64-bit integers.
    pub wide: Rate,
    /// Products of 32-bit integers.
    pub multiply: Rate,
    pub transcendental: Rate,
    pub double: Rate,
    /// The multiply-adds of 16-bit floats that a SIMD's matrix instructions do in a cycle.
    pub matrix_halves: u64,
    /// The same for 8-bit integers.
    pub matrix_bytes: u64,
}

const GCN: Rates = Rates {
    cadence: 4,
    scalar: rate(4, 4),
    vector: rate(4, 4),
    wide: rate(8, 8),
    multiply: rate(16, 16),
    transcendental: rate(16, 16),
    double: rate(8, 8),
    matrix_halves: 128,
    matrix_bytes: 128,
};
const CDNA2: Rates = Rates { double: rate(4, 4), ..GCN };
const CDNA3: Rates = Rates { matrix_halves: 256, matrix_bytes: 512, ..CDNA2 };

const RDNA: Rates = Rates {
    cadence: 1,
    scalar: rate(1, 2),
    vector: rate(1, 5),
    wide: rate(2, 6),
    multiply: rate(4, 8),
    transcendental: rate(4, 10),
    double: rate(16, 38),
    matrix_halves: 128,
    matrix_bytes: 128,
};
const RDNA4: Rates = Rates { matrix_halves: 256, matrix_bytes: 512, ..RDNA };

impl Rates {
    pub fn of(generation: Generation) -> &'static Self {
        match generation {
            Generation::Gfx9 => &GCN,
            Generation::Gfx90a => &CDNA2,
            Generation::Gfx942 => &CDNA3,
            Generation::Gfx10_1 | Generation::Gfx10_3 | Generation::Gfx11 => &RDNA,
            Generation::Gfx12 => &RDNA4,
        }
    }
}

/// A guess at what a wave waits for its instruction buffer to refill.
pub const TAKEN_BRANCH: u64 = 16;
/// `s_sleep` counts in these.
pub const SLEEP: u64 = 64;
/// A guess at how much work may queue for the LDS or a cache before a wave has to wait.
pub const QUEUE_DEPTH: u64 = 64;

pub const LDS_LATENCY: u64 = 20;
pub const LDS_BANKS: usize = 32;

pub const LINE_BYTES: u64 = 128;
/// A guess: the sources give one latency for all vector memory, which is the next.
pub const FIRST_LEVEL_LATENCY: u64 = 80;
pub const OUTER_LEVEL_LATENCY: u64 = 320;
pub const SCALAR_CACHE_BYTES: u32 = 16 << 10;
pub const SCALAR_HIT_LATENCY: u64 = 30;
pub const SCALAR_MISS_LATENCY: u64 = 200;
/// A processor's link moves 64 bytes in a cycle.
pub const LINK_CYCLES_PER_LINE: u64 = 2;
/// A guess at how long one lane's atomic holds its line in the second-level cache.
pub const ATOMIC_CYCLES: u64 = 2;
/// A sampler filters four lanes' texels in a cycle.
pub const IMAGE_LANES_PER_CYCLE: usize = 4;
