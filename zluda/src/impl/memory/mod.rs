//! Linear memory, and the table that says what each address is.

pub mod allocate;
mod arena;
pub mod batch;
pub mod external;
pub mod graph;
pub mod ipc;
pub mod managed;
pub mod mapping;
pub mod pool;
pub mod reclaim;
mod store;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Weak;
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::RwLock;

use crate::r#impl::context::{Context, Registration};
use crate::r#impl::device::Device;
use crate::prelude::*;

pub struct Allocation {
    pub address: u64,
    pub size: usize,
    pub id: u64,
    pub device: &'static Device,
    /// Memory from pools, graphs and `cuMemMap` belongs to no context.
    pub context: Option<Registration>,
    pub kind: Kind,
    /// CU_POINTER_ATTRIBUTE_SYNC_MEMOPS.
    pub synchronous: AtomicBool,
}

/// Each kind holds what keeps its memory alive.
pub enum Kind {
    Device(store::Lease),
    Host {
        _memory: hip::Memory,
        flags: c_uint,
    },
    /// The program's own memory, which the device sees at `alias`.
    Registered {
        _pin: hip::Memory,
        flags: c_uint,
        alias: u64,
    },
    Managed(managed::Managed),
    /// A module's variables, which the program cannot free.
    Variables {
        _memory: hip::Memory,
    },
    Pooled {
        pool: Arc<pool::Pool>,
        range: arena::Range,
    },
    /// A chunk that a graph keeps, in which its allocations lie.
    Graph(graph::Blocks),
    Mapped(mapping::Mapping),
    Imported(ipc::Import),
    External(external::Import),
    /// The copy of a graphics API's buffer.
    Graphics {
        _memory: hip::Memory,
    },
}

/// By first address. Registered memory is also under its alias.
static ALLOCATIONS: RwLock<BTreeMap<u64, Arc<Allocation>>> = RwLock::new(BTreeMap::new());

/// Grows whenever what a thread remembers of `ALLOCATIONS` may have become untrue.
pub static CHANGES: AtomicU64 = AtomicU64::new(0);

/// An allocation that a thread has lately copied to or from. Remembering it spares the table's lock.
#[derive(Clone, Copy)]
struct Recent {
    changes: u64,
    start: u64,
    size: usize,
    whole: Span,
}

thread_local! {
    static RECENT: [Cell<Option<Recent>>; 2] = const { [const { Cell::new(None) }; 2] };
}

fn read<T>(action: impl FnOnce(&BTreeMap<u64, Arc<Allocation>>) -> T) -> T {
    action(&ALLOCATIONS.read())
}

/// What `action` removes must be returned, so that it is freed outside the lock.
fn write<T>(action: impl FnOnce(&mut BTreeMap<u64, Arc<Allocation>>) -> T) -> T {
    let mut table = ALLOCATIONS.write();
    CHANGES.fetch_add(1, Release);
    action(&mut table)
}

