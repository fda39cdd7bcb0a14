//! A buffer or texture of Direct3D 11. Copies go through a staging resource of the same shape.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use cuda_types::*;

use super::com::{Com, call};
use crate::{Object, Result, Shape, channel_bytes, refuse, require};

const RESOURCE_ID: u128 = 0xdc8e63f3_d12b_4952_b47b_5e45026a862d;

// The places of methods: a resource's, then a device's, then a context's.
const GET_DEVICE: usize = 3;
const GET_TYPE: usize = 7;
const GET_DESC: usize = 10;
/// Those for textures of one, two and three dimensions follow it.
const CREATE_BUFFER: usize = 3;
const GET_IMMEDIATE_CONTEXT: usize = 40;
const MAP: usize = 14;
const UNMAP: usize = 15;
const COPY_SUBRESOURCE_REGION: usize = 46;

const USAGE_IMMUTABLE: u32 = 1;
const USAGE_STAGING: u32 = 3;
const CPU_READS_AND_WRITES: u32 = 0x30000;
const MISC_TEXTURECUBE: u32 = 4;
const MAP_READ: u32 = 1;
const MAP_WRITE: u32 = 2;

/// Each format of CUDA's, with the `DXGI_FORMAT`s that have one, two and four channels of it. A typeless
/// format counts as unsigned.
const FORMATS: [(CUarray_format, [&[u32]; 3]); 8] = [
    (
        CU_AD_FORMAT_UNSIGNED_INT8,
        [&[60, 61, 62, 65], &[48, 49, 50], &[27, 28, 29, 30, 87, 88, 90, 91, 92, 93]],
    ),
    (CU_AD_FORMAT_SIGNED_INT8, [&[63, 64], &[51, 52], &[31, 32]]),
    (CU_AD_FORMAT_UNSIGNED_INT16, [&[53, 56, 57], &[33, 35, 36], &[9, 11, 12]]),
    (CU_AD_FORMAT_SIGNED_INT16, [&[58, 59], &[37, 38], &[13, 14]]),
    (CU_AD_FORMAT_UNSIGNED_INT32, [&[39, 42], &[15, 17], &[1, 3]]),
    (CU_AD_FORMAT_SIGNED_INT32, [&[43], &[18], &[4]]),
    (CU_AD_FORMAT_HALF, [&[54], &[34], &[10]]),
    (CU_AD_FORMAT_FLOAT, [&[41], &[16], &[2]]),
];

#[repr(C)]
struct Mapped {
    bytes: *mut u8,
    row_pitch: u32,
    plane_pitch: u32,
}

pub struct Resource {
    resource: Com,
    staging: Com,
    context: Com,
    shape: Shape,
    is_immutable: bool,
}

fn texture_shape(
    extent: [u32; 3],
    levels: u32,
    layers: u32,
    dxgi: u32,
    misc: u32,
) -> Result<Shape> {
    let has_it = |&(format, lists): &(_, [&[u32]; 3])| {
        Some((format, 1 << lists.iter().position(|list| list.contains(&dxgi))?))
    };
    let Some((format, channels)) = FORMATS.iter().find_map(has_it) else {
        return refuse(format_args!("Direct3D's format {dxgi}"), CUDA_ERROR_INVALID_VALUE);
    };
    let layering = match (misc & MISC_TEXTURECUBE != 0, layers) {
        (false, 1) => 0,
        (false, _) => CUDA_ARRAY3D_LAYERED,
        (true, 6) => CUDA_ARRAY3D_CUBEMAP,
        (true, _) => CUDA_ARRAY3D_CUBEMAP | CUDA_ARRAY3D_LAYERED,
    };
    let extent = [extent[0], extent[1], if layering == 0 { extent[2] } else { layers }];
    let texel_bytes = channel_bytes(format) * channels as usize;
    Ok(Shape {
        extent: extent.map(|it| it as usize),
        texel_bytes,
        format,
        channels,
        layering,
        levels,
    })
}

