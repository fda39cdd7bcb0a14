//! Managed memory, and hints about where it should live.
//!
//! Where the kernel's driver cannot migrate pages, HIP gives host memory that every GPU maps. That
//! keeps CUDA's promises, more slowly, and the hints have nothing to move. We record them either
//! way, so that they read back the same.

use std::collections::BTreeMap;
use std::ops::Range;

use super::allocate::allocating_context;
use super::{Allocation, Kind, Owner, batch, find};
use crate::r#impl::context;
use crate::r#impl::context::queue::Order;
use crate::r#impl::device::Device;
use crate::r#impl::device::location_id;
use crate::r#impl::stream::Stream;
use crate::prelude::*;

const PAGE: usize = 4096;

pub struct Managed {
    _memory: hip::Memory,
    /// A module's, which the program cannot free.
    pub holds_variables: bool,
    /// Each entry lasts from its offset to the next one's.
    hints: Mutex<BTreeMap<usize, Hints>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Processor {
    Host,
    Device(&'static Device),
}

#[derive(Clone, Default)]
struct Hints {
    read_mostly: bool,
    preferred: Option<Processor>,
    prefetched: Option<Processor>,
    accessed_by: Vec<Processor>,
}

impl Processor {
    fn from_ordinal(ordinal: CUdevice) -> Result<Self> {
        if ordinal == CU_DEVICE_CPU {
            Ok(Self::Host)
        } else {
            Device::get(ordinal).map(Self::Device)
        }
    }

    fn from_location(location: &CUmemLocation) -> Result<Self> {
        match location.type_ {
            CU_MEM_LOCATION_TYPE_DEVICE => Device::get(location_id(location)).map(Self::Device),
            CU_MEM_LOCATION_TYPE_HOST
            | CU_MEM_LOCATION_TYPE_HOST_NUMA
            | CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT => Ok(Self::Host),
            _ => Err(Error::InvalidValue),
        }
    }

    fn device(self) -> Option<&'static Device> {
        if let Self::Device(device) = self { Some(device) } else { None }
    }

    fn ordinal(self) -> CUdevice {
        self.device().map_or(CU_DEVICE_CPU, |device| device.ordinal)
    }

    fn location_type(self) -> CUmemLocationType {
        self.device().map_or(CU_MEM_LOCATION_TYPE_HOST, |_| CU_MEM_LOCATION_TYPE_DEVICE)
    }
}

pub fn create(
    owner: Owner,
    gpu: hip::Gpu,
    size: usize,
    holds_variables: bool,
) -> Result<Arc<Allocation>> {
    let memory = hip::Memory::managed(gpu, size)?;
    let (address, hints) = (memory.address, Mutex::new(BTreeMap::from([(0, Hints::default())])));
    let managed = Managed { _memory: memory, holds_variables, hints };
    Ok(Allocation::insert(owner, address, size, Kind::Managed(managed)))
}

pub fn allocate(out: Out<CUdeviceptr>, size: usize, flags: c_uint) -> Result {
    let context = allocating_context()?;
    ensure(size > 0 && matches!(flags, CU_MEM_ATTACH_GLOBAL | CU_MEM_ATTACH_HOST))?;
    out.set(create(Owner::Context(&context), context.device.gpu, size, false)?.address)
}

/// Whole pages of one managed allocation.
struct Pages {
    allocation: Arc<Allocation>,
    offsets: Range<usize>,
}

impl Pages {
    fn new(address: u64, size: usize) -> Result<Self> {
        let (allocation, offset) = find(address).ok_or(Error::InvalidValue)?;
        ensure(matches!(allocation.kind, Kind::Managed(_)))?;
        ensure(size > 0 && size <= allocation.size - offset)?;
        Ok(Self {
            allocation,
            offsets: offset / PAGE * PAGE..(offset + size).next_multiple_of(PAGE),
        })
    }

    fn for_each(&self, mut visit: impl FnMut(&mut Hints)) {
        let Kind::Managed(managed) = &self.allocation.kind else { return };
        let mut hints = managed.hints.lock();
        for edge in [self.offsets.start, self.offsets.end] {
            let before = hints.range(..=edge).next_back().map(|(_, hints)| hints.clone());
            hints.insert(edge, before.unwrap_or_default());
        }
        hints.range_mut(self.offsets.clone()).for_each(|(_, hints)| visit(hints));
    }

