//! Arrays, copies of boxes, and the descriptors that kernels sample through.

use std::ffi::c_uint;

use ffi::AssertSend;
use hip_runtime_sys::*;

use super::{Gpu, Memory, Stream, api, get, pointer};
use crate::error::Result;
use crate::sync::may_block;

/// One of the eight plain formats, by the number that CUDA and HIP share, and its channel count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Texel {
    pub format: c_uint,
    pub channels: c_uint,
}

pub enum Array {
    Image(Image),
    /// For a GPU that has no images. A layer, or a plane of three dimensions, has `rows` rows.
    Linear {
        memory: Memory,
        pitch: usize,
        rows: usize,
    },
}

impl Array {
    /// An extent of 0 leaves that axis out.
    pub fn linear(gpu: Gpu, pitch: usize, [_, height, depth]: [usize; 3]) -> Result<Self> {
        let rows = height.max(1);
        Ok(Self::Linear { memory: Memory::device(gpu, pitch * rows * depth.max(1))?, pitch, rows })
    }

    pub fn corner(&self, origin @ [x, y, z]: [usize; 3]) -> Corner<'_> {
        match *self {
            Self::Image(ref array) => Corner::Array { array, origin },
            Self::Linear { ref memory, pitch, rows } => {
                let address = memory.address + ((z * rows + y) * pitch + x) as u64;
                Corner::Linear { address, pitch, rows }
            }
        }
    }
}

/// Quirk: HIP has neither cubemaps nor mipmaps. Callers make them from layers and separate arrays.
pub struct Image {
    raw: AssertSend<hipArray_t>,
    /// A layered array of one dimension.
    layers_are_rows: bool,
}

impl Image {
    /// An extent of 0 leaves that axis out. The depth of a layered array counts its layers.
    pub fn new(gpu: Gpu, texel: Texel, extent: [usize; 3], layered: bool) -> Result<Self> {
        gpu.select()?;
        let description = HIP_ARRAY3D_DESCRIPTOR {
            Width: extent[0],
            Height: extent[1],
            Depth: extent[2],
            Format: texel.format,
            NumChannels: texel.channels,
            Flags: if layered { hipArrayLayered } else { hipArrayDefault },
        };
        // SAFETY: the result has room.
        let raw = get(|out| unsafe { api().hipArray3DCreate(out, &description) })?;
        Ok(Self { raw: AssertSend::pointer(raw), layers_are_rows: layered && extent[1] == 0 })
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        may_block();
        // SAFETY: the array is ours.
        let _ = unsafe { api().hipArrayDestroy(*self.raw) };
    }
}

/// The first corner of a box. Widths and x offsets count bytes.
#[derive(Clone, Copy)]
pub enum Corner<'a> {
    Linear { address: u64, pitch: usize, rows: usize },
    Array { array: &'a Image, origin: [usize; 3] },
}

impl Corner<'_> {
    fn layers_are_rows(&self) -> bool {
        matches!(self, Self::Array { array, .. } if array.layers_are_rows)
    }

    /// Quirk: HIP counts the layers of a one-dimensional array along y, and CUDA along z.
    fn layer(self, z: usize) -> Self {
        match self {
            Self::Linear { address, pitch, rows } => {
                Self::Linear { address: address + (z * rows * pitch) as u64, pitch, rows }
            }
            Self::Array { array, origin: [x, y, first] } => match array.layers_are_rows {
                true => Self::Array { array, origin: [x, first + z, 0] },
                false => Self::Array { array, origin: [x, y, first + z] },
            },
        }
    }
}

/// Quirk: HIP divides the address and pitch of a copy to or from an array by the texel's size, and
/// drops the remainder.
pub fn suits_array(address: u64, pitch: usize, texel_bytes: usize) -> bool {
    address.is_multiple_of(texel_bytes as u64) && pitch.is_multiple_of(texel_bytes)
}

impl Stream {
    /// # Safety
    /// Both boxes must be valid until the copy has run.
    pub unsafe fn copy_box(&self, to: Corner, from: Corner, extent: [usize; 3]) -> Result {
        if !to.layers_are_rows() && !from.layers_are_rows() {
            // SAFETY: the caller's promise.
            return unsafe { self.copy_3d(to, from, extent) };
        }
        (0..extent[2]).try_for_each(|z| {
            // SAFETY: each layer is part of the boxes.
            unsafe { self.copy_3d(to.layer(z), from.layer(z), [extent[0], 1, 1]) }
        })
    }

