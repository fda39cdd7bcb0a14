//! Memory pools, allocation, and pinning.

use crate::agent::Agent;
use crate::api::{Answer, Array, Error, Out, Status, Visitor, refuse};
use crate::runtime::{lock, memory};
use crate::settings::MAX_DEVICES;
use std::collections::BTreeMap;
use std::fs::File;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{LazyLock, Mutex};
use vgpu_core::gfx1100::MAX_GROUP_LDS;
use vgpu_core::memory::{Location, PAGE, Region};

const KERNARG: u32 = 1;
const FINE_GRAINED: u32 = 2;
const COARSE_GRAINED: u32 = 4;
/// In place of flags, marks the pool that stands for LDS.
const GROUP_SEGMENT: u32 = 0;

/// An agent's handle, then a byte of flags.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Pool(u64);

impl Pool {
    fn flags_at(location: Location) -> [u32; 3] {
        match location {
            Location::Host => [FINE_GRAINED, FINE_GRAINED | KERNARG, COARSE_GRAINED],
            Location::Device(_) => [COARSE_GRAINED, FINE_GRAINED, GROUP_SEGMENT],
        }
    }

    fn flags(self) -> u32 {
        self.0 as u32 & 0xff
    }

    pub fn location(self) -> Result<Location, Error> {
        let location = Agent(self.0 >> 8).location().ok();
        location
            .filter(|&location| Self::flags_at(location).contains(&self.flags()))
            .ok_or(Error::INVALID_POOL)
    }
}

static HOST_BYTES: LazyLock<u64> = LazyLock::new(|| {
    // SAFETY: `sysconf` only reads.
    unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) as u64 * libc::sysconf(libc::_SC_PAGESIZE) as u64 }
});

/// A GPU has the real card's 24 GiB, or half of the host's memory if that is less.
fn capacity(location: Location) -> u64 {
    if location == Location::Host {
        *HOST_BYTES
    } else {
        (*HOST_BYTES / 2).min(24 << 30) >> 20 << 20
    }
}

static USED: [AtomicU64; MAX_DEVICES as usize + 1] = [const { AtomicU64::new(0) }; _];

fn used(location: Location) -> &'static AtomicU64 {
    &USED[match location {
        Location::Host => 0,
        Location::Device(device) => 1 + device as usize,
    }]
}

pub fn available(device: u32) -> u64 {
    capacity(Location::Device(device)) - used(Location::Device(device)).load(SeqCst)
}

/// A share of a pool's capacity, returned on drop.
pub struct Charge {
    location: Location,
    bytes: u64,
}

impl Charge {
    pub fn new(location: Location, size: u64) -> Result<Self, Error> {
        let bytes = size.checked_next_multiple_of(PAGE).ok_or(Error::OUT_OF_RESOURCES)?;
        let add = |used: u64| used.checked_add(bytes).filter(|&total| total <= capacity(location));
        used(location).fetch_update(SeqCst, SeqCst, add).map_err(|_| Error::OUT_OF_RESOURCES)?;
        Ok(Self { location, bytes })
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        used(self.location).fetch_sub(self.bytes, SeqCst);
    }
}

pub struct Allocation {
    _charge: Charge,
    /// Holds the bytes, once they are shared with other processes.
    pub file: Option<File>,
}

