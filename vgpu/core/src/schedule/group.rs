//! One workgroup: its initial state, and its waves taking turns.

use parking_lot::Mutex;

use super::Launch;
use super::start::{Start, scratch_address, set_item_ids};
use crate::context::{Context, Shared};
use crate::wave::{Barriers, LANES, SpinDetector, State, VGPRS, Wave, hidden};
use crate::{Cause, Fault, Random, Settings};
use vgpu_isa::sgpr;

/// Instructions that a wave runs before the next one gets its turn.
const QUANTUM: u64 = 4096;
const TEAM_SIZE: usize = 8;
/// LDS is allocated in units of this many bytes.
const LDS_GRANULE: u32 = 512;
const SCRATCH_GRANULE: u32 = 16;

/// Waves are large, so finished ones are kept for later dispatches.
static SPARE_WAVES: Mutex<Vec<Box<Wave>>> = Mutex::new(Vec::new());
const MAX_SPARE_WAVES: usize = 1024;

#[derive(Default)]
pub struct Group {
    waves: Vec<Box<Wave>>,
    shared: Shared,
    /// Decides the order of waves, if they are shuffled.
    shuffle: Option<Random>,
    /// How many waves advance together.
    team_size: usize,
    turns: u32,
}

pub enum Pause {
    Finished,
    /// No wave can go on until something outside the workgroup happens.
    Waiting,
    Preempted,
}

impl Group {
    pub fn waves(&self) -> usize {
        self.waves.len()
    }

    /// The workgroup's number, and what its waves have executed.
    pub fn take_traces(&mut self) -> (u64, Vec<vgpu_timing::Trace>) {
        (self.shared.number, std::mem::take(&mut self.shared.traces))
    }

    /// Counts a turn that the workgroup used up, and returns how many there have been.
    pub fn count_turn(&mut self) -> u32 {
        self.turns = self.turns.wrapping_add(1);
        self.turns
    }

    /// Becomes workgroup `number` of the launch, at its first instruction.
    pub fn reset(&mut self, launch: &Launch, start: &Start, settings: &Settings, number: u64) {
        let [across, down, _] = launch.groups().map(u64::from);
        let id = [number % across, number / across % down, number / across / down]
            .map(|index| index as u32);
        // The last workgroup on an axis may be partial.
        let size = [0, 1, 2].map(|axis| {
            let full = u32::from(launch.group[axis]);
            full.min(launch.grid[axis] - id[axis] * full)
        });
        let items = size.iter().product::<u32>() as usize;
        let lanes = settings.chip.lanes() as usize;
        self.resize(items.div_ceil(lanes));
        let mut random = Random(settings.seed ^ number.rotate_left(32) ^ launch.dispatch_id);
        self.shuffle = (settings.seed != 0).then(|| Random(random.bits()));
        // Waves that keep step would hide a missing barrier.
        self.team_size = if settings.strict || settings.seed != 0 { 1 } else { TEAM_SIZE };
        self.turns = 0;
        (self.shared.id, self.shared.number) = (id, number);
        self.shared.lds.resize(launch.lds_bytes.next_multiple_of(LDS_GRANULE) as usize / 4, 0);
        if settings.strict {
            random.fill(&mut self.shared.lds);
            self.shared.caches.clear();
        }

        if settings.cycles.is_some() {
            self.shared.traces.resize_with(self.waves.len(), Default::default);
        }

        let (count, [ordinary, accumulators]) = (self.waves.len(), launch.kernel.register_files());
        let scratch_words = launch.scratch_bytes.next_multiple_of(SCRATCH_GRANULE) as usize / 4;
        for (index, wave) in self.waves.iter_mut().enumerate() {
            let first_item = index * lanes;
            let mut reset_half = |half: &mut Wave, first_lane: usize| {
                half.scratch.resize(scratch_words * LANES, 0);
                if settings.strict {
                    random.fill(half.vgprs[..ordinary].as_flattened_mut());
                    random.fill(&mut half.sgprs[..sgpr::NULL.into()]);
                    random.fill(&mut half.scratch);
                    if accumulators > 0 {
                        random.fill(half.vgprs[VGPRS..][..accumulators].as_flattened_mut());
                    }
                }
                (half.state, half.polls) = (State::Running, SpinDetector::default());
                (half.index, half.first_lane, half.scratch_address) =
                    (index, first_lane as u32, scratch_address(index));
                set_item_ids(half, launch, (first_item + first_lane) as u32, size);
            };
            reset_half(wave, 0);
            if lanes > LANES {
                reset_half(wave.upper.get_or_insert_with(Wave::new), LANES);
            } else {
                wave.upper = None;
            }
            if settings.strict {
                wave.scoreboard.clear();
            }
            (wave.pc, wave.mode) = (start.address, launch.kernel.mode());
            wave.barriers = Barriers::default();
            wave.set_sgpr_pair(sgpr::EXEC, u64::MAX >> (64 - lanes.min(items - first_item)));
            wave.set_sgpr_pair(sgpr::FLAT_SCRATCH, 0);
            debug_assert_eq!(wave.sgpr_pair(hidden::ZERO), 0);
            start.set_arguments(wave, launch, id, count);
        }
    }

