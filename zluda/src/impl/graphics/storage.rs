//! The memory in which CUDA sees a registered buffer or image.

use std::collections::BTreeMap;

use graphics_apis::{Exported, Object as Shared, Shape};

use crate::r#impl::array::mirror::{Direction, Mirror, Texels};
use crate::r#impl::array::{self, Array, Mipmap};
use crate::r#impl::context::Context;
use crate::r#impl::memory::allocate::device_memory;
use crate::r#impl::memory::external::Import;
use crate::r#impl::memory::{Allocation, Kind, Owned, Owner};
use crate::os;
use crate::prelude::*;

pub struct Storage {
    context: Arc<Context>,
    shape: Shape,
    form: Form,
}

enum Form {
    Buffer(Owned),
    /// The API's own memory, so nothing is copied. `place` is that memory's identity, and an offset in it.
    Direct {
        memory: Owned,
        place: [u64; 2],
    },
    /// With the layers that were asked for alone, by layer and level.
    Image(Arc<Mipmap>, Mutex<BTreeMap<[usize; 2], Arc<Array>>>),
}

impl Drop for Storage {
    fn drop(&mut self) {
        if let Form::Image(mipmap, layers) = &mut self.form {
            mipmap.withdraw();
            array::unregister_all(&Vec::from_iter(layers.get_mut().values().cloned()));
        }
    }
}

impl Storage {
    /// `old` if it still suits the object, and else new storage.
    pub fn suiting(
        old: Option<&Arc<Self>>,
        context: &Arc<Context>,
        shared: &dyn Shared,
        flags: c_uint,
    ) -> Result<Arc<Self>> {
        let shape = shared.shape()?;
        let old = old.filter(|old| old.shape == shape);
        let new = |form| Arc::new(Self { context: context.clone(), shape, form });
        if let Some(Exported { descriptor, offset }) = shared.export(&context.device.uuid) {
            let (type_, size) =
                (CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD, offset + shape.bytes() as u64);
            let mut given = CUDA_EXTERNAL_MEMORY_HANDLE_DESC { type_, size, ..Default::default() };
            given.handle.fd = descriptor;
            let direct = os::ExportedMemory::new(&given).and_then(|exported| {
                let place = [exported.identity, offset];
                match old.map(|old| (old, &old.form)) {
                    Some((old, Form::Direct { place: before, .. })) if *before == place => {
                        Ok(old.clone())
                    }
                    _ => {
                        let memory = Owned(Import::insert(context, &given, exported)?);
                        Ok(new(Form::Direct { memory, place }))
                    }
                }
            });
            os::close(descriptor);
            if direct.is_ok() {
                return direct;
            }
        }
        if let Some(old) = old.filter(|old| !matches!(old.form, Form::Direct { .. })) {
            return Ok(old.clone());
        }
        if shape.is_buffer() {
            let memory = device_memory(context.device, shape.bytes())?;
            let (address, kind) = (memory.address, Kind::Graphics { _memory: memory });
            let allocation =
                Allocation::insert(Owner::Context(context), address, shape.bytes(), kind);
            return Ok(new(Form::Buffer(Owned(allocation))));
        }
        let [width, height, depth] = shape.extent;
        let can_gather = height > 0 && depth == 0;
        let description = CUDA_ARRAY3D_DESCRIPTOR {
            Width: width,
            Height: height,
            Depth: depth,
            Format: shape.format,
            NumChannels: shape.channels,
            Flags: shape.layering
                | if can_gather { flags } else { flags & !CUDA_ARRAY3D_TEXTURE_GATHER },
        };
        let mipmap = Mipmap::new(context, &description, shape.levels, true)?;
        Ok(new(Form::Image(mipmap, Mutex::default())))
    }

    /// The box on the device of each level that is copied.
    fn boxes(&self) -> Vec<(hip::Corner<'_>, [usize; 3])> {
        match &self.form {
            Form::Direct { .. } => Vec::new(),
            Form::Buffer(Owned(buffer)) => {
                let (address, pitch) = (buffer.address, buffer.size);
                vec![(hip::Corner::Linear { address, pitch, rows: 1 }, [pitch, 1, 1])]
            }
            Form::Image(mipmap, _) => {
                mipmap.levels.iter().map(|it| (it.hip.corner([0; 3]), it.whole_box())).collect()
            }
        }
    }

