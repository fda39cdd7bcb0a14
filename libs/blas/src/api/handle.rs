//! `cublasHandle_t`.

use library_common::export::version_number;
use library_common::forward::{Call, Forwarder, Task, Timing};
use library_common::{Out, Result, Scalar, Shared, Stream, Type, Untyped, ensure, object};
use library_types::cublas::*;
use rocm_sys::rocblas::{Rocblas, rocblas_handle};

use crate::backends::Context;
use crate::backends::rocm::rocblas;

#[derive(Clone, Default)]
pub struct Handle {
    pub context: Context,
    /// Whether scalars and results are in device memory.
    pub on_device: bool,
    hints: Hints,
}
object!(Handle, InvalidHandle, cublasHandle_t);

/// Settings that permit short cuts, which we need not take. They are kept only to be read back.
#[derive(Clone)]
struct Hints {
    math_mode: cublasMath_t,
    emulation_strategy: cublasEmulationStrategy_t,
    sm_count: i32,
    /// Undocumented, and set by cuSOLVER. We read none of NVIDIA's environment variables.
    environment_mode: i32,
}

impl Default for Hints {
    fn default() -> Self {
        Self {
            math_mode: CUBLAS_DEFAULT_MATH,
            emulation_strategy: CUBLAS_EMULATION_STRATEGY_DEFAULT,
            sm_count: 0,
            environment_mode: 0,
        }
    }
}

impl Handle {
    pub fn stream(&self) -> Stream {
        self.context.queue.stream
    }

    pub unsafe fn scalar(&self, ty: Type, pointer: Untyped) -> Result<Scalar> {
        Scalar::read(ty, pointer, self.on_device)
    }
}

impl Forwarder for Handle {
    type Library = Rocblas;
    type Handle = rocblas_handle;

    fn library() -> Option<&'static Rocblas> {
        rocblas::library()
    }

    fn begin(&self) -> Call {
        Call::new(self.stream(), self.on_device)
    }

    /// rocBLAS itself waits for a result that goes to the host.
    fn forward(&self, _: Timing, task: Task<Rocblas, rocblas_handle>) -> Result {
        self.context.rocblas.enqueue(self.stream(), self.on_device, task)
    }
}

/// As in NVIDIA's library, this also withdraws the workspace.
pub fn set_stream(handle: Shared<Handle>, stream: Stream) -> Result {
    let queue = &mut handle.lock().context.queue;
    (queue.stream, queue.offered) = (stream, (0, 0));
    Ok(())
}

pub fn stream(handle: Handle, out: Out<cudaStream_t>) -> Result {
    out.set(handle.stream().raw())
}

pub fn set_pointer_mode(handle: Shared<Handle>, mode: cublasPointerMode_t) -> Result {
    ensure(matches!(mode, CUBLAS_POINTER_MODE_HOST | CUBLAS_POINTER_MODE_DEVICE))?;
    handle.lock().on_device = mode == CUBLAS_POINTER_MODE_DEVICE;
    Ok(())
}

pub fn pointer_mode(handle: Handle, out: Out<cublasPointerMode_t>) -> Result {
    out.set(if handle.on_device { CUBLAS_POINTER_MODE_DEVICE } else { CUBLAS_POINTER_MODE_HOST })
}

pub fn set_atomics_mode(handle: Shared<Handle>, mode: cublasAtomicsMode_t) -> Result {
    ensure(matches!(mode, CUBLAS_ATOMICS_NOT_ALLOWED | CUBLAS_ATOMICS_ALLOWED))?;
    handle.lock().context.rocblas.allows_atomics = mode == CUBLAS_ATOMICS_ALLOWED;
    Ok(())
}

pub fn atomics_mode(handle: Handle, out: Out<cublasAtomicsMode_t>) -> Result {
    let is_allowed = handle.context.rocblas.allows_atomics;
    out.set(if is_allowed { CUBLAS_ATOMICS_ALLOWED } else { CUBLAS_ATOMICS_NOT_ALLOWED })
}

pub fn set_math_mode(handle: Shared<Handle>, mode: cublasMath_t) -> Result {
    let flags =
        CUBLAS_FP64_EMULATED_FIXEDPOINT_MATH.0 | CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION.0;
    ensure(mode.0 & !flags <= CUBLAS_FP32_EMULATED_BF16X9_MATH.0)?;
    handle.lock().hints.math_mode = mode;
    Ok(())
}

pub fn math_mode(handle: Handle, out: Out<cublasMath_t>) -> Result {
    out.set(handle.hints.math_mode)
}

pub fn set_emulation_strategy(
    handle: Shared<Handle>,
    strategy: cublasEmulationStrategy_t,
) -> Result {
    ensure(strategy.0 <= CUBLAS_EMULATION_STRATEGY_EAGER.0)?;
    handle.lock().hints.emulation_strategy = strategy;
    Ok(())
}

pub fn emulation_strategy(handle: Handle, out: Out<cublasEmulationStrategy_t>) -> Result {
    out.set(handle.hints.emulation_strategy)
}

pub fn set_sm_count(handle: Shared<Handle>, count: i32) -> Result {
    ensure(count >= 0)?;
    handle.lock().hints.sm_count = count;
    Ok(())
}

pub fn sm_count(handle: Handle, out: Out<i32>) -> Result {
    out.set(handle.hints.sm_count)
}

pub fn set_environment_mode(handle: Shared<Handle>, mode: i32) -> Result {
    ensure(matches!(mode, 0 | 1))?;
    handle.lock().hints.environment_mode = mode;
    Ok(())
}

pub fn environment_mode(handle: Handle, out: Out<i32>) -> Result {
    out.set(handle.hints.environment_mode)
}

/// A workspace is an offer. Where it is too small, we use memory of our own.
pub fn set_workspace(handle: Shared<Handle>, address: u64, bytes: usize) -> Result {
    handle.lock().context.queue.offered = (address, bytes);
    Ok(())
}

/// The handle may be null.
pub fn version(_: cublasHandle_t, out: Out<i32>) -> Result {
    out.set(release() as i32)
}

pub fn release() -> usize {
    version_number(10000) as usize
}
