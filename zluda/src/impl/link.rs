//! Linking. The "cubin" that comes out is a fatbin of all the inputs' PTX, which any process can load.

use std::ffi::CStr;

use jit::{Check, Image};
use ptx::DiagnosticKind;

use crate::abi::array_field;
use crate::r#impl::context;
use crate::r#impl::driver;
use crate::r#impl::module::options::Options;
use crate::r#impl::module::program::read_file;
use crate::prelude::*;

pub struct Linker {
    handle: Handle,
    options: Options,
    inputs: Mutex<Vec<Arc<Input>>>,
    /// Each stays valid until the linker is destroyed.
    outputs: Mutex<Vec<Vec<u8>>>,
}
object!(Linker, InvalidHandle, CUlinkState);

struct Input {
    name: String,
    contents: Contents,
}

enum Contents {
    /// They are only parsed, so nothing in a file is ever taken for a pointer.
    Bytes(Vec<u8>),
    /// A copy of a fatbin wrapper that the program passed in memory. It points to fatbins that are
    /// constants of the program.
    Wrapper(Vec<u8>),
}

impl Contents {
    /// # Safety
    /// If the bytes are a fatbin wrapper, what it points to must outlive the result.
    unsafe fn from_memory(bytes: &[u8]) -> Self {
        const WRAPPER_MAGIC: [u8; 4] = 0x4662_43b1_u32.to_le_bytes();
        const WRAPPER_BYTES: usize = 24;
        match bytes.starts_with(&WRAPPER_MAGIC) && bytes.len() >= WRAPPER_BYTES {
            true => Self::Wrapper(bytes.to_vec()),
            false => Self::Bytes(bytes.to_vec()),
        }
    }
}

impl Input {
    fn image(&self) -> std::result::Result<Image<'_>, jit::Error> {
        match &self.contents {
            Contents::Bytes(bytes) => Image::from_bytes(bytes).map(|image| image.named(&self.name)),
            // SAFETY: the wrapper is whole, and `from_memory`'s promise covers its pointers.
            Contents::Wrapper(wrapper) => unsafe { Image::from_raw(wrapper.as_ptr().cast()) },
        }
    }
}

impl Linker {
    fn add(&self, kind: CUjitInputType, input: Input, options: &Options) -> Result {
        ensure(kind < CU_JIT_NUM_INPUT_TYPES)?;
        if kind == CU_JIT_INPUT_NVVM {
            return unsupported("linking NVVM IR");
        }
        let jit = &driver::get()?.jit;
        let checked = match input
            .image()
            .and_then(|image| jit.load_checked(&image, Check::LinkInput))
        {
            // Later inputs may define what this one lacks, and a library may hold nothing we need.
            Err(jit::Error::Ptx(diagnostic)) if diagnostic.kind == DiagnosticKind::Link => Ok(()),
            Err(jit::Error::NoPtx { .. }) if kind == CU_JIT_INPUT_LIBRARY => Ok(()),
            other => other.map(drop),
        };
        self.options.conclude(checked.clone()).and(options.conclude(checked))?;
        self.inputs.lock().push(Arc::new(input));
        Ok(())
    }
}

pub unsafe fn create(
    count: c_uint,
    names: List<CUjit_option>,
    values: *mut *mut c_void,
    out: Out<CUlinkState>,
) -> Result {
    context::current()?;
    // SAFETY: CUDA requires these options to stay valid until the linker is destroyed.
    let options = unsafe { Options::new(count, names, values) }?;
    let (inputs, outputs) = (Mutex::default(), Mutex::default());
    out.set(Linker::table().insert(|handle| Linker { handle, options, inputs, outputs })?.raw())
}

#[allow(clippy::too_many_arguments)]
pub unsafe fn add_data(
    linker: Arc<Linker>,
    kind: CUjitInputType,
    data: *mut c_void,
    size: usize,
    name: ffi::Text<Error>,
    count: c_uint,
    names: List<CUjit_option>,
    values: *mut *mut c_void,
) -> Result {
    ensure(size > 0)?;
    // SAFETY: `size` is the length of `data`, and a wrapper's fatbins are constants of the program.
    let contents = unsafe { Contents::from_memory(array_field(&data.cast::<u8>(), size)?) };
    let name = name.get().map_or("input".into(), CStr::to_string_lossy).into_owned();
    // SAFETY: `count` is the length of both arrays.
    linker.add(kind, Input { name, contents }, &unsafe { Options::new(count, names, values) }?)
}

pub unsafe fn add_file(
    linker: Arc<Linker>,
    kind: CUjitInputType,
    path: &CStr,
    count: c_uint,
    names: List<CUjit_option>,
    values: *mut *mut c_void,
) -> Result {
    let input = Input {
        name: path.to_string_lossy().into_owned(),
        contents: Contents::Bytes(read_file(path)?),
    };
    // SAFETY: `count` is the length of both arrays.
    linker.add(kind, input, &unsafe { Options::new(count, names, values) }?)
}

pub fn complete(linker: Arc<Linker>, image: Out<*mut c_void>, size: MaybeOut<usize>) -> Result {
    let (jit, inputs) = (&driver::get()?.jit, linker.inputs.lock().clone());
    let images =
        inputs.iter().map(|input| input.image()).collect::<std::result::Result<Vec<_>, _>>();
    let linked = images.and_then(|images| jit.link(&images));
    // This is the code that NVIDIA's driver gives for an undefined symbol.
    let is_undefined =
        matches!(&linked, Err(jit::Error::Ptx(it)) if it.kind == DiagnosticKind::Link);
    let code = |error| if is_undefined { Error::Unknown } else { error };
    let mut linked = linker.options.conclude(linked).map_err(code)?;
    size.set(linked.len());
    image.set(linked.as_mut_ptr().cast())?;
    linker.outputs.lock().push(linked);
    Ok(())
}

pub fn destroy(linker: Arc<Linker>) -> Result {
    linker.unregister()
}
