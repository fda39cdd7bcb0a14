//! The texture and surface objects and references through which kernels reach memory.

pub mod object;
pub mod reference;

use super::array::{self, planar};
use crate::prelude::*;

/// Frees a context's arrays, objects and references.
pub fn release(context: &Context) {
    let owned = |owner: &Context| owner.id == context.id;
    reference::TextureReference::table().remove_where(|reference| owned(&reference.context));
    object::release(context);
    array::Mipmap::table().remove_where(|mipmap| owned(&mipmap.levels[0].context));
    planar::Planar::table().remove_where(|planar| owned(&planar.planes[0].context));
    array::Array::table().remove_where(|array| owned(&array.context));
}
