//! Memory that graphs allocate.
//!
//! An allocation node's address is fixed when the node is made, so its memory is allocated then and
//! kept while a graph, an executable graph or a launch needs it. Running the node only marks it live.

use std::sync::Weak;

use super::allocate::device_memory;
use super::pool::{self, Gauge};
use super::{Allocation, Kind, Owned, Owner, starting_at};
use crate::abi::array_field;
use crate::r#impl::command::{Command, CommandQueue};
use crate::r#impl::context::Context;
use crate::r#impl::device::Device;
use crate::r#impl::device::PerDevice;
use crate::prelude::*;

pub struct Block {
    allocation: Owned,
    access: Vec<CUmemAccessDesc>,
    /// The graphs that have a node to free it.
    freed_by: Mutex<Vec<Handle>>,
}

/// A device's graph memory.
#[derive(Default)]
struct Ledger {
    /// The blocks that a launch has allocated and nothing has freed.
    live: Vec<Arc<Block>>,
    used: Gauge,
    reserved: Gauge,
}

static LEDGERS: PerDevice<Mutex<Ledger>> = PerDevice::new();

impl Block {
    pub fn new(
        device: &'static Device,
        size: usize,
        access: Vec<CUmemAccessDesc>,
    ) -> Result<Arc<Self>> {
        let memory = device_memory(device, size)?;
        LEDGERS.of(device).lock().reserved.add(size);
        Ok(Arc::new_cyclic(|block| {
            let (address, kind) =
                (memory.address, Kind::Graph { block: block.clone(), _memory: memory });
            let allocation = Owned(Allocation::insert(Owner::Device(device), address, size, kind));
            Self { allocation, access, freed_by: Mutex::default() }
        }))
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
        let (kind, location) = (CU_MEM_ALLOCATION_TYPE_PINNED, self.allocation.0.device.location());
        CUDA_MEM_ALLOC_NODE_PARAMS {
            poolProps: CUmemPoolProps { allocType: kind, location, ..Default::default() },
            accessDescs: if self.access.is_empty() {
                std::ptr::null()
            } else {
                self.access.as_ptr()
            },
            accessDescCount: self.access.len(),
            bytesize: self.allocation.0.size,
            dptr: self.address(),
        }
    }

    pub fn upgrade(block: &Weak<Self>) -> Result<Arc<Self>> {
        block.upgrade().ok_or(Error::InvalidValue)
    }

    pub fn at(address: u64) -> Result<Arc<Self>> {
        match &starting_at(address)?.kind {
            Kind::Graph { block, .. } => Self::upgrade(block),
            _ => Err(Error::InvalidValue),
        }
    }

    pub fn address(&self) -> u64 {
        self.allocation.0.address
    }

    fn ledger(&self) -> &'static Mutex<Ledger> {
        LEDGERS.of(self.allocation.0.device)
    }

    /// A graph frees a block once.
    pub fn claim_free_node(&self, graph: Handle) -> Result {
        let mut freed_by = self.freed_by.lock();
        ensure(!freed_by.contains(&graph)).map(|()| freed_by.push(graph))
    }

    pub fn is_live(&self) -> bool {
        self.ledger().lock().live.iter().any(|block| block.address() == self.address())
    }

    pub fn free(self: &Arc<Self>) -> Result {
        let mut ledger = self.ledger().lock();
        let index = ledger.live.iter().position(|block| Arc::ptr_eq(block, self));
        ledger.live.swap_remove(index.ok_or(Error::InvalidValue)?);
        ledger.used.remove(self.allocation.0.size);
        Ok(())
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.ledger().lock().reserved.remove(self.allocation.0.size);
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
        let block = &self.0;
        if !block.is_live() {
            let mut ledger = block.ledger().lock();
            ledger.used.add(block.allocation.0.size);
            ledger.live.push(block.clone());
        }
        Ok(())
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

    fn run(&self, _: &CommandQueue) -> Result {
        self.0.free()
    }
}

/// Gives back the blocks that were kept only for launches that have since finished.
pub fn trim(device: &'static Device) -> Result {
    let mut contexts =
        Context::table().all().filter(|it| it.device == device && it.queues.are_idle());
    contexts.try_for_each(|context| context.drain())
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
