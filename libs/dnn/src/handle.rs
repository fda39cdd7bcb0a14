//! `cudnnHandle_t`.

use library_common::handle::Shared;
use library_common::{Object, Out, Raw, Result, Scratch, Stream, Version, object};

#[derive(Clone, Default)]
pub struct Handle {
    pub(crate) stream: Stream,
    pub(crate) scratch: Scratch,
    pub(crate) miopen: crate::miopen::State,
}
object!(Handle, InvalidHandle);

impl Handle {
    pub fn open(out: Out<Raw>) -> Result {
        Stream::in_current_context().and_then(|_| Self::create(out))
    }
}

pub fn set_stream(handle: Shared<Handle>, stream: Stream) -> Result {
    handle.lock().stream = stream;
    Ok(())
}

pub fn stream(handle: Handle, out: Out<Raw>) -> Result {
    out.set(handle.stream.raw())
}

pub fn version([major, minor, patch]: Version) -> u64 {
    (major * if major > 8 { 10000 } else { 1000 } + minor * 100 + patch).into()
}

/// A compute capability, times 100.
pub fn newest_device() -> u64 {
    1200
}

/// NVIDIA's library comes in parts, which may be of different releases. Ours is one file.
pub fn parts_agree() -> Result {
    Ok(())
}
