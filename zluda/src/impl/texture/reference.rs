//! Texture and surface references. A launch turns each into an object and passes that as a hidden
//! argument, so changing a reference does not affect launches already queued.

use super::Texture;
use crate::r#impl::array::format::Format;
use crate::r#impl::array::{Array, Mipmap};
use crate::r#impl::context::{self, Context, Registration, Resource};
use crate::r#impl::device::attribute::{MAX_TEXTURE_PITCH, TEXTURE_PITCH_ALIGNMENT};
use crate::r#impl::memory;
use crate::prelude::*;

pub struct TextureReference {
    handle: Handle,
    context: Registration,
    /// A module's, which the program cannot destroy.
    in_module: bool,
    state: Mutex<State>,
}
object!(TextureReference, InvalidHandle, CUtexref);

impl Resource for TextureReference {}

struct State {
    binding: Binding,
    format: CUarray_format,
    channels: c_uint,
    sampling: CUDA_TEXTURE_DESC,
    /// Made from the rest at the first launch after a change, outside the lock.
    object: Arc<OnceCell<Texture>>,
}

#[derive(Clone, Copy)]
enum Binding {
    None,
    Array(Handle),
    Mipmap(Handle),
    Linear { address: u64, bytes: usize },
    Pitched { address: u64, width: usize, height: usize, pitch: usize },
}

impl State {
    fn resource(&self) -> Option<CUDA_RESOURCE_DESC> {
        let mut resource = CUDA_RESOURCE_DESC::default();
        let fields = &mut resource.res;
        // The pitched member starts as the linear one does.
        (fields.linear.format, fields.linear.numChannels) = (self.format, self.channels);
        resource.resType = match self.binding {
            Binding::None => return None,
            Binding::Array(array) => {
                fields.array.hArray = array.raw();
                CU_RESOURCE_TYPE_ARRAY
            }
            Binding::Mipmap(mipmap) => {
                fields.mipmap.hMipmappedArray = mipmap.raw();
                CU_RESOURCE_TYPE_MIPMAPPED_ARRAY
            }
            Binding::Linear { address, bytes } => {
                (fields.linear.devPtr, fields.linear.sizeInBytes) = (address, bytes);
                CU_RESOURCE_TYPE_LINEAR
            }
            Binding::Pitched { address, width, height, pitch } => {
                (fields.pitch2D.devPtr, fields.pitch2D.pitchInBytes) = (address, pitch);
                (fields.pitch2D.width, fields.pitch2D.height) = (width, height);
                CU_RESOURCE_TYPE_PITCH2D
            }
        };
        Some(resource)
    }
}

impl TextureReference {
    pub fn new(context: &Arc<Context>, in_module: bool) -> Result<Arc<Self>> {
        let sampling =
            CUDA_TEXTURE_DESC { addressMode: [CU_TR_ADDRESS_MODE_CLAMP; 3], ..Default::default() };
        let state = State {
            binding: Binding::None,
            format: CU_AD_FORMAT_FLOAT,
            channels: 1,
            sampling,
            object: Arc::default(),
        };
        Self::table().insert(|handle| Self {
            handle,
            context: context.owner().register::<Self>(handle),
            in_module,
            state: Mutex::new(state),
        })
    }

    /// A kernel may name a reference that it never reads, so an unbound one gets a blank object.
    pub fn object(&self) -> Result<u64> {
        let state = self.state.lock();
        let (object, resource, sampling) = (state.object.clone(), state.resource(), state.sampling);
        drop(state);
        let make = || match resource {
            Some(resource) => Texture::new(&self.context, &resource, &sampling, None),
            None => Texture::blank(&self.context),
        };
        object.get_or_try_init(make).map(Texture::value)
    }

    fn change(&self, change: impl FnOnce(&mut State)) -> Result {
        let mut state = self.state.lock();
        change(&mut state);
        let old = std::mem::take(&mut state.object);
        drop(state);
        // A launch on another thread may be making the object just now.
        if Arc::strong_count(&old) > 1 || old.get().is_some() {
            self.context.retire(old);
        }
        Ok(())
    }

    fn sampling(&self) -> CUDA_TEXTURE_DESC {
        self.state.lock().sampling
    }

    fn binding(&self) -> Binding {
        self.state.lock().binding
    }

