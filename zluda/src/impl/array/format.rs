//! The formats of texels.

use super::compression::{BLOCK_SIDE, Compression};
use crate::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Format {
    /// What is stored: a texel, or a compressed block of them.
    pub texel: hip::Texel,
    /// A UNORM or SNORM format, which always reads as floats.
    pub normalized: bool,
    pub compression: Option<Compression>,
}

/// The plain formats and their channels' bytes, in the order of `CUresourceViewFormat`.
const PLAIN: [(CUarray_format, usize); 8] = [
    (CU_AD_FORMAT_UNSIGNED_INT8, 1),
    (CU_AD_FORMAT_SIGNED_INT8, 1),
    (CU_AD_FORMAT_UNSIGNED_INT16, 2),
    (CU_AD_FORMAT_SIGNED_INT16, 2),
    (CU_AD_FORMAT_UNSIGNED_INT32, 4),
    (CU_AD_FORMAT_SIGNED_INT32, 4),
    (CU_AD_FORMAT_HALF, 2),
    (CU_AD_FORMAT_FLOAT, 4),
];

/// What the normalised formats are stored as, in their order.
const NORMALIZED: [CUarray_format; 4] = [
    CU_AD_FORMAT_UNSIGNED_INT8,
    CU_AD_FORMAT_UNSIGNED_INT16,
    CU_AD_FORMAT_SIGNED_INT8,
    CU_AD_FORMAT_SIGNED_INT16,
];

/// View formats and normalised formats come in threes, one for each of these.
const CHANNEL_COUNTS: [c_uint; 3] = [1, 2, 4];

impl Format {
    fn plain(format: CUarray_format, channels: c_uint) -> Self {
        Self { texel: hip::Texel { format, channels }, normalized: false, compression: None }
    }

    pub fn new(format: CUarray_format, channels: c_uint) -> Result<Self> {
        if let Some(compression) = Compression::of_array(format) {
            return ensure(channels == compression.channels).map(|()| compression.format());
        }
        ensure(CHANNEL_COUNTS.contains(&channels) || format > CU_AD_FORMAT_FLOAT)?;
        match format {
            _ if PLAIN.iter().any(|&(plain, _)| plain == format) => {
                Ok(Self::plain(format, channels))
            }
            CU_AD_FORMAT_UNORM_INT8X1..=CU_AD_FORMAT_SNORM_INT16X4 => {
                let index = (format - CU_AD_FORMAT_UNORM_INT8X1) as usize;
                ensure(channels == CHANNEL_COUNTS[index % 3])?;
                Ok(Self { normalized: true, ..Self::plain(NORMALIZED[index / 3], channels) })
            }
            CU_AD_FORMAT_UNORM_INT_101010_2..=CU_AD_FORMAT_UINT16_PLANAR_444
            | CU_AD_FORMAT_P010..=CU_AD_FORMAT_YUV444_16bit_SemiPlanar => {
                unsupported("packed formats, and video formats other than NV12 and its kin")
            }
            _ => Err(Error::InvalidValue),
        }
    }

    /// Only an array can be compressed.
    pub fn of_memory(format: CUarray_format, channels: c_uint) -> Result<Self> {
        let format = Self::new(format, channels)?;
        ensure(format.compression.is_none()).map(|()| format)
    }

    pub fn of_view(view: CUresourceViewFormat) -> Result<Self> {
        if let Some(compression) = Compression::of_view(view) {
            return Ok(compression.format());
        }
        let index = view.wrapping_sub(CU_RES_VIEW_FORMAT_UINT_1X8) as usize;
        let &(format, _) = PLAIN.get(index / 3).ok_or(Error::InvalidValue)?;
        Ok(Self::plain(format, CHANNEL_COUNTS[index % 3]))
    }

    /// The format that a kernel sees.
    pub fn decoded(self) -> Self {
        self.compression.map_or(self, |Compression { decoded, channels, .. }| Self {
            normalized: decoded != CU_AD_FORMAT_HALF,
            ..Self::plain(decoded, channels)
        })
    }

    pub fn as_view(self) -> CUresourceViewFormat {
        CU_RES_VIEW_FORMAT_UINT_1X8 + 3 * self.plain_index() as c_uint + self.texel.channels.ilog2()
    }

    fn plain_index(self) -> usize {
        PLAIN
            .iter()
            .position(|&(plain, _)| plain == self.texel.format)
            .expect("`new` checked the format")
    }

    pub fn channel_bytes(self) -> usize {
        PLAIN[self.plain_index()].1
    }

    /// The elements that store a width, height and depth of texels.
    pub fn elements(self, [width, height, depth]: [usize; 3]) -> [usize; 3] {
        let side = if self.compression.is_some() { BLOCK_SIDE } else { 1 };
        [width.div_ceil(side), height.div_ceil(side), depth]
    }

    /// Of an element.
    pub fn bytes(self) -> usize {
        self.channel_bytes() * self.texel.channels as usize
    }

    pub fn is_float(self) -> bool {
        matches!(self.texel.format, CU_AD_FORMAT_HALF | CU_AD_FORMAT_FLOAT)
    }

    pub fn is_signed(self) -> bool {
        (CU_AD_FORMAT_SIGNED_INT8..=CU_AD_FORMAT_SIGNED_INT32).contains(&self.texel.format)
    }

    /// Whether it can be read as floats between 0, or -1, and 1.
    pub fn can_normalize(self) -> bool {
        NORMALIZED.contains(&self.texel.format)
    }

    /// The same bits as the fewest unsigned integers, which nothing converts on the way.
    pub fn raw(self) -> Self {
        let word = self.bytes().min(4);
        let (format, channels) =
            (PLAIN[2 * word.ilog2() as usize].0, (self.bytes() / word) as c_uint);
        Self::plain(format, channels)
    }
}
