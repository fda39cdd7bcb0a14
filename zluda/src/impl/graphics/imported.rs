//! Images in imported memory. Their layout is the graphics driver's secret, so each level is a mirror.

use graphics_apis::{Shape, vulkan};

use crate::r#impl::array::Mipmap;
use crate::r#impl::array::mirror::Mirror;
use crate::r#impl::memory::external::ExternalMemory;
use crate::prelude::*;

pub fn map_mipmap(
    out: Out<CUmipmappedArray>,
    memory: Arc<ExternalMemory>,
    given: &CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC,
) -> Result {
    let (adapter, handle) = memory.for_vulkan()?;
    let mipmap = Mipmap::new(&memory.context, &given.arrayDesc, given.numLevels, false)?;
    let attach = || {
        let (finest, flags) = (&mipmap.levels[0], given.arrayDesc.Flags);
        if finest.format.compression.is_some() {
            return unsupported("block-compressed images in imported memory");
        }
        let shape = Shape {
            extent: finest.extent(),
            texel_bytes: finest.format.bytes(),
            format: given.arrayDesc.Format,
            channels: given.arrayDesc.NumChannels,
            layering: flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP),
            levels: mipmap.levels.len() as c_uint,
        };
        let is_target = flags & CUDA_ARRAY3D_COLOR_ATTACHMENT != 0;
        let image = Arc::new(vulkan::Image::new(adapter, handle, given.offset, shape, is_target)?);
        mipmap
            .levels
            .iter()
            .zip(0..)
            .for_each(|(it, level)| Mirror::attach(it, image.clone(), level));
        out.set(mipmap.raw())
    };
    attach().inspect_err(|_| mipmap.withdraw())
}
