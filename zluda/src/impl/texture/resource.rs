//! What a texture reads: a resource and a view of it, checked.

use ptx::interface::ImageSupport;

use super::descriptor;
use crate::r#impl::array::compression::BLOCK_SIDE;
use crate::r#impl::array::format::Format;
use crate::r#impl::array::{Array, Mipmap, NO_COMPRESSION};
use crate::r#impl::device::Device;
use crate::r#impl::device::attribute::{
    MAX_LINEAR_TEXELS, MAX_PITCHED_TEXTURE, MAX_TEXTURE_PITCH, TEXTURE_PITCH_ALIGNMENT,
};
use crate::r#impl::memory;
use crate::prelude::*;

pub struct Resource {
    pub shape: Shape,
    pub format: Format,
    /// There is at least one.
    pub levels: Vec<Level>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Linear,
    /// Pitched memory that the hardware takes as an image.
    Pitched {
        pitch: usize,
    },
    /// Pitched memory that it does not, which kernels read as a buffer.
    Rows {
        pitch: usize,
    },
    /// A cubemap's faces count as layers here.
    Array {
        first_layer: usize,
        is_layered: bool,
        is_cube: bool,
        is_mipmap: bool,
    },
}

pub struct Level {
    pub storage: Storage,
    /// In texels, with 0 for an axis that is absent. The depth may count layers, or cubes.
    pub extent: [usize; 3],
}

pub enum Storage {
    Memory(u64),
    Array(Arc<Array>),
}

/// Memory that kernels read as a buffer, and address as rows.
pub struct Rows {
    pub address: u64,
    pub pitch: usize,
    pub bytes: usize,
}

impl Level {
    pub fn array(&self) -> Option<&Arc<Array>> {
        match &self.storage {
            Storage::Memory(_) => None,
            Storage::Array(array) => Some(array),
        }
    }
}

impl Resource {
    pub fn new(
        resource: &CUDA_RESOURCE_DESC,
        view: Option<&CUDA_RESOURCE_VIEW_DESC>,
        device: &Device,
    ) -> Result<Self> {
        ensure(resource.flags == 0)?;
        let of_memory = |shape, format, address: u64, bytes, extent| {
            let alignment = device.properties.textureAlignment as u64;
            ensure(view.is_none() && bytes > 0 && address.is_multiple_of(alignment))?;
            // NVIDIA's driver lets a texture reach past the end of its allocation.
            let storage = Storage::Memory(memory::device_address(address, 1)?);
            Ok(Self { shape, format, levels: vec![Level { storage, extent }] })
        };
        let of_arrays = |arrays: &[Arc<Array>], mipmapped| {
            let mut whole = Self::of_arrays(arrays);
            if let Shape::Array { is_mipmap, .. } = &mut whole.shape {
                *is_mipmap = mipmapped;
            }
            view.map_or(Ok(()), |view| whole.apply(view, &arrays[0], device)).map(|()| whole)
        };
        // SAFETY: the union holds only plain data.
        let (array, mipmap, linear, pitched) = unsafe {
            (resource.res.array, resource.res.mipmap, resource.res.linear, resource.res.pitch2D)
        };
        match resource.resType {
            CU_RESOURCE_TYPE_ARRAY => {
                of_arrays(&[Array::find(array.hArray).map_err(Error::into_invalid_value)?], false)
            }
            CU_RESOURCE_TYPE_MIPMAPPED_ARRAY => {
                of_arrays(&Mipmap::find(mipmap.hMipmappedArray)?.levels, true)
            }
            CU_RESOURCE_TYPE_LINEAR => {
                let format = Format::of_memory(linear.format, linear.numChannels)?;
                let width = linear.sizeInBytes / format.bytes();
                ensure(width <= MAX_LINEAR_TEXELS)?;
                let bytes = width * format.bytes();
                of_memory(Shape::Linear, format, linear.devPtr, bytes, [width, 0, 0])
            }
            CU_RESOURCE_TYPE_PITCH2D => {
                let format = Format::of_memory(pitched.format, pitched.numChannels)?;
                let (width, height, pitch) = (pitched.width, pitched.height, pitched.pitchInBytes);
                let [widest, highest] = MAX_PITCHED_TEXTURE;
                ensure((1..=widest).contains(&width) && (1..=highest).contains(&height))?;
                // NVIDIA's driver lets the rows overlap.
                ensure(pitch <= MAX_TEXTURE_PITCH && pitch % TEXTURE_PITCH_ALIGNMENT == 0)?;
                let bytes = pitch * (height - 1) + width * format.bytes();
                // HIP makes an image only within one allocation.
                let is_image = descriptor::takes_pitch(device, format, [width, height], pitch)
                    && memory::device_address(pitched.devPtr, bytes).is_ok();
                let shape = match is_image {
                    true => Shape::Pitched { pitch },
                    false => Shape::Rows { pitch },
                };
                of_memory(shape, format, pitched.devPtr, bytes, [width, height, 0])
            }
            _ => Err(Error::InvalidValue),
        }
    }

