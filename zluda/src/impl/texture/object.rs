//! Texture and surface objects. An object's value is the address of its records, one for each
//! mipmap level, in memory that kernels read.

use std::collections::BTreeMap;

use ptx::interface::{TextureFlag, TextureRecord};

use crate::r#impl::array::format::Format;
use crate::r#impl::array::{Array, Mipmap};
use crate::r#impl::context::{self, Context, Registration};
use crate::r#impl::device::Device;
use crate::r#impl::memory;
use crate::prelude::*;

pub struct Texture {
    context: Arc<Context>,
    records: hip::Memory,
    _levels: Vec<hip::Texture>,
    _arrays: Vec<Arc<Array>>,
}

/// A resource, checked.
enum Resource {
    Arrays(Vec<Arc<Array>>),
    /// With its width and height.
    Memory(hip::Source<'static>, Format, [usize; 2]),
}

impl Resource {
    fn new(resource: &CUDA_RESOURCE_DESC, device: &Device) -> Result<Self> {
        ensure(resource.flags == 0)?;
        let limits = &device.properties;
        let locate = |address: u64, size| {
            ensure(size > 0 && address.is_multiple_of(limits.textureAlignment as u64))?;
            memory::device_address(address, size)
        };
        // SAFETY: the union holds only plain data.
        let (array, mipmap, linear, pitched) = unsafe {
            (resource.res.array, resource.res.mipmap, resource.res.linear, resource.res.pitch2D)
        };
        Ok(match resource.resType {
            CU_RESOURCE_TYPE_ARRAY => {
                Self::Arrays(vec![Array::find(array.hArray).map_err(Error::into_invalid_value)?])
            }
            CU_RESOURCE_TYPE_MIPMAPPED_ARRAY => {
                Self::Arrays(Mipmap::find(mipmap.hMipmappedArray)?.levels.clone())
            }
            CU_RESOURCE_TYPE_LINEAR => {
                let format = Format::new(linear.format, linear.numChannels)?;
                let width = linear.sizeInBytes / format.bytes();
                ensure(width <= device.max_linear_texels())?;
                let (texel, bytes) = (format.texel, width * format.bytes());
                let address = locate(linear.devPtr, bytes)?;
                Self::Memory(hip::Source::Linear { address, texel, bytes }, format, [width, 0])
            }
            CU_RESOURCE_TYPE_PITCH2D => {
                let format = Format::new(pitched.format, pitched.numChannels)?;
                let (width, height, pitch) = (pitched.width, pitched.height, pitched.pitchInBytes);
                let fits = |size: usize, limit: c_int| (1..limit as usize).contains(&size);
                ensure(
                    fits(width, limits.maxTexture2D[0]) && fits(height, limits.maxTexture2D[1]),
                )?;
                ensure(
                    pitch >= width * format.bytes() && pitch % limits.texturePitchAlignment == 0,
                )?;
                let size = pitch.saturating_mul(height - 1).saturating_add(width * format.bytes());
                let (address, texel) = (locate(pitched.devPtr, size)?, format.texel);
                Self::Memory(
                    hip::Source::Pitched { address, texel, width, height, pitch },
                    format,
                    [width, height],
                )
            }
            _ => return Err(Error::InvalidValue),
        })
    }
}

/// Keeps the levels that a view selects, and returns its format.
fn apply_view(arrays: &mut Vec<Arc<Array>>, view: &CUDA_RESOURCE_VIEW_DESC) -> Result<Format> {
    let (description, stored) = (arrays[0].description, arrays[0].format);
    let format =
        if view.format == CU_RES_VIEW_FORMAT_NONE { stored } else { Format::of_view(view.format)? };
    ensure(format.bytes() == stored.bytes())?;
    ensure(
        [view.width, view.height, view.depth]
            == [description.Width, description.Height, description.Depth],
    )?;
    let levels = arrays.get(view.firstMipmapLevel as usize..=view.lastMipmapLevel as usize);
    *arrays = levels.filter(|levels| !levels.is_empty()).ok_or(Error::InvalidValue)?.to_vec();
    let layers = if description.Flags & CUDA_ARRAY3D_LAYERED != 0 { description.Depth } else { 1 };
    if view.firstLayer != 0 || view.lastLayer != 0 && view.lastLayer as usize != layers - 1 {
        return unsupported("a view of only some layers");
    }
    Ok(format)
}

/// Checks the sampling, and makes its flags say how this format is really read.
fn sampling_for(
    given: &CUDA_TEXTURE_DESC,
    format: Format,
    filtered: bool,
) -> Result<CUDA_TEXTURE_DESC> {
    const FLAGS: c_uint = CU_TRSF_READ_AS_INTEGER
        | CU_TRSF_NORMALIZED_COORDINATES
        | CU_TRSF_SRGB
        | CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION
        | CU_TRSF_SEAMLESS_CUBEMAP;
    let mut sampling = *given;
    ensure(
        given.flags & !FLAGS == 0
            && given.addressMode.iter().all(|&it| it <= CU_TR_ADDRESS_MODE_BORDER),
    )?;
    ensure(given.filterMode.max(given.mipmapFilterMode) <= CU_TR_FILTER_MODE_LINEAR)?;
    if format.normalized {
        sampling.flags &= !CU_TRSF_READ_AS_INTEGER;
    } else if !format.can_normalize() {
        sampling.flags |= CU_TRSF_READ_AS_INTEGER;
    }
    let gives_floats = format.is_float() || sampling.flags & CU_TRSF_READ_AS_INTEGER == 0;
    // NVIDIA's driver accepts a filter for integers, whose result it leaves undefined.
    if !gives_floats || !filtered {
        sampling.filterMode = CU_TR_FILTER_MODE_POINT;
    }
    if given.addressMode.contains(&CU_TR_ADDRESS_MODE_BORDER)
        && !hip::BORDER_COLORS.contains(&given.borderColor)
    {
        return unsupported("a border colour other than transparent, black or white");
    }
    if given.flags & CU_TRSF_SEAMLESS_CUBEMAP != 0 {
        return unsupported("filtering across a cubemap's edges");
    }
    // Programs set this out of habit, and only `tex.grad` could use it, so the texture is still made.
    if given.maxAnisotropy > 1 {
        host::log::warning(
            "not supported: anisotropic filtering; `tex.grad` will filter isotropically",
        );
    }
    Ok(sampling)
}

fn extent_of(array: &Array) -> [usize; 3] {
    let CUDA_ARRAY3D_DESCRIPTOR { Width, Height, Depth, Flags, .. } = array.description;
    [Width, Height, if Flags & CUDA_ARRAY3D_CUBEMAP != 0 { Depth / 6 } else { Depth }]
}

impl Texture {
    pub fn new(
        context: &Arc<Context>,
        resource: &CUDA_RESOURCE_DESC,
        sampling: &CUDA_TEXTURE_DESC,
        view: Option<&CUDA_RESOURCE_VIEW_DESC>,
    ) -> Result<Self> {
        match Resource::new(resource, context.device)? {
            Resource::Arrays(mut arrays) => {
                let stored = arrays[0].format;
                let format = view.map_or(Ok(stored), |view| apply_view(&mut arrays, view))?;
                Self::of_arrays(context, arrays, format, sampling_for(sampling, format, true)?)
            }
            Resource::Memory(source, format, [width, height]) => {
                ensure(view.is_none())?;
                let mut sampling = sampling_for(sampling, format, height > 0)?;
                sampling.flags |= if height == 0 { TextureFlag::LinearMemory as c_uint } else { 0 };
                Self::build(context, &[(source, [width, height, 0])], format, &sampling, Vec::new())
            }
        }
    }

