//! Pipelines. Each is a CUDA module, with a kernel for each ray generation program.

use std::ffi::{CString, c_char, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

use cuda_base::loader::{Cuda, get};
use cuda_types::*;
use ffi::{AssertSend, Handle};
use library_common::beside_capture;
use parking_lot::Mutex;

use crate::abi::{PipelineOptions, primitive};
use crate::context::{Context, Kind, MOST_DEPTH, kind};
use crate::device::{self, Shape};
use crate::error::{Code, List, Log, Out, OutList, Result, boundary, ensure, given, unsupported};
use crate::group::{Group, Program, Role};
use crate::layout::{TABLES_SYMBOL, Tables};
use crate::link::{Linked, link};

/// How deep a graph of any shape may be, until the program says.
const USUAL_GRAPH_DEPTH: u32 = 6;

/// A pipeline's options, checked.
pub struct Settings {
    shape: Shape,
    checks_depth: bool,
    /// The name of the variable that gets a launch's parameters.
    parameters: Option<String>,
}

impl Settings {
    pub fn new(options: &PipelineOptions) -> Result<Self> {
        const ANY_GRAPH: u32 = 0;
        const SINGLE_STRUCTURE: u32 = 1;
        // A stack that overflows always faults, and a program that throws is refused by name.
        const CHECK_DEPTH: u32 = 2;
        let &PipelineOptions { graph_flags, payloads, attributes, .. } = options;
        ensure(graph_flags <= 3, "a traversable graph has two flags")?;
        ensure(payloads <= 32, "a payload has at most 32 words")?;
        ensure(attributes <= 8, "a hit has at most 8 attributes")?;
        let primitive_types = match options.primitive_types {
            0 => primitive::bit(primitive::CUSTOM) | primitive::bit(primitive::TRIANGLE),
            given => given,
        };
        let shape = Shape {
            payloads,
            attributes: attributes.max(2),
            graph_depth: match graph_flags {
                ANY_GRAPH => USUAL_GRAPH_DEPTH,
                SINGLE_STRUCTURE => 1,
                _ => 2,
            },
            has_transforms: graph_flags == ANY_GRAPH,
            has_motion: options.uses_motion != 0,
            primitive_types,
            trace_depth: None,
        };
        let parameters = options.parameters.get().ok().map(|it| it.to_string_lossy().into_owned());
        Ok(Self { shape, checks_depth: options.exception_flags & CHECK_DEPTH != 0, parameters })
    }
}

pub struct Pipeline {
    pub programs: Vec<Program>,
    /// How many programs can be nested.
    pub levels: u64,
    /// What they need, by an estimate from their PTX.
    stack_bytes: u64,
    pub state: Mutex<(Settings, Loaded)>,
}
kind!(Pipeline, "pipeline");

pub struct Loaded {
    context: Arc<Context>,
    module: AssertSend<CUmodule>,
    recurses: bool,
    /// The ID and kernel of each ray generation program.
    pub kernels: Vec<(u64, AssertSend<CUfunction>)>,
    /// The address of the [`Tables`], and what the last launch left there.
    pub tables: (u64, Option<Tables>),
    /// A graph has a launch of it, and so may change the tables at any time.
    pub is_captured: bool,
    /// The address and size of the parameters' variable.
    pub parameters: (u64, usize),
    /// Launches share the tables and the parameters, so each waits for this end of the one before.
    pub finished: AssertSend<CUevent>,
}

/// Links the modules, and loads the result.
fn load(cuda: &Cuda, linked: &Linked) -> Result<CUmodule> {
    let mut log = vec![0u8; 4096];
    let mut names = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values = [log.as_mut_ptr().cast(), log.len() as *mut c_void];
    // SAFETY: the log and the options outlive the linker, and the driver copies each input.
    let loaded = unsafe {
        let linker =
            get(|out| cuda.cuLinkCreate_v2(2, names.as_mut_ptr(), values.as_mut_ptr(), out))?;
        let add = |text: &String| {
            let (data, name) = (text.as_ptr().cast_mut().cast(), c"OptiX module".as_ptr());
            cuda.cuLinkAddData_v2(
                linker,
                CU_JIT_INPUT_PTX,
                data,
                text.len(),
                name,
                0,
                null_mut(),
                null_mut(),
            )
        };
        let image = linked.modules.iter().try_for_each(add);
        let image = image.and_then(|()| get(|out| cuda.cuLinkComplete(linker, out, &mut 0)));
        let module = image.and_then(|image| get(|out| cuda.cuModuleLoadData(out, image)));
        cuda.cuLinkDestroy(linker).and(module)
    };
    loaded.map_err(|error| match String::from_utf8_lossy(&log).trim_end_matches('\0') {
        "" => error.into(),
        message => Code::Link.because(message),
    })
}

impl Loaded {
    fn new(context: &Arc<Context>, programs: &[Program], settings: &Settings) -> Result<Self> {
        let linked = link(programs, &settings.shape, settings.parameters.as_deref())?;
        let text = |name: &str| CString::new(name).expect("names come from C strings and PTX");
        context.enter(|cuda| {
            let module = load(cuda, &linked)?;
            let mut loaded = Self {
                context: context.clone(),
                module: AssertSend::pointer(module),
                recurses: linked.recurses,
                kernels: Vec::new(),
                tables: (0, None),
                is_captured: false,
                parameters: (0, 0),
                // SAFETY: the result has room.
                finished: AssertSend::pointer(unsafe {
                    get(|out| cuda.cuEventCreate(out, CU_EVENT_DISABLE_TIMING as _))
                }?),
            };
            let address = |name: &str| {
                // SAFETY: the name is a C string, and the result has room.
                unsafe {
                    get(|out| {
                        cuda.cuModuleGetGlobal_v2(out, null_mut(), module, text(name).as_ptr())
                    })
                }
            };
            loaded.tables.0 = address(TABLES_SYMBOL)?;
            if let Some((name, bytes)) = settings.parameters.as_deref().zip(linked.parameter_bytes)
            {
                loaded.parameters = (address(name)?, bytes as usize);
            }
            for program in programs.iter().filter(|it| it.role == Role::RayGeneration) {
                let name = text(&program.kernel(programs));
                // SAFETY: as above.
                let kernel =
                    unsafe { get(|out| cuda.cuModuleGetFunction(out, module, name.as_ptr())) }?;
                loaded.kernels.push((program.id, AssertSend::pointer(kernel)));
            }
            Ok(loaded)
        })
    }

    /// Compiles a kernel that recurses, since spills and inlining can make its frames far larger than
    /// the estimate. Its own size counts one frame of each function.
    pub fn measure_stack(&self, cuda: &Cuda, kernel: CUfunction, levels: u64) -> Result {
        if !self.recurses {
            return Ok(());
        }
        // SAFETY: the kernel is ours, and the result has room.
        let bytes = unsafe {
            cuda.cuFuncLoad(kernel).map_err(|error| Code::LaunchFailure.because(error))?;
            get(|out| cuda.cuFuncGetAttribute(out, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, kernel))
        }?;
        self.raise_stack_limit(bytes as usize * levels as usize)
    }

    /// The compiler sizes a kernel's stack itself, unless the kernel recurses. The context's limit
    /// then applies, and it is only ever raised, as NVIDIA's driver does for a launch.
    fn reserve_stack(&self, shape: &Shape, programs_bytes: u64) -> Result {
        let needed = programs_bytes as usize + device::stack_bytes(shape);
        if self.recurses { self.raise_stack_limit(needed) } else { Ok(()) }
    }

    fn raise_stack_limit(&self, needed: usize) -> Result {
        // The driver allows four times the limit for AMD's frames, which we have counted already. Up to
        // this limit, every HIP gives that, and the driver need not make the calls into jumps.
        const ALWAYS_GRANTED: usize = 4096;
        let bytes = if needed <= 4 * ALWAYS_GRANTED { ALWAYS_GRANTED } else { needed };
        // SAFETY: the results have room.
        let raise = |cuda: &Cuda| unsafe {
            let limit = || get(|out| cuda.cuCtxGetLimit(out, CU_LIMIT_STACK_SIZE));
            if limit()? < bytes {
                cuda.cuCtxSetLimit(CU_LIMIT_STACK_SIZE, bytes)?;
            }
            limit()
        };
        match self.context.enter(|_| Ok(beside_capture(raise)?))? >= bytes {
            true => Ok(()),
            false => unsupported(format_args!("a stack of {bytes} bytes for each thread")),
        }
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // SAFETY: both are ours. They are gone already if the CUDA context is.
        let _ = self.context.enter(|cuda| unsafe {
            Ok(cuda.cuEventDestroy_v2(*self.finished).and(cuda.cuModuleUnload(*self.module))?)
        });
    }
}

impl Pipeline {
    fn new(
        context: &Arc<Context>,
        mut settings: Settings,
        depth: u32,
        groups: &[Handle],
    ) -> Result<Self> {
        ensure(depth <= MOST_DEPTH, format_args!("rays nest at most {MOST_DEPTH} deep"))?;
        ensure(!groups.is_empty(), "a pipeline needs a program group")?;
        let mut programs = Vec::new();
        for &group in groups {
            programs.extend(Group::look_up_in(context, group)?.0.iter().cloned());
        }
        programs.sort_by_key(|it| it.id);
        programs.dedup_by_key(|it| it.id);
        let shape = &mut settings.shape;
        shape.payloads = programs.iter().map(|it| it.payloads).fold(shape.payloads, u32::max);
        shape.trace_depth = settings.checks_depth.then_some(depth);
        let loaded = Loaded::new(context, &programs, &settings)?;
        // There is room for the ray generation program, and for two nested callables of each kind.
        let frame = programs.iter().map(Program::stack_bytes).max().unwrap_or(0);
        let callables = if programs.iter().any(Program::is_callable) { 4 } else { 0 };
        let levels = u64::from(1 + depth + callables);
        let stack_bytes = u64::from(frame) * levels;
        loaded.reserve_stack(&settings.shape, stack_bytes)?;
        Ok(Self { programs, levels, stack_bytes, state: Mutex::new((settings, loaded)) })
    }
}

#[allow(clippy::too_many_arguments)]
pub unsafe extern "C" fn create(
    context: Handle,
    options: Option<&PipelineOptions>,
    trace_depth: Option<&u32>,
    groups: List<Handle>,
    count: u32,
    log: OutList<c_char>,
    log_bytes: Option<&mut usize>,
    out: Out<Handle>,
) -> Code {
    let make = || {
        let (context, out) = (Context::look_up(context)?, out.required()?);
        // SAFETY: `count` is the length of `groups`.
        let (settings, groups) =
            (Settings::new(given(options)?)?, unsafe { groups.read(count as usize) }?);
        out.set(
            Pipeline::new(&context, settings, *given(trace_depth)?, &groups)?.register(&context)?,
        )
    };
    // SAFETY: `log_bytes` is the size of `log`.
    boundary("optixPipelineCreate", || unsafe { Log(log, log_bytes).record(make()) })
}

pub extern "C" fn destroy(pipeline: Handle) -> Code {
    boundary("optixPipelineDestroy", || Pipeline::destroy(pipeline))
}

/// The three sizes are for direct callables in and outside traversal, and for all other programs.
pub extern "C" fn set_stack_size(
    pipeline: Handle,
    a: u32,
    b: u32,
    c: u32,
    graph_depth: u32,
) -> Code {
    boundary("optixPipelineSetStackSize", || {
        let pipeline = Pipeline::look_up(pipeline)?;
        let (settings, loaded) = &mut *pipeline.state.lock();
        let rule = format_args!("a traversable graph is at most {MOST_DEPTH} deep");
        ensure(graph_depth <= MOST_DEPTH, rule)?;
        let graph_depth = if graph_depth == 0 { USUAL_GRAPH_DEPTH } else { graph_depth.max(2) };
        if settings.shape.has_transforms && graph_depth != settings.shape.graph_depth {
            settings.shape.graph_depth = graph_depth;
            *loaded = Loaded::new(&pipeline.context, &pipeline.programs, settings)?;
        }
        // The sizes may be guesses that suit NVIDIA's code, so they can only add to our own.
        let asked = u64::from(a.max(b)) + u64::from(c);
        loaded.reserve_stack(&settings.shape, asked.max(pipeline.stack_bytes))
    })
}
