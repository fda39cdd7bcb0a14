//! Graph memory that has addresses for good, but memory behind them only while there is room.
//!
//! On NVIDIA, graphs that do not run together share memory, so their allocations may add up to more
//! than the device has. This lets them here, at the cost of mapping, and perhaps waiting, in a launch.

use std::sync::atomic::AtomicBool;

use rustc_hash::FxHashMap;

use super::LEDGERS;
use crate::r#impl::context::queue::progress::Position;
use crate::r#impl::device::{Device, PerDevice};
use crate::r#impl::memory::mapping::GRANULE;
use crate::r#impl::memory::reclaim::{self, Effort};
use crate::prelude::*;

pub struct Movable {
    device: &'static Device,
    /// Held while memory is found, which may wait. That is allowed of this lock: only a launch that
    /// needs the same memory waits for it.
    mapping: parking_lot::Mutex<Option<(hip::Memory, hip::Physical)>>,
    pub addresses: hip::Memory,
    uses: Mutex<Uses>,
}

#[derive(Default)]
struct Uses {
    live_blocks: usize,
    /// Where its blocks were last freed, by queue.
    ends: FxHashMap<u64, Position>,
    /// No graph is left to use it again.
    is_abandoned: bool,
}

#[derive(Default)]
struct Mapped {
    all: Mutex<Vec<Arc<Movable>>>,
    has_abandoned: AtomicBool,
}

static MAPPED: PerDevice<Mapped> = PerDevice::new();

impl Movable {
    /// HIP's mappings are slower and less proven than its allocations. So they are kept for large
    /// blocks, once graphs have a quarter of the device.
    pub fn suits(device: &Device, size: usize) -> bool {
        let reserved = LEDGERS.of(device).lock().reserved.current as usize;
        let is_much = reserved + size > device.properties.totalGlobalMem / 4;
        size >= 16 << 20 && is_much && device.gpu.has_virtual_memory()
    }

    pub fn new(device: &'static Device, size: usize) -> Result<Arc<Self>> {
        let addresses = hip::Memory::reserve(size.next_multiple_of(GRANULE), 0)?;
        Ok(Arc::new(Self { device, mapping: None.into(), addresses, uses: Mutex::default() }))
    }

    /// A block in it becomes live, and stays so until [`Self::end_use`] even if this fails.
    pub fn begin_use(self: &Arc<Self>, access: &[CUmemAccessDesc]) -> Result {
        self.uses.lock().live_blocks += 1;
        let mut mapping = self.mapping.lock();
        let (memory, _) = match &mut *mapping {
            Some(mapped) => mapped,
            absent => absent.insert(self.map()?),
        };
        access.iter().try_for_each(|it| memory.set_access(Device::at(&it.location)?.gpu, it.flags))
    }

    fn map(self: &Arc<Self>) -> Result<(hip::Memory, hip::Physical)> {
        let (device, size) = (self.device, self.addresses.size);
        let physical =
            reclaim::with_room(device, size, || hip::Physical::new(device.gpu, size, false))?;
        let memory = physical.map(self.addresses.address, size)?;
        memory.set_access(device.gpu, CU_MEM_ACCESS_FLAGS_PROT_READWRITE)?;
        LEDGERS.of(device).lock().reserved.add(size);
        MAPPED.of(device).all.lock().push(self.clone());
        Ok((memory, physical))
    }

    pub fn end_use(&self, ends: Vec<Position>) {
        let mut uses = self.uses.lock();
        uses.live_blocks -= 1;
        uses.ends.extend(ends.into_iter().map(|end| (end.queue_id, end)));
    }

    pub fn abandon(&self) {
        self.uses.lock().is_abandoned = true;
        MAPPED.of(self.device).has_abandoned.store(true, Release);
    }

    /// Where its uses end, unless one has yet to.
    fn ends(&self) -> Option<Vec<Position>> {
        let uses = self.uses.lock();
        (uses.live_blocks == 0).then(|| uses.ends.values().cloned().collect())
    }

    fn unmap_if_unused(self: &Arc<Self>, effort: Effort) -> Result {
        let Some(ends) = self.ends() else { return Ok(()) };
        ends.iter().try_for_each(if effort == Effort::Wait {
            Position::wait
        } else {
            Position::poll
        })?;
        // A launch that has begun meanwhile has the lock, or else has been counted.
        let Some(mut mapping) = self.mapping.try_lock() else { return Ok(()) };
        let is_unused = self.ends().is_some_and(|ends| ends.iter().all(Position::has_passed));
        if is_unused && mapping.take().is_some() {
            LEDGERS.of(self.device).lock().reserved.remove(self.addresses.size);
            MAPPED.of(self.device).all.lock().retain(|other| !Arc::ptr_eq(other, self));
        }
        Ok(())
    }
}

/// Takes memory from the graphs that are not using it.
pub fn release_unused(device: &Device, effort: Effort) -> Result {
    let all = MAPPED.of(device).all.lock().clone();
    all.iter().try_for_each(|movable| movable.unmap_if_unused(effort))
}

/// Takes memory from the graphs that are gone, if their launches have ended.
pub fn release_abandoned(device: &Device) -> Result {
    let Mapped { all, has_abandoned } = MAPPED.of(device);
    if !has_abandoned.load(Acquire) {
        return Ok(());
    }
    has_abandoned.store(false, Release);
    let abandoned =
        || Vec::from_iter(all.lock().iter().filter(|it| it.uses.lock().is_abandoned).cloned());
    abandoned().iter().try_for_each(|movable| movable.unmap_if_unused(Effort::Gather))?;
    has_abandoned.fetch_or(!abandoned().is_empty(), Release);
    Ok(())
}
