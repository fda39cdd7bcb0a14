//! OpenGL's own calls, with those from before CUDA 3, which know a buffer by its name.

use std::collections::BTreeMap;

use graphics_apis::opengl;

use super::{GraphicsResource, set_mapped};
use crate::r#impl::context;
use crate::r#impl::device::Device;
use crate::r#impl::stream::Stream;
use crate::prelude::*;

/// Any device can share by copying, so a context on another GPU gets the first.
pub unsafe fn devices(
    count: Out<c_uint>,
    out: OutList<CUdevice>,
    capacity: c_uint,
    list: CUGLDeviceList,
) -> Result {
    ensure((CU_GL_DEVICE_LIST_ALL..=CU_GL_DEVICE_LIST_NEXT_FRAME).contains(&list))?;
    let uuid = opengl::device_uuid()?;
    let same = Device::all()?.iter().find(|device| Some(device.uuid) == uuid);
    count.set(1)?;
    // SAFETY: `capacity` is that of `out`.
    unsafe { out.fill(capacity as usize, [same.map_or(0, |device| device.ordinal)]) }
}

pub fn register_buffer(out: Out<CUgraphicsResource>, name: GLuint, flags: c_uint) -> Result {
    context::current()?;
    out.set(GraphicsResource::new(opengl::Buffer::new(name)?, flags)?.raw())
}

pub fn register_image(
    out: Out<CUgraphicsResource>,
    name: GLuint,
    target: GLenum,
    flags: c_uint,
) -> Result {
    context::current()?;
    out.set(GraphicsResource::new(opengl::Image::new(name, target)?, flags)?.raw())
}

/// By the context's ID and the buffer's name.
static NAMED: Mutex<BTreeMap<(u64, GLuint), Handle>> = Mutex::new(BTreeMap::new());

fn key(name: GLuint) -> Result<(u64, GLuint)> {
    Ok((context::current()?.owner().id, name))
}

fn named(name: GLuint) -> Result<Arc<GraphicsResource>> {
    let key = key(name)?;
    let handle = NAMED.lock().get(&key).copied();
    GraphicsResource::get(handle.ok_or(Error::InvalidValue)?)
}

/// There is nothing to prepare.
pub fn start() -> Result {
    context::current().map(drop)
}

pub fn register_named(name: GLuint) -> Result {
    let key = key(name)?;
    require(named(name).is_err(), Error::AlreadyMapped)?;
    let resource = GraphicsResource::new(opengl::Buffer::new(name)?, 0)?;
    NAMED.lock().insert(key, resource.handle);
    Ok(())
}

pub fn unregister_named(name: GLuint) -> Result {
    super::unregister(named(name)?)?;
    let key = key(name)?;
    NAMED.lock().remove(&key);
    Ok(())
}

pub fn set_named_flags(name: GLuint, flags: c_uint) -> Result {
    super::set_map_flags(named(name)?, flags)
}

pub fn map_named_in(
    address: MaybeOut<u64>,
    size: MaybeOut<usize>,
    name: GLuint,
    stream: Arc<Stream>,
) -> Result {
    set_mapped(&[named(name)?], &stream, true)?;
    super::mapped_pointer(address, size, named(name)?)
}

pub fn map_named(address: MaybeOut<u64>, size: MaybeOut<usize>, name: GLuint) -> Result {
    map_named_in(address, size, name, Stream::default()?.clone())
}

pub fn unmap_named_in(name: GLuint, stream: Arc<Stream>) -> Result {
    set_mapped(&[named(name)?], &stream, false)
}

pub fn unmap_named(name: GLuint) -> Result {
    unmap_named_in(name, Stream::default()?.clone())
}
