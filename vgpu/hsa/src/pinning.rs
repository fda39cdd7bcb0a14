//! The ways in which GPUs reach the program's own memory: pinning, and the kernel driver's migration.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use vgpu_core::memory::{Entry, Location, Mapping, PAGE, Region};

use crate::agent::Agent;
use crate::api::{Error, List, Out, Status, apply, export, refuse};
use crate::pool::Pool;
use crate::runtime::{memory, runtime};
use crate::settings::HostMemory;
use crate::signal::Handle;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Pin {
    size: u64,
    device_address: u64,
}

/// By host address.
static PINS: Mutex<BTreeMap<u64, Vec<Pin>>> = Mutex::new(BTreeMap::new());

/// The pin that holds a host address or a device address.
pub fn find(address: u64) -> Option<Region> {
    let host = memory().regions().find(address).map(|region| region.host_address(address));
    let host = host.or((runtime().host_memory == HostMemory::Aliased).then_some(address))?;
    let all = PINS.lock();
    let pins =
        all.range(..=host).flat_map(|(&start, pins)| pins.iter().map(move |pin| (start, pin)));
    pins.map(|(start, pin)| Region::new(pin.device_address, pin.size, start, Location::Host))
        .rfind(|pin| pin.contains(address) || address.wrapping_sub(pin.host) < pin.size)
}

/// The start and the size of the pages that hold a range, if they are all mapped.
fn mapped_pages(address: u64, size: u64) -> Result<(u64, u64), Error> {
    let start = address / PAGE * PAGE;
    let end = address.checked_add(size).filter(|_| size > 0).ok_or(Error::INVALID_ARGUMENT)?;
    // SAFETY: an asynchronous `msync` does nothing but fail where the range is not mapped.
    match unsafe { libc::msync(start as _, (end - start) as _, libc::MS_ASYNC) } {
        0 => Ok((start, end.next_multiple_of(PAGE) - start)),
        _ => Err(Error::GENERIC),
    }
}

/// Pinned memory is open to all GPUs.
#[apply(export)]
unsafe fn hsa_amd_memory_lock_to_pool(
    address: u64,
    size: u64,
    _agents: usize,
    _agent_count: i32,
    pool: Pool,
    _flags: u32,
    out: Out<u64>,
) -> Status {
    if pool.location() != Ok(Location::Host) {
        return Err(Error::INVALID_ARGUMENT);
    }
    let (start, length) = mapped_pages(address, size)?;
    // SAFETY: the caller keeps pinned memory mapped.
    let device_address = unsafe {
        if runtime().host_memory == HostMemory::Aliased {
            let alias = Mapping::reserve(length, 0)?;
            let region = Region::new(alias.start(), length, start, Location::Host);
            memory().regions_mut().insert(Entry { region, mappings: vec![alias] });
            region.start + address % PAGE
        } else {
            memory().regions_mut().pin(address, size);
            address
        }
    };
    PINS.lock().entry(address).or_default().push(Pin { size, device_address });
    out.set(device_address)
}

#[apply(export)]
fn hsa_amd_memory_unlock(address: u64) -> Status {
    let mut all = PINS.lock();
    let pins = all.get_mut(&address).ok_or(Error::INVALID_ARGUMENT)?;
    // The call does not say which of an address's pins it ends, so the largest stays to the last.
    pins.sort_unstable();
    match pins.remove(0) {
        Pin { size, device_address } if device_address == address => {
            memory().regions_mut().unpin(address, size)
        }
        Pin { device_address, .. } => _ = memory().free(device_address / PAGE * PAGE),
    }
    if pins.is_empty() {
        all.remove(&address);
    }
    Ok(())
}

/// `hsa_amd_svm_attribute_pair_t`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Attribute {
    name: u64,
    value: u64,
}

const PREFERRED_LOCATION: u64 = 4;
const READ_MOSTLY: u64 = 6;
const ACCESSIBLE: u64 = 0x200;
const ACCESSIBLE_IN_PLACE: u64 = 0x201;

fn check_migrating(address: u64, size: u64) -> Status {
    match runtime().host_memory {
        HostMemory::Migrating => mapped_pages(address, size).map(drop),
        _ => refuse("memory that migrates"),
    }
}

#[apply(export)]
fn hsa_amd_svm_attributes_get() -> Status {
    refuse("reading the attributes of memory that migrates")
}

/// We cannot see the host touch a page, which would bring it back, so none ever leaves. Nor can we see
/// it unmapped, so it stays open to GPUs.
#[apply(export)]
unsafe fn hsa_amd_svm_attributes_set(
    address: u64,
    size: u64,
    attributes: List<Attribute>,
    count: usize,
) -> Status {
    check_migrating(address, size)?;
    // SAFETY: the count came with the array.
    for &Attribute { name, value } in unsafe { attributes.slice(count) }? {
        match (name, value) {
            (READ_MOSTLY, _) | (PREFERRED_LOCATION, 0) => {}
            (PREFERRED_LOCATION, agent) => _ = Agent(agent).location()?,
            (ACCESSIBLE | ACCESSIBLE_IN_PLACE, agent) => {
                Agent(agent).location()?;
                // SAFETY: the pages are mapped for as long as a right program uses them.
                unsafe { memory().regions_mut().pin(address, size) };
            }
            _ => return refuse("this attribute of memory that migrates"),
        }
    }
    Ok(())
}

#[apply(export)]
unsafe fn hsa_amd_svm_prefetch_async(
    address: u64,
    size: u64,
    to: Agent,
    count: u32,
    dependencies: List<Handle>,
    completion: Handle,
) -> Status {
    check_migrating(address, size).and(to.location())?;
    // SAFETY: the count came with the array.
    crate::copy::pass_on(address, unsafe { dependencies.slice(count as usize) }?, completion)
}