    pub fn load(&self, shared: &dyn Shared) -> Result {
        self.boxes().into_iter().zip(0..).try_for_each(|((corner, extent), level)| {
            upload(&self.context, corner, extent, |bytes| Ok(shared.read(level, bytes)?))
        })
    }

    pub fn store(&self, shared: &dyn Shared) -> Result {
        self.boxes().into_iter().zip(0..).try_for_each(|((corner, extent), level)| {
            Ok(shared.write(level, download(&self.context, corner, extent)?.bytes())?)
        })
    }

    pub fn range(&self) -> Result<(u64, usize)> {
        match &self.form {
            Form::Buffer(Owned(buffer)) => Ok((buffer.address, buffer.size)),
            Form::Direct { memory, place } => Ok((memory.0.address + place[1], self.shape.bytes())),
            Form::Image(..) => Err(Error::NotMappedAsPointer),
        }
    }

    pub fn mipmap(&self) -> Result<&Arc<Mipmap>> {
        let Form::Image(mipmap, _) = &self.form else { return Err(Error::NotMappedAsArray) };
        Ok(mipmap)
    }

    /// HIP has no array that is a part of another, so a layer alone is a mirror of that part.
    pub fn array(&self, layer: usize, level: usize) -> Result<Arc<Array>> {
        let Form::Image(mipmap, layers) = &self.form else { return Err(Error::NotMappedAsArray) };
        let whole = mipmap.levels.get(level).ok_or(Error::InvalidValue)?.clone();
        ensure(layer < self.shape.layers())?;
        if self.shape.layering == 0 {
            return Ok(whole);
        }
        if let Some(known) = layers.lock().get(&[layer, level]) {
            return Ok(known.clone());
        }
        let flags = whole.description.Flags & !self.shape.layering;
        let description = CUDA_ARRAY3D_DESCRIPTOR { Depth: 0, Flags: flags, ..whole.description };
        let part = Array::new(&self.context, description, true)?;
        let shape = Shape { extent: part.extent(), layering: 0, levels: 1, ..self.shape };
        Mirror::attach(&part, Arc::new(Layer { whole, layer, shape }), 0);
        let first = layers.lock().entry([layer, level]).or_insert_with(|| part.clone()).clone();
        if !Arc::ptr_eq(&first, &part) {
            array::unregister_all(&[part]);
        }
        Ok(first)
    }
}

fn upload(
    context: &Context,
    to: hip::Corner,
    extent: [usize; 3],
    fill: impl FnOnce(&mut [u8]) -> Result,
) -> Result {
    let mut texels = Texels::new(context.device.gpu, extent)?;
    fill(texels.bytes())?;
    context.queues.run_now(context, |queue| texels.copy(queue, to, Direction::ToDevice))
}

fn download(context: &Context, from: hip::Corner, extent: [usize; 3]) -> Result<Texels> {
    let texels = Texels::new(context.device.gpu, extent)?;
    context.queues.run_now(context, |queue| texels.copy(queue, from, Direction::ToHost))?;
    Ok(texels)
}

/// One layer of an array.
struct Layer {
    whole: Arc<Array>,
    layer: usize,
    shape: Shape,
}

impl Layer {
    fn place(&self) -> (hip::Corner<'_>, [usize; 3]) {
        let [width, height, _] = self.whole.whole_box();
        (self.whole.hip.corner([0, 0, self.layer]), [width, height, 1])
    }
}

impl Shared for Layer {
    fn shape(&self) -> graphics_apis::Result<Shape> {
        Ok(self.shape)
    }

    fn read(&self, _: c_uint, bytes: &mut [u8]) -> graphics_apis::Result {
        let (corner, extent) = self.place();
        let texels = download(&self.whole.context, corner, extent).map_err(|it| it as CUresult);
        texels.map(|mut texels| bytes.copy_from_slice(texels.bytes()))
    }

    fn write(&self, _: c_uint, bytes: &[u8]) -> graphics_apis::Result {
        let (corner, extent) = self.place();
        let fill = |texels: &mut [u8]| {
            texels.copy_from_slice(bytes);
            Ok(())
        };
        upload(&self.whole.context, corner, extent, fill).map_err(|it| it as CUresult)
    }
}
