//! The state of one wave.

use crate::float::Mode;
use crate::places::Places;
use crate::simd::Simd;
use crate::strict::Scoreboard;
use vgpu_isa::{File, Registers, sgpr};

pub const LANES: usize = 32;
pub type Lanes<T = u32> = [T; LANES];

/// One register of a wave of 64.
pub type WideLanes = [u32; 2 * LANES];

/// The vector registers that a kernel can name. As many accumulation registers follow, and then
/// those that hold values between the steps of one instruction.
pub const VGPRS: usize = 256;
pub const FIRST_TEMPORARY: usize = 2 * VGPRS;
pub const TEMPORARIES: usize = 24;

/// Where the first of these vector or accumulation registers is in [`Wave::vgprs`].
pub fn slot(registers: Registers) -> usize {
    usize::from(registers.first) + if registers.file == File::Accumulator { VGPRS } else { 0 }
}

/// Scalar registers that no instruction can name.
pub mod hidden {
    /// A pair that stays zero.
    pub const ZERO: u8 = 128;
    /// A pair that takes unwanted results.
    pub const SINK: u8 = 130;
    /// The lanes that DPP leaves enabled.
    pub const ENABLED: u8 = 132;
    /// The lanes that need more than the common case.
    pub const SELECTED: u8 = 133;
    /// One half's part of a mask that an instruction writes.
    pub const FLAGS: u8 = 134;
    /// Three pairs that hold an instruction's scalar sources for one half.
    pub const SOURCES: u8 = 138;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Running,
    /// Has nothing to do until another wave, or the host, acts.
    Yielding,
    AtBarrier,
    Ended,
}

/// A wave of 32 lanes, or one half of a wave of 64.
#[repr(C, align(64))]
pub struct Wave {
    pub vgprs: [Lanes; FIRST_TEMPORARY + TEMPORARIES],
    pub pending: PendingAccess,
    /// Indexed by operand code, so SCC is among them.
    pub sgprs: [u32; 256],
    pub pc: u64,
    pub mode: Mode,
    pub state: State,
    /// Position in the workgroup.
    pub index: usize,
    /// Each lane's private memory, one after the other.
    pub scratch: Vec<u32>,
    /// Where the kernel is told that it lies.
    pub scratch_address: u64,
    /// Lanes 32 to 63.
    pub upper: Option<Box<Wave>>,
    /// The number of the first lane: 32 in an upper half.
    pub first_lane: u32,
    pub barriers: Barriers,
    pub polls: SpinDetector,
    pub scoreboard: Scoreboard,
}

impl Wave {
    pub fn new() -> Box<Self> {
        Box::new(Self {
            vgprs: [[0; LANES]; _],
            pending: PendingAccess { places: [Places::EMPTY; 2], staging: [[0; MAX_ACCESS]; _] },
            sgprs: [0; _],
            pc: 0,
            mode: Mode(0),
            state: State::Ended,
            index: 0,
            scratch: Vec::new(),
            scratch_address: 0,
            upper: None,
            first_lane: 0,
            barriers: Barriers::default(),
            polls: SpinDetector::default(),
            scoreboard: Scoreboard::default(),
        })
    }

    #[inline(always)]
    pub fn sgpr(&self, number: u8) -> u32 {
        self.sgprs[usize::from(number)]
    }

    #[inline(always)]
    pub fn sgpr_pair(&self, first: u8) -> u64 {
        u64::from(self.sgpr(first)) | u64::from(self.sgpr(first.wrapping_add(1))) << 32
    }

    pub fn sgpr_array<const COUNT: usize>(&self, first: u8) -> [u32; COUNT] {
        std::array::from_fn(|index| self.sgprs[usize::from(first) + index])
    }

    #[inline(always)]
    pub fn set_sgpr(&mut self, number: u8, value: u32) {
        self.sgprs[usize::from(number)] = value;
    }

    #[inline(always)]
    pub fn set_sgpr_pair(&mut self, first: u8, value: u64) {
        self.set_sgpr(first, value as u32);
        self.set_sgpr(first.wrapping_add(1), (value >> 32) as u32);
    }

