//! Memory that graphs allocate.
//!
//! An allocation node's address is fixed when the node is made, so its memory is allocated then and
//! kept while a graph, an executable graph or a launch needs it. Running the node only marks it live.
//! Where graphs would take much of the device that way, their memory is [`movable`] instead.

mod layout;
pub mod movable;

use std::collections::BTreeMap;
use std::sync::Weak;

pub use layout::Layout;
use movable::Movable;
use rustc_hash::FxHashMap;

use super::arena::Range;
use super::pool::{self, Gauge};
use super::reclaim::{self, Effort};
use super::store::{LARGE, Lease, Store};
use super::{Allocation, Kind, Owned, Owner, find};
use crate::abi::array_field;
use crate::r#impl::command::{Command, CommandQueue};
use crate::r#impl::context::Context;
use crate::r#impl::context::queue::progress::Position;
use crate::r#impl::device::Device;
use crate::r#impl::device::PerDevice;
use crate::prelude::*;

/// What one allocation node allocates.
pub struct Block {
    id: u64,
    device: &'static Device,
    size: usize,
    access: Vec<CUmemAccessDesc>,
    /// It is chosen when the node is added, as it depends on what comes before.
    place: OnceCell<Place>,
}

struct Place {
    range: Range,
    chunk: Arc<Chunk>,
}

/// Memory that one graph's blocks take turns in. It is one allocation in the driver's table.
struct Chunk {
    allocation: Owned,
    backing: Backing,
}

enum Backing {
    Fixed(Lease),
    Movable(Arc<Movable>),
}

/// A chunk's blocks by address. One that is reused means the latest to be placed there.
#[derive(Default)]
pub struct Blocks(Mutex<BTreeMap<u64, (usize, Weak<Block>)>>);

/// A device's graph memory.
#[derive(Default)]
struct Ledger {
    /// The blocks that a launch has allocated and nothing has freed, by ID.
    live: FxHashMap<u64, Arc<Block>>,
    used: Gauge,
    reserved: Gauge,
}

static LEDGERS: PerDevice<Mutex<Ledger>> = PerDevice::new();

impl Chunk {
    /// It has `wanted` bytes if there is room, and otherwise `size`.
    fn new(device: &'static Device, size: usize, wanted: usize) -> Result<(Arc<Self>, Range)> {
        let (range, backing) = if Movable::suits(device, wanted) {
            let movable = Movable::new(device, if wanted > LARGE { size } else { wanted })?;
            let hip::Memory { address, size, .. } = movable.addresses;
            (Range::whole(address, size), Backing::Movable(movable))
        } else {
            let range = Store::of(device).take(device, wanted);
            let range = range.or_else(|_| reclaim::take(device, size, Effort::Wait))?;
            LEDGERS.of(device).lock().reserved.add(range.size);
            (Range::whole(range.address, range.size), Backing::Fixed(Lease::new(device, range)))
        };
        let kind = Kind::Graph(Blocks::default());
        let allocation = Allocation::insert(Owner::Device(device), range.address, range.size, kind);
        Ok((Arc::new(Self { allocation: Owned(allocation), backing }), range))
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        match &self.backing {
            Backing::Fixed(lease) => {
                LEDGERS.of(self.allocation.0.device).lock().reserved.remove(lease.range.size);
                lease.end_at(Position::of_all_work());
            }
            Backing::Movable(movable) => movable.abandon(),
        }
    }
}

impl Blocks {
    /// The address and size of the block that holds an address.
    pub fn around(&self, address: u64) -> Option<(u64, usize)> {
        let (&start, &(size, _)) = self.0.lock().range(..=address).next_back()?;
        (address - start < size as u64).then_some((start, size))
    }

    fn add(&self, range: Range, block: &Arc<Block>) {
        let mut blocks = self.0.lock();
        let covered = range.address..range.address + range.size as u64;
        blocks.extract_if(covered, |_, _| true).for_each(drop);
        blocks.insert(range.address, (block.size, Arc::downgrade(block)));
    }
}

impl Block {
    pub fn new(
        device: &'static Device,
        size: usize,
        access: Vec<CUmemAccessDesc>,
    ) -> Result<Arc<Self>> {
        require(size <= device.properties.totalGlobalMem, Error::OutOfMemory)?;
        Ok(Arc::new(Self { id: next_id(), device, size, access, place: OnceCell::new() }))
    }

    fn settle_at(self: &Arc<Self>, find: impl FnOnce() -> Result<Place>) -> Result {
        let list = |Place { range, chunk }: &Place| {
            if let Kind::Graph(blocks) = &chunk.allocation.0.kind {
                blocks.add(*range, self);
            }
        };
        self.place.get_or_try_init(|| find().inspect(list)).map(drop)
    }

    fn place(&self) -> &Place {
        self.place.get().expect("the block's node has been added")
    }

    /// # Safety
    /// The description's array must have the length that it gives.
    pub unsafe fn from_description(description: &CUDA_MEM_ALLOC_NODE_PARAMS) -> Result<Arc<Self>> {
        let properties = &description.poolProps;
        let device = pool::device_for(&properties.location, properties.allocType)?;
        ensure(description.bytesize > 0 && properties.handleTypes == CU_MEM_HANDLE_TYPE_NONE)?;
        // SAFETY: the caller's promise.
        let access =
            unsafe { array_field(&description.accessDescs, description.accessDescCount) }?.iter();
        let access = access.map(|access| pool::grant(device, access).map(|_| *access));
        Self::new(device, description.bytesize, access.collect::<Result<_>>()?)
    }

