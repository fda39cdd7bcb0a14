//! OpenGL interop, as far as HIP offers it.

use crate::r#impl::array::{self, Array};
use crate::r#impl::context::{self, Registration, Resource};
use crate::r#impl::device::Device;
use crate::r#impl::memory::{Allocation, Kind, Owned, Owner};
use crate::r#impl::stream::Stream;
use crate::prelude::*;

pub struct GraphicsResource {
    handle: Handle,
    context: Registration,
    is_image: bool,
    /// Dropped before `hip`, which owns the arrays.
    mapped: Mutex<Option<Mapped>>,
    hip: hip::GlResource,
}
object!(GraphicsResource, InvalidHandle, CUgraphicsResource);

impl Resource for GraphicsResource {}

/// What the program has been shown of a mapped resource.
#[derive(Default)]
struct Mapped {
    buffer: Option<Owned>,
    arrays: Vec<Arc<Array>>,
}

impl Drop for Mapped {
    fn drop(&mut self) {
        array::unregister_all(&self.arrays);
    }
}

pub unsafe fn gl_devices(
    count: Out<c_uint>,
    out: OutList<CUdevice>,
    capacity: c_uint,
    list: CUGLDeviceList,
) -> Result {
    let gpus = hip::gl_gpus(list).map_err(|_| Error::InvalidGraphicsContext)?;
    let devices = Device::all()?.iter().filter(|device| gpus.contains(&device.gpu));
    let ordinals: Vec<_> = devices.map(|device| device.ordinal).collect();
    require(!ordinals.is_empty(), Error::NoDevice)?;
    count.set(ordinals.len() as c_uint)?;
    // SAFETY: `capacity` is that of `out`.
    unsafe { out.fill(capacity as usize, ordinals) }
}

fn register(
    out: Out<CUgraphicsResource>,
    name: GLuint,
    target: Option<GLenum>,
    flags: c_uint,
) -> Result {
    let context = context::current()?.owner().clone();
    let hip = hip::GlResource::register(context.device.gpu, name, target, flags)?;
    let (is_image, mapped) = (target.is_some(), Mutex::default());
    let resource = |handle| GraphicsResource {
        handle,
        context: context.register::<GraphicsResource>(handle),
        is_image,
        mapped,
        hip,
    };
    out.set(GraphicsResource::table().insert(resource)?.raw())
}

pub fn register_buffer(out: Out<CUgraphicsResource>, buffer: GLuint, flags: c_uint) -> Result {
    register(out, buffer, None, flags)
}

pub fn register_image(
    out: Out<CUgraphicsResource>,
    image: GLuint,
    target: GLenum,
    flags: c_uint,
) -> Result {
    register(out, image, Some(target), flags)
}

pub fn unregister(resource: Arc<GraphicsResource>) -> Result {
    resource.context.drain()?;
    resource.unregister()
}

/// The flags only let a driver skip copies, and HIP shares the memory itself.
pub fn set_map_flags(resource: Arc<GraphicsResource>, flags: c_uint) -> Result {
    ensure(flags <= CU_GRAPHICS_MAP_RESOURCE_FLAGS_WRITE_DISCARD)?;
    require(resource.mapped.lock().is_none(), Error::AlreadyMapped)
}

fn set_mapped(resources: &[CUgraphicsResource], stream: &Stream, wanted: bool) -> Result {
    ensure(!resources.is_empty())?;
    stream.forbid_capture()?;
    for &raw in resources {
        let resource = GraphicsResource::find(raw)?;
        // The state changes first, so that of two threads only one goes on. HIP may wait for the stream.
        let mut mapped = resource.mapped.lock();
        require(
            mapped.is_some() != wanted,
            if wanted { Error::AlreadyMapped } else { Error::NotMapped },
        )?;
        let before = std::mem::replace(&mut *mapped, wanted.then(Mapped::default));
        drop(mapped);
        if let Err(error) = stream.enqueue(|queue| resource.hip.set_mapped(queue, wanted)) {
            *resource.mapped.lock() = before;
            return Err(error);
        }
    }
    Ok(())
}

pub unsafe fn map(
    count: c_uint,
    resources: List<CUgraphicsResource>,
    stream: Arc<Stream>,
) -> Result {
    // SAFETY: `count` is the length of `resources`.
    set_mapped(unsafe { resources.slice(count as usize) }?, &stream, true)
}

pub unsafe fn unmap(
    count: c_uint,
    resources: List<CUgraphicsResource>,
    stream: Arc<Stream>,
) -> Result {
    // SAFETY: `count` is the length of `resources`.
    set_mapped(unsafe { resources.slice(count as usize) }?, &stream, false)
}

pub fn mapped_pointer(
    address: MaybeOut<u64>,
    size: MaybeOut<usize>,
    resource: Arc<GraphicsResource>,
) -> Result {
    let mut mapped = resource.mapped.lock();
    let mapped = mapped.as_mut().ok_or(Error::NotMapped)?;
    require(!resource.is_image, Error::NotMappedAsPointer)?;
    let (start, bytes) = resource.hip.range()?;
    let insert = || {
        Owned(Allocation::insert(Owner::Context(&resource.context), start, bytes, Kind::Graphics))
    };
    mapped.buffer.get_or_insert_with(insert);
    address.set(start);
    size.set(bytes);
    Ok(())
}

pub fn mapped_array(
    out: Out<CUarray>,
    resource: Arc<GraphicsResource>,
    layer: c_uint,
    level: c_uint,
) -> Result {
    let mut mapped = resource.mapped.lock();
    let mapped = mapped.as_mut().ok_or(Error::NotMapped)?;
    require(resource.is_image, Error::NotMappedAsArray)?;
    let (hip, texel, [width, height, depth]) = resource.hip.array(layer, level)?;
    let description = CUDA_ARRAY3D_DESCRIPTOR {
        Width: width,
        Height: height,
        Depth: if depth > 1 { depth } else { 0 },
        Format: texel.format,
        NumChannels: texel.channels,
        Flags: CUDA_ARRAY3D_SURFACE_LDST,
    };
    let array = Array::register(&resource.context, description, hip::Array::Image(hip), true)?;
    out.set(array.raw())?;
    mapped.arrays.push(array);
    Ok(())
}
