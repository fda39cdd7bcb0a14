//! Virtual memory management: addresses, memory, and mappings between them.
//!
//! HIP maps only a device's memory. We map the host's into the reserved addresses ourselves, and
//! then register it as if it were the program's own.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Allocation, Kind, Owner, find, overlaps, pool, reclaim, starting_at};
use crate::r#impl::context::{self, Context};
use crate::r#impl::device::{Device, location_id};
use crate::os;
use crate::prelude::*;

/// NVIDIA's, which programs tend to assume. It is a multiple of HIP's.
pub(super) const GRANULE: usize = 2 << 20;

pub struct Physical {
    handle: Handle,
    /// For host memory, the device that was current.
    device: &'static Device,
    size: usize,
    properties: AssertSend<CUmemAllocationProp>,
    backing: Backing,
    uses: Mutex<Uses>,
}
object!(Physical, InvalidValue, CUmemGenericAllocationHandle);

enum Backing {
    Device(hip::Physical),
    Host(os::HostPages),
}

/// A released handle can be had again from a mapping, so it lasts while either count does.
struct Uses {
    references: u64,
    mappings: u64,
}

impl Physical {
    fn register(size: usize, properties: CUmemAllocationProp, backing: Backing) -> Result<u64> {
        let device = match backing {
            Backing::Device(_) => Device::at(&properties.location)?,
            Backing::Host(_) => current_device()?,
        };
        let (properties, uses) =
            (assert_send(properties), Mutex::new(Uses { references: 1, mappings: 0 }));
        Ok(Self::table()
            .insert(|handle| Self { handle, device, size, properties, backing, uses })?
            .handle
            .0)
    }

    fn update(&self, change: impl FnOnce(&mut Uses) -> Result) -> Result {
        let mut uses = self.uses.lock();
        change(&mut uses)?;
        if uses.references == 0 && uses.mappings == 0 { self.unregister() } else { Ok(()) }
    }
}

pub struct Mapping {
    /// Unmapped before `physical` is released.
    memory: hip::Memory,
    /// Of host memory, for which `memory` is the registration.
    view: Option<os::HostView>,
    /// Where kernels find it. That differs only for host memory, on some systems.
    device_address: u64,
    physical: Arc<Physical>,
    /// By ordinal, or `CU_DEVICE_CPU`.
    access: Mutex<BTreeMap<CUdevice, CUmemAccess_flags>>,
}

impl Mapping {
    pub fn access(&self, ordinal: CUdevice) -> CUmemAccess_flags {
        self.access.lock().get(&ordinal).copied().unwrap_or(CU_MEM_ACCESS_FLAGS_PROT_NONE)
    }

    pub fn is_host(&self) -> bool {
        self.view.is_some()
    }

    fn grant(&self, device: Option<&Device>, flags: CUmemAccess_flags) -> Result {
        match device {
            Some(device) if !self.is_host() => self.memory.set_access(device.gpu, flags)?,
            None if !self.is_host() => return Err(Error::NotSupported),
            Some(_) if flags != 0 && self.device_address != self.memory.address => {
                host::log::warning(
                    "not supported: kernels' access to host memory from cuMemCreate, because this \
                     system gives the GPU other addresses for it; copies work",
                );
            }
            // Pinning needs pages that the host can write, and opens them to every GPU.
            _ => {}
        }
        self.access.lock().insert(device.map_or(CU_DEVICE_CPU, |it| it.ordinal), flags);
        Ok(())
    }

    pub fn handle_types(&self) -> CUmemAllocationHandleType {
        self.physical.properties.requestedHandleTypes
    }
}

fn mapping_of(allocation: &Allocation) -> Result<&Mapping> {
    if let Kind::Mapped(mapping) = &allocation.kind {
        Ok(mapping)
    } else {
        Err(Error::InvalidValue)
    }
}

/// The program's ranges by first address, each with its size and the range that HIP reserved.
static RESERVATIONS: Mutex<BTreeMap<u64, (usize, hip::Memory)>> = Mutex::new(BTreeMap::new());

pub fn reservation_of(address: u64) -> Option<Range<u64>> {
    let reservations = RESERVATIONS.lock();
    let (&start, &(size, _)) = reservations.range(..=address).next_back()?;
    Some(start..start + size as u64).filter(|range| range.contains(&address))
}

pub fn is_reserved(address: u64) -> bool {
    reservation_of(address).is_some()
}

/// The mappings that hold a range with no gap.
fn covering(address: u64, size: usize) -> Result<Vec<Arc<Allocation>>> {
    let end = address.checked_add(size as u64).ok_or(Error::InvalidValue)?;
    let (mut found, mut next) = (Vec::new(), address);
    while next < end {
        let (allocation, _) = find(next).ok_or(Error::InvalidValue)?;
        mapping_of(&allocation)?;
        next = allocation.end();
        found.push(allocation);
    }
    Ok(found)
}

