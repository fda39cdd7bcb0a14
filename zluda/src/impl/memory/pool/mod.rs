//! Stream-ordered allocation.
//!
//! A pool keeps freed blocks, each with an event that marks the end of its last use. The stream that
//! freed a block may have it back at once. Another gets it when the event has passed, or by waiting
//! for it. Each block is one HIP allocation, so that it can be shared with another process.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;

use super::allocate::device_memory;
use super::graph::{Allocate, Block, Free};
use super::{Allocation, Kind, Owner, starting_at};
use crate::r#impl::context::Context;
use crate::r#impl::device::Device;
use crate::r#impl::device::PerDevice;
use crate::r#impl::stream::Stream;
use crate::prelude::*;

pub struct Pool {
    handle: Handle,
    pub device: &'static Device,
    pub handle_types: CUmemAllocationHandleType,
    pub origin: Origin,
    /// The most that it may reserve, or 0.
    max_size: usize,
    state: Mutex<State>,
}
object!(Pool, InvalidValue, CUmemoryPool);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Default,
    Created,
    /// Another process's, from which this one cannot allocate.
    Imported,
}

/// An amount of memory, and the most that it has been.
#[derive(Clone, Copy, Default)]
pub struct Gauge {
    pub current: u64,
    pub high: u64,
}

impl Gauge {
    pub fn add(&mut self, size: usize) {
        self.current += size as u64;
        self.high = self.high.max(self.current);
    }

    pub fn remove(&mut self, size: usize) {
        self.current -= size as u64;
    }

    /// The program resets a high mark by setting it to 0.
    pub fn reset(&mut self, value: u64) -> Result {
        ensure(value == 0).map(|()| self.high = self.current)
    }
}

struct State {
    /// By [`Spare::key`]. They are shared so that HIP can be asked about them outside the lock.
    spare: BTreeMap<(usize, u64), Arc<Spare>>,
    reserved: Gauge,
    used: Gauge,
    release_threshold: u64,
    /// The three reuse policies, in the order of their attributes.
    policies: [bool; 3],
    /// Other devices' access, by ordinal.
    access: BTreeMap<CUdevice, CUmemAccess_flags>,
}

struct Spare {
    memory: Arc<hip::Memory>,
    /// The stream that freed it, by ID, and where.
    last_use: Option<(u64, hip::Event)>,
}

impl Spare {
    /// Its size, then its address.
    fn key(&self) -> (usize, u64) {
        (self.memory.size, self.memory.address)
    }

    fn is_unused(&self) -> bool {
        self.last_use.as_ref().is_none_or(|(_, event)| event.is_done() == Ok(true))
    }
}

#[derive(Default)]
struct DevicePools {
    default: OnceCell<Arc<Pool>>,
    chosen: Mutex<Option<Arc<Pool>>>,
    /// Some pool holds more than its release threshold.
    has_surplus: AtomicBool,
}

static POOLS: PerDevice<DevicePools> = PerDevice::new();

impl State {
    /// Takes a block out of the spares, unless another thread has since it was looked at.
    fn claim(&mut self, spare: &Arc<Spare>) -> bool {
        let is_there = self.spare.get(&spare.key()).is_some_and(|it| Arc::ptr_eq(it, spare));
        is_there && self.spare.remove(&spare.key()).is_some()
    }
}

impl Pool {
    pub fn new(
        device: &'static Device,
        origin: Origin,
        handle_types: u32,
        max_size: usize,
    ) -> Result<Arc<Self>> {
        let state = Mutex::new(State {
            spare: BTreeMap::new(),
            reserved: Gauge::default(),
            used: Gauge::default(),
            release_threshold: 0,
            policies: [true; 3],
            access: BTreeMap::new(),
        });
        Self::table().insert(|handle| Self {
            handle,
            device,
            handle_types,
            origin,
            max_size,
            state,
        })
    }

    fn default_of(device: &'static Device) -> Result<Arc<Self>> {
        let create = || Self::new(device, Origin::Default, CU_MEM_HANDLE_TYPE_NONE, 0);
        POOLS.of(device).default.get_or_try_init(create).cloned()
    }

    fn current_of(device: &'static Device) -> Result<Arc<Self>> {
        POOLS.of(device).chosen.lock().clone().map_or_else(|| Self::default_of(device), Ok)
    }

