//! The state of one wave.

use crate::float::Mode;
use crate::places::Places;
use crate::strict::Scoreboard;
use vgpu_isa::sgpr;

pub const LANES: usize = 32;
pub type Lanes<T = u32> = [T; LANES];

/// Vector registers that a kernel can name. Those above hold values between the steps of one
/// instruction.
pub const VGPRS: usize = 256;
pub const TEMPORARIES: usize = 24;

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
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Running,
    /// Has nothing to do until another wave, or the host, acts.
    Yielding,
    AtBarrier,
    Ended,
}

#[repr(C, align(64))]
pub struct Wave {
    pub vgprs: [Lanes; VGPRS + TEMPORARIES],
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
    pub fn exec(&self) -> u32 {
        self.sgpr(sgpr::EXEC)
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
