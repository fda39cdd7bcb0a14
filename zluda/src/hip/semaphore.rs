//! Semaphores and fences that a graphics API exported. HIP has them only on Windows.

use std::ffi::{c_uint, c_void};

use ffi::AssertSend;
use hip_runtime_sys::*;

use super::{Gpu, Stream, api, get};
use crate::error::Result;

pub struct Semaphore(AssertSend<hipExternalSemaphore_t>);

impl Semaphore {
    /// `type_` is CUDA's, which HIP shares.
    pub fn import(gpu: Gpu, type_: c_uint, handle: *mut c_void) -> Result<Self> {
        gpu.select()?;
        let mut description = hipExternalSemaphoreHandleDesc { type_, ..Default::default() };
        description.handle.win32.handle = handle;
        // SAFETY: the result has room.
        let raw = get(|out| unsafe { api().hipImportExternalSemaphore(out, &description) })?;
        Ok(Self(AssertSend::pointer(raw)))
    }

    pub fn signal(&self, value: u64, stream: &Stream) -> Result {
        let (mut given, stream) = (hipExternalSemaphoreSignalParams::default(), stream.selected()?);
        given.params.fence.value = value;
        // SAFETY: there is one of each.
        Ok(unsafe { api().hipSignalExternalSemaphoresAsync(&*self.0, &given, 1, stream) }?)
    }

    pub fn wait(&self, value: u64, stream: &Stream) -> Result {
        let (mut given, stream) = (hipExternalSemaphoreWaitParams::default(), stream.selected()?);
        given.params.fence.value = value;
        // SAFETY: there is one of each.
        Ok(unsafe { api().hipWaitExternalSemaphoresAsync(&*self.0, &given, 1, stream) }?)
    }
}

impl Drop for Semaphore {
    fn drop(&mut self) {
        // SAFETY: the handle is ours.
        let _ = unsafe { api().hipDestroyExternalSemaphore(*self.0) };
    }
}