pub static ALLOCATIONS: Mutex<BTreeMap<u64, Allocation>> = Mutex::new(BTreeMap::new());
/// The sizes with which each address is pinned.
static PINNED: Mutex<BTreeMap<u64, Vec<u64>>> = Mutex::new(BTreeMap::new());

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_agent_iterate_memory_pools(
    agent: Agent,
    visit: Visitor<Pool>,
    data: usize,
) -> Status {
    Pool::flags_at(agent.location()?)
        .into_iter()
        .try_for_each(|flags| visit(Pool(agent.0 << 8 | u64::from(flags)), data))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_pool_get_info(pool: Pool, attribute: u32, answer: Answer) -> Status {
    let (location, is_lds) = (pool.location()?, pool.flags() == GROUP_SEGMENT);
    match attribute {
        0 /* segment */ => answer.set(if is_lds { 3u32 } else { 0 }),
        1 /* flags */ => answer.set(pool.flags()),
        2 | 16 /* size, largest allocation */ => answer.set(if is_lds { MAX_GROUP_LDS.into() } else { capacity(location) }),
        5 /* allows allocation */ => answer.set(!is_lds),
        6 | 7 | 18 /* granule, alignment, recommended granule */ => answer.set(PAGE),
        15 /* accessible by all */ => answer.set(location == Location::Host),
        _ => Err(Error::INVALID_ARGUMENT),
    }
}

/// `hsa_amd_memory_pool_link_info_t`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Link {
    latency_and_bandwidth: [u32; 4],
    /// 32-bit atomics, 64-bit atomics, coherence, padding.
    features: [bool; 4],
    kind: u32,
    numa_distance: u32,
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_agent_memory_pool_get_info(
    agent: Agent,
    pool: Pool,
    attribute: u32,
    answer: Answer,
) -> Status {
    const NEVER: u32 = 0;
    const BY_DEFAULT: u32 = 1;
    const ON_REQUEST: u32 = 2;
    const PCIE: u32 = 2;
    let (user, owner) = (agent.location()?, pool.location()?);
    match attribute {
        0 /* access */ if user == owner => answer.set(BY_DEFAULT),
        0 => answer.set(if user == Location::Host || pool.flags() == GROUP_SEGMENT { NEVER } else { ON_REQUEST }),
        1 /* hops */ => answer.set(u32::from(user != owner)),
        2 /* links */ if user == owner => Ok(()),
        2 => answer.set(Link { latency_and_bandwidth: [0; 4], features: [true, true, false, false], kind: PCIE, numa_distance: 20 }),
        _ => Err(Error::INVALID_ARGUMENT),
    }
}

/// The flags ask for physical properties that make no difference here.
#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_pool_allocate(
    pool: Pool,
    size: u64,
    _flags: u32,
    address: Out<u64>,
) -> Status {
    let location = pool.location()?;
    if size == 0 || pool.flags() == GROUP_SEGMENT {
        return Err(Error::INVALID_ARGUMENT);
    }
    let charge = Charge::new(location, size)?;
    let start = memory().allocate(size, location)?.start;
    if let Some(region) = memory().regions_mut().region_mut(start) {
        region.coherent = pool.flags() & FINE_GRAINED != 0;
    }
    lock(&ALLOCATIONS).insert(start, Allocation { _charge: charge, file: None });
    address.set(start)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_pool_free(address: u64) -> Status {
    if address != 0 {
        lock(&ALLOCATIONS).remove(&address).ok_or(Error::INVALID_ALLOCATION)?;
        memory().free(address);
    }
    Ok(())
}

/// The bits of these agents in a region's readers and writers.
pub fn agent_bits(count: u32, agents: &Array<Agent>) -> Result<u32, Error> {
    // SAFETY: every caller passes the count that came with the array.
    unsafe { agents.slice(count as usize) }
        .iter()
        .try_fold(0, |bits, agent| Ok(bits | agent.bit()?))
}

pub fn allow(address: u64, devices: u32) -> Status {
    let mut regions = memory().regions_mut();
    if let Some(region) = regions.region_mut(address) {
        (region.readers, region.writers) = (region.readers | devices, region.writers | devices);
    }
    // Pinned memory is open to all GPUs already.
    regions.find(address).map(drop).ok_or(Error::INVALID_ARGUMENT)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_agents_allow_access(
    count: u32,
    agents: Array<Agent>,
    _reserved: usize,
    address: u64,
) -> Status {
    allow(address, agent_bits(count, &agents)?)
}

/// Pinned memory keeps its address, and is open to all GPUs.
#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_lock_to_pool(
    address: u64,
    size: u64,
    _agents: usize,
    _agent_count: i32,
    pool: Pool,
    _flags: u32,
    device_address: Out<u64>,
) -> Status {
    let first_page = address / PAGE * PAGE;
    let end = address
        .checked_add(size)
        .filter(|_| size > 0 && pool.location() == Ok(Location::Host))
        .ok_or(Error::INVALID_ARGUMENT)?;
    // SAFETY: an asynchronous `msync` does nothing but fail where the range is not mapped.
    if unsafe { libc::msync(first_page as _, (end - first_page) as _, libc::MS_ASYNC) } != 0 {
        return Err(Error::GENERIC);
    }
    // SAFETY: the caller keeps pinned memory mapped.
    unsafe { memory().regions_mut().pin(address, size) };
    lock(&PINNED).entry(address).or_default().push(size);
    device_address.set(address)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_unlock(address: u64) -> Status {
    let mut pinned = lock(&PINNED);
    let sizes = pinned.get_mut(&address).ok_or(Error::INVALID_ARGUMENT)?;
    // The call does not say which of an address's pins it ends, so the largest stays to the last.
    sizes.sort_unstable();
    memory().regions_mut().unpin(address, sizes.remove(0));
    if sizes.is_empty() {
        pinned.remove(&address);
    }
    Ok(())
}

/// `hsa_amd_pointer_info_t`.
#[repr(C)]
struct PointerInfo {
    size: u32,
    kind: u32,
    device_base: u64,
    host_base: u64,
    bytes: u64,
    user_data: u64,
    owner: u64,
    flags: u32,
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_pointer_info(
    address: u64,
    info: Option<&mut PointerInfo>,
    _allocate: usize,
    count: usize,
    _agents: usize,
) -> Status {
    const UNKNOWN: u32 = 0;
    const ALLOCATED: u32 = 1;
    const LOCKED: u32 = 2;
    let info = info
        .filter(|info| info.size as usize >= size_of::<PointerInfo>())
        .ok_or(Error::INVALID_ARGUMENT)?;
    if count != 0 {
        return refuse("listing the agents that can reach a pointer");
    }
    let allocated = memory().regions().entry(address).map(|entry| (ALLOCATED, entry.region));
    let pinned = || {
        let pinned = lock(&PINNED);
        let mut ranges = pinned
            .range(..=address)
            .flat_map(|(&start, sizes)| sizes.iter().map(move |&size| (start, size)));
        let (start, size) = ranges.rfind(|(start, size)| address - start < *size)?;
        Some((LOCKED, Region::new(start, size, start, Location::Host)))
    };
    *info = PointerInfo {
        kind: UNKNOWN,
        device_base: 0,
        host_base: 0,
        bytes: 0,
        user_data: 0,
        owner: 0,
        flags: 0,
        ..*info
    };
    if let Some((kind, region)) = allocated.or_else(pinned) {
        (info.kind, info.device_base, info.bytes, info.owner) =
            (kind, region.start, region.size, Agent::at(region.location).0);
        info.host_base = if region.location == Location::Host { region.start } else { 0 };
        info.flags = if region.coherent { FINE_GRAINED } else { COARSE_GRAINED };
    }
    Ok(())
}

/// Only a hint, by the HSA manual.
#[unsafe(no_mangle)]
extern "C" fn hsa_memory_register(_address: u64, _size: u64) -> Status {
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn hsa_memory_deregister(_address: u64, _size: u64) -> Status {
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_svm_attributes_get() -> Status {
    refuse("memory that migrates")
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_svm_attributes_set() -> Status {
    refuse("memory that migrates")
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_svm_prefetch_async() -> Status {
    refuse("memory that migrates")
}
