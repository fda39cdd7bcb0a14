//! Virtual memory management: addresses, memory, and mappings between them.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Allocation, Kind, Owner, find, overlaps, pool, reclaim, starting_at};
use crate::r#impl::context::{self, Context};
use crate::r#impl::device::Device;
use crate::os;
use crate::prelude::*;

/// NVIDIA's, which programs tend to assume. It is a multiple of HIP's.
pub(super) const GRANULE: usize = 2 << 20;

pub struct Physical {
    handle: Handle,
    device: &'static Device,
    size: usize,
    properties: AssertSend<CUmemAllocationProp>,
    hip: hip::Physical,
    uses: Mutex<Uses>,
}
object!(Physical, InvalidValue, CUmemGenericAllocationHandle);

/// A released handle can be had again from a mapping, so it lasts while either count does.
struct Uses {
    references: u64,
    mappings: u64,
}

impl Physical {
    fn register(size: usize, properties: CUmemAllocationProp, hip: hip::Physical) -> Result<u64> {
        let (device, properties) = (Device::at(&properties.location)?, assert_send(properties));
        let uses = Mutex::new(Uses { references: 1, mappings: 0 });
        Ok(Self::table()
            .insert(|handle| Self { handle, device, size, properties, hip, uses })?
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
    physical: Arc<Physical>,
    /// By ordinal.
    access: Mutex<BTreeMap<CUdevice, CUmemAccess_flags>>,
}

impl Mapping {
    pub fn access(&self, device: &Device) -> CUmemAccess_flags {
        self.access.lock().get(&device.ordinal).copied().unwrap_or(CU_MEM_ACCESS_FLAGS_PROT_NONE)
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

/// Whether some device may touch every byte. A copy through a closed mapping would kill the process.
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

fn device_for(properties: &CUmemAllocationProp) -> Result<&'static Device> {
    pool::check_handle_types(properties.requestedHandleTypes)?;
    pool::device_for(&properties.location, properties.type_)
}

pub fn granularity(out: Out<usize>, properties: &CUmemAllocationProp, option: c_uint) -> Result {
    ensure(properties.type_ != CU_MEM_ALLOCATION_TYPE_INVALID)?;
    ensure(option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED)?;
    out.set(GRANULE)
}

pub fn create(out: Out<u64>, size: usize, properties: &CUmemAllocationProp, flags: u64) -> Result {
    let device = device_for(properties)?;
    ensure(flags == 0 && size > 0 && size.is_multiple_of(GRANULE))?;
    if properties.allocFlags.usage != 0 || properties.allocFlags.gpuDirectRDMACapable != 0 {
        return unsupported("memory for sparse arrays, decompression or GPUDirect RDMA");
    }
    // Compression is a hint, and the properties read back say whether it was taken.
    let mut granted = *properties;
    granted.allocFlags.compressionType = CU_MEM_ALLOCATION_COMP_NONE as u8;
    let shareable = properties.requestedHandleTypes != CU_MEM_HANDLE_TYPE_NONE;
    let physical =
        reclaim::with_room(device, size, || hip::Physical::new(device.gpu, size, shareable))?;
    out.set(Physical::register(size, granted, physical)?)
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
    let memory = physical.hip.map(address, size)?;
    physical.uses.lock().mappings += 1;
    let owner = Owner::Device(physical.device);
    let mapping = Mapping { memory, physical, access: Mutex::default() };
    Allocation::insert(owner, address, size, Kind::Mapped(mapping));
    Ok(())
}

pub fn unmap(address: CUdeviceptr, size: usize) -> Result {
    for allocation in tiling(address, size)? {
        // Quirk: HIP would unmap under running kernels.
        let mut users =
            Context::table().all().filter(|context| context.device == allocation.device);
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
        let device = Device::at(&access.location)?;
        ensure(
            access.flags <= CU_MEM_ACCESS_FLAGS_PROT_READ
                || access.flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
        )?;
        for allocation in &allocations {
            let mapping = mapping_of(allocation)?;
            mapping.memory.set_access(device.gpu, access.flags)?;
            mapping.access.lock().insert(device.ordinal, access.flags);
        }
    }
    Ok(())
}

pub fn access(out: Out<u64>, location: &CUmemLocation, address: CUdeviceptr) -> Result {
    let (allocation, _) = find(address).ok_or(Error::InvalidValue)?;
    out.set(mapping_of(&allocation)?.access(Device::at(location)?).into())
}

pub unsafe fn export(
    out: Untyped,
    physical: Arc<Physical>,
    kind: CUmemAllocationHandleType,
    flags: u64,
) -> Result {
    ensure(flags == 0 && kind != CU_MEM_HANDLE_TYPE_NONE)?;
    ensure(kind == physical.properties.requestedHandleTypes)?;
    let descriptor = physical.hip.export()?;
    // SAFETY: for this kind of handle, `out` has room for a file descriptor.
    unsafe { out.set(descriptor) }
}

/// The descriptor does not say which device it is from, so it is taken for the current one.
pub fn import(out: Out<u64>, descriptor: u64, kind: CUmemAllocationHandleType) -> Result {
    pool::check_handle_types(kind)?;
    ensure(kind != CU_MEM_HANDLE_TYPE_NONE)?;
    let device =
        context::current().map_or_else(|_| Device::get(0), |context| Ok(context.device))?;
    let size = os::shared_size(descriptor as c_int)?;
    let properties = CUmemAllocationProp {
        type_: CU_MEM_ALLOCATION_TYPE_PINNED,
        requestedHandleTypes: kind,
        location: device.location(),
        ..Default::default()
    };
    out.set(Physical::register(
        size,
        properties,
        hip::Physical::import(device.gpu, descriptor as c_int)?,
    )?)
}
