//! Modules. Making one only parses it; its programs are compiled when they are first launched.

use std::ffi::c_char;
use std::sync::Arc;

use ffi::Handle;

use crate::abi::{ModuleOptions, PipelineOptions, primitive};
use crate::context::{Context, Kind, kind};
use crate::error::{Code, List, Log, Out, OutList, Result, boundary, ensure, given, unsupported};
use crate::link::Unit;
use crate::pipeline::Settings;

pub enum Module {
    Ptx(Source),
    /// Stands for a curve's intersection program, which is part of the traversal here.
    BuiltIn,
}
kind!(Module, "module");

pub struct Source {
    pub unit: Arc<Unit>,
    /// Of the text.
    pub hash: u64,
    /// The words of its largest payload type.
    pub payloads: u32,
}

/// How a container of OptiX-IR begins.
const OPTIX_IR: [u8; 4] = [0xed, 0x43, 0x4e, 0x7f];

/// # Safety
/// `input` must have `bytes` bytes, and the options' lists the lengths that they give.
unsafe fn parse(
    context: Handle,
    options: Option<&ModuleOptions>,
    pipeline: Option<&PipelineOptions>,
    input: List<u8>,
    bytes: usize,
) -> Result<Handle> {
    let (context, options) = (Context::look_up(context)?, given(options)?);
    Settings::new(given(pipeline)?)?;
    // SAFETY: the caller's promise.
    let (input, types) = unsafe {
        (input.slice(bytes)?, options.payload_types.slice(options.payload_type_count as usize)?)
    };
    ensure(bytes > 0, "the module is empty")?;
    if input.starts_with(&OPTIX_IR) {
        return unsupported("OptiX-IR. Build the module with -ptx in place of -optix-ir");
    }
    let payloads = types.iter().map(|it| it.count).max().unwrap_or(0);
    ensure(payloads <= 32, "a payload has at most 32 words")?;
    let text = String::from_utf8_lossy(input).trim_end_matches('\0').to_owned();
    let unit = Unit::parse(text).map_err(|message| Code::InvalidInput.because(message))?;
    let hash = xxhash_rust::xxh3::xxh3_64(unit.text.as_bytes());
    Module::Ptx(Source { unit: Arc::new(unit), hash, payloads }).register(&context)
}

#[allow(clippy::too_many_arguments)]
pub unsafe extern "C" fn create(
    context: Handle,
    options: Option<&ModuleOptions>,
    pipeline: Option<&PipelineOptions>,
    input: List<u8>,
    bytes: usize,
    log: OutList<c_char>,
    log_bytes: Option<&mut usize>,
    out: Out<Handle>,
) -> Code {
    boundary("optixModuleCreate", || {
        let out = out.required()?;
        // SAFETY: each size is that of the argument before it.
        out.set(unsafe {
            Log(log, log_bytes).record(parse(context, options, pipeline, input, bytes))
        }?)
    })
}

/// The work is done at once. The one task has the module's handle, and nothing left to do.
#[allow(clippy::too_many_arguments)]
pub unsafe extern "C" fn create_with_tasks(
    context: Handle,
    options: Option<&ModuleOptions>,
    pipeline: Option<&PipelineOptions>,
    input: List<u8>,
    bytes: usize,
    log: OutList<c_char>,
    log_bytes: Option<&mut usize>,
    out: Out<Handle>,
    task: Out<Handle>,
) -> Code {
    boundary("optixModuleCreateWithTasks", || {
        let (out, task) = (out.required()?, task.required()?);
        // SAFETY: each size is that of the argument before it.
        let module =
            unsafe { Log(log, log_bytes).record(parse(context, options, pipeline, input, bytes)) }?;
        out.set(module).and(task.set(module))
    })
}

pub extern "C" fn execute_task(task: Handle, _: *mut Handle, _room: u32, made: Out<u32>) -> Code {
    boundary("optixTaskExecute", || Module::look_up(task).and(made.set(0)))
}

pub extern "C" fn compilation_state(module: Handle, out: Out<u32>) -> Code {
    const COMPLETED: u32 = 0x2364;
    boundary("optixModuleGetCompilationState", || {
        Module::look_up(module).and_then(|_| out.set(COMPLETED))
    })
}

pub extern "C" fn destroy(module: Handle) -> Code {
    boundary("optixModuleDestroy", || Module::destroy(module))
}

/// The options after the type repeat what each structure is built with.
pub extern "C" fn built_in(
    context: Handle,
    _: Option<&ModuleOptions>,
    pipeline: Option<&PipelineOptions>,
    ty: Option<&u32>,
    out: Out<Handle>,
) -> Code {
    boundary("optixBuiltinISModuleGet", || {
        let (context, out, &ty) = (Context::look_up(context)?, out.required()?, given(ty)?);
        Settings::new(given(pipeline)?)?;
        if ty != primitive::TRIANGLE {
            crate::accel::check_curve_type(ty)?;
        }
        out.set(Module::BuiltIn.register(&context)?)
    })
}