    unsafe fn copy_3d(
        &self,
        to: Corner,
        from: Corner,
        [width, height, depth]: [usize; 3],
    ) -> Result {
        let mut copy = HIP_MEMCPY3D {
            WidthInBytes: width,
            Height: height,
            Depth: depth,
            ..Default::default()
        };
        // Quirk: HIP blocks the host for any copy labelled host to host, and relabels pinned memory so.
        match from {
            Corner::Linear { address, pitch, rows } => {
                (copy.srcMemoryType, copy.srcDevice) = (hipMemoryTypeUnified, pointer(address));
                (copy.srcPitch, copy.srcHeight) = (pitch, rows);
            }
            Corner::Array { array, origin } => {
                (copy.srcMemoryType, copy.srcArray) = (hipMemoryTypeArray, *array.raw);
                [copy.srcXInBytes, copy.srcY, copy.srcZ] = origin;
            }
        }
        match to {
            Corner::Linear { address, pitch, rows } => {
                (copy.dstMemoryType, copy.dstDevice) = (hipMemoryTypeUnified, pointer(address));
                (copy.dstPitch, copy.dstHeight) = (pitch, rows);
            }
            Corner::Array { array, origin } => {
                (copy.dstMemoryType, copy.dstArray) = (hipMemoryTypeArray, *array.raw);
                [copy.dstXInBytes, copy.dstY, copy.dstZ] = origin;
            }
        }
        // SAFETY: the caller's promise. HIP writes to the description, so it is mutable.
        Ok(unsafe { api().hipDrvMemcpy3DAsync(&raw mut copy, self.selected()?) }?)
    }
}

/// What a texture reads.
pub enum Source<'a> {
    /// With a `CUresourceViewFormat` to read it as, or 0.
    Array(&'a Image, c_uint),
    Linear {
        address: u64,
        texel: Texel,
        bytes: usize,
    },
    Pitched {
        address: u64,
        texel: Texel,
        width: usize,
        height: usize,
        pitch: usize,
    },
}

/// An image descriptor and a sampler descriptor, and the HIP object that keeps them valid.
pub struct Texture {
    raw: AssertSend<hipTextureObject_t>,
    /// For linear memory, the first four words are a buffer's descriptor.
    pub image: [u32; 8],
    pub sampler: [u32; 4],
}

impl Texture {
    /// The caller sets the address modes and the border in the sampler's descriptor.
    pub fn new(gpu: Gpu, source: &Source, flags: c_uint, filter: c_uint) -> Result<Self> {
        gpu.select()?;
        let (resource, view_format) = describe(source);
        let view = HIP_RESOURCE_VIEW_DESC { format: view_format, ..Default::default() };
        let view = if view_format == 0 { std::ptr::null() } else { &raw const view };
        let description = HIP_TEXTURE_DESC {
            addressMode: [HIP_TR_ADDRESS_MODE_CLAMP; 3],
            filterMode: filter,
            flags: flags
                & (HIP_TRSF_READ_AS_INTEGER | HIP_TRSF_NORMALIZED_COORDINATES | HIP_TRSF_SRGB),
            ..Default::default()
        };
        // SAFETY: the descriptions outlive the call, and the result has room.
        let raw =
            get(|out| unsafe { api().hipTexObjectCreate(out, &resource, &description, view) })?;
        // SAFETY: a HIP texture object is host-visible memory that starts with the descriptors.
        let [image @ .., _, _, _, _, s0, s1, s2, s3] = unsafe { raw.cast::<[u32; 16]>().read() };
        Ok(Self { raw: AssertSend::pointer(raw), image, sampler: [s0, s1, s2, s3] })
    }
}

fn describe(source: &Source) -> (HIP_RESOURCE_DESC, c_uint) {
    let mut resource = HIP_RESOURCE_DESC::default();
    match *source {
        Source::Array(array, view_format) => {
            resource.resType = HIP_RESOURCE_TYPE_ARRAY;
            resource.res.array.hArray = *array.raw;
            return (resource, view_format);
        }
        Source::Linear { address, texel, bytes } => {
            resource.resType = HIP_RESOURCE_TYPE_LINEAR;
            resource.res.linear.devPtr = pointer(address);
            resource.res.linear.format = texel.format;
            resource.res.linear.numChannels = texel.channels;
            resource.res.linear.sizeInBytes = bytes;
        }
        Source::Pitched { address, texel, width, height, pitch } => {
            resource.resType = HIP_RESOURCE_TYPE_PITCH2D;
            resource.res.pitch2D.devPtr = pointer(address);
            resource.res.pitch2D.format = texel.format;
            resource.res.pitch2D.numChannels = texel.channels;
            resource.res.pitch2D.width = width;
            resource.res.pitch2D.height = height;
            resource.res.pitch2D.pitchInBytes = pitch;
        }
    }
    (resource, 0)
}

impl Drop for Texture {
    fn drop(&mut self) {
        may_block();
        // SAFETY: the object is ours.
        let _ = unsafe { api().hipTexObjectDestroy(*self.raw) };
    }
}
