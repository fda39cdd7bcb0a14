//! What a running wave reaches outside itself: its workgroup's LDS, and memory.

use crate::fault::{Cause, Outcome, stop};
use crate::memory::{Location, Region, Regions};
use crate::strict::Caches;
use crate::{Counts, Launch};

/// The state that the waves of one workgroup share.
#[derive(Default)]
pub struct Shared {
    pub id: [u32; 3],
    /// Position in the launch order.
    pub number: u64,
    pub lds: Vec<u32>,
    pub caches: Caches,
    /// What each wave has executed, if cycles are estimated.
    pub traces: Vec<vgpu_timing::Trace>,
}

/// Lives for one turn of one worker, during which the regions cannot change.
pub struct Context<'a> {
    pub counts: Counts,
    /// The kernel's vector registers, and its accumulation registers.
    pub vgprs: usize,
    pub agprs: usize,
    /// Some memory has been written.
    pub progress: bool,
    /// Some wave has been seen to spin.
    pub spinning: bool,
    pub shared: Shared,
    pub launch: &'a Launch,
    regions: &'a Regions,
    recent: [Region; 8],
    oldest: usize,
    latest: Region,
}

impl<'a> Context<'a> {
    pub fn new(launch: &'a Launch, regions: &'a Regions) -> Self {
        Self {
            counts: Counts::default(),
            vgprs: launch.kernel.register_files()[0],
            agprs: launch.kernel.register_files()[1],
            progress: false,
            spinning: false,
            shared: Shared::default(),
            launch,
            regions,
            recent: [Region::new(0, 0, 0, Location::Host); _],
            oldest: 0,
            latest: Region::new(0, 0, 0, Location::Host),
        }
    }

    /// The region around `address`, if this GPU may use it so.
    #[inline(always)]
    pub fn region(&mut self, address: u64, write: bool) -> Outcome<Region> {
        // The waves of a team ask for the same one in turn.
        if !self.latest.contains(address) {
            self.latest = match self.recent.iter().find(|region| region.contains(address)) {
                Some(region) => *region,
                None => self.look_up(address)?,
            };
        }
        let region = self.latest;
        if write && region.writers & 1 << self.launch.device == 0 {
            return stop(Cause::ReadOnly(address));
        }
        Ok(region)
    }

    #[cold]
    fn look_up(&mut self, address: u64) -> Outcome<Region> {
        let readable = self
            .regions
            .find(address)
            .filter(|region| region.readers & 1 << self.launch.device != 0);
        let Some(&region) = readable else { return stop(Cause::Unmapped(address)) };
        self.oldest = (self.oldest + 1) % self.recent.len();
        self.recent[self.oldest] = region;
        Ok(region)
    }

    /// The host address of `size` bytes, which span at most two regions.
    #[inline(always)]
    pub fn host_address(&mut self, address: u64, size: u64, write: bool) -> Outcome<u64> {
        let region = self.region(address, write)?;
        let last = address + size - 1;
        if !region.contains(last)
            && self.region(last, write)?.host_address(last) != region.host_address(last)
        {
            return stop(Cause::Unmapped(last));
        }
        Ok(region.host_address(address))
    }
}
