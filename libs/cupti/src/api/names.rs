//! The version, and what the numbers in records stand for.

use cuda_base::loader::{self, Cuda, get};
use library_common::{Error, Out, Result, cuda, require};
use library_types::cupti::*;

use super::status::error;
use crate::observer::unobserved;

pub fn version(out: Out<u32>) -> Result {
    /// Before CUDA 13, CUPTI counted its releases. This is that of CUDA 12.9.1.
    const LAST_OF_12: u32 = 28;
    let is_12 = library_common::version()[0] == 12;
    out.set(if is_12 { LAST_OF_12 } else { library_common::export::version_number(10_000) })
}

pub fn function(domain: CUpti_CallbackDomain, id: u32, out: Out<*const c_char>) -> Result {
    let names = match domain {
        CUPTI_CB_DOMAIN_DRIVER_API => DRIVER_CALLS,
        CUPTI_CB_DOMAIN_RUNTIME_API => RUNTIME_CALLS,
        _ => return Err(Error::InvalidValue),
    };
    out.set(names.iter().find(|row| row.0 == id).ok_or(Error::InvalidValue)?.1.as_ptr())
}

fn ask<T>(failure: CUptiResult, question: impl FnOnce(&Cuda) -> loader::Result<T>) -> Result<T> {
    let cuda = cuda()?;
    unobserved(|| question(cuda)).map_err(|_| error(failure))
}

pub fn context(context: u64, out: Out<u32>) -> Result {
    require(context != 0, error(CUPTI_ERROR_INVALID_CONTEXT))?;
    // SAFETY: the result has room, and the driver checks the handle.
    let id = |cuda: &Cuda| unsafe { get(|out| cuda.cuCtxGetId(context as _, out)) };
    out.set(ask(CUPTI_ERROR_INVALID_CONTEXT, id)? as u32)
}

pub fn device(context: u64, out: Out<u32>) -> Result {
    // SAFETY: the result has room, and the driver checks the handle.
    let device = |cuda: &Cuda| unsafe { get(|out| cuda.cuCtxGetDevice_v2(out, context as _)) };
    out.set(ask(CUPTI_ERROR_INVALID_CONTEXT, device)? as u32)
}

pub fn stream(context: u64, stream: u64, out: Out<u32>) -> Result {
    stream_or_own(context, stream, 0, out)
}

/// With `per_thread`, stream 0 is the thread's own.
pub fn stream_or_own(context: u64, stream: u64, per_thread: u8, out: Out<u32>) -> Result {
    let is_own = stream == 0 && per_thread != 0;
    let stream = if is_own { cuda_types::CU_STREAM_PER_THREAD } else { stream as _ };
    // SAFETY: the results have room, and the driver checks the handles.
    let (id, owner) = ask(CUPTI_ERROR_INVALID_STREAM, |cuda| unsafe {
        let find = || {
            let id = get(|out| cuda.cuStreamGetId(stream, out))?;
            Ok((id, get(|out| cuda.cuStreamGetCtx(stream, out))?))
        };
        if context == 0 {
            return find();
        }
        // Stream 0 is the current context's.
        cuda.cuCtxPushCurrent_v2(context as _)?;
        let found = find();
        get(|out| cuda.cuCtxPopCurrent_v2(out)).and(found)
    })?;
    require(context == 0 || context == owner as u64, error(CUPTI_ERROR_INVALID_STREAM))?;
    out.set(id as u32)
}
