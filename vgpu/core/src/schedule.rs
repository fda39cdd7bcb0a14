//! Runs grids of workgroups on the host's cores.
//!
//! The thread that calls [`Gpu::run`] works on its own dispatch, so no dispatch can starve another,
//! and a short one wakes nobody. A longer one invites helpers from a pool.

mod cycles;
mod dispatch;
mod group;
mod pool;
mod start;

pub use cycles::Extent;

use crate::chip::{MAX_GROUP_LDS, MAX_GROUP_SIZE, SIMDS_PER_PROCESSOR};
use crate::{Cause, Counts, Fault, Kernel, Memory, Settings};
use dispatch::Dispatch;
use pool::Pool;
use start::Start;
use std::sync::Arc;

/// What a dispatch packet says.
#[derive(Clone)]
pub struct Launch {
    pub kernel: Arc<Kernel>,
    /// The number of the GPU that runs it.
    pub device: u32,
    /// How many processors it may use.
    pub processors: u32,
    /// In work-items.
    pub grid: [u32; 3],
    pub group: [u16; 3],
    pub lds_bytes: u32,
    /// For each lane.
    pub scratch_bytes: u32,
    pub kernarg_address: u64,
    pub packet_address: u64,
    pub queue_address: u64,
    pub dispatch_id: u64,
    /// Called when a wave interrupts the host, which it does after changing a signal.
    pub interrupt: fn(),
    /// Asked between turns, so that a kernel that would never end can be stopped.
    pub is_cancelled: fn(&Self) -> bool,
    /// Called now and then while all its waves spin.
    pub stalled: fn(&Self),
    /// Whether an access far outside its LDS stops it.
    pub guards_lds: fn(&Self) -> bool,
}

impl Launch {
    /// A launch on the first GPU that belongs to no queue.
    pub fn new(kernel: Arc<Kernel>, grid: [u32; 3], group: [u16; 3], kernarg_address: u64) -> Self {
        Self {
            device: 0,
            processors: kernel.chip().processors,
            grid,
            group,
            lds_bytes: kernel.group_segment_size,
            scratch_bytes: kernel.private_segment_size,
            kernarg_address,
            packet_address: 0,
            queue_address: 0,
            dispatch_id: 0,
            interrupt: || (),
            is_cancelled: |_| false,
            stalled: |_| (),
            guards_lds: |_| false,
            kernel,
        }
    }

    fn groups(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.grid[axis].div_ceil(self.group[axis].into()))
    }

    fn group_size(&self) -> u64 {
        self.group.iter().map(|&size| u64::from(size)).product()
    }

    /// How many workgroups the chip holds at once.
    pub fn residency(&self) -> usize {
        let chip = self.kernel.chip();
        let waves = self.group_size().div_ceil(chip.lanes().into()).max(1) as u32;
        let vgprs = (self.kernel.vgprs() as u32).next_multiple_of(chip.vgpr_granule);
        let waves_per_simd = chip.waves_per_simd.min(chip.vgprs_per_simd / vgprs);
        let by_lds = chip.lds_per_processor / self.lds_bytes.next_multiple_of(1024).max(1);
        let by_waves = SIMDS_PER_PROCESSOR * waves_per_simd / waves;
        (self.processors * by_waves.min(by_lds).max(1)) as usize
    }

    fn unsupported(&self) -> Option<&'static str> {
        let chip = self.kernel.chip();
        let checks = [
            (!(1..=MAX_GROUP_SIZE.into()).contains(&self.group_size()), "a workgroup of this size"),
            (self.lds_bytes > MAX_GROUP_LDS, "this much LDS"),
            (self.scratch_bytes > chip.max_wave_scratch / chip.lanes(), "this much scratch"),
        ];
        self.kernel
            .unsupported()
            .or(checks.into_iter().find_map(|(asked, name)| asked.then_some(name)))
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Statistics {
    pub waves: u64,
    pub counts: Counts,
    pub estimate: Option<crate::Estimate>,
}

/// The memory and the workers that all virtual GPUs of a process share.
pub struct Gpu {
    settings: Settings,
    memory: Arc<Memory>,
    pool: Arc<Pool>,
}

impl Gpu {
    pub fn new(settings: Settings) -> Self {
        Self { settings, memory: Arc::new(Memory::new(&settings)), pool: Arc::default() }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn memory(&self) -> &Arc<Memory> {
        &self.memory
    }

    /// Runs a grid to its end.
    pub fn run(&self, launch: Launch) -> Result<Statistics, Box<Fault>> {
        let start = match launch.unsupported() {
            Some(feature) => Err(Cause::Unsupported(feature)),
            None => Start::new(&launch, &self.memory),
        };
        let start =
            start.map_err(|cause| group::fault(&launch, launch.kernel.entry, [0; 3], 0, cause))?;
        Arc::new(Dispatch::new(launch, start, self.settings, self.memory.clone())).run(&self.pool)
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        self.pool.close();
    }
}