    pub fn description(&self) -> CUDA_MEM_ALLOC_NODE_PARAMS {
        let (kind, location) = (CU_MEM_ALLOCATION_TYPE_PINNED, self.device.location());
        CUDA_MEM_ALLOC_NODE_PARAMS {
            poolProps: CUmemPoolProps { allocType: kind, location, ..Default::default() },
            accessDescs: if self.access.is_empty() {
                std::ptr::null()
            } else {
                self.access.as_ptr()
            },
            accessDescCount: self.access.len(),
            bytesize: self.size,
            dptr: self.address(),
        }
    }

    pub fn at(address: u64) -> Result<Arc<Self>> {
        let (allocation, _) = find(address).ok_or(Error::InvalidValue)?;
        let Kind::Graph(Blocks(blocks)) = &allocation.kind else { return Err(Error::InvalidValue) };
        let block = blocks.lock().get(&address).map(|(_, block)| block.clone());
        block.and_then(|block| block.upgrade()).ok_or(Error::InvalidValue)
    }

    pub fn address(&self) -> u64 {
        self.place().range.address
    }

    fn ledger(&self) -> &'static Mutex<Ledger> {
        LEDGERS.of(self.device)
    }

    pub fn is_live(&self) -> bool {
        self.ledger().lock().live.contains_key(&self.id)
    }

    fn movable(&self) -> Option<&Arc<Movable>> {
        let Backing::Movable(movable) = &self.place().chunk.backing else { return None };
        Some(movable)
    }

    fn allocate(self: &Arc<Self>) -> Result {
        let mut ledger = self.ledger().lock();
        if ledger.live.insert(self.id, self.clone()).is_some() {
            return Ok(());
        }
        ledger.used.add(self.size);
        drop(ledger);
        let mapped = self.movable().map_or(Ok(()), |movable| movable.begin_use(&self.access));
        mapped.or_else(|error| self.free(Vec::new).and(Err(error)))
    }

    /// `ends` says where its uses end.
    pub fn free(&self, ends: impl FnOnce() -> Vec<Position>) -> Result {
        let mut ledger = self.ledger().lock();
        ledger.live.remove(&self.id).ok_or(Error::InvalidValue)?;
        ledger.used.remove(self.size);
        drop(ledger);
        self.movable().inspect(|movable| movable.end_use(ends()));
        Ok(())
    }
}

/// A graph node that allocates a block.
pub struct Allocate(pub Arc<Block>);

impl Command for Allocate {
    fn kind(&self) -> CUgraphNodeType {
        CU_GRAPH_NODE_TYPE_MEM_ALLOC
    }

    fn context(&self) -> Option<&Arc<Context>> {
        None
    }

    fn label(&self) -> (&str, String) {
        ("MEM_ALLOC", format!("{:#x}", self.0.address()))
    }

    fn run(&self, _: &CommandQueue) -> Result {
        self.0.allocate()
    }
}

/// A graph node that frees a block.
pub struct Free(pub Arc<Block>);

impl Command for Free {
    fn kind(&self) -> CUgraphNodeType {
        CU_GRAPH_NODE_TYPE_MEM_FREE
    }

    fn context(&self) -> Option<&Arc<Context>> {
        None
    }

    fn label(&self) -> (&str, String) {
        ("MEM_FREE", format!("{:#x}", self.0.address()))
    }

    fn run(&self, stream: &CommandQueue) -> Result {
        stream.queue.follow_other_side(&stream.context.queues)?;
        self.0.free(|| vec![stream.queue.position()])
    }
}

/// Gives back the blocks that were kept only for launches that have since finished.
pub fn trim(device: &'static Device) -> Result {
    let mut contexts =
        Context::table().all().filter(|it| it.device == device && it.queues.are_idle());
    contexts.try_for_each(|context| context.drain())?;
    Store::of(device).tidy(device);
    movable::release_unused(device, Effort::Gather)
}

pub unsafe fn attribute(
    device: &'static Device,
    attribute: CUgraphMem_attribute,
    out: Untyped,
) -> Result {
    let ledger = LEDGERS.of(device).lock();
    let bytes = match attribute {
        CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT => ledger.used.current,
        CU_GRAPH_MEM_ATTR_USED_MEM_HIGH => ledger.used.high,
        CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT => ledger.reserved.current,
        CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH => ledger.reserved.high,
        _ => return Err(Error::InvalidValue),
    };
    // SAFETY: each of these attributes has 64 bits.
    unsafe { out.set(bytes) }
}

pub unsafe fn set_attribute(
    device: &'static Device,
    attribute: CUgraphMem_attribute,
    value: Untyped,
) -> Result {
    let mut ledger = LEDGERS.of(device).lock();
    let gauge = match attribute {
        CU_GRAPH_MEM_ATTR_USED_MEM_HIGH => &mut ledger.used,
        CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH => &mut ledger.reserved,
        _ => return Err(Error::InvalidValue),
    };
    // SAFETY: both attributes have 64 bits.
    gauge.reset(unsafe { value.get() }?)
}
