//! The texture and surface objects and references through which kernels reach memory.
//! docs/textures.md has the design.

mod descriptor;
pub mod mirrored;
pub mod object;
mod page;
pub mod reference;
mod resource;
mod sampling;

use std::sync::atomic::AtomicU8;

use ptx::interface::{Needs, TextureFlag, TextureRecord};

use self::descriptor::Descriptors;
use self::page::Page;
pub use self::page::is_sampled_in_code;
use self::resource::{Level, Resource};
use self::sampling::Sampling;
use crate::r#impl::array::Array;
use crate::r#impl::array::format::Format;
use crate::r#impl::context::Context;
use crate::r#impl::device::attribute::MAX_LINEAR_TEXELS;
use crate::r#impl::device::{Device, PerDevice};
use crate::prelude::*;

/// What an object or a reference stands for. Its value is the address of its records, one for each
/// mipmap level, in memory that kernels read.
pub struct Texture {
    /// Declared first, so that it ends before another texture can get the page.
    _listing: Option<mirrored::Listing>,
    context: Arc<Context>,
    page: Page,
    _levels: Vec<hip::Texture>,
    _arrays: Vec<Arc<Array>>,
}

static NEEDS: PerDevice<AtomicU8> = PerDevice::new();

/// What it takes to sample in code every texture that the device has had. It only grows, so a kernel
/// has few variants, and a destroyed object can still be read.
pub fn needs_so_far(device: &Device) -> Needs {
    Needs(NEEDS.of(device).load(Relaxed))
}

impl Texture {
    fn new(
        context: &Arc<Context>,
        resource: &CUDA_RESOURCE_DESC,
        sampling: &CUDA_TEXTURE_DESC,
        view: Option<&CUDA_RESOURCE_VIEW_DESC>,
    ) -> Result<Self> {
        let resource = Resource::new(resource, view, context.device)?;
        Self::build(
            context,
            &resource,
            &Sampling::new(sampling, &resource, context.device)?,
            resource.format,
        )
    }

    /// Surface instructions move bytes, so a surface sees its array as unsigned integers. Its
    /// kernels convert by the array's own format.
    fn surface(context: &Arc<Context>, array: Arc<Array>) -> Result<Self> {
        let format = array.format;
        ensure(format.compression.is_none())?;
        let resource = Resource { format: format.raw(), ..Resource::of_arrays(&[array]) };
        let mut sampling = Sampling::new(&CUDA_TEXTURE_DESC::default(), &resource, context.device)?;
        sampling.flags |= CU_TRSF_READ_AS_INTEGER | TextureFlag::Surface as c_uint;
        Self::build(context, &resource, &sampling, format)
    }

    /// An object whose descriptors are zero, which the hardware reads as an empty image.
    fn blank(context: &Arc<Context>) -> Result<Self> {
        let page = Page::new(context.device, &[TextureRecord::default()])?;
        let context = context.owner().clone();
        Ok(Self { _listing: None, context, page, _levels: Vec::new(), _arrays: Vec::new() })
    }

    /// `format` is what the records tell kernels.
    fn build(
        context: &Arc<Context>,
        resource: &Resource,
        sampling: &Sampling,
        format: Format,
    ) -> Result<Self> {
        let device = context.device;
        let (mut levels, mut records) = (Vec::new(), Vec::new());
        for level @ &Level { extent: [width, height, depth], .. } in &resource.levels {
            let (hip, Descriptors { image, sampler }) =
                Descriptors::new(device, resource, level, sampling)?;
            levels.extend(hip);
            records.push(TextureRecord {
                image,
                border: sampling.border,
                sampler,
                pitch: resource.rows_of(level).map_or(0, |rows| rows.pitch / format.bytes()) as u32,
                unused: [0; 3],
                levels: resource.levels.len() as u32,
                blends_levels: sampling.given.mipmapFilterMode,
                level_bias: sampling.given.mipmapLevelBias,
                lowest_level: sampling.given.minMipmapLevelClamp,
                highest_level: sampling.given.maxMipmapLevelClamp,
                width: width as u32,
                height: height as u32,
                depth: depth as u32,
                flags: sampling.flags,
                texel_bytes: format.bytes() as u32,
                channels: if resource.is_opaque() { 4 } else { format.decoded().texel.channels },
                format: format.decoded().texel.format,
            });
        }
        NEEDS.of(device).fetch_or(sampling.needs.0, Relaxed);
        let page = Page::new(device, &records)?;
        let arrays: Vec<_> = resource.levels.iter().filter_map(Level::array).cloned().collect();
        let is_surface = sampling.flags & TextureFlag::Surface as c_uint != 0;
        Ok(Self {
            _listing: mirrored::Listing::new(page.address(), &arrays, is_surface),
            context: context.owner().clone(),
            page,
            _levels: levels,
            _arrays: arrays,
        })
    }

    fn value(&self) -> u64 {
        self.page.address()
    }
}

pub fn max_linear_width(
    out: Out<usize>,
    format: CUarray_format,
    channels: c_uint,
    _: &'static Device,
) -> Result {
    Format::new(format, channels)?;
    out.set(MAX_LINEAR_TEXELS)
}
