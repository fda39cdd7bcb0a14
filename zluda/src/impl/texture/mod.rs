//! The texture and surface objects and references through which kernels reach memory.

pub mod object;
pub mod reference;

use crate::r#impl::array::format::Format;
use crate::r#impl::device::Device;
use crate::prelude::*;

pub fn max_linear_width(
    out: Out<usize>,
    format: CUarray_format,
    channels: c_uint,
    device: &'static Device,
) -> Result {
    Format::new(format, channels)?;
    out.set(device.max_linear_texels())
}
