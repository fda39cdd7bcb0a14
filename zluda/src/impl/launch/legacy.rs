//! The launch calls from before CUDA 4, which keep a launch's shape and parameters in its function.

use super::{Parameters, Shape, submit};
use crate::r#impl::context;
use crate::r#impl::module::function::{Function, LegacyLaunch};
use crate::r#impl::stream::Stream;
use crate::r#impl::texture::reference::TextureReference;
use crate::prelude::*;

const MAX_PARAMETER_BYTES: usize = 4096;

pub fn set_block(function: Arc<Function>, x: c_int, y: c_int, z: c_int) -> Result {
    context::current()?;
    let block = [x, y, z].map(|size| size as u32);
    Shape { grid: [1; 3], block, shared_bytes: 0, cooperative: false }.threads()?;
    function.legacy.lock().block = block;
    Ok(())
}

pub fn set_shared_bytes(function: Arc<Function>, bytes: c_uint) -> Result {
    context::current()?;
    function.legacy.lock().shared_bytes = bytes;
    Ok(())
}

/// The kernel's interface already says how large its parameters are.
pub fn set_parameter_bytes(_: Arc<Function>, bytes: c_uint) -> Result {
    context::current()?;
    ensure(bytes as usize <= MAX_PARAMETER_BYTES)
}

fn store(function: &Function, offset: c_int, bytes: &[u8]) -> Result {
    context::current()?;
    ensure(offset >= 0 && offset as usize + bytes.len() <= MAX_PARAMETER_BYTES)?;
    let parameters = &mut function.legacy.lock().parameters;
    parameters.resize(MAX_PARAMETER_BYTES, 0);
    parameters[offset as usize..][..bytes.len()].copy_from_slice(bytes);
    Ok(())
}

pub fn set_integer(function: Arc<Function>, offset: c_int, value: c_uint) -> Result {
    store(&function, offset, &value.to_le_bytes())
}

pub fn set_float(function: Arc<Function>, offset: c_int, value: f32) -> Result {
    store(&function, offset, &value.to_le_bytes())
}

pub unsafe fn set_bytes(
    function: Arc<Function>,
    offset: c_int,
    bytes: ffi::Untyped<Error>,
    size: c_uint,
) -> Result {
    // SAFETY: `size` is the length of `bytes`.
    store(&function, offset, unsafe { bytes.list().slice(size as usize) }?)
}

/// A kernel can use all of its module's references without being told.
pub fn set_texture(_: Arc<Function>, _unit: c_int, _: Arc<TextureReference>) -> Result {
    context::current().map(drop)
}

pub fn grid_in_stream(
    function: Arc<Function>,
    width: c_int,
    height: c_int,
    stream: Arc<Stream>,
) -> Result {
    context::current()?;
    let configuration = function.legacy.lock();
    let LegacyLaunch { block, shared_bytes, .. } = *configuration;
    let mut parameters = configuration.parameters.clone();
    drop(configuration);
    parameters.resize(function.parameter_bytes, 0);
    let shape =
        Shape { grid: [width as u32, height as u32, 1], block, shared_bytes, cooperative: false };
    submit(function.raw(), shape, &Parameters::block(&parameters), &stream)
}

pub fn grid(function: Arc<Function>, width: c_int, height: c_int) -> Result {
    grid_in_stream(function, width, height, Stream::default()?.clone())
}

pub fn one_block(function: Arc<Function>) -> Result {
    grid(function, 1, 1)
}
