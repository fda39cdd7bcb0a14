//! Checks for code that works in an interpreter but not, or not always, on hardware.
//!
//! The interpreter finishes each instruction before the next. Hardware does not, and relies on the
//! code to wait. In strict mode every instruction gets a step before it that keeps the books which
//! hardware does not keep.

mod cache;
mod hazards;
mod wait_states;
mod waits;

pub use cache::{Caches, LINE};

use crate::block::Builder;
use vgpu_isa::{File, Half, Instruction, Registers, sgpr};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Violation {
    #[error("{register} is the target of a load that no s_waitcnt {counter} has covered")]
    MissingWait { register: Registers, counter: &'static str },
    #[error("the barrier comes before an s_waitcnt lgkmcnt that covers the wave's LDS stores")]
    StoreAcrossBarrier,
    #[error(
        "{0} comes from a transcendental instruction too close before, with no s_waitcnt_depctr between"
    )]
    TranscendentalUse(Registers),
    #[error("a permlane follows a v_cmpx with no other vector instruction between")]
    PermlaneAfterCmpx,
    #[error("a factor of this WMMA is the result of the one directly before")]
    MatrixUse,
    #[error("WMMA needs all lanes active")]
    MatrixLanes,
    #[error("lanes 16 to 31 of a WMMA factor do not repeat lanes 0 to 15")]
    MatrixHalves,
    #[error("it needs {needed} wait states after {after}, and has {found}")]
    WaitStates { needed: u64, found: u64, after: &'static str },
    #[error("LDS address {address:#x} is outside the workgroup's {size} bytes")]
    LdsRange { address: u32, size: u32 },
    #[error("this atomic on host memory, at {0:#x}, has no effect over PCIe")]
    AtomicOnHost(u64),
}

/// What one wave has in flight.
#[derive(Default)]
pub struct Scoreboard {
    waits: waits::InFlight,
    hazards: hazards::Recent,
    wait_states: wait_states::Recent,
    /// The vector caches that this wave has invalidated since it last invalidated both.
    pub invalidated: [bool; 2],
}

impl Scoreboard {
    pub fn clear(&mut self) {
        self.waits.clear();
        self.wait_states.clear();
        (self.hazards, self.invalidated) = Default::default();
    }
}

/// Adds the step that checks `instruction`.
pub fn translate(builder: &mut Builder, instruction: &Instruction) {
    let generation = builder.settings.chip.generation;
    let waits = waits::Check::new(instruction, generation);
    if generation.is_gfx9() {
        let wait_states = wait_states::Check::new(instruction, generation);
        return builder.step(move |wave, _| {
            waits.run(&mut wave.scoreboard.waits)?;
            wait_states.run(&mut wave.scoreboard.wait_states)
        });
    }
    let hazards = hazards::Check::new(instruction);
    if !(waits.is_empty() && hazards.is_empty()) {
        builder.step(move |wave, _| {
            waits.run(&mut wave.scoreboard.waits)?;
            hazards.run(&mut wave.scoreboard.hazards)
        });
    }
}

/// A set of registers. Sixteen-bit loads and operands make it necessary to tell the halves of a
/// vector register apart.
#[derive(Clone, Copy, Default, PartialEq)]
struct RegisterSet {
    /// 256 low halves, 256 high halves, 128 scalar registers, then 256 accumulation registers.
    bits: [u64; 14],
    /// Sets whose summaries share no bit share no register, which settles nearly every comparison.
    summary: u64,
}

impl RegisterSet {
    const HIGH: usize = 256;
    const SCALARS: usize = 512;
    const ACCUMULATORS: usize = 640;

    fn of(list: impl IntoIterator<Item = Registers>) -> Self {
        let mut set = Self::default();
        for registers in list
            .into_iter()
            .filter(|&registers| registers.file != File::Scalar || registers.first <= sgpr::EXEC_HI)
        {
            let bases: &[usize] = match (registers.file, registers.half) {
                (File::Scalar, _) => &[Self::SCALARS],
                (File::Accumulator, _) => &[Self::ACCUMULATORS],
                (File::Vector, Half::Whole) => &[0, Self::HIGH],
                (File::Vector, Half::Low) => &[0],
                (File::Vector, Half::High) => &[Self::HIGH],
            };
            for bit in
                bases.iter().flat_map(|base| registers.numbers().map(move |number| base + number))
            {
                set.bits[bit / 64] |= 1 << (bit % 64);
                set.summary |= 1 << (if bit < Self::SCALARS { bit } else { !bit } % 64);
            }
        }
        set
    }

    #[inline(always)]
    fn add(&mut self, other: &Self) {
        for (ours, theirs) in self.bits.iter_mut().zip(other.bits) {
            *ours |= theirs;
        }
        self.summary |= other.summary;
    }

    /// A register that is in both sets.
    #[inline(always)]
    fn common(&self, other: &Self) -> Option<Registers> {
        if self.summary & other.summary == 0 {
            return None;
        }
        let mut words =
            self.bits.iter().zip(other.bits).map(|(ours, theirs)| ours & theirs).enumerate();
        let (index, word) = words.find(|&(_, word)| word != 0)?;
        Some(match index * 64 + word.trailing_zeros() as usize {
            bit @ ..Self::SCALARS => Registers::vector((bit % Self::HIGH) as u8, 1),
            bit @ Self::ACCUMULATORS.. => Registers {
                file: File::Accumulator,
                ..Registers::vector((bit - Self::ACCUMULATORS) as u8, 1)
            },
            bit => Registers::scalar((bit - Self::SCALARS) as u8, 1),
        })
    }
}
