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
use crate::context::Context;
use crate::fault::Outcome;
use crate::wave::Wave;
use vgpu_isa::{File, Generation, Half, Instruction, Registers, sgpr};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Violation {
    #[error("{register} is the target of a load that no wait on {counter} has covered")]
    MissingWait { register: Registers, counter: &'static str },
    #[error("the barrier comes before a wait that covers the wave's stores to {0}")]
    StoreAcrossBarrier(&'static str),
    #[error("it meets the hardware's {0}")]
    Hazard(&'static str),
    #[error("{0} has been written since the vector unit read its pair, and needs an s_wait_alu")]
    ScalarForwarding(Registers),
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
        return add(builder, waits, move |wave, _| {
            wait_states.run(&mut wave.scoreboard.wait_states)
        });
    }
    let vector = hazards::vector::Check::new(instruction, generation);
    let is_empty = waits.is_empty() && vector.is_empty();
    match generation {
        Generation::Gfx10_1 | Generation::Gfx10_3 => {
            let own = hazards::gfx10::Check::new(instruction, generation);
            add(builder, waits, move |wave, context| {
                vector.run(&mut wave.scoreboard.hazards.vector)?;
                own.run(wave, context)
            })
        }
        Generation::Gfx12 => {
            let own = hazards::gfx12::Check::new(instruction);
            if !(is_empty && own.is_empty()) {
                add(builder, waits, move |wave, _| {
                    vector.run(&mut wave.scoreboard.hazards.vector)?;
                    own.run(&mut wave.scoreboard.hazards.gfx12)
                })
            }
        }
        _ if is_empty => {}
        _ => add(builder, waits, move |wave, _| vector.run(&mut wave.scoreboard.hazards.vector)),
    }
}

fn add(
    builder: &mut Builder,
    waits: waits::Check,
    hazards: impl Fn(&mut Wave, &Context) -> Outcome + Send + Sync + 'static,
) {
    builder.step(move |wave, context| {
        waits.run(&mut wave.scoreboard.waits, context)?;
        hazards(wave, context)
    });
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