    fn bind_array(&self, binding: Binding, array: &Array, flags: c_uint) -> Result {
        ensure(flags <= CU_TRSA_OVERRIDE_FORMAT)?;
        self.change(|state| {
            (state.format, state.channels) =
                (array.description.Format, array.description.NumChannels);
            state.binding = binding;
        })
    }
}

type Reference = Arc<TextureReference>;

pub fn create(out: Out<CUtexref>) -> Result {
    out.set(TextureReference::new(&context::current()?, false)?.raw())
}

pub fn destroy(reference: Reference) -> Result {
    ensure(!reference.in_module)?;
    reference.unregister()
}

pub fn set_array(reference: Reference, array: Arc<Array>, flags: c_uint) -> Result {
    reference.bind_array(Binding::Array(array.handle()), &array, flags)
}

pub fn set_mipmap(reference: Reference, mipmap: Arc<Mipmap>, flags: c_uint) -> Result {
    reference.bind_array(Binding::Mipmap(mipmap.handle()), &mipmap.levels[0], flags)
}

/// Binds from the aligned address below, and tells the program how far that is. Address 0 unbinds.
pub fn set_address(
    offset: MaybeOut<usize>,
    reference: Reference,
    address: u64,
    bytes: usize,
) -> Result {
    let slack = address % reference.context.device.properties.textureAlignment as u64;
    ensure(slack == 0 || offset.is_wanted())?;
    offset.set(slack as usize);
    if address == 0 {
        return reference.change(|state| state.binding = Binding::None);
    }
    // Programs often pass a size beyond the allocation, to mean all of it.
    let (allocation, start) = memory::find(address).ok_or(Error::InvalidValue)?;
    let bytes = bytes.min(allocation.size - start) + slack as usize;
    reference.change(|state| state.binding = Binding::Linear { address: address - slack, bytes })
}

pub fn set_address_2d(
    reference: Reference,
    shape: &CUDA_ARRAY_DESCRIPTOR,
    address: u64,
    pitch: usize,
) -> Result {
    let limits = &reference.context.device.properties;
    let format = Format::of_memory(shape.Format, shape.NumChannels)?;
    ensure(
        address.is_multiple_of(limits.textureAlignment as u64)
            && pitch.is_multiple_of(TEXTURE_PITCH_ALIGNMENT)
            && (shape.Width.saturating_mul(format.bytes())..=MAX_TEXTURE_PITCH).contains(&pitch),
    )?;
    reference.change(|state| {
        (state.format, state.channels) = (shape.Format, shape.NumChannels);
        state.binding =
            Binding::Pitched { address, width: shape.Width, height: shape.Height, pitch };
    })
}

pub fn set_format(reference: Reference, format: CUarray_format, channels: c_int) -> Result {
    Format::new(format, channels as c_uint)?;
    reference.change(|state| (state.format, state.channels) = (format, channels as c_uint))
}

pub fn set_address_mode(reference: Reference, axis: c_int, mode: CUaddress_mode) -> Result {
    ensure((0..3).contains(&axis) && mode <= CU_TR_ADDRESS_MODE_BORDER)?;
    reference.change(|state| state.sampling.addressMode[axis as usize] = mode)
}

pub fn set_filter(reference: Reference, mode: CUfilter_mode) -> Result {
    ensure(mode <= CU_TR_FILTER_MODE_LINEAR)?;
    reference.change(|state| state.sampling.filterMode = mode)
}

pub fn set_level_filter(reference: Reference, mode: CUfilter_mode) -> Result {
    ensure(mode <= CU_TR_FILTER_MODE_LINEAR)?;
    reference.change(|state| state.sampling.mipmapFilterMode = mode)
}

pub fn set_level_bias(reference: Reference, bias: f32) -> Result {
    reference.change(|state| state.sampling.mipmapLevelBias = bias)
}

pub fn set_level_range(reference: Reference, least: f32, most: f32) -> Result {
    reference.change(|state| {
        (state.sampling.minMipmapLevelClamp, state.sampling.maxMipmapLevelClamp) = (least, most)
    })
}

pub fn set_anisotropy(reference: Reference, most: c_uint) -> Result {
    reference.change(|state| state.sampling.maxAnisotropy = most)
}

