//! A case's texture or surface: `texture GEOMETRY FORMAT OPTION...`.

use std::ptr::{null, null_mut};

use anyhow::{Context, Result};
use cuda_base::loader::{Cuda, get};
use cuda_types::*;

use crate::case::Random;

/// Width, height, depth or layers, and array flags.
const GEOMETRIES: [(&str, [usize; 3], u32); 9] = [
    ("1d", [16, 0, 0], 0),
    ("2d", [16, 8, 0], 0),
    ("3d", [16, 8, 4], 0),
    ("a1d", [16, 0, 3], CUDA_ARRAY3D_LAYERED),
    ("a2d", [16, 8, 3], CUDA_ARRAY3D_LAYERED),
    ("cube", [8, 8, 6], CUDA_ARRAY3D_CUBEMAP),
    ("acube", [8, 8, 12], CUDA_ARRAY3D_CUBEMAP | CUDA_ARRAY3D_LAYERED),
    ("buffer", [64, 0, 0], 0),
    ("pitch", [256, 8, 0], 0),
];

/// With the bytes per channel.
const FORMATS: [(&str, CUarray_format, usize); 8] = [
    ("u8", CU_AD_FORMAT_UNSIGNED_INT8, 1),
    ("s8", CU_AD_FORMAT_SIGNED_INT8, 1),
    ("u16", CU_AD_FORMAT_UNSIGNED_INT16, 2),
    ("s16", CU_AD_FORMAT_SIGNED_INT16, 2),
    ("u32", CU_AD_FORMAT_UNSIGNED_INT32, 4),
    ("s32", CU_AD_FORMAT_SIGNED_INT32, 4),
    ("f16", CU_AD_FORMAT_HALF, 2),
    ("f32", CU_AD_FORMAT_FLOAT, 4),
];

const ADDRESS_MODES: [(&str, CUaddress_mode); 4] = [
    ("wrap", CU_TR_ADDRESS_MODE_WRAP),
    ("clamp", CU_TR_ADDRESS_MODE_CLAMP),
    ("mirror", CU_TR_ADDRESS_MODE_MIRROR),
    ("border", CU_TR_ADDRESS_MODE_BORDER),
];

const MIP_LEVELS: u32 = 3;

/// It lives as long as the context: cases are few and small.
pub struct Image<'a> {
    pub object: u64,
    cuda: &'a Cuda,
    words: &'a [String],
    shape: CUDA_ARRAY3D_DESCRIPTOR,
    texel_bytes: usize,
    array: CUarray,
}

impl<'a> Image<'a> {
    /// With the option `reference`, binds the module's `image` instead of making an object.
    pub fn new(cuda: &'a Cuda, words: &'a [String], module: CUmodule) -> Result<Option<Self>> {
        let [_, geometry, format, ..] = words else { return Ok(None) };
        let (format, channels) = format.split_once('x').unwrap_or((format, "1"));
        let &(_, size, flags) =
            GEOMETRIES.iter().find(|row| row.0 == geometry).context("no such geometry")?;
        let &(_, format, bytes) =
            FORMATS.iter().find(|row| row.0 == format).context("no such format")?;
        let shape = CUDA_ARRAY3D_DESCRIPTOR {
            Width: size[0],
            Height: size[1],
            Depth: size[2],
            Format: format,
            NumChannels: channels.parse()?,
            Flags: flags,
        };
        let mut image = Self {
            object: 0,
            cuda,
            words,
            shape,
            texel_bytes: bytes * shape.NumChannels as usize,
            array: null_mut(),
        };
        image.shape.Flags |= image.flag("surface", CUDA_ARRAY3D_SURFACE_LDST)
            | image.flag("gather", CUDA_ARRAY3D_TEXTURE_GATHER);
        let (resource, sampling, name) = (image.allocate()?, image.sampling(), c"image".as_ptr());
        // SAFETY: `module` and the array are live, and the descriptions outlive the calls.
        unsafe {
            match (image.has("surface"), image.has("reference")) {
                (true, false) => cuda.cuSurfObjectCreate(&mut image.object, &resource)?,
                (false, false) => {
                    cuda.cuTexObjectCreate(&mut image.object, &resource, &sampling, null())?
                }
                (true, true) => {
                    let reference = get(|out| cuda.cuModuleGetSurfRef(out, module, name))?;
                    cuda.cuSurfRefSetArray(reference, image.array, 0)?;
                }
                (false, true) => {
                    let reference = get(|out| cuda.cuModuleGetTexRef(out, module, name))?;
                    cuda.cuTexRefSetArray(reference, image.array, CU_TRSA_OVERRIDE_FORMAT)?;
                    cuda.cuTexRefSetFlags(reference, sampling.flags)?;
                    cuda.cuTexRefSetFilterMode(reference, sampling.filterMode)?;
                    for (axis, mode) in (0..).zip(sampling.addressMode) {
                        cuda.cuTexRefSetAddressMode(reference, axis, mode)?;
                    }
                }
            }
        }
        Ok(Some(image))
    }

