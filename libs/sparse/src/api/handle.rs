//! `cusparseHandle_t`.

use kernel_builder::Vector;
use library_common::export::version_number;
use library_common::forward::{Call, Forwarder, Task, Timing};
use library_common::{Out, Result, Scalar, Shared, Stream, Type, Untyped, ensure, object};
use library_types::cusparse::*;
use rocm_sys::rocsparse::{Rocsparse, rocsparse_handle};

use crate::backends::portable::offsets;
use crate::backends::{Context, rocm};
use crate::problem::Sparse;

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
    pub fn on_device(&self) -> bool {
        self.context.rocsparse.on_device
    }

    pub unsafe fn scalar(&self, ty: Type, pointer: Untyped) -> Result<Scalar> {
        Scalar::read(ty, pointer, self.on_device())
    }

    /// Turns the lengths of a matrix's rows into its offsets, and gives the program their total.
    pub unsafe fn finish_offsets(
        &self,
        lengths: Vector,
        matrix: &Sparse,
        total: Untyped,
    ) -> Result {
        let (rows, list, base) = (matrix.size[0], matrix.list(0), matrix.base);
        ensure(list.address != 0 && !total.is_null())?;
        offsets::scan(&self.context.queue, lengths, rows, list, base)?;
        if !self.on_device() {
            return total.set((offsets::read_one(self.stream(), list, rows)? - base as i64) as i32);
        }
        let total = Vector::dense(Type::I32, total.address());
        offsets::copy(self.stream(), offsets::tail(list, rows), 1, -(base as i64), total)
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