    /// Surface instructions move bytes, so a surface sees its array as unsigned integers.
    pub fn surface(context: &Arc<Context>, array: Arc<Array>) -> Result<Self> {
        let sampling = CUDA_TEXTURE_DESC {
            flags: CU_TRSF_READ_AS_INTEGER | TextureFlag::Surface as c_uint,
            ..Default::default()
        };
        let format = array.format.raw();
        Self::of_arrays(context, vec![array], format, sampling)
    }

    fn of_arrays(
        context: &Arc<Context>,
        arrays: Vec<Arc<Array>>,
        format: Format,
        mut sampling: CUDA_TEXTURE_DESC,
    ) -> Result<Self> {
        for (array_flag, flag) in [
            (CUDA_ARRAY3D_LAYERED, TextureFlag::Layered as c_uint),
            (CUDA_ARRAY3D_CUBEMAP, TextureFlag::Cube as c_uint),
        ] {
            sampling.flags |= if arrays[0].description.Flags & array_flag != 0 { flag } else { 0 };
        }
        let view = if format.texel == arrays[0].format.texel {
            CU_RES_VIEW_FORMAT_NONE
        } else {
            format.as_view()
        };
        let sources: Vec<_> =
            arrays.iter().map(|it| (hip::Source::Array(&it.hip, view), extent_of(it))).collect();
        Self::build(context, &sources, format, &sampling, arrays.clone())
    }

