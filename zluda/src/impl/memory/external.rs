//! Memory that Vulkan or OpenGL exported as a file descriptor.

use super::{Allocation, Kind, Owner, overlaps};
use crate::r#impl::context::{self, Registration, Resource};
use crate::os;
use crate::prelude::*;

pub struct ExternalMemory {
    handle: Handle,
    context: Registration,
    /// All of it, mapped once. Buffers are parts of this, and keep it after the handle has gone.
    whole: Arc<hip::Memory>,
    _hip: hip::External,
}
object!(ExternalMemory, InvalidValue, CUexternalMemory);

impl Resource for ExternalMemory {}

pub fn import(
    out: Out<CUexternalMemory>,
    description: &CUDA_EXTERNAL_MEMORY_HANDLE_DESC,
) -> Result {
    let context = context::current()?.owner().clone();
    let &CUDA_EXTERNAL_MEMORY_HANDLE_DESC { type_, size, flags, .. } = description;
    ensure(type_ != 0 && size > 0 && flags <= CUDA_EXTERNAL_MEMORY_DEDICATED)?;
    if type_ != CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD {
        return unsupported("external memory other than an opaque file descriptor");
    }
    // SAFETY: the type says which member is set.
    let descriptor = unsafe { description.handle.fd };
    ensure(size <= os::shared_size(descriptor)? as u64)?;
    let hip = hip::External::import(context.device.gpu, descriptor, size, flags)?;
    let whole = Arc::new(hip.map(size)?);
    os::close(descriptor);
    let memory = ExternalMemory::table().insert(|handle| ExternalMemory {
        handle,
        context: context.register::<ExternalMemory>(handle),
        whole,
        _hip: hip,
    })?;
    out.set(memory.raw())
}

pub fn map_buffer(
    out: Out<CUdeviceptr>,
    memory: Arc<ExternalMemory>,
    buffer: &CUDA_EXTERNAL_MEMORY_BUFFER_DESC,
) -> Result {
    let end = buffer.offset.checked_add(buffer.size).ok_or(Error::InvalidValue)?;
    ensure(buffer.flags == 0 && buffer.size > 0 && end <= memory.whole.size as u64)?;
    let (address, size) = (memory.whole.address + buffer.offset, buffer.size as usize);
    if overlaps(address, size) {
        return unsupported("overlapping buffers in one external memory");
    }
    let kind = Kind::External { _memory: memory.whole.clone() };
    out.set(Allocation::insert(Owner::Context(&memory.context), address, size, kind).address)
}

pub fn destroy(memory: Arc<ExternalMemory>) -> Result {
    memory.unregister()
}