/// The mappings that make up exactly a range.
fn tiling(address: u64, size: usize) -> Result<Vec<Arc<Allocation>>> {
    starting_at(address)?;
    let found = covering(address, size)?;
    ensure(found.last().is_some_and(|last| last.end() == address + size as u64)).map(|()| found)
}

/// Whether someone may touch every byte. A copy through a closed mapping would kill the process.
pub fn is_accessible(address: u64, size: usize) -> bool {
    let open = |mapping: &Mapping| mapping.access.lock().values().any(|&flags| flags != 0);
    covering(address, size).is_ok_and(|found| found.iter().all(|it| mapping_of(it).is_ok_and(open)))
}

pub fn reserve(
    out: Out<CUdeviceptr>,
    size: usize,
    alignment: usize,
    hint: u64,
    flags: u64,
) -> Result {
    ensure(
        flags == 0
            && size > 0
            && size.is_multiple_of(GRANULE)
            && hint.is_multiple_of(GRANULE as u64),
    )?;
    ensure(alignment == 0 || alignment.is_power_of_two())?;
    let alignment = alignment.max(GRANULE) as u64;
    let padded = size.checked_add(alignment as usize).ok_or(Error::OutOfMemory)?;
    let exact = (hint != 0).then(|| hip::Memory::reserve(size, hint).ok()).flatten();
    let exact = exact.filter(|range| range.address % alignment == 0);
    let range = exact.map_or_else(|| hip::Memory::reserve(padded, 0), Ok)?;
    let address = range.address.next_multiple_of(alignment);
    RESERVATIONS.lock().insert(address, (size, range));
    out.set(address)
}

pub fn free_addresses(address: CUdeviceptr, size: usize) -> Result {
    ensure(!overlaps(address, size))?;
    let mut reservations = RESERVATIONS.lock();
    ensure(reservations.get(&address).is_some_and(|(reserved, _)| *reserved == size))?;
    let freed = reservations.remove(&address);
    drop(reservations);
    drop(freed);
    Ok(())
}

fn current_device() -> Result<&'static Device> {
    context::current().map_or_else(|_| Device::get(0), |context| Ok(context.device))
}

/// The device at a location, or `None` for the host.
fn device_at(location: &CUmemLocation) -> Result<Option<&'static Device>> {
    match location.type_ {
        CU_MEM_LOCATION_TYPE_HOST | CU_MEM_LOCATION_TYPE_HOST_NUMA => Ok(None),
        _ => Device::at(location).map(Some),
    }
}

pub fn granularity(out: Out<usize>, properties: &CUmemAllocationProp, option: c_uint) -> Result {
    ensure(properties.type_ != CU_MEM_ALLOCATION_TYPE_INVALID)?;
    ensure(option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED)?;
    out.set(GRANULE)
}

pub fn create(out: Out<u64>, size: usize, properties: &CUmemAllocationProp, flags: u64) -> Result {
    let location = &properties.location;
    pool::check_handle_types(properties.requestedHandleTypes)?;
    pool::check_pinned(properties.type_)?;
    let device = device_at(location)?;
    ensure(flags == 0 && size > 0 && size.is_multiple_of(GRANULE))?;
    if properties.allocFlags.usage != 0 || properties.allocFlags.gpuDirectRDMACapable != 0 {
        return unsupported("memory for sparse arrays, decompression or GPUDirect RDMA");
    }
    // Compression is a hint, and the properties read back say whether it was taken.
    let mut granted = *properties;
    granted.allocFlags.compressionType = CU_MEM_ALLOCATION_COMP_NONE as u8;
    let shareable = properties.requestedHandleTypes != CU_MEM_HANDLE_TYPE_NONE;
    let backing = match device {
        Some(device) => Backing::Device(reclaim::with_room(device, size, || {
            hip::Physical::new(device.gpu, size, shareable)
        })?),
        None => {
            let node =
                (location.type_ == CU_MEM_LOCATION_TYPE_HOST_NUMA).then(|| location_id(location));
            ensure(node.map_or(!shareable, os::has_numa_node))?;
            Backing::Host(os::HostPages::new(size, node, shareable)?)
        }
    };
    out.set(Physical::register(size, granted, backing)?)
}

pub fn release(physical: Arc<Physical>) -> Result {
    physical.update(|uses| ensure(uses.references > 0).map(|()| uses.references -= 1))
}

pub fn retain(out: Out<CUmemGenericAllocationHandle>, address: u64) -> Result {
    let (allocation, _) = find(address).ok_or(Error::InvalidValue)?;
    let physical = &mapping_of(&allocation)?.physical;
    physical.uses.lock().references += 1;
    out.set(physical.handle.0)
}

