//! Buffers and images of OpenGL and Direct3D, which a program registers and then maps, and images in
//! imported memory. docs/graphics.md has the design.

pub mod imported;
pub mod opengl;
mod storage;

use graphics_apis::Object as Shared;
use graphics_apis::foreign::{Foreign, Serve};

use self::storage::Storage;
use crate::r#impl::context::{self, Registration, Resource};
use crate::r#impl::stream::Stream;
use crate::prelude::*;

pub struct GraphicsResource {
    handle: Handle,
    context: Registration,
    shared: Box<dyn Shared>,
    /// The flags of its arrays.
    array_flags: c_uint,
    state: Mutex<State>,
}
object!(GraphicsResource, InvalidHandle, CUgraphicsResource);

impl Resource for GraphicsResource {}

#[derive(Default)]
struct State {
    is_mapped: bool,
    /// A `CUgraphicsMapResourceFlags`.
    access: c_uint,
    /// It is kept between mappings, because programs keep their pointers and texture objects.
    storage: Option<Arc<Storage>>,
}

/// The flags for registering that are also those for mapping.
const ACCESS: c_uint =
    CU_GRAPHICS_REGISTER_FLAGS_READ_ONLY | CU_GRAPHICS_REGISTER_FLAGS_WRITE_DISCARD;

impl GraphicsResource {
    fn new(shared: impl Shared + 'static, flags: c_uint) -> Result<Arc<Self>> {
        let context = context::current()?.owner().clone();
        ensure(flags < CU_GRAPHICS_REGISTER_FLAGS_TEXTURE_GATHER << 1)?;
        ensure(!shared.shape()?.is_buffer() || flags < ACCESS)?;
        let if_given = |flag, array_flag| if flags & flag != 0 { array_flag } else { 0 };
        Self::table().insert(|handle| Self {
            handle,
            context: context.register::<Self>(handle),
            shared: Box::new(shared),
            array_flags: if_given(
                CU_GRAPHICS_REGISTER_FLAGS_SURFACE_LDST,
                CUDA_ARRAY3D_SURFACE_LDST,
            ) | if_given(
                CU_GRAPHICS_REGISTER_FLAGS_TEXTURE_GATHER,
                CUDA_ARRAY3D_TEXTURE_GATHER,
            ),
            state: Mutex::new(State { access: flags & ACCESS, ..State::default() }),
        })
    }

    /// Of two threads that try, one fails.
    fn set_mapped(&self, wanted: bool) -> Result {
        let was_mapped = std::mem::replace(&mut self.state.lock().is_mapped, wanted);
        require(was_mapped != wanted, if wanted { Error::AlreadyMapped } else { Error::NotMapped })
    }

    fn contents(&self) -> (c_uint, Option<Arc<Storage>>) {
        let state = self.state.lock();
        (state.access, state.storage.clone())
    }

    fn load(&self) -> Result {
        let (access, old) = self.contents();
        let storage =
            Storage::suiting(old.as_ref(), &self.context, &*self.shared, self.array_flags)?;
        // NVIDIA discards nothing, and programs that write only a part rely on that.
        let is_new = !old.as_ref().is_some_and(|old| Arc::ptr_eq(old, &storage));
        if is_new || access != CU_GRAPHICS_MAP_RESOURCE_FLAGS_WRITE_DISCARD {
            storage.load(&*self.shared)?;
        }
        self.state.lock().storage = Some(storage);
        Ok(())
    }

    fn store(&self) -> Result {
        match self.contents() {
            (CU_GRAPHICS_MAP_RESOURCE_FLAGS_READ_ONLY, _) | (_, None) => Ok(()),
            (_, Some(storage)) => storage.store(&*self.shared),
        }
    }

    fn mapped(&self) -> Result<Arc<Storage>> {
        let state = self.state.lock();
        state.storage.clone().filter(|_| state.is_mapped).ok_or(Error::NotMapped)
    }
}

/// Changes all of the resources, or none. One that cannot be written back is unmapped all the same,
/// or the program could never unregister it.
fn set_mapped(resources: &[Arc<GraphicsResource>], stream: &Stream, wanted: bool) -> Result {
    ensure(!resources.is_empty())?;
    stream.forbid_capture()?;
    let mut changed = Vec::new();
    let mut change = || {
        for resource in resources {
            resource.set_mapped(wanted)?;
            changed.push(resource);
        }
        if wanted {
            // Nothing uses an unmapped resource's storage, so this need not wait for the stream.
            return resources.iter().try_for_each(|resource| resource.load());
        }
        // The API's next call may draw, and it takes calls only on this thread.
        stream.finish()
    };
    change().inspect_err(|_| changed.iter().for_each(|it| it.state.lock().is_mapped = !wanted))?;
    let stored = Vec::from_iter(resources.iter().filter(|_| !wanted).map(|it| it.store()));
    stored.into_iter().collect()
}

unsafe fn find_all(
    count: c_uint,
    raw: List<CUgraphicsResource>,
) -> Result<Vec<Arc<GraphicsResource>>> {
    // SAFETY: `count` is the length of the list.
    unsafe { raw.slice(count as usize) }?.iter().map(|&raw| GraphicsResource::find(raw)).collect()
}

/// Serves `zludaGraphicsRegister`.
pub unsafe fn register_foreign(
    out: Out<CUgraphicsResource>,
    serve: Serve,
    object: usize,
    flags: c_uint,
) -> Result {
    // SAFETY: our Direct3D functions give an object and its function.
    out.set(GraphicsResource::new(unsafe { Foreign::new(serve, object) }, flags)?.raw())
}

pub fn unregister(resource: Arc<GraphicsResource>) -> Result {
    require(!resource.state.lock().is_mapped, Error::AlreadyMapped)?;
    resource.context.drain()?;
    resource.unregister().map(|()| resource.shared.unregister())
}

pub fn set_map_flags(resource: Arc<GraphicsResource>, flags: c_uint) -> Result {
    ensure(flags <= CU_GRAPHICS_MAP_RESOURCE_FLAGS_WRITE_DISCARD)?;
    let mut state = resource.state.lock();
    require(!state.is_mapped, Error::AlreadyMapped).map(|()| state.access = flags)
}

pub unsafe fn map(
    count: c_uint,
    resources: List<CUgraphicsResource>,
    stream: Arc<Stream>,
) -> Result {
    // SAFETY: the caller's promise.
    set_mapped(&unsafe { find_all(count, resources) }?, &stream, true)
}

pub unsafe fn unmap(
    count: c_uint,
    resources: List<CUgraphicsResource>,
    stream: Arc<Stream>,
) -> Result {
    // SAFETY: the caller's promise.
    set_mapped(&unsafe { find_all(count, resources) }?, &stream, false)
}

pub fn mapped_pointer(
    address: MaybeOut<u64>,
    size: MaybeOut<usize>,
    resource: Arc<GraphicsResource>,
) -> Result {
    let (start, bytes) = resource.mapped()?.range()?;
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
    out.set(resource.mapped()?.array(layer as usize, level as usize)?.raw())
}

pub fn mapped_mipmap(out: Out<CUmipmappedArray>, resource: Arc<GraphicsResource>) -> Result {
    out.set(resource.mapped()?.mipmap()?.raw())
}