/// Whose an allocation is.
pub enum Owner<'a> {
    Context(&'a Arc<Context>),
    Device(&'static Device),
}

impl Allocation {
    pub fn insert(owner: Owner, address: u64, size: usize, kind: Kind) -> Arc<Self> {
        let allocation = Arc::new_cyclic(|weak: &Weak<Self>| {
            let weak = weak.clone();
            let release = move || {
                if let Some(allocation) = weak.upgrade() {
                    // The program may have freed it already, while queued work keeps it alive.
                    let _ = allocation.remove();
                }
            };
            let (device, context) = match owner {
                Owner::Context(context) => {
                    (context.device, Some(context.owner().register_with(release)))
                }
                Owner::Device(device) => (device, None),
            };
            Self {
                address,
                size,
                id: next_id(),
                device,
                context,
                kind,
                synchronous: AtomicBool::new(false),
            }
        });
        write(|table| allocation.keys().map(|key| table.insert(key, allocation.clone())));
        allocation
    }

    fn keys(&self) -> [u64; 2] {
        [self.address, self.device_address()]
    }

    /// Of two threads that try, one fails.
    pub fn remove(&self) -> Result {
        let removed = write(|table| {
            let present = table.get(&self.address).is_some_and(|found| found.id == self.id);
            present.then(|| self.keys().map(|key| table.remove(&key)))
        });
        ensure(removed.is_some())
    }

    pub fn device_address(&self) -> u64 {
        if let Kind::Registered { alias, .. } = self.kind { alias } else { self.address }
    }

    pub fn end(&self) -> u64 {
        self.address + self.size as u64
    }

    /// The address and size of what the program sees as the allocation at an offset.
    pub fn extent(&self, offset: usize) -> (u64, usize) {
        let block = match &self.kind {
            Kind::Graph(blocks) => blocks.around(self.address + offset as u64),
            Kind::External(import) => import.around(self.address + offset as u64),
            _ => None,
        };
        block.unwrap_or((self.address, self.size))
    }

    pub fn is_in_memory_of(&self, device: &Device) -> bool {
        self.device.ordinal == device.ordinal
            && !self.is_pinned_host()
            && matches!(
                self.kind,
                Kind::Device(_)
                    | Kind::Variables { .. }
                    | Kind::Pooled { .. }
                    | Kind::Graph(_)
                    | Kind::Mapped(_)
                    | Kind::Graphics { .. }
            )
    }

    pub fn is_pinned_host(&self) -> bool {
        match &self.kind {
            Kind::Mapped(mapping) => mapping.is_host(),
            kind => matches!(kind, Kind::Host { .. } | Kind::Registered { .. }),
        }
    }

    /// Whether a blocking copy or fill into this memory must finish before it returns.
    fn makes_host_wait(&self) -> bool {
        self.is_pinned_host()
            || matches!(self.kind, Kind::Managed(_))
            || self.synchronous.load(Relaxed)
    }
}

/// An allocation that leaves the table when its owner goes.
pub struct Owned(pub Arc<Allocation>);

impl Drop for Owned {
    fn drop(&mut self) {
        // The context's end may have removed it already.
        let _ = self.0.remove();
    }
}

/// The allocation that holds an address, and the address's offset in it.
pub fn find(address: u64) -> Option<(Arc<Allocation>, usize)> {
    read(|table| {
        let (start, allocation) = table.range(..=address).next_back()?;
        let offset = (address - start) as usize;
        (offset < allocation.size).then(|| (allocation.clone(), offset))
    })
}

/// The allocation that starts at an address.
pub fn starting_at(address: u64) -> Result<Arc<Allocation>> {
    find(address).filter(|(_, offset)| *offset == 0).map(|found| found.0).ok_or(Error::InvalidValue)
}

/// Whether any allocation has a byte of the range.
fn overlaps(address: u64, size: usize) -> bool {
    let end = address.saturating_add(size as u64);
    read(|table| {
        table.range(..end).next_back().is_some_and(|(at, last)| at + last.size as u64 > address)
    })
}

/// A range of addresses that may be copied to and from.
#[derive(Clone, Copy)]
pub struct Span {
    /// As the device sees it, if the device does.
    address: u64,
    /// The range runs through several mappings, which HIP wants one at a time.
    pub segmented: bool,
    /// A blocking copy or fill of this range must finish before it returns.
    pub makes_host_wait: bool,
    /// Ordinary host memory, which the device cannot reach.
    pub is_pageable: bool,
}

impl Span {
    /// Memory that the driver has allocated for itself.
    pub fn of(memory: &hip::Memory) -> Self {
        Self::plain(memory.address)
    }

    fn plain(address: u64) -> Self {
        Self { address, segmented: false, makes_host_wait: false, is_pageable: false }
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    /// A range of memory that the driver knows.
    #[inline]
    pub fn known(address: u64, size: usize) -> Result<Self> {
        Self::look_up(address, size).unwrap_or(Err(Error::InvalidValue))
    }

    /// A range that may also be ordinary host memory.
    ///
    /// # Safety
    /// If the driver does not know the range, it must be valid for as long as it is copied to or from.
    #[inline(always)]
    pub unsafe fn any(address: u64, size: usize) -> Result<Self> {
        match Self::look_up(address, size) {
            Some(found) => found,
            None if address == 0 || mapping::is_reserved(address) => Err(Error::InvalidValue),
            None => Ok(Self { makes_host_wait: true, is_pageable: true, ..Self::plain(address) }),
        }
    }

    /// `None` if no allocation holds the address.
    #[inline(always)]
    fn look_up(address: u64, size: usize) -> Option<Result<Self>> {
        let changes = CHANGES.load(Acquire);
        let within = |known: &Cell<Option<Recent>>| {
            let known = known.get().filter(|known| known.changes == changes)?;
            let offset = address.wrapping_sub(known.start);
            (offset < known.size as u64 && size <= known.size - offset as usize)
                .then(|| Ok(Self { address: known.whole.address + offset, ..known.whole }))
        };
        let remembered = RECENT.with(|recent| recent.iter().find_map(within));
        remembered.or_else(|| Self::search(address, size, changes))
    }

    #[cold]
    fn search(address: u64, size: usize, changes: u64) -> Option<Result<Self>> {
        let (allocation, offset) = find(address)?;
        let (segmented, makes_host_wait) =
            (size > allocation.size - offset, allocation.makes_host_wait());
        let whole = Self { makes_host_wait, ..Self::plain(allocation.device_address()) };
        let span = Self { address: whole.address + offset as u64, segmented, ..whole };
        if let Kind::Mapped(_) = allocation.kind {
            return Some(ensure(mapping::is_accessible(span.address, size)).map(|()| span));
        }
        let start = address - offset as u64;
        let found = Some(Recent { changes, start, size: allocation.size, whole });
        RECENT.with(|[latest, older]| older.set(latest.replace(found)));
        Some(ensure(!segmented).map(|()| span))
    }

    /// Whether it lies in one allocation of the device's own memory.
    pub fn is_in_memory_of(&self, device: &Device) -> bool {
        !self.segmented && find(self.address).is_some_and(|(it, _)| it.is_in_memory_of(device))
    }

    /// How many of the `size` bytes at `offset` HIP can take in one piece.
    pub fn piece(&self, offset: usize, size: usize) -> usize {
        let found = self.segmented.then(|| find(self.address + offset as u64)).flatten();
        found.map_or(size, |(allocation, inside)| size.min(allocation.size - inside))
    }
}

/// Checks a range, and gives the address by which kernels reach it.
pub fn device_address(address: u64, size: usize) -> Result<u64> {
    Ok(Span::known(address, size)?.address)
}
