//! What happens around a launch.

use std::ptr::null_mut;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, ensure};
use cuda_base::loader::get;
use cuda_types::*;
use replay::{Recorder, Shape};

use crate::Tracer;
use crate::call::Call;
use crate::modules::{self, Kernel};
use crate::timing::Interval;

pub struct Launch<'a> {
    tracer: &'a Tracer,
    interval: Interval,
    /// With the capture's name.
    recorder: Option<(Recorder<'a>, String)>,
}

/// `None` unless the call launches a kernel, or a graph, at once.
///
/// # Safety
/// The call's arguments must be valid.
pub unsafe fn begin<'a>(tracer: &'a Tracer, call: &Call) -> Result<Option<Launch<'a>>> {
    let plain = |cooperative| {
        let number = |position| call.word(position) as u32;
        let shape = Shape {
            grid: [1, 2, 3].map(number),
            block: [4, 5, 6].map(number),
            shared_bytes: number(7),
            cooperative,
        };
        (
            Some((
                call.word(0),
                shape,
                call.pointer(9),
                if cooperative { null_mut() } else { call.pointer(10) },
            )),
            call.pointer(8),
        )
    };
    let (kernel, stream): (_, CUstream) = match call.entry.name {
        "cuLaunchKernel" => plain(false),
        "cuLaunchCooperativeKernel" => plain(true),
        "cuLaunchKernelEx" => {
            // SAFETY: the program is about to hand the driver the same pointer.
            let Some(config) = (unsafe { call.pointer::<CUlaunchConfig>(0).as_ref() }) else {
                return Ok(None);
            };
            // SAFETY: the caller's promise covers the attributes too.
            let shape = unsafe { shape_of(config) };
            (Some((call.word(1), shape, call.pointer(2), call.pointer(3))), config.hStream)
        }
        "cuGraphLaunch" => (None, call.pointer(1)),
        _ => return Ok(None),
    };
    let stream =
        if stream.is_null() && call.entry.per_thread { CU_STREAM_PER_THREAD } else { stream };
    // SAFETY: the result has room.
    if unsafe { get(|out| tracer.cuda.cuStreamIsCapturing(stream, out)) }
        != Ok(CU_STREAM_CAPTURE_STATUS_NONE)
    {
        return Ok(None);
    }
    let Some((handle, shape, parameters, extra)) = kernel else {
        return Ok(Some(Launch {
            tracer,
            interval: Interval::begin(tracer, "(graph)".into(), stream)?,
            recorder: None,
        }));
    };
    // SAFETY: the program is about to launch it.
    let kernel = unsafe { modules::kernel(tracer, handle) };
    tracer.log.note(format_args!("launching {}", kernel.name));
    let wanted = tracer.capture.as_ref().is_some_and(|pattern| pattern.is_match(&kernel.name));
    // SAFETY: these are the arguments of the program's own launch.
    let recorder = wanted.then(|| unsafe { record(tracer, &kernel, shape, parameters, extra) });
    let recorder = recorder.transpose().unwrap_or_else(|error| {
        report(tracer, &error.context(format!("cannot capture {}", kernel.name)));
        None
    });
    Ok(Some(Launch { tracer, interval: Interval::begin(tracer, kernel.name, stream)?, recorder }))
}

/// # Safety
/// The list of attributes must be null or have the length given.
unsafe fn shape_of(config: &CUlaunchConfig) -> Shape {
    // SAFETY: the caller's promise, and the value is read as its tag says.
    let cooperative =
        (0..config.numAttrs as usize).filter(|_| !config.attrs.is_null()).any(|index| unsafe {
            let attribute = &*config.attrs.add(index);
            attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE && attribute.value.cooperative != 0
        });
    Shape {
        grid: [config.gridDimX, config.gridDimY, config.gridDimZ],
        block: [config.blockDimX, config.blockDimY, config.blockDimZ],
        shared_bytes: config.sharedMemBytes,
        cooperative,
    }
}

/// # Safety
/// `parameters` and `extra` must be valid for a launch of the kernel.
unsafe fn record<'a>(
    tracer: &'a Tracer,
    kernel: &Kernel,
    shape: Shape,
    parameters: *mut *mut c_void,
    extra: *mut *mut c_void,
) -> Result<(Recorder<'a>, String)> {
    static CAPTURES: AtomicU32 = AtomicU32::new(1);
    ensure!(!kernel.sources.is_empty(), "its module has no PTX");
    let launch = replay::Launch {
        kernel: &kernel.name,
        sources: &kernel.sources,
        module: kernel.module(tracer)?,
        shape,
        parameters,
        extra,
    };
    // SAFETY: the caller's promise.
    let recorder = unsafe { Recorder::begin(&tracer.cuda, &tracer.store, &launch) }?;
    Ok((
        recorder,
        format!("{:06}-{}", CAPTURES.fetch_add(1, Relaxed), jit::file_stem(&kernel.name)),
    ))
}

/// The user asked for this capture, so the log alone is too quiet a place.
fn report(tracer: &Tracer, error: &anyhow::Error) {
    host::log::warning(format_args!("{error:#}"));
    tracer.log.note(format_args!("{error:#}"));
}

impl Launch<'_> {
    pub fn end(self, status: CUresult) -> Result<()> {
        let Self { tracer, interval, recorder } = self;
        if status != CUDA_SUCCESS {
            interval.discard(&tracer.cuda);
            return Ok(());
        }
        tracer.timings.lock().finish(&tracer.cuda, interval)?;
        if let Some((recorder, name)) = recorder {
            match recorder
                .finish(&name)
                .with_context(|| format!("cannot finish the capture {name}"))
            {
                Ok(()) => tracer.log.note(format_args!("saved captures/{name}.json")),
                Err(error) => report(tracer, &error),
            }
        }
        Ok(())
    }
}
