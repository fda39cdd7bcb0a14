//! cuBLASXt, whose matrices may be on the host or on any GPU. Each call waits for its result.
//!
//! GEMM is cut into tiles, which the GPUs share. The other calls copy their matrices whole to the first GPU.

pub mod level3;
mod staged;

use std::collections::BTreeSet;
use std::ffi::c_void;
use std::sync::Arc;

use library_common::{Device, Error, List, Out, Result, Shared, ensure, object, require};
use library_types::cublas::*;

use super::handle::Handle;

struct Gpu {
    handle: Handle,
    /// It is last, so that the handle's memory is freed first.
    device: Device,
}

#[derive(Clone)]
pub struct Session {
    gpus: Arc<[Gpu]>,
    /// The side of GEMM's tiles.
    block: i32,
    pinning: cublasXtPinnedMemMode_t,
}
object!(Session, InvalidHandle, cublasXtHandle_t);

impl Default for Session {
    fn default() -> Self {
        Self { gpus: Arc::default(), block: 1024, pinning: CUBLASXT_PINNING_DISABLED }
    }
}

impl Session {
    /// Waits for what the program has queued, since a call has no stream.
    fn ready_gpus(&self) -> Result<&[Gpu]> {
        require(!self.gpus.is_empty(), Error::NotInitialized)?;
        self.gpus.iter().try_for_each(|gpu| gpu.device.synchronize()).map(|()| &self.gpus[..])
    }
}

unsafe fn ordinals(count: i32, list: List<i32>) -> Result<BTreeSet<i32>> {
    let (ordinals, known) =
        (BTreeSet::from_iter(list.read(count.try_into()?)?), 0..Device::count()?);
    ensure(count > 0 && ordinals.iter().all(|ordinal| known.contains(ordinal))).map(|()| ordinals)
}

pub unsafe fn select(session: Shared<Session>, count: i32, list: List<i32>) -> Result {
    let gpu = |ordinal| Ok(Gpu { handle: Handle::default(), device: Device::new(ordinal)? });
    session.lock().gpus = ordinals(count, list)?.into_iter().map(gpu).collect::<Result<_>>()?;
    Ok(())
}

/// Each GPU counts as a board.
pub unsafe fn boards(count: i32, list: List<i32>, out: Out<i32>) -> Result {
    out.set(ordinals(count, list)?.len() as i32)
}

pub fn most_boards(out: Out<i32>) -> Result {
    out.set(Device::count()?)
}

pub fn set_block(session: Shared<Session>, side: i32) -> Result {
    ensure(side > 0).map(|()| session.lock().block = side)
}

pub fn block(session: Session, out: Out<i32>) -> Result {
    out.set(session.block)
}

pub fn set_pinning(session: Shared<Session>, mode: cublasXtPinnedMemMode_t) -> Result {
    ensure(matches!(mode, CUBLASXT_PINNING_DISABLED | CUBLASXT_PINNING_ENABLED))?;
    session.lock().pinning = mode;
    Ok(())
}

pub fn pinning(session: Session, out: Out<cublasXtPinnedMemMode_t>) -> Result {
    out.set(session.pinning)
}

/// The GPUs do all the work, whatever share the program offers to do on the CPU.
pub fn set_cpu_routine(
    _: Session,
    call: cublasXtBlasOp_t,
    ty: cublasXtOpType_t,
    _: *mut c_void,
) -> Result {
    ensure(call.0 < CUBLASXT_ROUTINE_MAX.0 && ty.0 <= CUBLASXT_DOUBLECOMPLEX.0)
}

pub fn set_cpu_ratio(
    session: Session,
    call: cublasXtBlasOp_t,
    ty: cublasXtOpType_t,
    ratio: f32,
) -> Result {
    ensure((0.0..=1.0).contains(&ratio)).and(set_cpu_routine(
        session,
        call,
        ty,
        std::ptr::null_mut(),
    ))
}
