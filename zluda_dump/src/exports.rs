//! The public functions, and `cuGetProcAddress`, which must hand out ours in place of the driver's.

#![allow(non_snake_case)]

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use cuda_base::ENTRY_POINTS;
use cuda_base::loader::{Cuda, Function};
use cuda_types::*;

use crate::call::{Argument, Call};
use crate::{Tracer, launches, modules, show, tables, timing, tracer};

macro_rules! export {
    ($($about:tt fn $symbol:ident($($parameter:ident: $type:ty),*);)*) => {
        $(#[unsafe(no_mangle)]
        unsafe extern "C" fn $symbol($($parameter: $type),*) -> CUresult {
            // SAFETY: the arguments are the program's, and `forward` is given the address of the
            // driver's function of this signature.
            unsafe {
                let arguments = [$(Argument::new(stringify!($parameter), stringify!($type), &$parameter)),*];
                let forward = |address| {
                    std::mem::transmute::<usize, unsafe extern "C" fn($($type),*) -> CUresult>(address)($($parameter),*)
                };
                trace(Function::$symbol as usize, &arguments, &forward)
            }
        })*

        const OURS: &[*const ()] = &[$($symbol as *const ()),*];
    };
}
cuda_base::entry_points!(export);

/// Functions that the driver gave out without exporting them.
static LOOKED_UP: [AtomicUsize; ENTRY_POINTS.len()] = [const { AtomicUsize::new(0) }; _];

pub fn is_ours(cuda: &Cuda) -> bool {
    cuda.address(Function::cuInit as usize) == Some(OURS[Function::cuInit as usize] as usize)
}

/// Runs a piece of our own work, whose failure must not reach the program.
pub fn isolate<T>(tracer: &Tracer, work: impl FnOnce() -> anyhow::Result<T>) -> Option<T> {
    let result = ffi::guard("tracing a call", work)
        .unwrap_or_else(|panicked| Err(anyhow::anyhow!("{panicked}")));
    result.inspect_err(|error| tracer.log.note(format_args!("{error:#}"))).ok()
}

/// # Safety
/// `arguments` must be valid for the entry point at `index`, as CUDA's manual describes it.
#[inline(never)]
unsafe fn trace(
    index: usize,
    arguments: &[Argument],
    forward: &dyn Fn(usize) -> CUresult,
) -> CUresult {
    let Some(tracer) = tracer() else { return CUDA_ERROR_NO_DEVICE };
    let call = Call { entry: &ENTRY_POINTS[index], arguments };
    let address = Some(LOOKED_UP[index].load(Relaxed))
        .filter(|&address| address != 0)
        .or(tracer.cuda.address(index));

    let launch = isolate(tracer, || {
        timing::before(tracer, &call);
        // SAFETY: the caller's promise.
        unsafe { launches::begin(tracer, &call) }
    });
    let line = isolate(tracer, || Ok(tracer.log.begin(call.entry.symbol, &show::inputs(&call))));
    let status = address.map_or(CUDA_ERROR_NOT_FOUND, forward);
    isolate(tracer, || {
        line.inspect(|line| tracer.log.end(line, &show::outcome(&call, status)));
        if let Some(launch) = launch.flatten() {
            launch.end(status)?;
        }
        // SAFETY: the caller's promise, and each of these is given a call that has succeeded.
        unsafe {
            match (status, call.entry.name) {
                (CUDA_SUCCESS, "cuGetProcAddress") => substitute_function(tracer, &call),
                (CUDA_SUCCESS, "cuGetExportTable") => tables::substitute(tracer, &call),
                (CUDA_SUCCESS, _) => modules::after(tracer, &call)?,
                _ => {}
            }
        }
        timing::after(tracer, &call);
        Ok(())
    });
    status
}

/// # Safety
/// `call` must be a call of `cuGetProcAddress` that has just succeeded.
unsafe fn substitute_function(tracer: &Tracer, call: &Call) {
    // SAFETY: the first argument is the function's name.
    let name = unsafe { call.text(0) }.to_string_lossy();
    let theirs @ 1.. = call.result(1) else { return };
    let (release, per_thread) = (
        call.word(2) as u32,
        call.word(3) == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM as usize,
    );
    let is_exported = |index: &usize| tracer.cuda.address(*index) == Some(theirs);
    let expected = cuda_base::find(&name, release, per_thread).ok();
    let exported = expected.filter(is_exported).or_else(|| {
        (0..OURS.len()).filter(|&index| ENTRY_POINTS[index].name == name).find(is_exported)
    });
    // A release newer than our list may have changed the signature.
    let is_known = |_: &usize| ENTRY_POINTS.iter().any(|entry| entry.release >= release);
    let Some(index) = exported.or(expected.filter(is_known)) else {
        return tracer
            .log
            .note(format_args!("calls to {name} are not traced: its signature is not known"));
    };
    LOOKED_UP[index].store(theirs, Relaxed);
    // SAFETY: the driver has just written there.
    unsafe { call.pointer::<*const ()>(1).write(OURS[index]) };
}
