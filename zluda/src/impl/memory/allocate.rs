//! Allocating and freeing device and pinned memory.

use ptx::interface::DescriptorLayout;

use super::reclaim::{self, Effort};
use super::store::{Lease, Store};
use super::{Allocation, Kind, Owner, find, graph, overlaps, starting_at};
use crate::r#impl::context::queue::progress::Position;
use crate::r#impl::context::{self, Context};
use crate::r#impl::device::Device;
use crate::r#impl::device::attribute::MAX_PITCH;
use crate::r#impl::stream::capture;
use crate::prelude::*;

/// The current context, for a call that a capture would miss.
pub fn allocating_context() -> Result<Arc<Context>> {
    let context = context::current()?;
    capture::forbid_unsafe_call().map(|()| context)
}

/// Memory for the driver's own use.
pub fn device_memory(device: &'static Device, size: usize) -> Result<hip::Memory> {
    require(size <= device.properties.totalGlobalMem, Error::OutOfMemory)?;
    reclaim::with_room(device, size, || hip::Memory::device(device.gpu, size))
}

pub fn info(free: MaybeOut<usize>, total: MaybeOut<usize>) -> Result {
    let device = context::current()?.device;
    free.set(reclaim::free_memory(device)?);
    total.set(device.properties.totalGlobalMem);
    Ok(())
}

pub fn device(out: Out<CUdeviceptr>, size: usize) -> Result {
    let context = allocating_context()?;
    ensure(size > 0)?;
    let range = reclaim::take(context.device, size, Effort::Wait)?;
    let kind = Kind::Device(Lease::new(context.device, range));
    Allocation::insert(Owner::Context(&context), range.address, size, kind);
    out.set(range.address)
}

pub fn pitched(
    out: Out<CUdeviceptr>,
    pitch_out: Out<usize>,
    width: usize,
    height: usize,
    element: c_uint,
) -> Result {
    const NVIDIAS_ALIGNMENT: usize = 512;
    let gpu = context::current()?.device;
    ensure(matches!(element, 4 | 8 | 16) && width <= MAX_PITCH)?;
    let pitch = width.next_multiple_of(match gpu.target.descriptor_layout() {
        // With any larger pitch, a texture over the memory would have to be sampled in code.
        DescriptorLayout::Rdna1 => gpu.properties.texturePitchAlignment,
        _ => NVIDIAS_ALIGNMENT,
    });
    device(out, pitch.checked_mul(height).ok_or(Error::OutOfMemory)?)?;
    pitch_out.set(pitch)
}

/// Takes an allocation out of the table, once no work can be using it.
pub fn retract(allocation: &Allocation) -> Result {
    if let Some(context) = &allocation.context {
        context.drain()?;
    }
    allocation.remove()
}

pub fn free(address: CUdeviceptr) -> Result {
    if address == 0 {
        return Ok(());
    }
    let (allocation, offset) = find(address).ok_or(Error::InvalidValue)?;
    ensure(allocation.extent(offset).0 == address)?;
    capture::forbid_unsafe_call()?;
    match &allocation.kind {
        Kind::Device(_) => retract(&allocation)?,
        Kind::External(import) => import.free_buffer(address, &allocation)?,
        Kind::Managed(managed) if !managed.holds_variables => retract(&allocation)?,
        Kind::Imported(import) if import.is_from_pool() => retract(&allocation)?,
        Kind::Pooled { pool, range } => allocation.remove().map(|()| pool.take_back_now(*range))?,
        Kind::Graph(_) => graph::Block::at(address)?.free(Position::of_all_work)?,
        _ => return Err(Error::InvalidValue),
    }
    Store::of(allocation.device).tidy(allocation.device);
    allocation.context.as_ref().map_or(Ok(()), |context| context.collect())
}

pub fn host_v2(out: Out<*mut c_void>, size: usize) -> Result {
    host(out, size, 0)
}

pub fn host(out: Out<*mut c_void>, size: usize, flags: c_uint) -> Result {
    const FLAGS: c_uint =
        CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED;
    let context = allocating_context()?;
    ensure(flags & !FLAGS == 0)?;
    if size == 0 {
        return out.set(std::ptr::null_mut());
    }
    let memory = hip::Memory::host(context.device.gpu, size)?;
    let address = memory.address;
    let kind = Kind::Host { _memory: memory, flags };
    Allocation::insert(Owner::Context(&context), address, size, kind);
    out.set(address as *mut c_void)
}

pub fn free_host(address: u64) -> Result {
    if address == 0 {
        return Ok(());
    }
    let allocation = starting_at(address)?;
    ensure(matches!(allocation.kind, Kind::Host { .. }))?;
    capture::forbid_unsafe_call()?;
    retract(&allocation)
}

pub fn register(address: u64, size: usize, flags: c_uint) -> Result {
    let context = allocating_context()?;
    ensure(address != 0 && size > 0 && flags < CU_MEMHOSTREGISTER_READ_ONLY << 1)?;
    if flags & (CU_MEMHOSTREGISTER_IOMEMORY | CU_MEMHOSTREGISTER_READ_ONLY) != 0 {
        return unsupported("registering I/O or read-only memory");
    }
    ensure(find(address).is_none_or(|(found, _)| matches!(found.kind, Kind::Registered { .. })))?;
    require(!overlaps(address, size), Error::AlreadyRegistered)?;
    let (pin, alias) = hip::Memory::register(context.device.gpu, address, size)?;
    let kind = Kind::Registered { _pin: pin, flags, alias };
    Allocation::insert(Owner::Context(&context), address, size, kind);
    Ok(())
}

pub fn unregister(address: u64) -> Result {
    ensure(address != 0)?;
    let (allocation, offset) = find(address).ok_or(Error::NotRegistered)?;
    ensure(offset == 0 && matches!(allocation.kind, Kind::Registered { .. }))?;
    capture::forbid_unsafe_call()?;
    retract(&allocation)
}

pub fn host_device_pointer(out: Out<CUdeviceptr>, address: u64, flags: c_uint) -> Result {
    context::current()?;
    let (allocation, offset) = find(address).ok_or(Error::InvalidValue)?;
    ensure(
        flags == 0 && (allocation.is_pinned_host() || matches!(allocation.kind, Kind::Managed(_))),
    )?;
    out.set(allocation.device_address() + offset as u64)
}

pub fn host_flags(out: Out<c_uint>, address: u64) -> Result {
    context::current()?;
    match find(address).ok_or(Error::InvalidValue)?.0.kind {
        // With unified addressing, all pinned memory is mapped.
        Kind::Host { flags, .. } | Kind::Registered { flags, .. } => {
            out.set(flags | CU_MEMHOSTALLOC_DEVICEMAP)
        }
        _ => Err(Error::InvalidValue),
    }
}

pub fn address_range(base: MaybeOut<CUdeviceptr>, size: MaybeOut<usize>, address: u64) -> Result {
    context::current()?;
    let (allocation, offset) = find(address).ok_or(Error::NotFound)?;
    let (start, bytes) = allocation.extent(offset);
    let has_parts = matches!(allocation.kind, Kind::Graph(_) | Kind::External(_));
    base.set(if has_parts { start } else { address - offset as u64 });
    size.set(bytes);
    Ok(())
}
