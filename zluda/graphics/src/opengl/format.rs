//! The internal formats that CUDA takes.

use cuda_types::*;

use super::names::*;

/// How to move a format's texels without changing them.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub layout: u32,
    pub kind: u32,
    pub format: CUarray_format,
    pub channels: c_uint,
    /// The last channel is one that the image lacks.
    pub is_padded: bool,
    /// The format gives no size, so OpenGL has chosen one.
    pub is_unsized: bool,
}

/// The columns of [`FAMILIES`]. Integers that are not normalised start at [`FIRST_INTEGER`].
const COLUMNS: [(u32, CUarray_format); 11] = [
    (UNSIGNED_BYTE, CU_AD_FORMAT_UNSIGNED_INT8),
    (UNSIGNED_BYTE, CU_AD_FORMAT_UNSIGNED_INT8),
    (UNSIGNED_SHORT, CU_AD_FORMAT_UNSIGNED_INT16),
    (HALF_FLOAT, CU_AD_FORMAT_HALF),
    (FLOAT, CU_AD_FORMAT_FLOAT),
    (UNSIGNED_BYTE, CU_AD_FORMAT_UNSIGNED_INT8),
    (UNSIGNED_SHORT, CU_AD_FORMAT_UNSIGNED_INT16),
    (UNSIGNED_INT, CU_AD_FORMAT_UNSIGNED_INT32),
    (BYTE, CU_AD_FORMAT_SIGNED_INT8),
    (SHORT, CU_AD_FORMAT_SIGNED_INT16),
    (INT, CU_AD_FORMAT_SIGNED_INT32),
];
const FIRST_INTEGER: usize = 5;

/// A family's channels, its layouts for other numbers and for integers, and its formats.
#[rustfmt::skip]
const FAMILIES: [(c_uint, [u32; 2], [u32; 11]); 8] = [
    (1, [RED, RED_INTEGER], [RED, R8, R16, R16F, R32F,
        R8UI, R16UI, R32UI, R8I, R16I, R32I]),
    (2, [RG, RG_INTEGER], [RG, RG8, RG16, RG16F, RG32F,
        RG8UI, RG16UI, RG32UI, RG8I, RG16I, RG32I]),
    (4, [RGBA, RGBA_INTEGER], [RGBA, RGBA8, RGBA16, RGBA16F, RGBA32F,
        RGBA8UI, RGBA16UI, RGBA32UI, RGBA8I, RGBA16I, RGBA32I]),
    // A fourth channel is added, which reads as one. NVIDIA takes no RGB16F.
    (4, [RGBA, RGBA_INTEGER], [RGB, RGB8, RGB16, 0, RGB32F,
        RGB8UI, RGB16UI, RGB32UI, RGB8I, RGB16I, RGB32I]),
    (1, [ALPHA, ALPHA_INTEGER], [ALPHA, ALPHA8, ALPHA16, ALPHA16F_ARB, ALPHA32F_ARB,
        ALPHA8UI_EXT, ALPHA16UI_EXT, ALPHA32UI_EXT, ALPHA8I_EXT, ALPHA16I_EXT, ALPHA32I_EXT]),
    (1, [RED, RED_INTEGER], [LUMINANCE, LUMINANCE8, LUMINANCE16, LUMINANCE16F_ARB, LUMINANCE32F_ARB,
        LUMINANCE8UI_EXT, LUMINANCE16UI_EXT, LUMINANCE32UI_EXT, LUMINANCE8I_EXT, LUMINANCE16I_EXT, LUMINANCE32I_EXT]),
    (1, [RED, RED_INTEGER], [INTENSITY, INTENSITY8, INTENSITY16, INTENSITY16F_ARB, INTENSITY32F_ARB,
        INTENSITY8UI_EXT, INTENSITY16UI_EXT, INTENSITY32UI_EXT, INTENSITY8I_EXT, INTENSITY16I_EXT, INTENSITY32I_EXT]),
    (2, [LUMINANCE_ALPHA, LUMINANCE_ALPHA_INTEGER_EXT], [LUMINANCE_ALPHA, LUMINANCE8_ALPHA8, LUMINANCE16_ALPHA16,
        LUMINANCE_ALPHA16F_ARB, LUMINANCE_ALPHA32F_ARB,
        LUMINANCE_ALPHA8UI_EXT, LUMINANCE_ALPHA16UI_EXT, LUMINANCE_ALPHA32UI_EXT,
        LUMINANCE_ALPHA8I_EXT, LUMINANCE_ALPHA16I_EXT, LUMINANCE_ALPHA32I_EXT]),
];

impl Transfer {
    pub fn of(internal: u32) -> Option<Self> {
        let internal = match internal {
            // OpenGL 1.0 named a format by its number of channels.
            1 => LUMINANCE,
            2 => LUMINANCE_ALPHA,
            3 | SRGB | SRGB8 => RGB,
            4 | SRGB_ALPHA | SRGB8_ALPHA8 => RGBA,
            other => other,
        };
        FAMILIES.iter().find_map(|&(channels, layouts, formats)| {
            let column = formats.iter().position(|&it| it == internal && it != 0)?;
            let ((kind, format), is_integer) = (COLUMNS[column], column >= FIRST_INTEGER);
            Some(Self {
                layout: layouts[usize::from(is_integer)],
                kind,
                format,
                channels,
                is_padded: formats[0] == RGB,
                is_unsized: column == 0,
            })
        })
    }
}
