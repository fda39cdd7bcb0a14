//! Arrays and mipmapped arrays. A cubemap is a layered array with six layers for each cube, and a
//! mipmap is one array for each level.

pub mod compression;
pub mod format;
pub mod mirror;
pub mod planar;

use ptx::interface::ImageSupport;

use self::format::Format;
use self::mirror::Mirror;
use self::planar::Planar;
use crate::r#impl::context::{Context, Registration, Resource};
use crate::r#impl::device::Device;
use crate::r#impl::memory::allocate::allocating_context;
use crate::r#impl::memory::reclaim;
use crate::prelude::*;

pub struct Array {
    handle: Handle,
    pub context: Registration,
    pub description: CUDA_ARRAY3D_DESCRIPTOR,
    pub format: Format,
    pub hip: hip::Array,
    /// A mipmap's level, a plane or a graphics API's image, which the program cannot destroy.
    lent: bool,
    pub mirror: OnceCell<Mirror>,
}
object!(Array, InvalidHandle, CUarray);

impl Resource for Array {}

pub struct Mipmap {
    handle: Handle,
    pub levels: Vec<Arc<Array>>,
    /// A graphics API's image, which the program cannot destroy.
    lent: bool,
    _registration: Registration,
}
object!(Mipmap, InvalidHandle, CUmipmappedArray);

impl Resource for Mipmap {}

pub const NO_COMPRESSION: &str = "block-compressed textures on a GPU that has no texture units";

const HAS_LAYERS: c_uint = CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP;

fn check_shape(description: &CUDA_ARRAY3D_DESCRIPTOR, device: &Device) -> Result {
    const FLAGS: c_uint = HAS_LAYERS
        | CUDA_ARRAY3D_SURFACE_LDST
        | CUDA_ARRAY3D_TEXTURE_GATHER
        | CUDA_ARRAY3D_COLOR_ATTACHMENT;
    let &CUDA_ARRAY3D_DESCRIPTOR {
        Width: width, Height: height, Depth: depth, Flags: flags, ..
    } = description;
    ensure(flags < CUDA_ARRAY3D_VIDEO_ENCODE_DECODE << 1)?;
    if flags & !FLAGS != 0 {
        return unsupported("sparse, deferred, depth and video arrays");
    }
    let (layered, cubemap) = (flags & CUDA_ARRAY3D_LAYERED != 0, flags & CUDA_ARRAY3D_CUBEMAP != 0);
    let hip = &device.properties;
    let limits = match (layered || cubemap, height, depth) {
        (true, _, 0) => return Err(Error::InvalidValue),
        (true, 0, _) => [hip.maxTexture1DLayered[0], 0, hip.maxTexture2DLayered[2]],
        (true, ..) => hip.maxTexture2DLayered,
        (false, 0, _) => [hip.maxTexture1D, 0, 0],
        (false, _, 0) => [hip.maxTexture2D[0], hip.maxTexture2D[1], 0],
        (false, ..) => hip.maxTexture3D,
    };
    ensure(
        width > 0
            && [width, height, depth]
                .iter()
                .zip(limits)
                .all(|(&size, limit)| size <= limit as usize),
    )?;
    ensure(!cubemap || width == height && if layered { depth % 6 == 0 } else { depth == 6 })?;
    ensure(flags & CUDA_ARRAY3D_TEXTURE_GATHER == 0 || height > 0 && depth == 0)
}

impl Array {
    pub fn new(
        context: &Arc<Context>,
        description: CUDA_ARRAY3D_DESCRIPTOR,
        lent: bool,
    ) -> Result<Arc<Self>> {
        let format = Format::new(description.Format, description.NumChannels)?;
        check_shape(&description, context.device)?;
        if format.compression.is_some() {
            ensure(description.Height > 0)?;
            if description.Flags & CUDA_ARRAY3D_SURFACE_LDST != 0 {
                return unsupported("surfaces of block-compressed arrays, as on NVIDIA's GPUs");
            }
        }
        let extent = format.elements([description.Width, description.Height, description.Depth]);
        let (device, has_layers) = (context.device, description.Flags & HAS_LAYERS != 0);
        let bytes = extent.iter().fold(format.bytes(), |bytes, size| bytes * size.max(&1));
        let allocate = || match device.target.images() {
            ImageSupport::None if format.compression.is_some() => unsupported(NO_COMPRESSION),
            ImageSupport::None => {
                hip::Array::linear(device.gpu, extent[0] * format.bytes(), extent)
            }
            ImageSupport::Planes | ImageSupport::Sampling => {
                hip::Image::new(device.gpu, format.texel, extent, has_layers).map(hip::Array::Image)
            }
        };
        let hip = reclaim::with_room(device, bytes, allocate)?;
        Self::table().insert(|handle| Self {
            handle,
            context: context.owner().register::<Self>(handle),
            description,
            format,
            hip,
            lent,
            mirror: OnceCell::new(),
        })
    }

    /// The levels of a mipmap, or the planes of a video format: all of them or none.
    pub fn new_parts(
        context: &Arc<Context>,
        descriptions: impl IntoIterator<Item = CUDA_ARRAY3D_DESCRIPTOR>,
    ) -> Result<Vec<Arc<Self>>> {
        let mut parts = Vec::new();
        for description in descriptions {
            parts.push(
                Self::new(context, description, true).inspect_err(|_| unregister_all(&parts))?,
            );
        }
        Ok(parts)
    }

