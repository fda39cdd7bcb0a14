//! Memory that can be mapped more than once: virtual memory management, IPC, and import by file
//! descriptor.
//!
//! Where the kernel driver has a dma-buf, we have an anonymous file in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, IntoRawFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ffi::{Handle, MaybeOut};
use host::descriptor::Kept;
use parking_lot::Mutex;
use vgpu_core::memory::{Entry, Location, Mapping, PAGE, Pages, Region};

use crate::agent::Agent;
use crate::api::{Error, List, Out, Status, apply, export, refuse};
use crate::generated::*;
use crate::pool::{ALLOCATIONS, Charge, Pool, agent_bits, allow};
use crate::runtime::{memory, runtime};
use crate::settings::HostMemory;

const READ: u32 = HSA_ACCESS_PERMISSION_RO;
const WRITE: u32 = HSA_ACCESS_PERMISSION_WO;

/// Memory without an address. It lasts while it has a handle or a mapping.
struct Physical {
    file: Kept,
    size: u64,
    location: Location,
    _charge: Option<Charge>,
}

/// HIP files a handle among addresses, as a range of the memory's size. So these handles lie above
/// every address and that far apart, which those of an `ffi::Table` do not.
static PHYSICAL: Mutex<BTreeMap<u64, Arc<Physical>>> = Mutex::new(BTreeMap::new());

impl Physical {
    fn register(file: Kept, size: u64, location: Location, charge: Option<Charge>) -> Handle {
        static NEXT: AtomicU64 = AtomicU64::new(1 << 56);
        let handle = NEXT.fetch_add(size.max(1), Ordering::Relaxed);
        PHYSICAL.lock().insert(handle, Arc::new(Self { file, size, location, _charge: charge }));
        Handle(handle)
    }

    fn get(handle: Handle) -> Result<Arc<Self>, Error> {
        PHYSICAL.lock().get(&handle.0).cloned().ok_or(Error::INVALID_ALLOCATION)
    }
}

/// Reserved device addresses, and as many host addresses behind which their bytes are mapped.
struct Reservation {
    addresses: Mapping,
    bytes: Mapping,
    size: u64,
    mapped: BTreeMap<u64, Arc<Physical>>,
}

struct State {
    reservations: BTreeMap<u64, Reservation>,
    /// Regions that map another's memory.
    imports: BTreeSet<u64>,
}

static STATE: Mutex<State> =
    Mutex::new(State { reservations: BTreeMap::new(), imports: BTreeSet::new() });

impl State {
    /// The reservation that holds all of a range.
    fn reservation(&mut self, address: u64, size: u64) -> Result<&mut Reservation, Error> {
        let (start, reservation) =
            self.reservations.range_mut(..=address).next_back().ok_or(Error::INVALID_ARGUMENT)?;
        let inside = size > 0
            && (address - start).checked_add(size).is_some_and(|end| end <= reservation.size);
        inside.then_some(reservation).ok_or(Error::INVALID_ARGUMENT)
    }
}

/// The mappings that make up a range exactly.
fn mappings_in(address: u64, size: u64) -> Result<Vec<Region>, Error> {
    let (regions, mut found, mut next) = (memory().regions(), Vec::new(), address);
    while next - address < size {
        let entry = regions
            .entry(next)
            .filter(|entry| entry.region.start == next)
            .ok_or(Error::INVALID_ALLOCATION)?;
        found.push(entry.region);
        next += entry.region.size;
    }
    if next - address == size { Ok(found) } else { Err(Error::INVALID_ARGUMENT) }
}

