//! OpenGL buffers and images.

use std::ffi::{c_int, c_uint};

use ffi::AssertSend;
use hip_runtime_sys::*;

use super::{Gpu, Image, Stream, Texel, api, get};
use crate::error::Result;
use crate::sync::may_block;

/// The GPUs behind the current OpenGL context. `list` is CUDA's, which HIP shares.
pub fn gl_gpus(list: c_uint) -> Result<Vec<Gpu>> {
    let mut gpus = [0 as c_int; 64];
    // SAFETY: the results have room.
    let count = get(|out| unsafe {
        api().hipGLGetDevices(out, gpus.as_mut_ptr(), gpus.len() as c_uint, list)
    })?;
    Ok(gpus.into_iter().take(count as usize).map(Gpu).collect())
}

pub struct GlResource(AssertSend<hipGraphicsResource_t>);

impl GlResource {
    /// Registers an image if it has a `target`, and otherwise a buffer.
    pub fn register(gpu: Gpu, name: c_uint, target: Option<c_uint>, flags: c_uint) -> Result<Self> {
        // Quirk: HIP attaches to the OpenGL context only when asked for its GPUs.
        gl_gpus(hipGLDeviceListAll)?;
        gpu.select()?;
        // SAFETY: the result has room.
        let raw = get(|out| unsafe {
            match target {
                Some(target) => api().hipGraphicsGLRegisterImage(out, name, target, flags),
                None => api().hipGraphicsGLRegisterBuffer(out, name, flags),
            }
        })?;
        Ok(Self(AssertSend::pointer(raw)))
    }

    pub fn set_mapped(&self, stream: &Stream, mapped: bool) -> Result {
        may_block();
        let (mut raw, stream) = (*self.0, stream.selected()?);
        // SAFETY: the one resource and the stream are live.
        Ok(unsafe {
            match mapped {
                true => api().hipGraphicsMapResources(1, &mut raw, stream),
                false => api().hipGraphicsUnmapResources(1, &mut raw, stream),
            }
        }?)
    }

    /// A mapped buffer's address and size.
    pub fn range(&self) -> Result<(u64, usize)> {
        let mut size = 0;
        // SAFETY: the resource is live, and the results have room.
        let address = get(|out| unsafe {
            api().hipGraphicsResourceGetMappedPointer(out, &mut size, *self.0)
        })?;
        Ok((address as u64, size))
    }

    /// One level of one layer of a mapped image.
    pub fn array(&self, layer: c_uint, level: c_uint) -> Result<(Image, Texel, [usize; 3])> {
        // SAFETY: the resource is live, and the result has room.
        Image::borrowed(get(|out| unsafe {
            api().hipGraphicsSubResourceGetMappedArray(out, *self.0, layer, level)
        })?)
    }
}

impl Drop for GlResource {
    fn drop(&mut self) {
        may_block();
        // SAFETY: the resource is ours.
        let _ = unsafe { api().hipGraphicsUnregisterResource(*self.0) };
    }
}
