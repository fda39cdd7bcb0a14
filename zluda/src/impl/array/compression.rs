//! The block-compressed formats, BC1 to BC7.

use super::format::Format;
use crate::prelude::*;

/// The texels along each side of a block.
pub const BLOCK_SIDE: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Compression {
    /// The number of an array in this format. The one for sRGB, if there is one, is the next.
    pub format: CUarray_format,
    view: CUresourceViewFormat,
    /// The 32-bit words in a block.
    pub words: c_uint,
    pub channels: c_uint,
    /// The plain format whose precision a decoded channel has.
    pub decoded: CUarray_format,
}

#[rustfmt::skip]
const COMPRESSIONS: [Compression; 10] = {
    const fn row(format: c_uint, view: c_uint, words: c_uint, channels: c_uint, decoded: c_uint) -> Compression {
        Compression { format, view, words, channels, decoded }
    }
    [
        row(CU_AD_FORMAT_BC1_UNORM, CU_RES_VIEW_FORMAT_UNSIGNED_BC1,  2, 4, CU_AD_FORMAT_UNSIGNED_INT8),
        row(CU_AD_FORMAT_BC2_UNORM, CU_RES_VIEW_FORMAT_UNSIGNED_BC2,  4, 4, CU_AD_FORMAT_UNSIGNED_INT8),
        row(CU_AD_FORMAT_BC3_UNORM, CU_RES_VIEW_FORMAT_UNSIGNED_BC3,  4, 4, CU_AD_FORMAT_UNSIGNED_INT8),
        row(CU_AD_FORMAT_BC4_UNORM, CU_RES_VIEW_FORMAT_UNSIGNED_BC4,  2, 1, CU_AD_FORMAT_UNSIGNED_INT16),
        row(CU_AD_FORMAT_BC4_SNORM, CU_RES_VIEW_FORMAT_SIGNED_BC4,    2, 1, CU_AD_FORMAT_SIGNED_INT16),
        row(CU_AD_FORMAT_BC5_UNORM, CU_RES_VIEW_FORMAT_UNSIGNED_BC5,  4, 2, CU_AD_FORMAT_UNSIGNED_INT16),
        row(CU_AD_FORMAT_BC5_SNORM, CU_RES_VIEW_FORMAT_SIGNED_BC5,    4, 2, CU_AD_FORMAT_SIGNED_INT16),
        row(CU_AD_FORMAT_BC6H_UF16, CU_RES_VIEW_FORMAT_UNSIGNED_BC6H, 4, 3, CU_AD_FORMAT_HALF),
        row(CU_AD_FORMAT_BC6H_SF16, CU_RES_VIEW_FORMAT_SIGNED_BC6H,   4, 3, CU_AD_FORMAT_HALF),
        row(CU_AD_FORMAT_BC7_UNORM, CU_RES_VIEW_FORMAT_UNSIGNED_BC7,  4, 4, CU_AD_FORMAT_UNSIGNED_INT8),
    ]
};

impl Compression {
    /// The sRGB formats have the same blocks as the plain ones.
    pub fn of_array(format: CUarray_format) -> Option<Self> {
        let has_srgb = |row: &Self| row.decoded == CU_AD_FORMAT_UNSIGNED_INT8;
        COMPRESSIONS
            .into_iter()
            .find(|row| format == row.format || has_srgb(row) && format == row.format + 1)
    }

    pub fn of_view(view: CUresourceViewFormat) -> Option<Self> {
        COMPRESSIONS.into_iter().find(|row| row.view == view)
    }

    /// Each block is stored as one element of unsigned integers.
    pub fn format(self) -> Format {
        let texel = hip::Texel { format: CU_AD_FORMAT_UNSIGNED_INT32, channels: self.words };
        Format { texel, normalized: false, compression: Some(self) }
    }
}
