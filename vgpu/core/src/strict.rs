//! Checks for code that works in an interpreter but not, or not always, on hardware.
//!
//! The interpreter finishes each instruction before the next. Hardware does not, and relies on the
//! code to wait. In strict mode every instruction gets a step before it that keeps the books which
//! hardware does not keep.

mod cache;
mod hazards;
mod waits;

pub use cache::Caches;

use crate::block::Builder;
use vgpu_isa::{Instruction, Registers};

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
    #[error("LDS address {address:#x} is outside the workgroup's {size} bytes")]
    LdsRange { address: u32, size: u32 },
    #[error("a floating-point atomic on host memory, at {0:#x}, has no effect over PCIe")]
    FloatAtomicOnHost(u64),
}

/// What one wave has in flight.
#[derive(Default)]
pub struct Scoreboard {
    waits: waits::InFlight,
    hazards: hazards::Recent,
    /// The vector caches that this wave has invalidated since it last invalidated both.
    pub invalidated: [bool; 2],
}

impl Scoreboard {
    pub fn clear(&mut self) {
        self.waits.clear();
        (self.hazards, self.invalidated) = Default::default();
    }
}

/// Adds the step that checks `instruction`.
pub fn translate(builder: &mut Builder, instruction: &Instruction) {
    let (waits, hazards) = (waits::Check::new(instruction), hazards::Check::new(instruction));
    if !(waits.is_empty() && hazards.is_empty()) {
        builder.step(move |wave, _| {
            waits.run(&mut wave.scoreboard.waits)?;
            hazards.run(&mut wave.scoreboard.hazards)
        });
    }
}

/// A set of registers: 256 vector registers, then 128 scalar ones.
#[derive(Clone, Copy, Default, PartialEq)]
struct RegisterSet([u64; 6]);

impl RegisterSet {
    const SCALARS: usize = 256;

    fn of(list: impl IntoIterator<Item = Registers>) -> Self {
        let mut set = Self::default();
        for registers in list
            .into_iter()
            .filter(|registers| *registers != Registers::scalar(vgpu_isa::sgpr::SCC, 1))
        {
            let base = if registers.file == vgpu_isa::File::Scalar { Self::SCALARS } else { 0 };
            for bit in registers.numbers().map(|number| base + number) {
                set.0[bit / 64] |= 1 << (bit % 64);
            }
        }
        set
    }

    #[inline(always)]
    fn add(&mut self, other: &Self) {
        for (ours, theirs) in self.0.iter_mut().zip(other.0) {
            *ours |= theirs;
        }
    }

    /// The lowest register that is in both sets.
    #[inline(always)]
    fn common(&self, other: &Self) -> Option<Registers> {
        let both: [u64; 6] = std::array::from_fn(|word| self.0[word] & other.0[word]);
        if both.iter().fold(0, |all, word| all | word) == 0 {
            return None;
        }
        let word = both.iter().position(|&word| word != 0)?;
        Some(match word * 64 + both[word].trailing_zeros() as usize {
            bit @ ..Self::SCALARS => Registers::vector(bit as u8, 1),
            bit => Registers::scalar((bit - Self::SCALARS) as u8, 1),
        })
    }
}