pub fn properties(out: Out<CUmemAllocationProp>, physical: Arc<Physical>) -> Result {
    out.set(*physical.properties)
}

pub fn map(
    address: u64,
    size: usize,
    offset: usize,
    physical: Arc<Physical>,
    flags: u64,
) -> Result {
    ensure(
        flags == 0
            && size > 0
            && size.is_multiple_of(GRANULE)
            && address.is_multiple_of(GRANULE as u64),
    )?;
    require(offset == 0 && size == physical.size, Error::NotSupported)?;
    let reserved = reservation_of(address).ok_or(Error::InvalidValue)?;
    ensure(size as u64 <= reserved.end - address && !overlaps(address, size))?;
    let (memory, view, device_address) = match &physical.backing {
        Backing::Device(hip) => (hip.map(address, size)?, None, address),
        Backing::Host(pages) => {
            // SAFETY: the range is reserved and has no mapping, and cannot be freed while it has one.
            let view = unsafe { pages.map(address) }?;
            let (pin, alias) = hip::Memory::register(physical.device.gpu, address, size)?;
            (pin, Some(view), alias)
        }
    };
    physical.uses.lock().mappings += 1;
    let owner = Owner::Device(physical.device);
    let mapping = Mapping { memory, view, device_address, physical, access: Mutex::default() };
    Allocation::insert(owner, address, size, Kind::Mapped(mapping));
    Ok(())
}

pub fn unmap(address: CUdeviceptr, size: usize) -> Result {
    for allocation in tiling(address, size)? {
        // Quirk: HIP would unmap under running kernels.
        let may_use = |context: &Arc<Context>| {
            context.device == allocation.device || allocation.is_pinned_host()
        };
        let mut users = Context::table().all().filter(may_use);
        users.try_for_each(|context| context.queues.synchronize())?;
        allocation.remove()?;
        let physical = &mapping_of(&allocation)?.physical;
        physical.update(|uses| ensure(uses.mappings > 0).map(|()| uses.mappings -= 1))?;
    }
    Ok(())
}

pub unsafe fn set_access(
    address: u64,
    size: usize,
    accesses: List<CUmemAccessDesc>,
    count: usize,
) -> Result {
    ensure(count > 0)?;
    let allocations = tiling(address, size)?;
    // SAFETY: `count` is the length of `accesses`.
    for access in unsafe { accesses.slice(count) }? {
        let device = device_at(&access.location)?;
        ensure(
            access.flags <= CU_MEM_ACCESS_FLAGS_PROT_READ
                || access.flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
        )?;
        for allocation in &allocations {
            mapping_of(allocation)?.grant(device, access.flags)?;
        }
    }
    Ok(())
}

pub fn access(out: Out<u64>, location: &CUmemLocation, address: CUdeviceptr) -> Result {
    let (allocation, _) = find(address).ok_or(Error::InvalidValue)?;
    let ordinal = device_at(location)?.map_or(CU_DEVICE_CPU, |device| device.ordinal);
    out.set(mapping_of(&allocation)?.access(ordinal).into())
}

pub unsafe fn export(
    out: Untyped,
    physical: Arc<Physical>,
    kind: CUmemAllocationHandleType,
    flags: u64,
) -> Result {
    ensure(flags == 0 && kind != CU_MEM_HANDLE_TYPE_NONE)?;
    ensure(kind == physical.properties.requestedHandleTypes)?;
    let descriptor = match &physical.backing {
        Backing::Device(hip) => hip.export()?,
        Backing::Host(pages) => pages.export()?,
    };
    // SAFETY: for this kind of handle, `out` has room for a file descriptor.
    unsafe { out.set(descriptor) }
}

/// The descriptor does not say which device or node it is from, so it is taken for the current
/// device, or the first node.
pub fn import(out: Out<u64>, descriptor: u64, kind: CUmemAllocationHandleType) -> Result {
    pool::check_handle_types(kind)?;
    ensure(kind != CU_MEM_HANDLE_TYPE_NONE)?;
    let (device, descriptor) = (current_device()?, descriptor as c_int);
    let size = os::shared_size(descriptor)?;
    let first_node = CUmemLocation { type_: CU_MEM_LOCATION_TYPE_HOST_NUMA, ..Default::default() };
    let (location, backing) = match os::HostPages::import(descriptor, size)? {
        Some(pages) => (first_node, Backing::Host(pages)),
        None => {
            (device.location(), Backing::Device(hip::Physical::import(device.gpu, descriptor)?))
        }
    };
    let properties = CUmemAllocationProp {
        type_: CU_MEM_ALLOCATION_TYPE_PINNED,
        requestedHandleTypes: kind,
        location,
        ..Default::default()
    };
    out.set(Physical::register(size, properties, backing)?)
}
