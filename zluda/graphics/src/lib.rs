//! The graphics APIs' side of sharing with CUDA. docs/graphics.md has the design.
//!
//! Each API's buffer or image is an [`Object`], whose contents can be copied to and from host memory
//! through that API. So nothing here knows how a GPU lays an image out, and nothing calls HIP.
//! The libraries are loaded at run time.

#[cfg(windows)]
pub mod direct3d;
pub mod foreign;
pub mod opengl;
pub mod vulkan;

use std::fmt::Display;

use cuda_types::*;

/// The error is one of CUDA's.
pub type Result<T = ()> = std::result::Result<T, CUresult>;

/// What CUDA sees of a buffer or an image.
#[repr(C)]
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Shape {
    /// As an array's: 0 leaves an axis out, and the depth may count layers. A buffer's width counts bytes.
    pub extent: [usize; 3],
    pub texel_bytes: usize,
    pub format: CUarray_format,
    pub channels: c_uint,
    /// `CUDA_ARRAY3D_LAYERED` and `CUDA_ARRAY3D_CUBEMAP`.
    pub layering: c_uint,
    /// A buffer has none.
    pub levels: c_uint,
}

impl Shape {
    pub fn buffer(bytes: usize) -> Self {
        Self { extent: [bytes, 0, 0], texel_bytes: 1, ..Self::default() }
    }

    pub fn is_buffer(&self) -> bool {
        self.levels == 0
    }

    pub fn layers(&self) -> usize {
        if self.layering == 0 { 1 } else { self.extent[2] }
    }

    pub fn extent_of(&self, level: c_uint) -> [usize; 3] {
        let [width, height, depth] = self.extent.map(|size| (size >> level).max(size.min(1)));
        [width, height, if self.layering == 0 { depth } else { self.extent[2] }]
    }

    /// A level's rows, and then its planes or layers, follow each other with no gaps.
    pub fn bytes_of(&self, level: c_uint) -> usize {
        self.extent_of(level).iter().fold(self.texel_bytes, |bytes, size| bytes * size.max(&1))
    }

    /// Where a level starts if the levels follow each other too.
    pub fn offset_of(&self, level: c_uint) -> usize {
        (0..level).map(|level| self.bytes_of(level)).sum()
    }

    pub fn bytes(&self) -> usize {
        self.offset_of(self.levels.max(1))
    }
}

/// A buffer's memory, as a descriptor that the caller must close.
pub struct Exported {
    pub descriptor: c_int,
    pub offset: u64,
}

/// A buffer or image of a graphics API. Its methods follow the work that the API has been given so far.
pub trait Object: Send + Sync {
    /// It can change, since OpenGL lets a program give an object new storage.
    fn shape(&self) -> Result<Shape>;

    /// Fails unless `bytes` has the size of that level. A buffer is level 0.
    fn read(&self, level: c_uint, bytes: &mut [u8]) -> Result;

    fn write(&self, level: c_uint, bytes: &[u8]) -> Result;

    /// Gives up a buffer's own memory, if it is on the GPU with this UUID and the API can.
    fn export(&self, _uuid: &[u8; 16]) -> Option<Exported> {
        None
    }

    /// Frees what it has made in the API. Dropping it does not, since that may come after the API's end.
    fn unregister(&self) {}
}

fn require(condition: bool, error: CUresult) -> Result {
    if condition { Ok(()) } else { Err(error) }
}

/// Refuses a feature by name.
fn refuse<T>(feature: impl Display, error: CUresult) -> Result<T> {
    host::log::error(format_args!("not supported: {feature}"));
    Err(error)
}

fn channel_bytes(format: CUarray_format) -> usize {
    match format {
        CU_AD_FORMAT_UNSIGNED_INT8 | CU_AD_FORMAT_SIGNED_INT8 => 1,
        CU_AD_FORMAT_UNSIGNED_INT16 | CU_AD_FORMAT_SIGNED_INT16 | CU_AD_FORMAT_HALF => 2,
        _ => 4,
    }
}