    /// A spare block that is at most a quarter too large.
    fn reuse(&self, size: usize, stream: &Stream) -> Result<Option<Arc<hip::Memory>>> {
        const CANDIDATES: usize = 16;
        let is_own = |spare: &Spare| spare.last_use.as_ref().is_none_or(|(id, _)| *id == stream.id);
        loop {
            let state = self.state.lock();
            let [_, opportunistic, may_wait] = state.policies;
            let is_full = self.is_full(&state, size);
            let mut candidates = Vec::new();
            for (_, spare) in
                state.spare.range((size, 0)..(size + size / 4 + 1, 0)).take(CANDIDATES)
            {
                candidates.push(spare.clone());
                if is_own(spare) {
                    break;
                }
            }
            drop(state);

            let ready =
                candidates.iter().find(|spare| is_own(spare) || opportunistic && spare.is_unused());
            // Waiting for another stream costs its overlap, so new memory is better while there is some.
            let is_short =
                || is_full || self.device.gpu.free_memory().is_ok_and(|free| free < size);
            let chosen = ready.or_else(|| candidates.first().filter(|_| may_wait && is_short()));
            let Some(spare) = chosen else { return Ok(None) };
            if !self.state.lock().claim(spare) {
                continue;
            }
            if let Some((_, event)) = spare.last_use.as_ref().filter(|_| !is_own(spare)) {
                stream.enqueue(|queue| queue.wait(event))?;
            }
            return Ok(Some(spare.memory.clone()));
        }
    }

    fn is_full(&self, state: &State, size: usize) -> bool {
        self.max_size != 0 && state.reserved.current + size as u64 > self.max_size as u64
    }

    fn grow(&self, size: usize) -> Result<Arc<hip::Memory>> {
        if self.is_full(&self.state.lock(), size) {
            self.trim(0);
            require(!self.is_full(&self.state.lock(), size), Error::OutOfMemory)?;
        }
        let memory = device_memory(self.device, size)?;
        self.state.lock().reserved.add(size);
        Ok(Arc::new(memory))
    }

    /// Without a stream, the program has promised that nothing uses the memory.
    pub fn take_back(&self, memory: &Arc<hip::Memory>, stream: Option<&Stream>) -> Result {
        let mark = |stream: &Stream| {
            let event = hip::Event::marker(stream.context.device.gpu)?;
            stream.enqueue(|queue| queue.record(&event)).map(|()| (stream.id, event))
        };
        let spare = Spare { memory: memory.clone(), last_use: stream.map(mark).transpose()? };
        let mut state = self.state.lock();
        state.used.remove(memory.size);
        state.spare.insert(spare.key(), Arc::new(spare));
        if state.reserved.current > state.release_threshold {
            POOLS.of(self.device).has_surplus.store(true, Release);
        }
        Ok(())
    }

    /// Gives unused blocks back, largest first, while at least `keep` bytes stay reserved.
    fn trim(&self, keep: u64) {
        let mut unused: Vec<_> = self.state.lock().spare.values().rev().cloned().collect();
        unused.retain(|spare| spare.is_unused());
        let mut state = self.state.lock();
        for spare in &unused {
            let size = spare.memory.size;
            if state.reserved.current >= keep.saturating_add(size as u64) && state.claim(spare) {
                state.reserved.remove(size);
            }
        }
        drop(state);
        drop(unused);
    }
}

fn pools_of(device: &Device) -> impl Iterator<Item = Arc<Pool>> {
    Pool::table().all().filter(move |pool| pool.device == device)
}

/// For when the device is out of memory.
pub fn release_all(device: &Device) {
    pools_of(device).for_each(|pool| pool.trim(0));
}

/// Brings pools down to their thresholds, as CUDA does at a synchronisation. Freeing waits for the
/// whole GPU, so this is put off while any stream there is busy.
pub fn release_surplus(device: &Device) {
    let is_idle = |context: Arc<Context>| context.device != device || context.queues.are_idle();
    if POOLS.of(device).has_surplus.load(Acquire) && Context::table().all().all(is_idle) {
        POOLS.of(device).has_surplus.store(false, Release);
        for pool in pools_of(device) {
            let threshold = pool.state.lock().release_threshold;
            pool.trim(threshold);
        }
    }
}

pub fn allocate(out: Out<CUdeviceptr>, size: usize, stream: Arc<Stream>) -> Result {
    allocate_from(out, size, Pool::current_of(stream.context.device)?, stream)
}

