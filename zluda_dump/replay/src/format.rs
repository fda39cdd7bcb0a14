//! A capture's JSON file. Users keep these: add fields only with defaults, and remove none.

use cuda_types::*;
use serde::{Deserialize, Serialize};

pub const VERSION: u32 = 1;

/// The name of a file in `blobs/`.
pub type Blob = String;

#[derive(Serialize, Deserialize)]
pub struct Capture {
    pub version: u32,
    pub kernel: String,
    /// The GPU that ran it.
    pub device: String,
    /// Files in `modules/`, linked together.
    pub sources: Vec<String>,
    pub shape: Shape,
    /// The parameter block, in CUDA's layout.
    pub parameters: Vec<u8>,
    pub regions: Vec<Region>,
    pub arrays: Vec<Array>,
    pub objects: Vec<Object>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub cooperative: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Contents {
    pub before: Blob,
    pub after: Blob,
}

/// An allocation or a module's variable.
#[derive(Serialize, Deserialize)]
pub struct Region {
    pub address: u64,
    pub size: usize,
    pub variable: Option<String>,
    pub contents: Contents,
}

/// Numbers here and in [`Sampling`] are those of CUDA's descriptors.
#[derive(Serialize, Deserialize)]
pub struct Array {
    pub extent: [usize; 3],
    pub format: u32,
    pub channels: u32,
    pub flags: u32,
    pub mipmapped: bool,
    pub levels: Vec<Contents>,
}

/// A texture object, or without `sampling` a surface object.
#[derive(Serialize, Deserialize)]
pub struct Object {
    /// Where its handle is in the parameter block.
    pub offset: usize,
    pub resource: Resource,
    pub sampling: Option<Sampling>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Resource {
    /// An index into [`Capture::arrays`].
    Array(usize),
    Linear {
        address: u64,
        format: u32,
        channels: u32,
        size: usize,
    },
    Pitched {
        address: u64,
        format: u32,
        channels: u32,
        width: usize,
        height: usize,
        pitch: usize,
    },
}

/// Declares [`Sampling`] with its conversions.
macro_rules! sampling {
    ($($ours:ident: $type:ty = $theirs:ident,)*) => {
        #[derive(Serialize, Deserialize)]
        pub struct Sampling {
            $($ours: $type,)*
        }

        impl From<CUDA_TEXTURE_DESC> for Sampling {
            fn from(description: CUDA_TEXTURE_DESC) -> Self {
                Self { $($ours: description.$theirs,)* }
            }
        }

        impl From<&Sampling> for CUDA_TEXTURE_DESC {
            fn from(sampling: &Sampling) -> Self {
                Self { $($theirs: sampling.$ours,)* ..Self::default() }
            }
        }
    };
}

sampling! {
    address_modes: [u32; 3] = addressMode,
    filter: u32 = filterMode,
    flags: u32 = flags,
    anisotropy: u32 = maxAnisotropy,
    level_filter: u32 = mipmapFilterMode,
    level_bias: f32 = mipmapLevelBias,
    lowest_level: f32 = minMipmapLevelClamp,
    highest_level: f32 = maxMipmapLevelClamp,
    border: [f32; 4] = borderColor,
}

/// An array's bytes per row, rows and slices. A compressed array has rows of blocks.
pub fn array_extent(array: &CUDA_ARRAY3D_DESCRIPTOR) -> anyhow::Result<[usize; 3]> {
    let of_blocks =
        |bytes| Ok([array.Width.div_ceil(4) * bytes, array.Height.div_ceil(4), array.Depth.max(1)]);
    let channel_bytes = match array.Format {
        CU_AD_FORMAT_UNSIGNED_INT8 | CU_AD_FORMAT_SIGNED_INT8 => 1,
        CU_AD_FORMAT_UNSIGNED_INT16 | CU_AD_FORMAT_SIGNED_INT16 | CU_AD_FORMAT_HALF => 2,
        CU_AD_FORMAT_UNSIGNED_INT32 | CU_AD_FORMAT_SIGNED_INT32 | CU_AD_FORMAT_FLOAT => 4,
        CU_AD_FORMAT_BC1_UNORM
        | CU_AD_FORMAT_BC1_UNORM_SRGB
        | CU_AD_FORMAT_BC4_UNORM
        | CU_AD_FORMAT_BC4_SNORM => return of_blocks(8),
        CU_AD_FORMAT_BC2_UNORM..=CU_AD_FORMAT_BC7_UNORM_SRGB => return of_blocks(16),
        format => anyhow::bail!("array format {format:#x} cannot be captured"),
    };
    Ok([
        array.Width * array.NumChannels as usize * channel_bytes,
        array.Height.max(1),
        array.Depth.max(1),
    ])
}

/// The aligned words of `bytes`, with their offsets.
pub fn words(bytes: &[u8]) -> impl Iterator<Item = (usize, u64)> {
    (0..).step_by(8).zip(bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)))
}
