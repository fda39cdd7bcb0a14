//! Image instructions and formatted buffer accesses.

use crate::block::Builder;
use crate::exec::Translated;
use crate::fault::Cause;
use vgpu_isa::{Buffer, Image};

pub fn image(_: &mut Builder, _: &Image) -> Translated {
    Err(Cause::Unsupported("an image instruction"))
}

pub fn formatted_buffer(_: &mut Builder, _: &Buffer) -> Translated {
    Err(Cause::Unsupported("a formatted buffer access"))
}