    /// The whole of an array, or of a mipmap's levels.
    pub fn of_arrays(arrays: &[Arc<Array>]) -> Self {
        let is_layered = arrays[0].has(CUDA_ARRAY3D_LAYERED);
        let is_cube = arrays[0].has(CUDA_ARRAY3D_CUBEMAP);
        let level = |array: &Arc<Array>| {
            let [width, height, depth] = array.extent();
            let extent = [width, height, if is_cube { depth / 6 } else { depth }];
            Level { storage: Storage::Array(array.clone()), extent }
        };
        Self {
            shape: Shape::Array { first_layer: 0, is_layered, is_cube, is_mipmap: false },
            format: arrays[0].format,
            levels: arrays.iter().map(level).collect(),
        }
    }

    /// Narrows this to a view. As on NVIDIA, its last level and layer may lie beyond the array's.
    fn apply(&mut self, view: &CUDA_RESOURCE_VIEW_DESC, finest: &Array, device: &Device) -> Result {
        let Shape::Array { first_layer, is_layered, is_mipmap, .. } = &mut self.shape else {
            return Err(Error::InvalidValue);
        };
        self.format = Format::of_view(view.format)?;
        ensure(
            finest.format.compression.is_none() && self.format.bytes() == finest.format.bytes(),
        )?;
        let side = if self.format.compression.is_some() { BLOCK_SIDE } else { 1 };
        let [width, height, depth] = finest.extent();
        ensure([view.width, view.height, view.depth] == [width * side, height * side, depth])?;
        if self.format.compression.is_some() {
            let limit = device.properties.maxTexture2D[0] as usize;
            ensure(
                self.format.texel == finest.format.texel && view.width.max(view.height) <= limit,
            )?;
            if device.target.images() == ImageSupport::None {
                return unsupported(NO_COMPRESSION);
            }
            if height == 0 {
                return unsupported("block-compressed views of one dimension");
            }
            for (index, Level { extent, .. }) in self.levels.iter_mut().enumerate() {
                // Halving the blocks can leave too few of them for half of the texels.
                extent[0] = (view.width >> index).clamp(1, extent[0] * side);
                extent[1] = (view.height >> index).clamp(1, extent[1] * side);
            }
        }

        ensure(view.firstLayer <= view.lastLayer && (*is_layered || view.lastLayer == 0))?;
        if *is_layered {
            // For cubemaps, NVIDIA counts the first layer in faces and their number in cubes.
            *first_layer = (view.firstLayer as usize).min(depth - 1);
            let count = ((view.lastLayer - view.firstLayer) as usize + 1).min(depth);
            self.levels.iter_mut().for_each(|level| level.extent[2] = count);
        }

        let (first, last) = (view.firstMipmapLevel as usize, view.lastMipmapLevel as usize);
        ensure(first <= last && (*is_mipmap || last == 0))?;
        self.levels.truncate(last + 1);
        self.levels.drain(..first.min(self.levels.len() - 1));
        Ok(())
    }

    pub fn rows_of(&self, level: &Level) -> Option<Rows> {
        match (self.shape, &level.storage) {
            (Shape::Rows { pitch }, &Storage::Memory(address)) => {
                let [width, height, _] = level.extent;
                Some(Rows {
                    address,
                    pitch,
                    bytes: pitch * (height - 1) + width * self.format.bytes(),
                })
            }
            (Shape::Array { first_layer, .. }, Storage::Array(array)) => {
                let hip::Array::Linear { ref memory, pitch, rows } = array.hip else { return None };
                let skipped = first_layer * rows * pitch;
                Some(Rows {
                    address: memory.address + skipped as u64,
                    pitch,
                    bytes: memory.size - skipped,
                })
            }
            _ => None,
        }
    }

    /// The array, or its finest level.
    pub fn array(&self) -> Option<&Arc<Array>> {
        self.levels[0].array()
    }

    /// NVIDIA reads a missing alpha as one from a compressed array, and as zero from anything else.
    pub fn is_opaque(&self) -> bool {
        let compression = self.array().and_then(|array| array.format.compression);
        compression.is_some_and(|it| it.channels < 4)
    }
}
