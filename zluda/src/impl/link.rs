//! Linking. The "cubin" that comes out is a fatbin of all the inputs' PTX, which any process can load.

use std::ffi::CStr;

use jit::Image;
use ptx::DiagnosticKind;

use super::module::options::Options;
use super::module::program::read_file;
use crate::r#impl::driver;
use crate::prelude::*;

pub struct Linker {
    handle: Handle,
    options: Options,
    inputs: Lock<Vec<Input>>,
    /// Each stays valid until the linker is destroyed.
    outputs: Lock<Vec<Vec<u8>>>,
}
object!(Linker, InvalidHandle, CUlinkState);

struct Input {
    name: String,
    bytes: Vec<u8>,
}

impl Input {
    fn image(&self) -> std::result::Result<Image<'_>, jit::Error> {
        const WRAPPER: [u8; 4] = 0x4662_43b1_u32.to_le_bytes();
        if self.bytes.starts_with(&WRAPPER) && self.bytes.len() >= 24 {
            // SAFETY: a whole wrapper, whose fatbin is a constant of the program that passed it.
            return unsafe { Image::from_raw(self.bytes.as_ptr().cast()) };
        }
        Image::from_bytes(&self.bytes).map(|image| image.named(&self.name))
    }
}

impl Linker {
    fn add(&self, kind: CUjitInputType, input: Input, options: &Options) -> Result {
        ensure(kind < CU_JIT_NUM_INPUT_TYPES)?;
        if kind == CU_JIT_INPUT_NVVM {
            return unsupported("linking NVVM IR");
        }
        let jit = &driver::get()?.jit;
        let checked = match input.image().and_then(|image| jit.load(&image)) {
            // Later inputs may define what this one lacks, and a library may hold nothing we need.
            Err(jit::Error::Ptx(diagnostic)) if diagnostic.kind == DiagnosticKind::Link => Ok(()),
            Err(jit::Error::NoPtx { .. }) if kind == CU_JIT_INPUT_LIBRARY => Ok(()),
            other => other.map(drop),
        };
        self.options.conclude(checked.clone()).and(options.conclude(checked))?;
        self.inputs.lock().push(input);
        Ok(())
    }
}

pub fn create(
    count: c_uint,
    names: List<CUjit_option>,
    values: *mut *mut c_void,
    out: Out<CUlinkState>,
) -> Result {
    context::current()?;
    let (options, inputs, outputs) =
        (Options::new(count, names, values)?, Lock::default(), Lock::default());
    out.set(Linker::table().insert(|handle| Linker { handle, options, inputs, outputs })?.raw())
}

#[allow(clippy::too_many_arguments)]
pub fn add_data(
    linker: Arc<Linker>,
    kind: CUjitInputType,
    data: *mut c_void,
    size: usize,
    name: *const c_char,
    count: c_uint,
    names: List<CUjit_option>,
    values: *mut *mut c_void,
) -> Result {
    ensure(size > 0)?;
    let bytes = data.cast::<u8>().field::<List<_>>()?.get(size)?.to_vec();
    let name = name.field().map_or("input".into(), CStr::to_string_lossy).into_owned();
    linker.add(kind, Input { name, bytes }, &Options::new(count, names, values)?)
}

pub fn add_file(
    linker: Arc<Linker>,
    kind: CUjitInputType,
    path: &CStr,
    count: c_uint,
    names: List<CUjit_option>,
    values: *mut *mut c_void,
) -> Result {
    let input = Input { name: path.to_string_lossy().into_owned(), bytes: read_file(path)? };
    linker.add(kind, input, &Options::new(count, names, values)?)
}

pub fn complete(linker: Arc<Linker>, image: Out<*mut c_void>, size: MaybeOut<usize>) -> Result {
    let (jit, inputs) = (&driver::get()?.jit, linker.inputs.lock());
    let images = inputs.iter().map(Input::image).collect::<std::result::Result<Vec<_>, _>>();
    let mut linked = linker.options.conclude(images.and_then(|images| jit.link(&images)))?;
    size.set(linked.len());
    image.set(linked.as_mut_ptr().cast())?;
    linker.outputs.lock().push(linked);
    Ok(())
}

pub fn destroy(linker: Arc<Linker>) -> Result {
    linker.unregister()
}
