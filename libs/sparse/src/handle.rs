//! `cusparseHandle_t`.

use library_common::handle::Shared;
use library_common::{
    Object, Out, Raw, Result, Scalar, Scratch, Session, Stream, Type, Untyped, Version, ensure,
    enumeration, object,
};

enumeration!(Operation { None = 0, Transpose = 1, Adjoint = 2 });

#[derive(Clone, Default)]
pub struct Handle {
    pub(crate) stream: Stream,
    /// Whether scalars and results are in device memory.
    pub(crate) on_device: bool,
    scratch: Scratch,
    pub(crate) rocsparse: Session,
}
object!(Handle, InvalidHandle);

impl Handle {
    pub fn open(out: Out<Raw>) -> Result {
        Stream::in_current_context().and_then(|_| Self::create(out))
    }

    pub(crate) fn scalar(&self, ty: Type, pointer: Untyped) -> Result<Scalar> {
        Scalar::new(ty, pointer, self.on_device)
    }

    pub(crate) fn scratch(&self, bytes: usize) -> Result<u64> {
        self.scratch.get(self.stream, bytes)
    }
}

pub fn version([major, minor, patch]: Version, _: Handle, out: Out<i32>) -> Result {
    out.set((major * 1000 + minor * 100 + patch) as i32)
}

pub fn set_stream(handle: Shared<Handle>, stream: Stream) -> Result {
    handle.lock().stream = stream;
    Ok(())
}

pub fn stream(handle: Handle, out: Out<Raw>) -> Result {
    out.set(handle.stream.raw())
}

pub fn set_pointer_mode(handle: Shared<Handle>, mode: i32) -> Result {
    ensure(matches!(mode, 0 | 1)).map(|()| handle.lock().on_device = mode == 1)
}

pub fn pointer_mode(handle: Handle, out: Out<i32>) -> Result {
    out.set(handle.on_device.into())
}
