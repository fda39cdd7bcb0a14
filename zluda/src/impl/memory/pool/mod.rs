//! Stream-ordered allocation.
//!
//! This file has the calls. [`stock`] decides which memory each allocation gets.

mod stock;

use std::collections::BTreeMap;
use std::sync::Weak;
use std::sync::atomic::AtomicBool;

use stock::Stock;

use super::arena::Range;
use super::graph::{Allocate, Block, Free};
use super::store::Store;
use super::{Allocation, Kind, Owner, find};
use crate::r#impl::context::queue::progress::Position;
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
    /// Another process's, from which this one cannot allocate. Its pointers bear this mark.
    Imported([u8; 4]),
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
    stock: Stock,
    release_threshold: u64,
    /// It is in its device's list of pools with a surplus.
    is_listed: bool,
    /// The three reuse policies, in the order of their attributes.
    policies: [bool; 3],
    /// Other devices' access, by ordinal.
    access: BTreeMap<CUdevice, CUmemAccess_flags>,
}

#[derive(Default)]
struct DevicePools {
    default: OnceCell<Arc<Pool>>,
    chosen: Mutex<Option<Arc<Pool>>>,
    /// The pools that may hold more than their release thresholds.
    with_surplus: Mutex<Vec<Weak<Pool>>>,
    /// That list is not empty.
    has_surplus: AtomicBool,
}

static POOLS: PerDevice<DevicePools> = PerDevice::new();

impl Pool {
    pub fn new(
        device: &'static Device,
        origin: Origin,
        handle_types: u32,
        max_size: usize,
    ) -> Result<Arc<Self>> {
        let state = Mutex::new(State {
            stock: Stock::new(Store::of(device)),
            release_threshold: 0,
            is_listed: false,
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

    /// For `cuMemFree`, which names no stream and waits for none. If one may still use the memory, it
    /// leaves the pool.
    pub fn take_back_now(self: &Arc<Self>, range: Range) {
        let all_work = Position::of_all_work();
        if all_work.is_empty() {
            return self.take_back(range, None);
        }
        let stock = &mut self.state.lock().stock;
        stock.used.remove(range.size);
        stock.reserved.remove(range.size);
        Store::of(self.device).give_back(range, all_work);
    }

    fn take_back(self: &Arc<Self>, range: Range, last_use: Option<Position>) {
        let mut state = self.state.lock();
        state.stock.take_back(range, last_use);
        self.list_if_over_threshold(&mut state);
    }

    fn list_if_over_threshold(self: &Arc<Self>, state: &mut State) {
        if !state.is_listed && state.stock.reserved.current > state.release_threshold {
            state.is_listed = true;
            let pools = POOLS.of(self.device);
            pools.with_surplus.lock().push(Arc::downgrade(self));
            pools.has_surplus.store(true, Release);
        }
    }

    fn trim(&self, keep: u64) -> Result {
        self.poll()?;
        self.state.lock().stock.trim(keep);
        Ok(())
    }
}

fn pools_of(device: &Device) -> impl Iterator<Item = Arc<Pool>> {
    Pool::table().all().filter(move |pool| pool.device == device)
}

/// Gives the store what nobody uses.
pub fn release_unused(device: &Device) -> Result {
    pools_of(device).try_for_each(|pool| pool.trim(0))
}

/// Gives the store all that has been freed, though streams may still use it.
pub fn release_freed(device: &Device) {
    pools_of(device).for_each(|pool| pool.state.lock().stock.give_up_all());
}

/// Brings pools down to their thresholds, as far as the host knows their frees to be over.
pub fn release_surplus(device: &Device) {
    let pools = POOLS.of(device);
    if !pools.has_surplus.load(Acquire) {
        return;
    }
    pools.has_surplus.store(false, Release);
    let listed = std::mem::take(&mut *pools.with_surplus.lock());
    for pool in listed.iter().filter_map(Weak::upgrade) {
        let state = &mut *pool.state.lock();
        state.stock.trim(state.release_threshold);
        state.is_listed = false;
        if state.stock.has_pending() {
            pool.list_if_over_threshold(state);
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
    ensure(!matches!(pool.origin, Origin::Imported(_)))?;
    if size == 0 {
        return out.set(0);
    }
    require(size <= pool.device.properties.totalGlobalMem, Error::OutOfMemory)?;
    if stream.is_capturing()? {
        let block = Block::new(pool.device, size, Vec::new())?;
        stream.capture(Allocate(block.clone()))?;
        return out.set(block.address());
    }
    let range = pool.take(size, &stream.queue)?;
    let owner = Owner::Device(pool.device);
    Allocation::insert(owner, range.address, size, Kind::Pooled { pool, range });
    out.set(range.address)
}

pub fn free(address: CUdeviceptr, stream: Arc<Stream>) -> Result {
    if address == 0 {
        return Ok(());
    }
    let (allocation, offset) = find(address).ok_or(Error::InvalidValue)?;
    let capturing = stream.is_capturing()?;
    let remove = || {
        stream.queue.follow_other_side(&stream.context.queues)?;
        allocation.remove().map(|()| stream.queue.position())
    };
    match &allocation.kind {
        Kind::Graph(_) => stream.submit(Free(Block::at(address)?)),
        _ if capturing || offset != 0 => Err(Error::InvalidValue),
        Kind::Pooled { pool, range } => remove().map(|end| pool.take_back(*range, Some(end))),
        Kind::Device(lease) => remove().map(|end| lease.end_at(vec![end])),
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
    if on_host {
        return unsupported("pools of host memory");
    }
    check_pinned(kind).and_then(|()| Device::at(location))
}

pub fn check_pinned(kind: CUmemAllocationType) -> Result {
    if kind == CU_MEM_ALLOCATION_TYPE_MANAGED {
        return unsupported("pools and mappings of managed memory");
    }
    ensure(kind == CU_MEM_ALLOCATION_TYPE_PINNED)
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

/// The rest of its memory goes when its last allocation does.
pub fn destroy(pool: Arc<Pool>) -> Result {
    ensure(pool.origin != Origin::Default)?;
    pool.unregister()?;
    POOLS.of(pool.device).chosen.lock().take_if(|chosen| chosen.handle == pool.handle);
    pool.state.lock().stock.give_up_all();
    Store::of(pool.device).tidy(pool.device);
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
    ensure(pool.device.ordinal == device && !matches!(pool.origin, Origin::Imported(_)))?;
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
    pool.trim(keep as u64)?;
    Store::of(pool.device).tidy(pool.device);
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
            CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT => out.set(state.stock.reserved.current),
            CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH => out.set(state.stock.reserved.high),
            CU_MEMPOOL_ATTR_USED_MEM_CURRENT => out.set(state.stock.used.current),
            CU_MEMPOOL_ATTR_USED_MEM_HIGH => out.set(state.stock.used.high),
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
                pool.list_if_over_threshold(&mut state);
            }
            CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH => state.stock.reserved.reset(value.get()?)?,
            CU_MEMPOOL_ATTR_USED_MEM_HIGH => state.stock.used.reset(value.get()?)?,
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
