//! Memory that graphs allocate.
//!
//! An allocation node's address is fixed when the node is made, so its memory is allocated then and
//! kept while a graph, an executable graph or a launch needs it. Running the node only marks it live.

use std::sync::Weak;

use crate::r#impl::memory::allocate::device_memory;
use crate::r#impl::memory::pool::{self, Gauge};
use crate::r#impl::memory::{self, Allocation, Kind, Owned, Owner};
use crate::prelude::*;

pub struct Block {
    allocation: Owned,
    access: Vec<Plain<CUmemAccessDesc>>,
    /// The graphs that have a node to free it.
    freed_by: Lock<Vec<Handle>>,
}

/// A device's graph memory.
#[derive(Default)]
pub struct Ledger {
    /// The blocks that a launch has allocated and nothing has freed.
    live: Vec<Arc<Block>>,
    used: Gauge,
    reserved: Gauge,
}

impl Block {
    pub fn new(
        device: &'static Device,
        size: usize,
        access: Vec<Plain<CUmemAccessDesc>>,
    ) -> Result<Arc<Self>> {
        let memory = device_memory(device, size)?;
        device.pools.graphs.lock().reserved.add(size);
        Ok(Arc::new_cyclic(|block| {
            let (address, kind) =
                (memory.address, Kind::Graph { block: block.clone(), _memory: memory });
            let allocation = Owned(Allocation::insert(Owner::Device(device), address, size, kind));
            Self { allocation, access, freed_by: Lock::default() }
        }))
    }

    pub fn from_description(description: &CUDA_MEM_ALLOC_NODE_PARAMS) -> Result<Arc<Self>> {
        let properties = &description.poolProps;
        let device = pool::device_for(&properties.location, properties.allocType)?;
        ensure(description.bytesize > 0 && properties.handleTypes == CU_MEM_HANDLE_TYPE_NONE)?;
        let access: List<_> = description.accessDescs.field()?;
        let access = access.get(description.accessDescCount)?.iter();
        let access = access.map(|access| pool::grant(device, access).map(|_| Plain(*access)));
        Self::new(device, description.bytesize, access.collect::<Result<_>>()?)
    }

    pub fn description(&self) -> CUDA_MEM_ALLOC_NODE_PARAMS {
        let (kind, location) = (CU_MEM_ALLOCATION_TYPE_PINNED, self.allocation.0.device.location());
        CUDA_MEM_ALLOC_NODE_PARAMS {
            poolProps: CUmemPoolProps { allocType: kind, location, ..Default::default() },
            accessDescs: if self.access.is_empty() {
                std::ptr::null()
            } else {
                self.access.as_ptr().cast()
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
        match &memory::starting_at(address)?.kind {
            Kind::Graph { block, .. } => Self::upgrade(block),
            _ => Err(Error::InvalidValue),
        }
    }

    pub fn address(&self) -> u64 {
        self.allocation.0.address
    }

    fn ledger(&self) -> &'static Lock<Ledger> {
        &self.allocation.0.device.pools.graphs
    }

    /// A graph frees a block once.
    pub fn claim_free_node(&self, graph: Handle) -> Result {
        let mut freed_by = self.freed_by.lock();
        ensure(!freed_by.contains(&graph)).map(|()| freed_by.push(graph))
    }

    pub fn is_live(&self) -> bool {
        self.ledger().lock().live.iter().any(|block| block.address() == self.address())
    }

    pub fn allocate(self: &Arc<Self>) -> Result {
        if !self.is_live() {
            let mut ledger = self.ledger().lock();
            ledger.used.add(self.allocation.0.size);
            ledger.live.push(self.clone());
        }
        Ok(())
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

/// Gives back the blocks that were kept only for launches that have since finished.
pub fn trim(device: &'static Device) -> Result {
    let mut contexts =
        Context::table().all().filter(|it| it.device == device && it.queues.are_idle());
    contexts.try_for_each(|context| context.drain())
}

pub fn attribute(device: &'static Device, attribute: CUgraphMem_attribute, out: Untyped) -> Result {
    let ledger = device.pools.graphs.lock();
    out.set(match attribute {
        CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT => ledger.used.current,
        CU_GRAPH_MEM_ATTR_USED_MEM_HIGH => ledger.used.high,
        CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT => ledger.reserved.current,
        CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH => ledger.reserved.high,
        _ => return Err(Error::InvalidValue),
    })
}

pub fn set_attribute(
    device: &'static Device,
    attribute: CUgraphMem_attribute,
    value: Untyped,
) -> Result {
    let mut ledger = device.pools.graphs.lock();
    match attribute {
        CU_GRAPH_MEM_ATTR_USED_MEM_HIGH => ledger.used.reset(value.get()),
        CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH => ledger.reserved.reset(value.get()),
        _ => Err(Error::InvalidValue),
    }
}