impl Resource {
    pub fn new(given: &Com) -> Result<Self> {
        // SAFETY: this is `QueryInterface`.
        let resource = unsafe { given.get_as(0, RESOURCE_ID) }.ok_or(CUDA_ERROR_INVALID_HANDLE)?;
        // Each kind's description is at most this many words.
        let (mut kind, mut words) = (0, [0; 11]);
        // SAFETY: those are the methods' signatures, and each kind of resource has them there.
        unsafe {
            call!(resource, GET_TYPE, (&mut kind => *mut u32) -> ());
            call!(resource, GET_DESC, (&mut words => *mut [u32; 11]) -> ());
        }
        // The usage is followed by the flags for binding, for the processor and for the rest.
        let (shape, usage) = match (kind, words) {
            (1, [bytes, ..]) => (Shape::buffer(bytes as usize), 1),
            (2, [width, levels, layers, format, ..]) => {
                (texture_shape([width, 0, 0], levels, layers, format, 0)?, 4)
            }
            (3, [width, height, levels, layers, format, 1, .., misc]) => {
                (texture_shape([width, height, 0], levels, layers, format, misc)?, 7)
            }
            (4, [width, height, depth, levels, format, ..]) => {
                (texture_shape([width, height, depth], levels, 1, format, 0)?, 5)
            }
            _ => return refuse("multisampled textures", CUDA_ERROR_INVALID_VALUE),
        };
        let is_immutable = words[usage] == USAGE_IMMUTABLE;
        words[usage..].fill(0);
        (words[usage], words[usage + 2]) = (USAGE_STAGING, CPU_READS_AND_WRITES);
        let mut staging = None;
        // SAFETY: those are the methods' signatures.
        let context = unsafe {
            let device = resource.get(GET_DEVICE).ok_or(CUDA_ERROR_INVALID_HANDLE)?;
            call!(device, CREATE_BUFFER + kind as usize - 1, (
                &words => *const [u32; 11], null() => *const c_void, &mut staging => *mut Option<Com>
            ) -> i32);
            device.get(GET_IMMEDIATE_CONTEXT).ok_or(CUDA_ERROR_INVALID_HANDLE)?
        };
        let staging = staging.ok_or(CUDA_ERROR_OUT_OF_MEMORY)?;
        Ok(Self { resource, staging, context, shape, is_immutable })
    }

    fn copy(&self, to: &Com, from: &Com, part: u32) {
        // SAFETY: that is the method's signature, and both resources have the part.
        unsafe {
            call!(self.context, COPY_SUBRESOURCE_REGION, (
                to.raw() => *mut c_void, part => u32, 0 => u32, 0 => u32, 0 => u32,
                from.raw() => *mut c_void, part => u32, null() => *const c_void
            ) -> ())
        }
    }

    /// Gives `visit` each row of a level in the staging resource, and that row's offset in packed bytes.
    fn transfer(
        &self,
        level: u32,
        size: usize,
        access: u32,
        mut visit: impl FnMut(&mut [u8], usize),
    ) -> Result {
        let (shape, staging) = (&self.shape, self.staging.raw());
        let levels = shape.levels.max(1);
        require(level < levels && shape.bytes_of(level) == size, CUDA_ERROR_INVALID_VALUE)?;
        let [width, height, depth] = shape.extent_of(level).map(|size| size.max(1));
        let (width, rows) = (width * shape.texel_bytes, height * depth / shape.layers());
        for layer in 0..shape.layers() {
            let part = layer as u32 * levels + level;
            if access == MAP_READ {
                self.copy(&self.staging, &self.resource, part);
            }
            let mut mapped = Mapped { bytes: null_mut(), row_pitch: 0, plane_pitch: 0 };
            // SAFETY: those are the methods' signatures, and the rows are where the mapping says.
            unsafe {
                let status = call!(self.context, MAP, (
                    staging => *mut c_void, part => u32, access => u32, 0 => u32, &mut mapped => *mut Mapped
                ) -> i32);
                require(status >= 0, CUDA_ERROR_MAP_FAILED)?;
                let [row_pitch, plane_pitch] =
                    [mapped.row_pitch, mapped.plane_pitch].map(|it| it as usize);
                for row in 0..rows {
                    let start =
                        mapped.bytes.add(row / height * plane_pitch + row % height * row_pitch);
                    visit(
                        std::slice::from_raw_parts_mut(start, width),
                        (layer * rows + row) * width,
                    );
                }
                call!(self.context, UNMAP, (staging => *mut c_void, part => u32) -> ());
            }
            if access == MAP_WRITE {
                self.copy(&self.resource, &self.staging, part);
            }
        }
        Ok(())
    }
}

impl Object for Resource {
    fn shape(&self) -> Result<Shape> {
        Ok(self.shape)
    }

    fn read(&self, level: c_uint, bytes: &mut [u8]) -> Result {
        self.transfer(level, bytes.len(), MAP_READ, |row, at| {
            bytes[at..][..row.len()].copy_from_slice(row)
        })
    }

    fn write(&self, level: c_uint, bytes: &[u8]) -> Result {
        if self.is_immutable {
            let mut current = vec![0; bytes.len()];
            self.read(level, &mut current)?;
            return match current == bytes {
                true => Ok(()),
                false => refuse("writing to an immutable resource", CUDA_ERROR_NOT_SUPPORTED),
            };
        }
        self.transfer(level, bytes.len(), MAP_WRITE, |row, at| {
            row.copy_from_slice(&bytes[at..][..row.len()])
        })
    }
}
