//! `cusparseHandle_t`.

use library_common::export::version_number;
use library_common::forward::{Call, Forwarder, Task, Timing};
use library_common::{Out, Result, Scalar, Shared, Stream, Type, Untyped, ensure, object};
use library_types::cusparse::*;
use rocm_sys::rocsparse::{Rocsparse, rocsparse_handle};

use crate::backends::{Context, rocm};

#[derive(Clone, Default)]
pub struct Handle {
    pub context: Context,
}
object!(Handle, InvalidHandle, cusparseHandle_t);

impl Handle {
    pub fn stream(&self) -> Stream {
        self.context.queue.stream
    }

    /// Whether scalars and results are in device memory.
    fn on_device(&self) -> bool {
        self.context.rocsparse.on_device
    }

    pub unsafe fn scalar(&self, ty: Type, pointer: Untyped) -> Result<Scalar> {
        Scalar::read(ty, pointer, self.on_device())
    }
}

impl Forwarder for Handle {
    type Library = Rocsparse;
    type Handle = rocsparse_handle;

    fn library() -> Option<&'static Rocsparse> {
        rocm::library()
    }

    fn begin(&self) -> Call {
        Call::new(self.stream(), self.on_device())
    }

    fn forward(&self, timing: Timing, task: Task<Rocsparse, rocsparse_handle>) -> Result {
        let rocsparse = &self.context.rocsparse;
        match timing {
            Timing::InStream => rocsparse.enqueue(self.stream(), task),
            Timing::Awaited => rocsparse.run_now(self.stream(), task),
            Timing::Immediate => rocsparse.ask(task),
        }
    }
}

pub fn version(_: Handle, out: Out<i32>) -> Result {
    out.set(version_number(1000) as i32)
}

pub fn set_stream(handle: Shared<Handle>, stream: Stream) -> Result {
    handle.lock().context.queue.stream = stream;
    Ok(())
}

pub fn stream(handle: Handle, out: Out<cudaStream_t>) -> Result {
    out.set(handle.stream().raw())
}

pub fn set_pointer_mode(handle: Shared<Handle>, mode: cusparsePointerMode_t) -> Result {
    ensure(matches!(mode, CUSPARSE_POINTER_MODE_HOST | CUSPARSE_POINTER_MODE_DEVICE))?;
    handle.lock().context.rocsparse.on_device = mode == CUSPARSE_POINTER_MODE_DEVICE;
    Ok(())
}

pub fn pointer_mode(handle: Handle, out: Out<cusparsePointerMode_t>) -> Result {
    out.set(if handle.on_device() {
        CUSPARSE_POINTER_MODE_DEVICE
    } else {
        CUSPARSE_POINTER_MODE_HOST
    })
}