    /// The active lanes of this half.
    #[inline(always)]
    pub fn exec(&self) -> u32 {
        self.sgpr(sgpr::EXEC)
    }

    /// A mask that is as wide as the wave.
    #[inline(always)]
    pub fn mask(&self, first: u8) -> u64 {
        if self.upper.is_some() { self.sgpr_pair(first) } else { self.sgpr(first).into() }
    }

    /// The mask of which each half has its own part in this register.
    #[inline(always)]
    pub fn mask_of_halves(&self, number: u8) -> u64 {
        let high = self.upper.as_ref().map_or(0, |upper| upper.sgpr(number));
        u64::from(self.sgpr(number)) | u64::from(high) << 32
    }

    /// The half that has `lane`. Lane numbers wrap around.
    #[inline(always)]
    pub fn half(&mut self, lane: usize) -> &mut Self {
        if lane & LANES == 0 || self.upper.is_none() {
            return self;
        }
        self.upper.get_or_insert_with(Self::new)
    }

    /// Calls `visit` with both halves, if there are two.
    #[inline(always)]
    pub fn with_upper(&mut self, visit: impl FnOnce(&mut Self, &mut Self)) {
        if let Some(mut upper) = self.upper.take() {
            visit(self, &mut upper);
            self.upper = Some(upper);
        }
    }

    #[inline(always)]
    pub fn wide_register(&self, number: usize) -> WideLanes {
        let mut values = [0; _];
        values[..LANES].copy_from_slice(&self.vgprs[number]);
        if let Some(upper) = &self.upper {
            values[LANES..].copy_from_slice(&upper.vgprs[number]);
        }
        values
    }

    /// Writes the lanes in `mask`.
    #[inline(always)]
    pub fn set_wide_register(&mut self, simd: Simd, number: usize, values: &WideLanes, mask: u64) {
        let halves = values.as_chunks().0;
        simd.merge(&mut self.vgprs[number], &halves[0], mask as u32);
        if let Some(upper) = &mut self.upper {
            simd.merge(&mut upper.vgprs[number], &halves[1], (mask >> 32) as u32);
        }
    }
}

/// The most that one lane moves in one access.
pub const MAX_ACCESS: usize = 16;

/// What the step that checks a memory instruction's addresses leaves for the step that moves its
/// data.
#[repr(C)]
pub struct PendingAccess {
    /// Two sets, for DS pairs.
    pub places: [Places; 2],
    /// Holds what lanes read from a cache, and takes the stores of lanes that must not write.
    pub staging: [[u8; MAX_ACCESS]; 2 * LANES],
}

/// How many barriers a wave has signalled, and how many it has begun to wait for. Only gfx12 can do
/// the one without the other.
#[derive(Clone, Copy, Default)]
pub struct Barriers {
    pub signalled: u64,
    pub awaited: u64,
}

/// Recognises a wave that spins: its coherent reads keep giving what they gave before.
#[derive(Default)]
pub struct SpinDetector {
    recent: [u64; 4],
    repeats: u32,
}

impl SpinDetector {
    /// Notes one read, and tells whether the wave seems to be waiting.
    pub fn record(&mut self, address: u64, value: u32) -> bool {
        let signature = address.rotate_left(32) ^ u64::from(value);
        if self.recent.contains(&signature) {
            self.repeats = self.repeats.saturating_add(1);
        } else {
            self.recent.rotate_right(1);
            self.recent[0] = signature;
            self.repeats = 0;
        }
        self.repeats >= 4
    }
}

#[inline(always)]
pub fn lanes<T: Copy + Default>(mut value: impl FnMut(usize) -> T) -> Lanes<T> {
    let mut lanes = [T::default(); LANES];
    for (lane, slot) in lanes.iter_mut().enumerate() {
        *slot = value(lane);
    }
    lanes
}

/// The lanes in `mask`, lowest first.
#[inline(always)]
pub fn active(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}
