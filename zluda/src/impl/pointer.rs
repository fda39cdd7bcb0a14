//! Questions about an address.

use crate::r#impl::context;
use crate::r#impl::memory::{self, Allocation, Kind, find, mapping};
use crate::prelude::*;

/// An answer, in the type that the program has made room for.
enum Answer {
    Word(u32),
    Wide(u64),
}

fn flag(value: bool) -> Answer {
    Answer::Word(value.into())
}

fn answer(
    attribute: CUpointer_attribute,
    allocation: &Allocation,
    offset: usize,
) -> Result<Answer> {
    let kind = &allocation.kind;
    let managed = matches!(kind, Kind::Managed(_));
    let host = allocation.is_pinned_host();
    let range = match kind {
        Kind::Mapped(_) => {
            mapping::reservation_of(allocation.address).ok_or(Error::InvalidValue)?
        }
        _ => {
            let (start, size) = allocation.extent(offset);
            start..start + size as u64
        }
    };
    Ok(match attribute {
        CU_POINTER_ATTRIBUTE_CONTEXT => {
            Answer::Wide(allocation.context.as_ref().map_or(0, |c| c.handle().0))
        }
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE => {
            Answer::Word(if host { CU_MEMORYTYPE_HOST } else { CU_MEMORYTYPE_DEVICE })
        }
        CU_POINTER_ATTRIBUTE_DEVICE_POINTER => {
            Answer::Wide(allocation.device_address() + offset as u64)
        }
        CU_POINTER_ATTRIBUTE_HOST_POINTER => {
            ensure(host || managed)?;
            Answer::Wide(allocation.address + offset as u64)
        }
        CU_POINTER_ATTRIBUTE_SYNC_MEMOPS => flag(managed || allocation.synchronous.load(Relaxed)),
        CU_POINTER_ATTRIBUTE_BUFFER_ID | CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID => {
            Answer::Wide(allocation.id)
        }
        CU_POINTER_ATTRIBUTE_IS_MANAGED => flag(managed),
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL => Answer::Word(allocation.device.ordinal as u32),
        CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE => flag(matches!(kind, Kind::Device(_))),
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR => Answer::Wide(range.start),
        CU_POINTER_ATTRIBUTE_RANGE_SIZE => Answer::Wide(range.end - range.start),
        CU_POINTER_ATTRIBUTE_MAPPED => flag(true),
        CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR => Answer::Wide(allocation.address),
        CU_POINTER_ATTRIBUTE_MAPPING_SIZE => Answer::Wide(allocation.size as u64),
        CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES => Answer::Word(match kind {
            Kind::Mapped(mapping) => mapping.handle_types(),
            Kind::Pooled { pool, .. } => pool.handle_types,
            _ => CU_MEM_HANDLE_TYPE_NONE,
        }),
        CU_POINTER_ATTRIBUTE_ACCESS_FLAGS => Answer::Word(match kind {
            Kind::Mapped(mapping) => mapping.access(context::current()?.device.ordinal),
            _ => CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE,
        }),
        CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE => {
            Answer::Wide(if let Kind::Pooled { pool, .. } = kind { pool.handle().0 } else { 0 })
        }
        CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE
        | CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE => flag(false),
        CU_POINTER_ATTRIBUTE_P2P_TOKENS => return unsupported("peer-to-peer tokens"),
        _ => return Err(Error::InvalidValue),
    })
}

/// What the batched query gives where the single one fails. `None` leaves the result untouched.
fn blank(attribute: CUpointer_attribute, address: u64, known: bool) -> Result<Option<Answer>> {
    Ok(Some(match attribute {
        CU_POINTER_ATTRIBUTE_HOST_POINTER => Answer::Wide(if known { 0 } else { address }),
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL => Answer::Word(CU_DEVICE_INVALID as u32),
        CU_POINTER_ATTRIBUTE_CONTEXT
        | CU_POINTER_ATTRIBUTE_DEVICE_POINTER
        | CU_POINTER_ATTRIBUTE_BUFFER_ID
        | CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE
        | CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID => Answer::Wide(0),
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR
        | CU_POINTER_ATTRIBUTE_RANGE_SIZE
        | CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR
        | CU_POINTER_ATTRIBUTE_MAPPING_SIZE => return Ok(None),
        CU_POINTER_ATTRIBUTE_P2P_TOKENS => return Err(Error::InvalidValue),
        1..=CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE => Answer::Word(0),
        _ => return Err(Error::InvalidValue),
    }))
}

/// # Safety
/// `out` must have room for the answer's type.
unsafe fn store(out: Untyped, value: Answer) -> Result {
    // SAFETY: the caller's promise.
    unsafe {
        match value {
            Answer::Word(word) => out.set(word),
            Answer::Wide(wide) => out.set(wide),
        }
    }
}

pub unsafe fn attribute(
    out: Untyped,
    attribute: CUpointer_attribute,
    address: CUdeviceptr,
) -> Result {
    let (allocation, offset) = find(address).ok_or(Error::InvalidValue)?;
    let answer = answer(attribute, &allocation, offset)?;
    // SAFETY: the answer has the type that CUDA gives the attribute.
    unsafe { store(out, answer) }
}

pub unsafe fn attributes(
    count: c_uint,
    attributes: List<CUpointer_attribute>,
    outs: List<*mut c_void>,
    address: CUdeviceptr,
) -> Result {
    ensure(count > 0)?;
    let found = find(address);
    // SAFETY: `count` is the length of both arrays.
    let (attributes, outs) =
        unsafe { (attributes.slice(count as usize)?, outs.slice(count as usize)?) };
    for (&attribute, out) in attributes.iter().zip(outs) {
        let answer = found.as_ref().and_then(|(it, offset)| answer(attribute, it, *offset).ok());
        let blank = blank(attribute, address, found.is_some())?;
        // SAFETY: the answer has the type that CUDA gives the attribute.
        answer.or(blank).map_or(Ok(()), |value| unsafe { store(argument(out)?, value) })?;
    }
    Ok(())
}

pub unsafe fn set_attribute(
    value: Untyped,
    attribute: CUpointer_attribute,
    address: CUdeviceptr,
) -> Result {
    ensure(attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS)?;
    let (allocation, _) = find(address).ok_or(Error::InvalidValue)?;
    // SAFETY: this attribute is an `unsigned int`.
    allocation.synchronous.store(unsafe { value.get::<c_uint>() }? != 0, Relaxed);
    memory::CHANGES.fetch_add(1, Release);
    Ok(())
}
