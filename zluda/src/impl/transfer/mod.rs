//! Copies and fills.

pub mod batch;
pub mod copy;
pub mod fill;
mod staging;

use cuda_base::profiler::Memory;
use ffi::Argument;

use crate::r#impl::memory::{self, Kind, Span};
use crate::r#impl::stream::Stream;
use crate::prelude::*;

/// What a profiler calls a range's memory.
fn memory_kind(span: Span) -> Memory {
    match memory::find(span.address()) {
        None => Memory::Pageable,
        Some((it, _)) if it.is_pinned_host() => Memory::Pinned,
        Some((it, _)) if matches!(it.kind, Kind::Managed(_)) => Memory::Managed,
        Some(_) => Memory::Device,
    }
}

/// Where a copy or fill goes: a stream, or for the blocking forms stream 0.
pub struct Route {
    stream: Borrowed<Stream>,
    blocking: bool,
}

impl Route {
    pub fn blocking() -> Result<Self> {
        Ok(Self { stream: Stream::default()?, blocking: true })
    }

    /// Whether the work is to be captured. A blocking call cannot be.
    fn captures(&self) -> Result<bool> {
        if self.blocking {
            self.stream.forbid_capture().map(|()| false)
        } else {
            self.stream.is_capturing()
        }
    }

    /// As on NVIDIA's driver, a blocking call that touches only device memory does not block.
    #[inline(always)]
    fn conclude(&self, makes_host_wait: bool) -> Result {
        let always = || self.stream.context.owner().settings.lock().flags & CU_CTX_SYNC_MEMOPS != 0;
        if self.blocking && (makes_host_wait || always()) { self.stream.finish() } else { Ok(()) }
    }
}

impl Argument<'_, CUstream, Error> for Route {
    #[inline(always)]
    unsafe fn from_raw(&raw: &CUstream) -> Result<Self> {
        Ok(Self { stream: Stream::resolve(raw)?, blocking: false })
    }
}
