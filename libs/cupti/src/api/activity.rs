//! Choosing activity records, and reading them.

use library_common::{Error, MaybeOut, Out, Result, Untyped, ensure, require, unsupported};
use library_types::cupti::*;

use super::status::error;
use crate::observer::{self, SUBSCRIBER, Settings};
use crate::{buffers, clock, records};

fn check_kind(kind: CUpti_ActivityKind) -> Result {
    require((1..CUPTI_ACTIVITY_KIND_COUNT.0).contains(&kind.0), error(CUPTI_ERROR_INVALID_KIND))
}

pub fn enable(kind: CUpti_ActivityKind) -> Result {
    check_kind(kind)?;
    if records::size(kind).is_none() {
        let name = KIND_NAMES.iter().find(|row| row.0 == kind.0).ok_or(Error::InvalidValue)?.1;
        return unsupported(name.to_string_lossy());
    }
    let kernels = [CUPTI_ACTIVITY_KIND_KERNEL, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL];
    observer::update(|Settings { kinds, .. }| {
        let clashes = |other: &CUpti_ActivityKind| {
            *other != kind && kernels.contains(other) && kernels.contains(&kind)
        };
        require(!kinds.iter().any(clashes), error(CUPTI_ERROR_NOT_COMPATIBLE))?;
        kinds.push(kind);
        Ok(())
    })
}

pub fn disable(kind: CUpti_ActivityKind) -> Result {
    check_kind(kind)?;
    observer::update(|settings| {
        settings.kinds.retain(|&other| other != kind);
        settings.functions.retain(|&(other, _), _| other != kind.0);
        Ok(())
    })
}

/// Overrides, for one function, whether calls of this kind are recorded.
pub fn filter(kind: CUpti_ActivityKind, function: u32, is_on: u8) -> Result {
    let names = if kind == CUPTI_ACTIVITY_KIND_DRIVER { DRIVER_CALLS } else { RUNTIME_CALLS };
    ensure(names.iter().any(|row| row.0 == function))?;
    observer::update(|settings| {
        settings.functions.insert((kind.0, function), is_on != 0);
        Ok(())
    })
}

pub unsafe fn register_buffers(
    request: CUpti_BuffersCallbackRequestFunc,
    complete: CUpti_BuffersCallbackCompleteFunc,
) -> Result {
    let (request, complete) = request.zip(complete).ok_or(Error::InvalidValue)?;
    buffers::register(buffers::Callbacks { request, complete });
    Ok(())
}

/// Even a forced flush leaves work that has not ended for a later one.
pub fn flush(flags: u32) -> Result {
    ensure(flags <= CUPTI_ACTIVITY_FLAG_FLUSH_FORCED.0)?;
    observer::collect()?;
    require(observer::unobserved(buffers::flush), error(CUPTI_ERROR_INVALID_OPERATION))
}

pub unsafe fn next_record(buffer: u64, size: usize, record: &mut *mut CUpti_Activity) -> Result {
    let end = error(CUPTI_ERROR_MAX_LIMIT_REACHED);
    require(size > 0, end)?;
    ensure(buffer != 0)?;
    let next = match record.as_ref() {
        None => buffer,
        Some(last) => {
            let length = records::size(last.kind).ok_or(error(CUPTI_ERROR_INVALID_KIND))?;
            *record as u64 + length as u64
        }
    };
    require(next < buffer + size as u64, end)?;
    *record = next as _;
    Ok(())
}

/// All records share one queue, so the context and the stream do not matter.
pub fn dropped(_context: u64, _stream: u32, out: Out<usize>) -> Result {
    out.set(buffers::take_dropped())
}

fn check_external(kind: CUpti_ExternalCorrelationKind) -> Result {
    ensure((1..CUPTI_EXTERNAL_CORRELATION_KIND_SIZE.0).contains(&kind.0))
}

pub fn push_id(kind: CUpti_ExternalCorrelationKind, id: u64) -> Result {
    check_external(kind)?;
    observer::with_external_ids(|stacks| stacks.entry(kind.0).or_default().push(id));
    Ok(())
}

pub fn pop_id(kind: CUpti_ExternalCorrelationKind, out: MaybeOut<u64>) -> Result {
    check_external(kind)?;
    let id = observer::with_external_ids(|stacks| stacks.get_mut(&kind.0)?.pop());
    out.set(id.flatten().ok_or(error(CUPTI_ERROR_QUEUE_EMPTY))?);
    Ok(())
}

pub unsafe fn register_clock(read: CUpti_TimestampCallbackFunc) -> Result {
    clock::replace(Some(read.ok_or(Error::InvalidValue)?));
    Ok(())
}

pub fn timestamp(out: Out<u64>) -> Result {
    out.set(clock::to_programs([clock::now()])[0])
}

pub fn set_thread_ids(kind: CUpti_ActivityThreadIdType) -> Result {
    ensure(kind.0 <= CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM.0)?;
    observer::update(|settings| {
        settings.has_system_thread_ids = kind == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM;
        Ok(())
    })
}

pub fn finalize() -> Result {
    observer::update(|settings| {
        *settings = Settings::NONE;
        Ok(())
    })?;
    *SUBSCRIBER.lock() = None;
    // SAFETY: there is no function to call.
    unsafe { clock::replace(None) };
    Ok(())
}

/// These attributes size and place the buffers that NVIDIA's library keeps for itself. We have none.
pub fn set_attribute(attribute: CUpti_ActivityAttribute, size: &usize, value: Untyped) -> Result {
    ensure(!value.is_null() && attribute.0 < CUPTI_ACTIVITY_ATTR_COUNT.0)?;
    let needed = match attribute {
        CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER
        | CUPTI_ACTIVITY_ATTR_MEM_ALLOCATION_TYPE_HOST_PINNED
        | CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER => size_of::<u8>(),
        _ if attribute.0 <= CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_SIZE_DEVICE_GRAPHS.0 => {
            size_of::<usize>()
        }
        _ => return unsupported(format_args!("attribute {}", attribute.0)),
    };
    require(*size >= needed, error(CUPTI_ERROR_PARAMETER_SIZE_NOT_SUFFICIENT))
}
