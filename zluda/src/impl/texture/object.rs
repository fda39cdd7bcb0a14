//! Texture and surface objects, as the program holds them.

use std::collections::BTreeMap;

use super::Texture;
use crate::r#impl::array::Array;
use crate::r#impl::context::{self, Registration};
use crate::prelude::*;

/// An object that the program holds, with its descriptions as they were given.
struct Held {
    texture: Texture,
    resource: AssertSend<CUDA_RESOURCE_DESC>,
    /// A surface has none.
    sampling: Option<CUDA_TEXTURE_DESC>,
    view: Option<CUDA_RESOURCE_VIEW_DESC>,
}

/// By value.
static OBJECTS: Mutex<BTreeMap<u64, (Arc<Held>, Registration)>> = Mutex::new(BTreeMap::new());

fn hold(out: Out<u64>, held: Held) -> Result {
    let value = held.texture.value();
    let registration = held.texture.context.register_with(move || drop(remove(value)));
    OBJECTS.lock().insert(value, (Arc::new(held), registration));
    out.set(value)
}

fn remove(value: u64) -> Option<Arc<Held>> {
    let removed = OBJECTS.lock().remove(&value);
    removed.map(|(held, _)| held)
}

fn find(value: u64, is_surface: bool) -> Result<Arc<Held>> {
    context::current()?;
    let held = OBJECTS.lock().get(&value).map(|(held, _)| held.clone());
    held.filter(|held| held.sampling.is_none() == is_surface).ok_or(Error::InvalidValue)
}

/// As on NVIDIA, any value may be destroyed, and programs do destroy an object twice.
fn destroy(value: u64, is_surface: bool) -> Result {
    context::current()?;
    if let Some(held) = find(value, is_surface).ok().and_then(|_| remove(value)) {
        held.texture.context.clone().retire(held);
    }
    Ok(())
}

pub fn create_texture(
    out: Out<CUtexObject>,
    resource: &CUDA_RESOURCE_DESC,
    sampling: &CUDA_TEXTURE_DESC,
    view: Option<&CUDA_RESOURCE_VIEW_DESC>,
) -> Result {
    let texture = Texture::new(&context::current()?, resource, sampling, view)?;
    hold(
        out,
        Held {
            texture,
            resource: assert_send(*resource),
            sampling: Some(*sampling),
            view: view.copied(),
        },
    )
}

pub fn destroy_texture(value: CUtexObject) -> Result {
    destroy(value, false)
}

pub fn texture_resource(out: Out<CUDA_RESOURCE_DESC>, value: CUtexObject) -> Result {
    out.set(*find(value, false)?.resource)
}

pub fn texture_sampling(out: Out<CUDA_TEXTURE_DESC>, value: CUtexObject) -> Result {
    out.set(find(value, false)?.sampling.ok_or(Error::InvalidValue)?)
}

pub fn texture_view(out: Out<CUDA_RESOURCE_VIEW_DESC>, value: CUtexObject) -> Result {
    out.set(find(value, false)?.view.unwrap_or_default())
}

pub fn create_surface(out: Out<CUsurfObject>, resource: &CUDA_RESOURCE_DESC) -> Result {
    let context = context::current()?;
    ensure(resource.resType == CU_RESOURCE_TYPE_ARRAY && resource.flags == 0)?;
    // SAFETY: the type says which member is set.
    let texture = Texture::surface(&context, Array::find(unsafe { resource.res.array.hArray })?)?;
    hold(out, Held { texture, resource: assert_send(*resource), sampling: None, view: None })
}

pub fn destroy_surface(value: CUsurfObject) -> Result {
    destroy(value, true)
}

pub fn surface_resource(out: Out<CUDA_RESOURCE_DESC>, value: CUsurfObject) -> Result {
    out.set(*find(value, true)?.resource)
}