    fn build(
        context: &Arc<Context>,
        sources: &[(hip::Source, [usize; 3])],
        format: Format,
        sampling: &CUDA_TEXTURE_DESC,
        arrays: Vec<Arc<Array>>,
    ) -> Result<Self> {
        let gpu = context.device.gpu;
        let records = hip::Memory::host(gpu, sources.len() * size_of::<TextureRecord>())?;
        // A surface's descriptors move raw bytes, so its kernels convert by the array's own format.
        let texel = if sampling.flags & TextureFlag::Surface as c_uint != 0 {
            arrays[0].format
        } else {
            format
        }
        .texel;
        let mut levels = Vec::new();
        for (source, extent) in sources {
            let level = hip::Texture::new(gpu, source, sampling)?;
            let record = TextureRecord {
                image: std::array::from_fn(|index| level.words[index]),
                sampler: std::array::from_fn(|index| level.words[12 + index]),
                levels: sources.len() as u32,
                blends_levels: sampling.mipmapFilterMode,
                level_bias: sampling.mipmapLevelBias,
                lowest_level: sampling.minMipmapLevelClamp,
                highest_level: sampling.maxMipmapLevelClamp,
                width: extent[0] as u32,
                height: extent[1] as u32,
                depth: extent[2] as u32,
                flags: sampling.flags,
                texel_bytes: format.bytes() as u32,
                channels: texel.channels,
                format: texel.format,
            };
            // SAFETY: the memory is ours, page-aligned, and has room for a record for each source.
            unsafe { (records.address as *mut TextureRecord).add(levels.len()).write(record) };
            levels.push(level);
        }
        Ok(Self { context: context.owner().clone(), records, _levels: levels, _arrays: arrays })
    }

    /// An object whose descriptors are zero, which the hardware reads as an empty image.
    pub fn blank(context: &Arc<Context>) -> Result<Self> {
        let records = hip::Memory::host(context.device.gpu, size_of::<TextureRecord>())?;
        // SAFETY: the memory is ours, and has room for one record.
        unsafe { (records.address as *mut TextureRecord).write_bytes(0, 1) };
        Ok(Self {
            context: context.owner().clone(),
            records,
            _levels: Vec::new(),
            _arrays: Vec::new(),
        })
    }

    pub fn value(&self) -> u64 {
        self.records.address
    }
}

/// An object that the program holds, with its descriptions as they were given.
struct Held {
    texture: Texture,
    resource: AssertSend<CUDA_RESOURCE_DESC>,
    /// A surface has none.
    sampling: Option<CUDA_TEXTURE_DESC>,
    view: Option<CUDA_RESOURCE_VIEW_DESC>,
}

/// By value.
static OBJECTS: Mutex<BTreeMap<u64, (Arc<Held>, Registration)>> = Mutex::new(BTreeMap::new());

fn hold(out: Out<u64>, held: Held) -> Result {
    let value = held.texture.value();
    let registration = held.texture.context.register_with(move || drop(remove(value)));
    OBJECTS.lock().insert(value, (Arc::new(held), registration));
    out.set(value)
}

fn remove(value: u64) -> Option<Arc<Held>> {
    let removed = OBJECTS.lock().remove(&value);
    removed.map(|(held, _)| held)
}

fn find(value: u64, is_surface: bool) -> Result<Arc<Held>> {
    context::current()?;
    let held = OBJECTS.lock().get(&value).map(|(held, _)| held.clone());
    held.filter(|held| held.sampling.is_none() == is_surface).ok_or(Error::InvalidValue)
}

/// Destroying the null object succeeds, as freeing a null pointer does.
fn destroy(value: u64, is_surface: bool) -> Result {
    if value == 0 {
        return context::current().map(drop);
    }
    let held = find(value, is_surface)?;
    ensure(remove(value).is_some())?;
    held.texture.context.clone().retire(held);
    Ok(())
}

pub fn create_texture(
    out: Out<CUtexObject>,
    resource: &CUDA_RESOURCE_DESC,
    sampling: &CUDA_TEXTURE_DESC,
    view: Option<&CUDA_RESOURCE_VIEW_DESC>,
) -> Result {
    let texture = Texture::new(&context::current()?, resource, sampling, view)?;
    hold(
        out,
        Held {
            texture,
            resource: assert_send(*resource),
            sampling: Some(*sampling),
            view: view.copied(),
        },
    )
}

pub fn destroy_texture(value: CUtexObject) -> Result {
    destroy(value, false)
}

pub fn texture_resource(out: Out<CUDA_RESOURCE_DESC>, value: CUtexObject) -> Result {
    out.set(*find(value, false)?.resource)
}

pub fn texture_sampling(out: Out<CUDA_TEXTURE_DESC>, value: CUtexObject) -> Result {
    out.set(find(value, false)?.sampling.ok_or(Error::InvalidValue)?)
}

pub fn texture_view(out: Out<CUDA_RESOURCE_VIEW_DESC>, value: CUtexObject) -> Result {
    out.set(find(value, false)?.view.unwrap_or_default())
}

pub fn create_surface(out: Out<CUsurfObject>, resource: &CUDA_RESOURCE_DESC) -> Result {
    let context = context::current()?;
    ensure(resource.resType == CU_RESOURCE_TYPE_ARRAY && resource.flags == 0)?;
    // SAFETY: the type says which member is set.
    let texture = Texture::surface(&context, Array::find(unsafe { resource.res.array.hArray })?)?;
    hold(out, Held { texture, resource: assert_send(*resource), sampling: None, view: None })
}

pub fn destroy_surface(value: CUsurfObject) -> Result {
    destroy(value, true)
}

pub fn surface_resource(out: Out<CUDA_RESOURCE_DESC>, value: CUsurfObject) -> Result {
    out.set(*find(value, true)?.resource)
}
