//! `cudnnHandle_t`, and what the library says of itself.

use library_common::export::version_number;
use library_common::{Out, Result, Shared, Stream, object};
use library_types::cudnn::{cudaStream_t, cudnnHandle_t};

use crate::backends::Context;

#[derive(Clone, Default)]
pub struct Handle {
    pub context: Context,
}
object!(Handle, InvalidHandle, cudnnHandle_t);

impl Handle {
    pub fn stream(&self) -> Stream {
        self.context.queue.stream
    }
}

pub fn set_stream(handle: Shared<Handle>, stream: Stream) -> Result {
    handle.lock().context.queue.stream = stream;
    Ok(())
}

pub fn stream(handle: Handle, out: Out<cudaStream_t>) -> Result {
    out.set(handle.stream().raw())
}

pub fn version() -> usize {
    let [major, ..] = library_common::version();
    version_number(if major > 8 { 10000 } else { 1000 }) as usize
}

/// A compute capability, times 100.
pub fn newest_device() -> usize {
    1200
}

/// NVIDIA's library comes in parts, which may be of different releases. Ours is one file.
pub fn parts_agree() -> Result {
    Ok(())
}
