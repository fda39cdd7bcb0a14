//! Arrays in video formats, which programs use through an ordinary array for each plane.

use super::Array;
use crate::r#impl::context::{Context, Registration, Resource};
use crate::prelude::*;

pub struct Planar {
    handle: Handle,
    pub description: CUDA_ARRAY3D_DESCRIPTOR,
    /// Luma, then interleaved chroma.
    pub planes: Vec<Arc<Array>>,
    _registration: Registration,
}
object!(Planar, InvalidHandle);

impl Resource for Planar {}

/// Each format, its samples, and the rows that share their chroma. Two columns always do.
const FORMATS: [(CUarray_format, CUarray_format, usize); 6] = [
    (CU_AD_FORMAT_NV12, CU_AD_FORMAT_UNSIGNED_INT8, 2),
    (CU_AD_FORMAT_P010, CU_AD_FORMAT_UNSIGNED_INT16, 2),
    (CU_AD_FORMAT_P016, CU_AD_FORMAT_UNSIGNED_INT16, 2),
    (CU_AD_FORMAT_NV16, CU_AD_FORMAT_UNSIGNED_INT8, 1),
    (CU_AD_FORMAT_P210, CU_AD_FORMAT_UNSIGNED_INT16, 1),
    (CU_AD_FORMAT_P216, CU_AD_FORMAT_UNSIGNED_INT16, 1),
];

impl Planar {
    /// `None` if the format has one plane.
    pub fn new(
        context: &Arc<Context>,
        description: CUDA_ARRAY3D_DESCRIPTOR,
    ) -> Result<Option<Arc<Self>>> {
        let CUDA_ARRAY3D_DESCRIPTOR { Width, Height, Depth, Format, NumChannels, .. } = description;
        let Some(&(_, samples, rows)) = FORMATS.iter().find(|(format, ..)| *format == Format)
        else {
            return Ok(None);
        };
        ensure(
            NumChannels == 3 && Depth == 0 && Height > 0 && Width % 2 == 0 && Height % rows == 0,
        )?;
        // CUDA requires this flag. No video engine reads the planes here, so they do without it.
        let flags = description.Flags & !CUDA_ARRAY3D_VIDEO_ENCODE_DECODE;
        ensure(flags != description.Flags)?;
        let luma = CUDA_ARRAY3D_DESCRIPTOR {
            Format: samples,
            NumChannels: 1,
            Flags: flags,
            ..description
        };
        let chroma = CUDA_ARRAY3D_DESCRIPTOR {
            Width: Width / 2,
            Height: Height / rows,
            NumChannels: 2,
            ..luma
        };
        let planes = Array::new_parts(context, [luma, chroma])?;
        Self::table()
            .insert(|handle| Self {
                handle,
                description,
                planes,
                _registration: context.owner().register::<Self>(handle),
            })
            .map(Some)
    }
}

pub fn plane(out: Out<CUarray>, raw: CUarray, index: c_uint) -> Result {
    let planar = Planar::find(raw).or_else(|_| Array::find(raw).and(Err(Error::InvalidValue)))?;
    out.set(planar.planes.get(index as usize).ok_or(Error::InvalidValue)?.raw())
}