fn anonymous_file(size: u64) -> Result<File, Error> {
    // SAFETY: the name is a C string.
    let descriptor =
        unsafe { libc::memfd_create(c"zluda device memory".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(std::io::Error::last_os_error().into());
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    let file = unsafe { File::from_raw_fd(descriptor) };
    file.set_len(size)?;
    Ok(file)
}

/// Our own copy of the caller's descriptor, and the size of what it holds.
fn duplicate(descriptor: i32) -> Result<(File, u64), Error> {
    if descriptor < 0 {
        return Err(Error::INVALID_ARGUMENT);
    }
    // SAFETY: the descriptor is only passed to `fcntl`, which fails if it is not open.
    let file = File::from(unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned()?);
    match file.metadata()?.len() {
        0 => Err(Error::INVALID_ARGUMENT),
        size => Ok((file, size)),
    }
}

fn import(file: &File, size: u64, location: Location, devices: u32) -> Result<u64, Error> {
    let start =
        memory().adopt(Mapping::new(size, Pages::File(file.as_fd(), 0))?, size, location)?.start;
    STATE.lock().imports.insert(start);
    allow(start, devices).map(|()| start)
}

#[apply(export)]
fn hsa_amd_vmem_address_reserve(address: Out<u64>, size: u64, hint: u64, flags: u64) -> Status {
    hsa_amd_vmem_address_reserve_align(address, size, hint, 0, flags)
}

#[apply(export)]
fn hsa_amd_vmem_address_reserve_align(
    address: Out<u64>,
    size: u64,
    hint: u64,
    alignment: u64,
    flags: u64,
) -> Status {
    /// HIP 7 takes its managed memory this way, and gets ordinary pages of the host.
    const NO_REGISTER: u64 = 1;
    let is_ordinary = match flags {
        0 => false,
        NO_REGISTER if runtime().host_memory == HostMemory::Migrating => true,
        _ => return refuse("reserving addresses for memory that migrates"),
    };
    let alignment = alignment.max(PAGE);
    if size == 0 || !(is_ordinary || size.is_multiple_of(PAGE)) || !alignment.is_power_of_two() {
        return Err(Error::INVALID_ARGUMENT);
    }
    let padded = size.saturating_add(alignment - PAGE);
    let (addresses, bytes) = (Mapping::reserve(padded, hint)?, Mapping::reserve(padded, 0)?);
    let start = addresses.start().next_multiple_of(alignment);
    if is_ordinary {
        addresses.replace(start - addresses.start(), size, Pages::Zeroed)?;
    }
    STATE
        .lock()
        .reservations
        .insert(start, Reservation { addresses, bytes, size, mapped: BTreeMap::new() });
    address.set(start)
}

#[apply(export)]
fn hsa_amd_vmem_address_free(address: u64, size: u64) -> Status {
    let mut state = STATE.lock();
    match state.reservations.get(&address) {
        None => Err(Error::INVALID_ALLOCATION),
        Some(reservation) if reservation.size != size => Err(Error::INVALID_ARGUMENT),
        Some(reservation) if !reservation.mapped.is_empty() => Err(Error::RESOURCE_FREE),
        Some(_) => state.reservations.remove(&address).map(drop).ok_or(Error::INVALID_ALLOCATION),
    }
}

#[apply(export)]
fn hsa_amd_vmem_handle_create(
    pool: Pool,
    size: u64,
    _kind: u32,
    _flags: u64,
    handle: Out<Handle>,
) -> Status {
    let location = pool.location()?;
    if size == 0 || !size.is_multiple_of(PAGE) {
        return Err(Error::INVALID_ARGUMENT);
    }
    let charge = Charge::new(location, size)?;
    handle.set(Physical::register(Kept::new(anonymous_file(size)?)?, size, location, Some(charge)))
}

#[apply(export)]
fn hsa_amd_vmem_handle_release(handle: Handle) -> Status {
    let released = PHYSICAL.lock().remove(&handle.0);
    released.map(drop).ok_or(Error::INVALID_ALLOCATION)
}

#[apply(export)]
fn hsa_amd_vmem_map(address: u64, size: u64, offset: u64, handle: Handle, _flags: u64) -> Status {
    let mut state = STATE.lock();
    let physical = Physical::get(handle)?;
    let reservation = state.reservation(address, size)?;
    let mut regions = memory().regions_mut();
    let taken = regions.entry(address).is_some()
        || reservation.mapped.range(address..address + size).next().is_some();
    if taken
        || !(address | size | offset).is_multiple_of(PAGE)
        || offset.saturating_add(size) > physical.size
    {
        return Err(Error::INVALID_ARGUMENT);
    }
    let position = address - reservation.addresses.start();
    reservation.bytes.replace(position, size, Pages::File(physical.file.get()?.as_fd(), offset))?;
    let region =
        Region::new(address, size, reservation.bytes.start() + position, physical.location);
    // SAFETY: the reservation cannot be freed, nor the bytes unmapped, before the region has been
    // removed.
    unsafe {
        regions.insert(Entry {
            region: Region { readers: 0, writers: 0, ..region },
            mappings: Vec::new(),
        })
    };
    reservation.mapped.insert(address, physical);
    Ok(())
}

#[apply(export)]
fn hsa_amd_vmem_unmap(address: u64, size: u64) -> Status {
    let mut state = STATE.lock();
    let reservation = state.reservation(address, size)?;
    for region in mappings_in(address, size)? {
        memory().free(region.start);
        reservation.mapped.remove(&region.start);
    }
    Ok(reservation.bytes.replace(
        address - reservation.addresses.start(),
        size,
        Pages::Inaccessible,
    )?)
}

#[apply(export)]
unsafe fn hsa_amd_vmem_set_access(
    address: u64,
    size: u64,
    grants: List<hsa_amd_memory_access_desc_t>,
    count: usize,
) -> Status {
    let mut state = STATE.lock();
    state.reservation(address, size)?;
    let mappings = mappings_in(address, size)?;
    let mut regions = memory().regions_mut();
    // SAFETY: the count came with the array.
    for grant in unsafe { grants.slice(count) }? {
        let bit = 1 << Agent(grant.agent_handle.handle).device()?;
        let granted = |devices: u32, needed| {
            if grant.permissions & needed != 0 { devices | bit } else { devices & !bit }
        };
        for mapping in &mappings {
            let region = regions.region_mut(mapping.start).ok_or(Error::INVALID_ALLOCATION)?;
            (region.readers, region.writers) =
                (granted(region.readers, READ | WRITE), granted(region.writers, WRITE));
        }
    }
    Ok(())
}

#[apply(export)]
fn hsa_amd_vmem_get_access(address: u64, permissions: Out<u32>, agent: Agent) -> Status {
    STATE.lock().reservation(address, 1)?;
    let (region, bit) =
        (memory().regions().entry(address).ok_or(Error::INVALID_ALLOCATION)?.region, agent.bit()?);
    permissions.set(
        READ * u32::from(region.readers & bit != 0) + WRITE * u32::from(region.writers & bit != 0),
    )
}

#[apply(export)]
fn hsa_amd_vmem_export_shareable_handle(
    descriptor: Out<i32>,
    handle: Handle,
    _flags: u64,
) -> Status {
    descriptor.set(Physical::get(handle)?.file.get()?.try_clone()?.into_raw_fd())
}

#[apply(export)]
fn hsa_amd_vmem_retain_alloc_handle() -> Status {
    refuse("finding the handle of mapped memory")
}

#[apply(export)]
fn hsa_amd_portable_export_dmabuf() -> Status {
    refuse("exporting memory to other devices' drivers")
}

/// A file does not say whose memory it is. That matters only to `hsa_amd_pointer_info`, as access
/// is granted apart.
#[apply(export)]
fn hsa_amd_vmem_import_shareable_handle(descriptor: i32, handle: Out<Handle>) -> Status {
    let (file, size) = duplicate(descriptor)?;
    handle.set(Physical::register(Kept::new(file)?, size, Location::Device(0), None))
}

#[apply(export)]
unsafe fn hsa_amd_interop_map_buffer(
    count: u32,
    agents: List<Agent>,
    descriptor: i32,
    _flags: u32,
    size: Out<u64>,
    address: Out<u64>,
    metadata_size: MaybeOut<usize>,
    metadata: MaybeOut<usize>,
) -> Status {
    let (file, length) = duplicate(descriptor)?;
    // SAFETY: the count came with the array.
    let agents = unsafe { agents.slice(count as usize) }?;
    let devices = agent_bits(agents)?;
    if devices == 0 {
        return Err(Error::INVALID_AGENT);
    }
    // Only a graphics driver's buffers have metadata.
    metadata_size.set(0);
    metadata.set(0);
    size.set(length)?;
    address.set(import(&file, length, Location::Device(devices.trailing_zeros()), devices)?)
}

#[apply(export)]
fn hsa_amd_interop_unmap_buffer(address: u64) -> Status {
    let imported = STATE.lock().imports.remove(&address);
    imported.then(|| memory().free(address)).map(drop).ok_or(Error::INVALID_ARGUMENT)
}

/// What we keep in the opaque `hsa_amd_ipc_memory_t`: how another process finds our file.
#[repr(C)]
struct IpcHandle {
    version: u32,
    process: u32,
    descriptor: i32,
    device: u32,
    /// Tells the file from a later one that has the same descriptor.
    inode: [u8; 8],
    size: [u8; 8],
}

const _: () = assert!(size_of::<IpcHandle>() == size_of::<hsa_amd_ipc_memory_t>());

const IPC_VERSION: u32 = u32::from_le_bytes(*b"zlv1");

#[apply(export)]
fn hsa_amd_ipc_memory_create(address: u64, length: u64, handle: Out<IpcHandle>) -> Status {
    let mut allocations = ALLOCATIONS.lock();
    let allocation = allocations.get_mut(&address).ok_or(Error::INVALID_ARGUMENT)?;
    // No kernel or copy runs while the bytes move.
    let regions = memory().regions_mut();
    let Some(Entry {
        region: Region { size, host, location: Location::Device(device), .. },
        mappings,
    }) = regions.entry(address)
    else {
        return Err(Error::INVALID_ARGUMENT);
    };
    if length > *size {
        return Err(Error::INVALID_ARGUMENT);
    }
    // A descriptor for every allocation would be too many, so memory gets its file only now.
    let file = match &mut allocation.file {
        Some(file) => file.get()?,
        absent => {
            let file = anonymous_file(*size)?;
            // SAFETY: the region's bytes are mapped, and nothing else touches them while the lock
            // is held.
            let bytes = unsafe { std::slice::from_raw_parts(*host as *const u8, *size as usize) };
            file.write_all_at(bytes, 0)?;
            mappings[0].replace(0, *size, Pages::File(file.as_fd(), 0))?;
            absent.insert(Kept::new(file)?).get()?
        }
    };
    handle.set(IpcHandle {
        version: IPC_VERSION,
        process: std::process::id(),
        descriptor: file.as_raw_fd(),
        device: *device,
        inode: file.metadata()?.ino().to_le_bytes(),
        size: size.to_le_bytes(),
    })
}

#[apply(export)]
unsafe fn hsa_amd_ipc_memory_attach(
    handle: Option<&IpcHandle>,
    length: u64,
    count: u32,
    agents: List<Agent>,
    address: Out<u64>,
) -> Status {
    let handle =
        handle.filter(|handle| handle.version == IPC_VERSION).ok_or(Error::INVALID_ARGUMENT)?;
    let (path, size) = (
        format!("/proc/{}/fd/{}", handle.process, handle.descriptor),
        u64::from_le_bytes(handle.size),
    );
    let found = std::fs::metadata(&path)?;
    if (found.ino().to_le_bytes(), found.len()) != (handle.inode, size) || length > size {
        return Err(Error::INVALID_ARGUMENT);
    }
    // SAFETY: the count came with the array.
    let agents = unsafe { agents.slice(count as usize) }?;
    let devices = if agents.is_empty() { u32::MAX } else { agent_bits(agents)? };
    let location = Location::Device(handle.device.min(runtime().devices - 1));
    address.set(import(
        &File::options().read(true).write(true).open(path)?,
        size,
        location,
        devices,
    )?)
}

#[apply(export)]
fn hsa_amd_ipc_memory_detach(address: u64) -> Status {
    hsa_amd_interop_unmap_buffer(address)
}
