//! The compressed formats, which store a square of texels in one element.

use super::Numeric;

/// The texels along each side of a block.
pub const SIDE: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Compression {
    Bc1,
    Bc2,
    Bc3,
    Bc4,
    Bc5,
    Bc6 { signed: bool },
    Bc7,
}

/// In the order of their codes, from [`FIRST_CODE`] on.
pub const FORMATS: [(Compression, Numeric); 14] = {
    use {Compression::*, Numeric::*};
    [
        (Bc1, Unorm),
        (Bc1, Srgb),
        (Bc2, Unorm),
        (Bc2, Srgb),
        (Bc3, Unorm),
        (Bc3, Srgb),
        (Bc4, Unorm),
        (Bc4, Snorm),
        (Bc5, Unorm),
        (Bc5, Snorm),
        (Bc6 { signed: false }, Float),
        (Bc6 { signed: true }, Float),
        (Bc7, Unorm),
        (Bc7, Srgb),
    ]
};
pub const FIRST_CODE: u8 = 109;
/// On gfx9, each pair of [`FORMATS`] is one data format.
pub const FIRST_DATA_FORMAT: u8 = 35;

/// One texel of a block.
pub enum Decoded {
    /// As in a format with four channels of eight bits.
    Bytes(u32),
    Floats([f32; 4]),
}

impl Compression {
    pub fn bytes(self) -> u32 {
        if matches!(self, Self::Bc1 | Self::Bc4) { 8 } else { 16 }
    }

    /// `index` counts the block's texels by rows.
    pub fn decode(self, numeric: Numeric, block: u128, index: usize) -> Decoded {
        let (block, side) = (block.to_le_bytes(), SIDE as usize);
        let bytes = |decode: fn(&[u8], &mut [u8], usize)| {
            let mut texels = [[0; 4]; 16];
            decode(&block, texels.as_flattened_mut(), 4 * side);
            Decoded::Bytes(u32::from_le_bytes(texels[index]))
        };
        let floats = |decode: fn(&[u8], &mut [f32], usize, bool), channels: usize, signed| {
            let (mut texels, mut texel) = ([0.0; 48], [0.0; 4]);
            decode(&block, &mut texels, channels * side, signed);
            texel[..channels].copy_from_slice(&texels[channels * index..][..channels]);
            Decoded::Floats(texel)
        };
        match self {
            Self::Bc1 => bytes(bcdec_rs::bc1),
            Self::Bc2 => bytes(bcdec_rs::bc2),
            Self::Bc3 => bytes(bcdec_rs::bc3),
            Self::Bc4 => floats(bcdec_rs::bc4_float, 1, numeric == Numeric::Snorm),
            Self::Bc5 => floats(bcdec_rs::bc5_float, 2, numeric == Numeric::Snorm),
            Self::Bc6 { signed } => floats(bcdec_rs::bc6h_float, 3, signed),
            Self::Bc7 => bytes(bcdec_rs::bc7),
        }
    }
}