    fn has(&self, word: &str) -> bool {
        self.words.iter().any(|given| given == word)
    }

    fn flag(&self, word: &str, flag: u32) -> u32 {
        if self.has(word) { flag } else { 0 }
    }

    fn sampling(&self) -> CUDA_TEXTURE_DESC {
        let named = self
            .words
            .iter()
            .filter_map(|word| Some(ADDRESS_MODES.iter().find(|row| row.0 == word)?.1));
        let modes: Vec<_> = named.collect();
        CUDA_TEXTURE_DESC {
            // The last mode named serves for the remaining axes.
            addressMode: std::array::from_fn(|axis| {
                *modes.get(axis).or(modes.last()).unwrap_or(&CU_TR_ADDRESS_MODE_CLAMP)
            }),
            filterMode: self.flag("linear", CU_TR_FILTER_MODE_LINEAR),
            flags: self.flag("normalized", CU_TRSF_NORMALIZED_COORDINATES)
                | self.flag("integer", CU_TRSF_READ_AS_INTEGER),
            maxMipmapLevelClamp: self.flag("mipmap", MIP_LEVELS - 1) as f32,
            ..Default::default()
        }
    }

    /// A level's row size in bytes, rows and slices.
    fn extent(&self, level: u32) -> [usize; 3] {
        let CUDA_ARRAY3D_DESCRIPTOR { Width, Height, Depth, Flags, .. } = self.shape;
        let depth = if Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP) == 0 {
            Depth >> level
        } else {
            Depth
        };
        [(Width >> level) * self.texel_bytes, (Height >> level).max(1), depth.max(1)]
    }

    /// Floats are between 1 and 2, which keeps the error of filtering in proportion.
    fn contents(&self, level: u32) -> Vec<u8> {
        let mut random = Random(level.into());
        let word = |_| match (random.bits() as u32, self.shape.Format) {
            (bits, CU_AD_FORMAT_FLOAT) => (bits >> 9 | 0x3f80_0000).to_le_bytes(),
            (bits, CU_AD_FORMAT_HALF) => (bits & 0x03ff_03ff | 0x3c00_3c00).to_le_bytes(),
            (bits, _) => bits.to_le_bytes(),
        };
        (0..self.extent(level).iter().product::<usize>() / 4).flat_map(word).collect()
    }

    fn allocate(&mut self) -> Result<CUDA_RESOURCE_DESC> {
        let (cuda, shape, mut resource) = (self.cuda, self.shape, CUDA_RESOURCE_DESC::default());
        // SAFETY: the results have room, and zeroes are a valid value of every member of the union.
        unsafe {
            if self.has("buffer") {
                let (linear, contents) = (&mut resource.res.linear, self.contents(0));
                (linear.devPtr, linear.sizeInBytes) = (cuda.upload(&contents)?, contents.len());
                (linear.format, linear.numChannels, resource.resType) =
                    (shape.Format, shape.NumChannels, CU_RESOURCE_TYPE_LINEAR);
            } else if self.has("pitch") {
                let pitch = &mut resource.res.pitch2D;
                (pitch.devPtr, pitch.pitchInBytes) =
                    (cuda.upload(&self.contents(0))?, self.extent(0)[0]);
                (pitch.width, pitch.height) = (16, shape.Height);
                (pitch.format, pitch.numChannels, resource.resType) =
                    (shape.Format, shape.NumChannels, CU_RESOURCE_TYPE_PITCH2D);
            } else if self.has("mipmap") {
                let mipmap = get(|out| cuda.cuMipmappedArrayCreate(out, &shape, MIP_LEVELS))?;
                for level in 0..MIP_LEVELS {
                    cuda.cuMipmappedArrayGetLevel(&mut self.array, mipmap, level)?;
                    self.fill(level)?;
                }
                (resource.res.mipmap.hMipmappedArray, resource.resType) =
                    (mipmap, CU_RESOURCE_TYPE_MIPMAPPED_ARRAY);
            } else {
                cuda.cuArray3DCreate_v2(&mut self.array, &shape)?;
                self.fill(0)?;
                (resource.res.array.hArray, resource.resType) =
                    (self.array, CU_RESOURCE_TYPE_ARRAY);
            }
        }
        Ok(resource)
    }

    fn fill(&self, level: u32) -> Result<()> {
        Ok(self.cuda.copy_array(self.array, self.extent(level), &mut self.contents(level), true)?)
    }

    /// A surface's bytes after the launch; nothing for a texture.
    pub fn finish(self) -> Result<Vec<u8>> {
        if !self.has("surface") {
            return Ok(Vec::new());
        }
        let mut bytes = vec![0; self.extent(0).iter().product()];
        self.cuda.copy_array(self.array, self.extent(0), &mut bytes, false)?;
        Ok(bytes)
    }
}