pub fn allocate_from(
    out: Out<CUdeviceptr>,
    size: usize,
    pool: Arc<Pool>,
    stream: Arc<Stream>,
) -> Result {
    const GRANULE: usize = 512;
    ensure(pool.origin != Origin::Imported)?;
    if size == 0 {
        return out.set(0);
    }
    require(size <= pool.device.properties.totalGlobalMem, Error::OutOfMemory)?;
    if stream.is_capturing()? {
        let block = Block::new(pool.device, size, Vec::new())?;
        out.set(block.address())?;
        return stream.capture(Allocate(block));
    }
    let rounded = size.next_multiple_of(GRANULE);
    let memory = pool.reuse(rounded, &stream)?.map_or_else(|| pool.grow(rounded), Ok)?;
    pool.state.lock().used.add(memory.size);
    let (device, address) = (pool.device, memory.address);
    Allocation::insert(Owner::Device(device), address, size, Kind::Pooled { pool, memory });
    out.set(address)
}

pub fn free(address: CUdeviceptr, stream: Arc<Stream>) -> Result {
    if address == 0 {
        return Ok(());
    }
    let allocation = starting_at(address)?;
    let capturing = stream.is_capturing()?;
    match &allocation.kind {
        Kind::Graph { block, .. } => {
            let block = Block::upgrade(block)?;
            stream.submit(Free(block.clone()))?;
            stream.context.retire(block);
            Ok(())
        }
        _ if capturing => Err(Error::InvalidValue),
        Kind::Pooled { pool, memory } => {
            allocation.remove()?;
            pool.take_back(memory, Some(&stream))
        }
        Kind::Device(_) => allocation.remove().map(|()| stream.context.retire(allocation)),
        Kind::Imported(import) if import.is_from_pool() => {
            allocation.remove().map(|()| stream.context.retire(allocation))
        }
        _ => Err(Error::InvalidValue),
    }
}

/// The device whose pinned memory is asked for. Pools of other memory are refused.
pub fn device_for(location: &CUmemLocation, kind: CUmemAllocationType) -> Result<&'static Device> {
    let on_host =
        matches!(location.type_, CU_MEM_LOCATION_TYPE_HOST | CU_MEM_LOCATION_TYPE_HOST_NUMA);
    if on_host || kind == CU_MEM_ALLOCATION_TYPE_MANAGED {
        return unsupported("pools and mappings of host or managed memory");
    }
    ensure(kind == CU_MEM_ALLOCATION_TYPE_PINNED)?;
    Device::at(location)
}

pub fn check_handle_types(types: CUmemAllocationHandleType) -> Result {
    ensure(types < CU_MEM_HANDLE_TYPE_FABRIC << 1)?;
    if types > CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR {
        return unsupported("sharing memory other than by file descriptor");
    }
    Ok(())
}

pub fn create(out: Out<CUmemoryPool>, properties: &CUmemPoolProps) -> Result {
    let device = device_for(&properties.location, properties.allocType)
        .map_err(Error::into_invalid_value)?;
    check_handle_types(properties.handleTypes)?;
    ensure(properties.usage == 0)?;
    out.set(Pool::new(device, Origin::Created, properties.handleTypes, properties.maxSize)?.raw())
}

/// Its memory goes when its last allocation does.
pub fn destroy(pool: Arc<Pool>) -> Result {
    ensure(pool.origin != Origin::Default)?;
    pool.unregister()?;
    POOLS.of(pool.device).chosen.lock().take_if(|chosen| chosen.handle == pool.handle);
    Ok(())
}

pub fn default(out: Out<CUmemoryPool>, device: &'static Device) -> Result {
    out.set(Pool::default_of(device)?.raw())
}

pub fn current(out: Out<CUmemoryPool>, device: CUdevice) -> Result {
    let device = Device::get(device).map_err(Error::into_invalid_value)?;
    out.set(Pool::current_of(device)?.raw())
}

pub fn choose(device: CUdevice, pool: Arc<Pool>) -> Result {
    ensure(pool.device.ordinal == device && pool.origin != Origin::Imported)?;
    let device = pool.device;
    *POOLS.of(device).chosen.lock() = Some(pool);
    Ok(())
}

pub fn default_at(
    out: Out<CUmemoryPool>,
    location: &CUmemLocation,
    kind: CUmemAllocationType,
) -> Result {
    default(out, device_for(location, kind)?)
}

pub fn current_at(
    out: Out<CUmemoryPool>,
    location: &CUmemLocation,
    kind: CUmemAllocationType,
) -> Result {
    current(out, device_for(location, kind)?.ordinal)
}