    fn resize(&mut self, count: usize) {
        if self.waves.len() != count {
            let mut spare = SPARE_WAVES.lock();
            spare.extend(self.waves.drain(count.min(self.waves.len())..));
            self.waves.resize_with(count, || spare.pop().unwrap_or_else(Wave::new));
            spare.truncate(MAX_SPARE_WAVES);
        }
    }

    /// Runs until the workgroup pauses, at the latest when the context has counted `budget`
    /// instructions.
    pub fn run(&mut self, context: &mut Context, budget: u64) -> Result<Pause, Box<Fault>> {
        std::mem::swap(&mut context.shared, &mut self.shared);
        let pause = self.rounds(context, budget);
        std::mem::swap(&mut context.shared, &mut self.shared);
        pause
    }

    fn rounds(&mut self, context: &mut Context, budget: u64) -> Result<Pause, Box<Fault>> {
        while context.counts.instructions < budget {
            let mut quantum = QUANTUM;
            if let Some(random) = &mut self.shuffle {
                for index in 1..self.waves.len() {
                    self.waves.swap(index, random.below(index + 1));
                }
                quantum >>= random.below(12);
            }
            for team in self.waves.chunks_mut(self.team_size) {
                run_team(team, context, quantum)?;
            }

            // Waves that have ended no longer count for the barrier.
            let live = self.waves.iter().filter(|wave| wave.state != State::Ended);
            let Some(complete) = live.map(|wave| wave.barriers.signalled).min() else {
                return Ok(Pause::Finished);
            };
            for wave in &mut self.waves {
                if wave.state == State::AtBarrier && wave.barriers.awaited <= complete {
                    wave.state = State::Running;
                }
            }
            if self.waves.iter().all(|wave| wave.state != State::Running) {
                return Ok(Pause::Waiting);
            }
        }
        Ok(Pause::Preempted)
    }

    /// A fault at the wave that is most likely to hold up the others.
    pub fn blame(&self, launch: &Launch, cause: Cause) -> Box<Fault> {
        let wave = self.waves.iter().min_by_key(|wave| wave.state as u8);
        let (address, index) = wave.map_or((launch.kernel.entry, 0), |wave| (wave.pc, wave.index));
        fault(launch, address, self.shared.id, index, cause)
    }
}

/// Runs a few waves for about `quantum` instructions each, or until all have paused.
fn run_team(team: &mut [Box<Wave>], context: &mut Context, quantum: u64) -> Result<(), Box<Fault>> {
    let (launch, end) = (context.launch, context.counts.instructions + quantum * team.len() as u64);
    for wave in team.iter_mut().filter(|wave| wave.state == State::Yielding) {
        wave.state = State::Running;
    }
    loop {
        let before = context.counts.instructions;
        let alike = team.chunk_by_mut(|a, b| (a.pc, a.mode, a.state) == (b.pc, b.mode, b.state));
        for waves in alike.filter(|waves| waves[0].state == State::Running) {
            let outcome = launch.kernel.code.run_block(waves, context);
            outcome.map_err(|(wave, cause)| {
                fault(launch, wave.pc, context.shared.id, wave.index, *cause)
            })?;
        }
        if context.counts.instructions == before || context.counts.instructions >= end {
            return Ok(());
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.resize(0);
    }
}

#[cold]
pub fn fault(
    launch: &Launch,
    address: u64,
    group: [u32; 3],
    wave: usize,
    cause: Cause,
) -> Box<Fault> {
    let code = &launch.kernel.code;
    let (kernel, instruction) = (launch.kernel.name.clone(), code.describe(address));
    Box::new(Fault {
        kernel,
        address: address.wrapping_sub(code.base),
        instruction,
        group,
        wave,
        cause,
    })
}