    /// The value that all the pages share, if they do.
    fn common<T: PartialEq>(&self, read: impl Fn(&Hints) -> T) -> Option<T> {
        let mut values = Vec::new();
        self.for_each(|hints| values.push(read(hints)));
        values.dedup();
        values.pop().filter(|_| values.is_empty())
    }

    fn can_migrate(&self) -> bool {
        self.allocation.device.properties.managedMemory != 0
    }
}

/// `processor` is looked at only by the advice that names one.
fn advise_for(
    address: u64,
    size: usize,
    advice: CUmem_advise,
    processor: Result<Processor>,
) -> Result {
    context::current()?;
    let pages = Pages::new(address, size)?;
    match advice {
        CU_MEM_ADVISE_SET_READ_MOSTLY => pages.for_each(|hints| hints.read_mostly = true),
        CU_MEM_ADVISE_UNSET_READ_MOSTLY => pages.for_each(|hints| hints.read_mostly = false),
        CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION => pages.for_each(|hints| hints.preferred = None),
        CU_MEM_ADVISE_SET_PREFERRED_LOCATION => {
            let processor = processor?;
            pages.for_each(|hints| hints.preferred = Some(processor));
        }
        CU_MEM_ADVISE_SET_ACCESSED_BY | CU_MEM_ADVISE_UNSET_ACCESSED_BY => {
            let processor = processor?;
            pages.for_each(|hints| {
                hints.accessed_by.retain(|&other| other != processor);
                hints
                    .accessed_by
                    .extend((advice == CU_MEM_ADVISE_SET_ACCESSED_BY).then_some(processor));
            });
        }
        _ => return Err(Error::InvalidValue),
    }
    let gpu = processor.ok().and_then(Processor::device).map(|device| device.gpu);
    if pages.can_migrate() { hip::advise(address, size, advice, gpu) } else { Ok(()) }
}

pub fn advise_v1(address: u64, size: usize, advice: CUmem_advise, device: CUdevice) -> Result {
    advise_for(address, size, advice, Processor::from_ordinal(device))
}

pub fn advise(address: u64, size: usize, advice: CUmem_advise, location: CUmemLocation) -> Result {
    advise_for(address, size, advice, Processor::from_location(&location))
}

fn prefetch_to(address: u64, size: usize, processor: Processor, stream: &Stream) -> Result {
    let pages = Pages::new(address, size)?;
    stream.forbid_capture()?;
    pages.for_each(|hints| hints.prefetched = Some(processor));
    let gpu = processor.device().map(|device| device.gpu);
    if pages.can_migrate() {
        stream.enqueue(|queue| queue.prefetch(address, size, gpu))
    } else {
        Ok(())
    }
}

pub fn prefetch_v1(address: u64, size: usize, device: CUdevice, stream: Arc<Stream>) -> Result {
    prefetch_to(address, size, Processor::from_ordinal(device)?, &stream)
}

pub fn prefetch(
    address: u64,
    size: usize,
    to: CUmemLocation,
    flags: u32,
    stream: Arc<Stream>,
) -> Result {
    ensure(flags == 0)?;
    prefetch_to(address, size, Processor::from_location(&to)?, &stream)
}

/// Also serves the form that discards first: discarded memory may keep its contents.
#[allow(clippy::too_many_arguments)]
pub unsafe fn prefetch_batch(
    addresses: List<CUdeviceptr>,
    sizes: List<usize>,
    count: usize,
    locations: List<CUmemLocation>,
    first_indices: List<usize>,
    location_count: usize,
    flags: u64,
    stream: Arc<Stream>,
) -> Result {
    // SAFETY: `location_count` is the length of both arrays.
    let (locations, first_indices) =
        unsafe { (locations.slice(location_count)?, first_indices.slice(location_count)?) };
    ensure(flags == 0)?;
    batch::check_stream(&stream)?;
    batch::check_indices(first_indices, count)?;
    // SAFETY: `count` is the length of both arrays.
    let (addresses, sizes) = unsafe { (addresses.slice(count)?, sizes.slice(count)?) };
    for (index, (&address, &size)) in addresses.iter().zip(sizes).enumerate() {
        let location = &locations[first_indices.partition_point(|&first| first <= index) - 1];
        prefetch_to(address, size, Processor::from_location(location)?, &stream)?;
    }
    Ok(())
}

/// Discarded memory's contents are undefined, so it may keep them.
pub unsafe fn discard_batch(
    addresses: List<CUdeviceptr>,
    sizes: List<usize>,
    count: usize,
    flags: u64,
    stream: Arc<Stream>,
) -> Result {
    ensure(count > 0 && flags == 0)?;
    batch::check_stream(&stream)?;
    // SAFETY: `count` is the length of both arrays.
    let (addresses, sizes) = unsafe { (addresses.slice(count)?, sizes.slice(count)?) };
    let mut ranges = addresses.iter().zip(sizes);
    ranges.try_for_each(|(&address, &size)| Pages::new(address, size).map(drop))
}

/// Attaching limits who may touch the memory, on GPUs that cannot share it with the host. Ours can.
pub fn attach(stream: Arc<Stream>, address: u64, size: usize, flags: c_uint) -> Result {
    let allocation = Pages::new(address, size.max(1))?.allocation;
    ensure(size == 0 || address == allocation.address && size == allocation.size)?;
    let is_legacy = stream.queue.order == Order::Legacy;
    ensure(
        matches!(flags, CU_MEM_ATTACH_GLOBAL | CU_MEM_ATTACH_HOST)
            || flags == CU_MEM_ATTACH_SINGLE && !is_legacy,
    )?;
    stream.forbid_capture()
}

pub unsafe fn range_attribute(
    out: Untyped,
    out_size: usize,
    attribute: CUmem_range_attribute,
    address: u64,
    size: usize,
) -> Result {
    context::current()?;
    let pages = Pages::new(address, size)?;
    if attribute == CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY {
        ensure(out_size > 0 && out_size.is_multiple_of(4))?;
        let everyone = Device::all()?.iter().map(Processor::Device).chain([Processor::Host]);
        let accessing =
            everyone.filter(|it| pages.common(|h| h.accessed_by.contains(it)) == Some(true));
        let ordinals =
            accessing.map(Processor::ordinal).chain(std::iter::repeat(CU_DEVICE_INVALID));
        // SAFETY: `out_size` is the size of `out`.
        return unsafe { out.out_list().fill(out_size / 4, ordinals) };
    }
    ensure(out_size == 4)?;
    let preferred = pages.common(|hints| hints.preferred).flatten();
    let prefetched = pages.common(|hints| hints.prefetched).flatten();
    let ordinal = |it: Option<Processor>| it.map_or(CU_DEVICE_INVALID, Processor::ordinal);
    let kind =
        |it: Option<Processor>| it.map_or(CU_MEM_LOCATION_TYPE_INVALID, Processor::location_type);
    let word: c_int = match attribute {
        CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY => {
            (pages.common(|hints| hints.read_mostly) == Some(true)).into()
        }
        CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION
        | CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID => ordinal(preferred),
        CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION
        | CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID => ordinal(prefetched),
        CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE => kind(preferred) as c_int,
        CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE => kind(prefetched) as c_int,
        _ => return Err(Error::InvalidValue),
    };
    // SAFETY: `out_size` is the size of `out`, and is 4.
    unsafe { out.set(word) }
}

pub unsafe fn range_attributes(
    outs: List<*mut c_void>,
    out_sizes: List<usize>,
    attributes: List<CUmem_range_attribute>,
    count: usize,
    address: u64,
    size: usize,
) -> Result {
    ensure(count > 0)?;
    // SAFETY: `count` is the length of the three arrays.
    let (outs, out_sizes, attributes) =
        unsafe { (outs.slice(count)?, out_sizes.slice(count)?, attributes.slice(count)?) };
    (0..count).try_for_each(|i| {
        // SAFETY: each result has the size that is given for it.
        unsafe { range_attribute(argument(&outs[i])?, out_sizes[i], attributes[i], address, size) }
    })
}
