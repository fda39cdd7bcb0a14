//! Memory pools and allocation.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use host::descriptor::Kept;
use parking_lot::Mutex;
use vgpu_core::chip::MAX_GROUP_LDS;
use vgpu_core::memory::{Location, PAGE};

use crate::agent::Agent;
use crate::api::{Error, List, Out, Status, Untyped, Visitor, apply, export, refuse};
use crate::generated::*;
use crate::runtime::{chip, memory, runtime};
use crate::settings::MAX_DEVICES;

const KERNARG: u32 = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT;
const FINE_GRAINED: u32 = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED;
const COARSE_GRAINED: u32 = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED;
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

/// A GPU has the real card's memory, or half of the host's if that is less.
fn capacity(location: Location) -> u64 {
    if location == Location::Host {
        *HOST_BYTES
    } else {
        (*HOST_BYTES / 2).min(chip().card.memory_gib << 30) >> 20 << 20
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
    pub file: Option<Kept>,
}

pub static ALLOCATIONS: Mutex<BTreeMap<u64, Allocation>> = Mutex::new(BTreeMap::new());

#[apply(export)]
fn hsa_amd_agent_iterate_memory_pools(agent: Agent, visit: Visitor<Pool>, data: usize) -> Status {
    Pool::flags_at(agent.location()?)
        .into_iter()
        .try_for_each(|flags| visit(Pool(agent.0 << 8 | u64::from(flags)), data))
}

#[apply(export)]
unsafe fn hsa_amd_memory_pool_get_info(
    pool: Pool,
    attribute: hsa_amd_memory_pool_info_t,
    answer: Untyped,
) -> Status {
    let location = pool.location()?;
    let (segment, size) = match pool.flags() {
        GROUP_SEGMENT => (HSA_AMD_SEGMENT_GROUP, MAX_GROUP_LDS.into()),
        _ => (HSA_AMD_SEGMENT_GLOBAL, capacity(location)),
    };
    // SAFETY: the caller has room for the attribute's type, which each arm gives.
    unsafe {
        match attribute {
            HSA_AMD_MEMORY_POOL_INFO_SEGMENT => answer.set(segment),
            HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS => answer.set(pool.flags()),
            HSA_AMD_MEMORY_POOL_INFO_SIZE | HSA_AMD_MEMORY_POOL_INFO_ALLOC_MAX_SIZE => {
                answer.set(size)
            }
            HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED => {
                answer.set(segment == HSA_AMD_SEGMENT_GLOBAL)
            }
            HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_GRANULE
            | HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALIGNMENT
            | HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_REC_GRANULE => answer.set(PAGE),
            HSA_AMD_MEMORY_POOL_INFO_ACCESSIBLE_BY_ALL => answer.set(location == Location::Host),
            _ => Err(Error::INVALID_ARGUMENT),
        }
    }
}

#[apply(export)]
unsafe fn hsa_amd_agent_memory_pool_get_info(
    agent: Agent,
    pool: Pool,
    attribute: hsa_amd_agent_memory_pool_info_t,
    answer: Untyped,
) -> Status {
    let (user, owner) = (agent.location()?, pool.location()?);
    let access = if user == owner {
        HSA_AMD_MEMORY_POOL_ACCESS_ALLOWED_BY_DEFAULT
    } else if user == Location::Host || pool.flags() == GROUP_SEGMENT {
        HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED
    } else {
        HSA_AMD_MEMORY_POOL_ACCESS_DISALLOWED_BY_DEFAULT
    };
    let hops = u32::from(user != owner);
    let has_atomics = runtime().gpu.settings().has_link_atomics;
    let link = hsa_amd_memory_pool_link_info_t {
        atomic_support_32bit: has_atomics,
        atomic_support_64bit: has_atomics,
        link_type: HSA_AMD_LINK_INFO_TYPE_PCIE,
        numa_distance: 20,
        ..Default::default()
    };
    // SAFETY: the caller has room for the attribute's type, which each arm gives.
    unsafe {
        match attribute {
            HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS => answer.set(access),
            HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS => answer.set(hops),
            HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO => {
                answer.out_list().fill(hops as usize, [link])
            }
            _ => Err(Error::INVALID_ARGUMENT),
        }
    }
}

/// The flags ask for physical properties that make no difference here.
#[apply(export)]
fn hsa_amd_memory_pool_allocate(pool: Pool, size: u64, _flags: u32, address: Out<u64>) -> Status {
    let location = pool.location()?;
    if size == 0 || pool.flags() == GROUP_SEGMENT {
        return Err(Error::INVALID_ARGUMENT);
    }
    let charge = Charge::new(location, size)?;
    let start = memory().allocate(size, location)?.start;
    if let Some(region) = memory().regions_mut().region_mut(start) {
        region.coherent = pool.flags() & FINE_GRAINED != 0;
    }
    ALLOCATIONS.lock().insert(start, Allocation { _charge: charge, file: None });
    address.set(start)
}

#[apply(export)]
fn hsa_amd_memory_pool_free(address: u64) -> Status {
    if address != 0 {
        ALLOCATIONS.lock().remove(&address).ok_or(Error::INVALID_ALLOCATION)?;
        memory().free(address);
    }
    Ok(())
}

/// The bits of these agents in a region's readers and writers.
pub fn agent_bits(agents: &[Agent]) -> Result<u32, Error> {
    agents.iter().try_fold(0, |bits, agent| Ok(bits | agent.bit()?))
}

pub fn allow(address: u64, devices: u32) -> Status {
    let mut regions = memory().regions_mut();
    if let Some(region) = regions.region_mut(address) {
        (region.readers, region.writers) = (region.readers | devices, region.writers | devices);
    }
    // Pinned memory is open to all GPUs already.
    regions.find(address).map(drop).ok_or(Error::INVALID_ARGUMENT)
}

#[apply(export)]
unsafe fn hsa_amd_agents_allow_access(
    count: u32,
    agents: List<Agent>,
    _reserved: usize,
    address: u64,
) -> Status {
    // SAFETY: the count came with the array.
    let agents = unsafe { agents.slice(count as usize) }?;
    allow(address, agent_bits(agents)?)
}

#[apply(export)]
fn hsa_amd_pointer_info(
    address: u64,
    info: Option<&mut hsa_amd_pointer_info_t>,
    _allocate: usize,
    count: usize,
    _agents: usize,
) -> Status {
    let info = info
        .filter(|info| info.size as usize >= size_of::<hsa_amd_pointer_info_t>())
        .ok_or(Error::INVALID_ARGUMENT)?;
    if count != 0 {
        return refuse("listing the agents that can reach a pointer");
    }
    let allocated = memory().regions().entry(address).map(|entry| entry.region);
    // Only the alias of a pin is host memory whose bytes are elsewhere.
    let allocated = allocated.filter(|it| it.location != Location::Host || it.host == it.start);
    let allocated = allocated.map(|region| (HSA_EXT_POINTER_TYPE_HSA, region));
    let pinned = || Some((HSA_EXT_POINTER_TYPE_LOCKED, crate::pinning::find(address)?));
    *info = hsa_amd_pointer_info_t {
        size: info.size,
        type_: HSA_EXT_POINTER_TYPE_UNKNOWN,
        ..Default::default()
    };
    if let Some((kind, region)) = allocated.or_else(pinned) {
        info.type_ = kind;
        info.agentBaseAddress = region.start as _;
        if region.location == Location::Host {
            info.hostBaseAddress = region.host as _;
        }
        info.sizeInBytes = region.size as usize;
        info.agentOwner.handle = Agent::at(region.location).0;
        info.global_flags = if region.coherent { FINE_GRAINED } else { COARSE_GRAINED };
    }
    Ok(())
}

/// Only a hint, by the HSA manual.
#[apply(export)]
fn hsa_memory_register(_address: u64, _size: u64) -> Status {
    Ok(())
}

#[apply(export)]
fn hsa_memory_deregister(_address: u64, _size: u64) -> Status {
    Ok(())
}