pub unsafe fn set_border_color(reference: Reference, color: List<f32>) -> Result {
    // SAFETY: a colour has four components.
    let color = unsafe { color.slice(4) }?;
    reference.change(|state| state.sampling.borderColor.copy_from_slice(color))
}

pub fn set_flags(reference: Reference, flags: c_uint) -> Result {
    ensure(flags < CU_TRSF_SEAMLESS_CUBEMAP << 1)?;
    reference.change(|state| state.sampling.flags = flags)
}

pub fn address(out: MaybeOut<CUdeviceptr>, reference: Reference) -> Result {
    let (Binding::Linear { address, .. } | Binding::Pitched { address, .. }) = reference.binding()
    else {
        return Err(Error::InvalidValue);
    };
    out.set(address);
    Ok(())
}

pub fn array(out: Out<CUarray>, reference: Reference) -> Result {
    let Binding::Array(array) = reference.binding() else { return Err(Error::InvalidValue) };
    out.set(array.raw())
}

pub fn mipmap(out: Out<CUmipmappedArray>, reference: Reference) -> Result {
    let Binding::Mipmap(mipmap) = reference.binding() else { return Err(Error::InvalidValue) };
    out.set(mipmap.raw())
}

pub fn format(
    format: MaybeOut<CUarray_format>,
    channels: MaybeOut<c_int>,
    reference: Reference,
) -> Result {
    let state = reference.state.lock();
    format.set(state.format);
    channels.set(state.channels as c_int);
    Ok(())
}

pub fn address_mode(out: Out<CUaddress_mode>, reference: Reference, axis: c_int) -> Result {
    out.set(*reference.sampling().addressMode.get(axis as usize).ok_or(Error::InvalidValue)?)
}

pub fn filter(out: Out<CUfilter_mode>, reference: Reference) -> Result {
    out.set(reference.sampling().filterMode)
}

pub fn level_filter(out: Out<CUfilter_mode>, reference: Reference) -> Result {
    out.set(reference.sampling().mipmapFilterMode)
}

pub fn level_bias(out: Out<f32>, reference: Reference) -> Result {
    out.set(reference.sampling().mipmapLevelBias)
}

pub fn level_range(least: Out<f32>, most: Out<f32>, reference: Reference) -> Result {
    least.set(reference.sampling().minMipmapLevelClamp)?;
    most.set(reference.sampling().maxMipmapLevelClamp)
}

pub fn anisotropy(out: Out<c_int>, reference: Reference) -> Result {
    out.set(reference.sampling().maxAnisotropy as c_int)
}

pub unsafe fn border_color(out: OutList<f32>, reference: Reference) -> Result {
    // SAFETY: a colour has four components.
    unsafe { out.fill(4, reference.sampling().borderColor) }
}

pub fn flags(out: Out<c_uint>, reference: Reference) -> Result {
    out.set(reference.sampling().flags)
}

pub struct SurfaceReference {
    handle: Handle,
    context: Arc<Context>,
    /// The array, if there is one, and the object that stands for it.
    bound: Mutex<(Option<Handle>, Texture)>,
}
object!(SurfaceReference, InvalidHandle, CUsurfref);

impl SurfaceReference {
    pub fn new(context: &Arc<Context>) -> Result<Arc<Self>> {
        let bound = Mutex::new((None, Texture::blank(context)?));
        Self::table().insert(|handle| Self { handle, context: context.clone(), bound })
    }

    pub fn object(&self) -> Result<u64> {
        Ok(self.bound.lock().1.value())
    }
}

pub fn set_surface_array(
    reference: Arc<SurfaceReference>,
    array: Arc<Array>,
    flags: c_uint,
) -> Result {
    ensure(flags == 0 && array.description.Flags & CUDA_ARRAY3D_SURFACE_LDST != 0)?;
    let bound = (Some(array.handle()), Texture::surface(&reference.context, array)?);
    let old = std::mem::replace(&mut *reference.bound.lock(), bound);
    reference.context.retire(old);
    Ok(())
}

pub fn surface_array(out: Out<CUarray>, reference: Arc<SurfaceReference>) -> Result {
    out.set(reference.bound.lock().0.ok_or(Error::InvalidValue)?.raw())
}