pub fn choose_at(location: &CUmemLocation, kind: CUmemAllocationType, pool: Arc<Pool>) -> Result {
    choose(device_for(location, kind)?.ordinal, pool)
}

pub fn trim(pool: Arc<Pool>, keep: usize) -> Result {
    pool.trim(keep as u64);
    Ok(())
}

const POLICIES: std::ops::RangeInclusive<CUmemPool_attribute> =
    CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES
        ..=CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES;

pub unsafe fn attribute(pool: Arc<Pool>, attribute: CUmemPool_attribute, out: Untyped) -> Result {
    let state = pool.state.lock();
    // SAFETY: each value has the type that CUDA gives its attribute.
    unsafe {
        match attribute {
            _ if POLICIES.contains(&attribute) => {
                out.set(c_int::from(state.policies[(attribute - POLICIES.start()) as usize]))
            }
            CU_MEMPOOL_ATTR_RELEASE_THRESHOLD => out.set(state.release_threshold),
            CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT => out.set(state.reserved.current),
            CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH => out.set(state.reserved.high),
            CU_MEMPOOL_ATTR_USED_MEM_CURRENT => out.set(state.used.current),
            CU_MEMPOOL_ATTR_USED_MEM_HIGH => out.set(state.used.high),
            CU_MEMPOOL_ATTR_ALLOCATION_TYPE => out.set(CU_MEM_ALLOCATION_TYPE_PINNED),
            CU_MEMPOOL_ATTR_EXPORT_HANDLE_TYPES => out.set(pool.handle_types),
            CU_MEMPOOL_ATTR_LOCATION_ID => out.set(pool.device.ordinal),
            CU_MEMPOOL_ATTR_LOCATION_TYPE => out.set(CU_MEM_LOCATION_TYPE_DEVICE),
            CU_MEMPOOL_ATTR_MAX_POOL_SIZE => out.set(pool.max_size),
            CU_MEMPOOL_ATTR_HW_DECOMPRESS_ENABLED => out.set(0 as c_int),
            _ => Err(Error::InvalidValue),
        }
    }
}

pub unsafe fn set_attribute(
    pool: Arc<Pool>,
    attribute: CUmemPool_attribute,
    value: Untyped,
) -> Result {
    let mut state = pool.state.lock();
    // SAFETY: a policy is an `int`, and the other attributes have 64 bits.
    unsafe {
        match attribute {
            _ if POLICIES.contains(&attribute) => {
                state.policies[(attribute - POLICIES.start()) as usize] =
                    value.get::<c_int>()? != 0;
            }
            CU_MEMPOOL_ATTR_RELEASE_THRESHOLD => {
                state.release_threshold = value.get()?;
                POOLS.of(pool.device).has_surplus.store(true, Release);
            }
            CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH => state.reserved.reset(value.get()?)?,
            CU_MEMPOOL_ATTR_USED_MEM_HIGH => state.used.reset(value.get()?)?,
            _ => return Err(Error::InvalidValue),
        }
    }
    Ok(())
}

/// Opens `owner`'s memory to the device that `access` names, and returns that device.
pub fn grant(owner: &'static Device, access: &CUmemAccessDesc) -> Result<&'static Device> {
    let device = Device::at(&access.location)?;
    match access.flags {
        CU_MEM_ACCESS_FLAGS_PROT_NONE => require(device != owner, Error::InvalidDevice)?,
        CU_MEM_ACCESS_FLAGS_PROT_READWRITE if device == owner => {}
        CU_MEM_ACCESS_FLAGS_PROT_READWRITE => {
            require(device.can_access(owner)?, Error::InvalidDevice)?;
            device.gpu.grant_access_to(owner.gpu)?;
        }
        _ => return Err(Error::InvalidValue),
    }
    Ok(device)
}

pub unsafe fn set_access(pool: Arc<Pool>, accesses: List<CUmemAccessDesc>, count: usize) -> Result {
    // SAFETY: `count` is the length of `accesses`.
    for access in unsafe { accesses.slice(count) }? {
        let device = grant(pool.device, access)?;
        pool.state.lock().access.insert(device.ordinal, access.flags);
    }
    Ok(())
}

pub fn access(out: Out<CUmemAccess_flags>, pool: Arc<Pool>, location: &CUmemLocation) -> Result {
    let device = Device::at(location)?;
    let implied = match device == pool.device {
        true => CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
        false => CU_MEM_ACCESS_FLAGS_PROT_NONE,
    };
    out.set(pool.state.lock().access.get(&device.ordinal).copied().unwrap_or(implied))
}