    pub fn extent(&self) -> [usize; 3] {
        [self.description.Width, self.description.Height, self.description.Depth]
    }

    pub fn has(&self, flag: c_uint) -> bool {
        self.description.Flags & flag != 0
    }

    /// The bytes of a row, the rows of a plane or layer, and the number of those.
    pub fn whole_box(&self) -> [usize; 3] {
        let [width, height, depth] = self.format.elements(self.extent());
        [width * self.format.bytes(), height.max(1), depth.max(1)]
    }

    /// Checks a box whose x offset and width count bytes. A row of blocks counts as one row.
    pub fn check_box(&self, origin: [usize; 3], extent: [usize; 3]) -> Result {
        let (limits, bytes) = (self.whole_box(), self.format.bytes());
        ensure(origin[0].is_multiple_of(bytes) && extent[0].is_multiple_of(bytes))?;
        ensure((0..3).all(|axis| origin[axis].saturating_add(extent[axis]) <= limits[axis]))
    }
}

pub fn create(out: Out<CUarray>, description: &CUDA_ARRAY3D_DESCRIPTOR) -> Result {
    let context = allocating_context()?;
    match Planar::new(&context, *description)? {
        Some(planar) => out.set(planar.raw()),
        None => out.set(Array::new(&context, *description, false)?.raw()),
    }
}

pub fn create_2d(out: Out<CUarray>, description: &CUDA_ARRAY_DESCRIPTOR) -> Result {
    let &CUDA_ARRAY_DESCRIPTOR { Width, Height, Format, NumChannels } = description;
    create(out, &CUDA_ARRAY3D_DESCRIPTOR { Width, Height, Depth: 0, Format, NumChannels, Flags: 0 })
}

fn description_of(raw: CUarray) -> Result<CUDA_ARRAY3D_DESCRIPTOR> {
    Planar::find(raw)
        .map(|planar| planar.description)
        .or_else(|_| Ok(Array::find(raw)?.description))
}

pub fn describe(out: Out<CUDA_ARRAY3D_DESCRIPTOR>, raw: CUarray) -> Result {
    out.set(description_of(raw)?)
}

pub fn describe_2d(out: Out<CUDA_ARRAY_DESCRIPTOR>, raw: CUarray) -> Result {
    let CUDA_ARRAY3D_DESCRIPTOR { Width, Height, Format, NumChannels, .. } = description_of(raw)?;
    out.set(CUDA_ARRAY_DESCRIPTOR { Width, Height, Format, NumChannels })
}

fn destroy_with_parts(whole: &impl Object<Error = Error>, parts: &[Arc<Array>]) -> Result {
    parts[0].context.drain()?;
    whole.unregister().map(|()| unregister_all(parts))
}

pub fn destroy(raw: CUarray) -> Result {
    if let Ok(planar) = Planar::find(raw) {
        return destroy_with_parts(&*planar, &planar.planes);
    }
    let array = Array::find(raw)?;
    ensure(!array.lent)?;
    array.context.drain()?;
    array.unregister()
}

impl Mipmap {
    pub fn new(
        context: &Arc<Context>,
        description: &CUDA_ARRAY3D_DESCRIPTOR,
        levels: c_uint,
        lent: bool,
    ) -> Result<Arc<Self>> {
        let has_layers = description.Flags & HAS_LAYERS != 0;
        let longest = description.Width.max(description.Height).max(if has_layers {
            0
        } else {
            description.Depth
        });
        let count = levels.clamp(1, longest.max(1).ilog2() + 1);
        let levels = (0..count).map(|level| {
            let shrink = |size: usize| (size >> level).max(size.min(1));
            CUDA_ARRAY3D_DESCRIPTOR {
                Width: shrink(description.Width),
                Height: shrink(description.Height),
                Depth: if has_layers { description.Depth } else { shrink(description.Depth) },
                ..*description
            }
        });
        let levels = Array::new_parts(context, levels)?;
        Self::table().insert(|handle| Self {
            handle,
            levels,
            lent,
            _registration: context.owner().register::<Self>(handle),
        })
    }

    /// Ends its handle and those of its levels.
    pub fn withdraw(&self) {
        Self::table().remove(self.handle);
        unregister_all(&self.levels);
    }
}

pub fn create_mipmap(
    out: Out<CUmipmappedArray>,
    description: &CUDA_ARRAY3D_DESCRIPTOR,
    levels: c_uint,
) -> Result {
    out.set(Mipmap::new(&allocating_context()?, description, levels, false)?.raw())
}

pub fn unregister_all(arrays: &[Arc<Array>]) {
    arrays.iter().for_each(|array| drop(Array::table().remove(array.handle)));
}

pub fn level(out: Out<CUarray>, mipmap: Arc<Mipmap>, level: c_uint) -> Result {
    out.set(mipmap.levels.get(level as usize).ok_or(Error::InvalidValue)?.raw())
}

pub fn destroy_mipmap(mipmap: Arc<Mipmap>) -> Result {
    ensure(!mipmap.lent)?;
    destroy_with_parts(&*mipmap, &mipmap.levels)
}
