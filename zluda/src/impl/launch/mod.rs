//! Launching kernels. An ordinary launch allocates nothing and takes no lock, or only its
//! `CUkernel`'s.

mod atomics;
pub mod cooperation;
pub mod family;
pub mod legacy;
pub mod mailbox;
pub mod multi_device;
mod nested;
pub mod occupancy;
mod parameters;
pub mod recording;
mod textures;

use cuda_base::profiler;
use jit::{Mapping, Variant};
pub use parameters::Parameters;
use ptx::interface::{Hidden, LDS_BYTES, Needs};

use crate::abi::array_field;
use crate::r#impl::activity;
use crate::r#impl::command::{Command, CommandQueue, Scope};
use crate::r#impl::context::Context;
use crate::r#impl::device::attribute::{MAX_BLOCK, MAX_GRID, MAX_THREADS};
use crate::r#impl::event::{self, Event};
use crate::r#impl::module::function::{Code, Function};
use crate::r#impl::stream::Stream;
use crate::r#impl::stream::attribute::{Attributes, check_hint, words};
use crate::prelude::*;

#[derive(Clone, Copy, PartialEq, Hash)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub cooperative: bool,
}

/// Reads a shape from any structure with the fields of `CUlaunchConfig`.
macro_rules! shape_of {
    ($fields:expr) => {
        $crate::r#impl::launch::Shape {
            grid: [$fields.gridDimX, $fields.gridDimY, $fields.gridDimZ],
            block: [$fields.blockDimX, $fields.blockDimY, $fields.blockDimZ],
            shared_bytes: $fields.sharedMemBytes,
            cooperative: false,
        }
    };
}
pub(crate) use shape_of;

fn fits(sizes: [u32; 3], limits: [u32; 3]) -> bool {
    sizes.iter().zip(limits).all(|(size, limit)| (1..=limit).contains(size))
}

impl Shape {
    pub fn of_config(config: &CUlaunchConfig) -> Self {
        shape_of!(config)
    }

    pub fn threads(&self) -> Result<u32> {
        ensure(fits(self.block, MAX_BLOCK))?;
        Some(self.block.iter().product())
            .filter(|&threads| threads <= MAX_THREADS)
            .ok_or(Error::InvalidValue)
    }

    /// The blocks along x that one dispatch takes.
    ///
    /// Quirk: HIP counts threads along an axis in 32 bits, so a larger grid is launched in slices.
    fn slice(&self) -> u32 {
        // Code that separates warps has rows of 64, whatever the block's width.
        let (blocks, threads) = (self.grid[0], self.block[0].max(64));
        // The test spares most launches a division.
        let fits = u64::from(blocks) * u64::from(threads) <= hip::MAX_WORK_ITEMS.into();
        if fits { blocks } else { hip::MAX_WORK_ITEMS / threads }
    }

    /// The variant for this launch. Each one's interface says what it has assumed.
    #[inline(always)]
    fn code<'a>(&self, function: &'a Function, samples_in_code: Needs) -> Result<&'a Code> {
        let sliced_grid = self.grid[0] > self.slice();
        let mut variant = Variant { sliced_grid, samples_in_code, ..Variant::default() };
        let mut code = function.variant(variant)?;
        if code.exceeds_lds(self.shared_bytes) {
            ensure(self.shared_bytes <= function.max_dynamic_shared_bytes(code))?;
            variant.exceeds_lds = true;
            code = function.variant(variant)?;
        }
        if code.abi.uses_stack || code.abi.recurses {
            let stack = function.module.context.owner().settings.lock().stack;
            variant.merges_recursion = code.abi.recurses && !stack.is_granted;
            if stack.bytes > Variant::DEFAULT_STACK_LIMIT {
                variant.stack_limit = stack.bytes;
            }
            code = function.variant(variant)?;
        }
        // Each of these two can make the other necessary.
        loop {
            if code.abi.needs_rows && !self.block[0].is_multiple_of(32) {
                variant.any_block_shape = true;
            } else if code.lacks_waves_for(self.block.iter().product()) {
                variant.mapping = Mapping::Paired;
            } else {
                return Ok(code);
            }
            code = function.variant(variant)?;
        }
    }

    /// Checks the shape against the device and the kernel, and returns the code that suits it.
    #[inline(always)]
    pub fn check<'a>(&self, function: &'a Function, context: &Context) -> Result<&'a Code> {
        let threads = self.threads()?;
        ensure(fits(self.grid, MAX_GRID) && threads <= function.declared_max_threads)?;
        ensure(
            function.interface().required_threads.is_none_or(|required| required == self.block),
        )?;
        let code = self.code(function, Needs::default())?;
        ensure(self.shared_bytes <= function.max_dynamic_shared_bytes(code))?;
        if code.exceeds_lds(self.shared_bytes) || code.abi.dynamic_shared_start.is_some() {
            self.check_slab(function, code)?;
        }
        require(threads <= code.usage.max_threads, Error::LaunchOutOfResources)?;
        if self.cooperative {
            require(self.share(function, context)? <= 1.0, Error::CooperativeTooLarge)?;
        }
        Ok(code)
    }

    /// The part of the context's multiprocessors that its blocks fill, if they are all resident.
    pub fn share(&self, function: &Function, context: &Context) -> Result<f32> {
        let (threads, shared_bytes) = (self.threads()?, self.shared_bytes as usize);
        let room = function.resident_blocks_of(function.code()?, threads, shared_bytes)?
            * context.multiprocessors();
        Ok(self.grid.into_iter().fold(1, u32::saturating_mul) as f32 / room as f32)
    }

    #[cold]
    fn check_slab(&self, function: &Function, code: &Code) -> Result {
        let device = function.device();
        let (wanted, available) = match code.abi.dynamic_shared_start {
            Some(start) if code.abi.shared_bytes <= device.max_shared_bytes() => {
                (start + self.shared_bytes, device.slabs().reach())
            }
            Some(_) => (code.abi.shared_bytes, device.max_shared_bytes()),
            // A user's own code object has no variant with a slab.
            None => (code.usage.shared_bytes + self.shared_bytes, LDS_BYTES),
        };
        if wanted > available {
            host::log::error(format_args!(
                "{} needs {wanted} bytes of shared memory, and can have {available}",
                function.interface().name
            ));
        }
        require(wanted <= available, Error::LaunchOutOfResources)
    }
}

/// A launch in a graph.
#[derive(Clone)]
pub struct KernelNode {
    pub function: Arc<Function>,
    pub shape: Shape,
    pub parameters: Vec<u8>,
    pub attributes: Attributes,
    /// It ends within microseconds, whatever else runs.
    pub is_brief: bool,
}

impl KernelNode {
    pub fn new(function: Arc<Function>, shape: Shape, given: &Parameters) -> Result<Self> {
        /// A large GPU holds about this many at once.
        const FEW_THREADS: u32 = 1 << 17;
        let threads = shape.grid.into_iter().chain(shape.block).fold(1, u32::saturating_mul);
        let code = shape.check(&function, &function.module.context)?;
        let is_brief = code.abi.is_brief && threads <= FEW_THREADS;
        let mut parameters = vec![0; function.parameter_bytes];
        given.gather(&function, &mut parameters)?;
        Ok(Self { function, shape, parameters, attributes: Attributes::default(), is_brief })
    }

    pub fn with_attributes_of(&self, other: &Self) -> Self {
        Self {
            function: self.function.clone(),
            shape: Shape { cooperative: other.shape.cooperative, ..self.shape },
            parameters: self.parameters.clone(),
            attributes: other.attributes.clone(),
            is_brief: self.is_brief,
        }
    }
}

impl Command for KernelNode {
    fn kind(&self) -> CUgraphNodeType {
        CU_GRAPH_NODE_TYPE_KERNEL
    }

    fn context(&self) -> Option<&Arc<Context>> {
        Some(&self.function.module.context)
    }

    fn label(&self) -> (&str, String) {
        let Shape { grid, block, shared_bytes, .. } = self.shape;
        (&self.function.interface().name, format!("<<<{grid:?}, {block:?}, {shared_bytes}>>>"))
    }

    fn run(&self, stream: &CommandQueue) -> Result {
        dispatch(&self.function, self.shape, &Parameters::block(&self.parameters), stream)
    }
}

/// Calls `then` with the variant for a launch, and its arguments with room for the hidden ones.
#[inline(always)]
fn with_arguments<'a, T>(
    function: &'a Function,
    shape: Shape,
    parameters: &Parameters,
    context: &Context,
    then: impl FnOnce(&'a Code, &mut [u8]) -> Result<T>,
) -> Result<T> {
    /// Zeroing more than most kernels need would show in a launch's time.
    const USUAL: usize = 256;
    /// Room for the 4 KiB that was long CUDA's limit, and for hidden arguments.
    const INLINE: usize = 4096 + 256;
    let mut code = shape.check(function, context)?;
    if !code.abi.textures.is_empty() {
        code = shape.code(function, textures::needs(function, &code.abi, parameters)?)?;
    }
    let hidden_start = function.parameter_bytes.next_multiple_of(8);
    let size = hidden_start + 8 * code.abi.hidden.len();
    let (mut usual, mut inline, mut large, mut other);
    let mut arguments = if size <= USUAL {
        usual = [0; USUAL];
        &mut usual[..size]
    } else if size <= INLINE {
        inline = [0; INLINE];
        &mut inline[..size]
    } else {
        large = vec![0; size];
        &mut large[..]
    };
    parameters.gather(function, arguments)?;
    // A variant might not fit as many blocks on the GPU as a cooperative launch has, so one that only
    // finds mistakes is not used there.
    let checks_alignment = !code.is_aligned_with(arguments) && !shape.cooperative;
    let has_host_atomics =
        atomics::may_cross_pcie(function.device(), &code.abi.atomic_parameters, arguments);
    if checks_alignment || has_host_atomics {
        code = function.variant(Variant { checks_alignment, has_host_atomics, ..code.variant })?;
        other = arguments[..hidden_start].to_vec();
        other.resize(hidden_start + 8 * code.abi.hidden.len(), 0);
        arguments = &mut other;
    }
    then(code, arguments)
}

/// Writes the hidden arguments, which end `arguments`, for the slice that starts at `first_block`.
#[inline(always)]
fn fill_hidden(
    arguments: &mut [u8],
    function: &Function,
    code: &Code,
    shape: Shape,
    scope: &Scope,
    first_block: u32,
    workspace: u64,
) -> Result {
    let start = arguments.len() - 8 * code.abi.hidden.len();
    for (slot, hidden) in arguments[start..].chunks_exact_mut(8).zip(&code.abi.hidden) {
        let value = match *hidden {
            Hidden::GridSlice => u64::from(shape.grid[0]) << 32 | u64::from(first_block),
            Hidden::GridWorkspace => workspace,
            Hidden::Processors => function.device().multiprocessors().into(),
            Hidden::DynamicSharedBytes => shape.shared_bytes.into(),
            Hidden::TotalSharedBytes => (code.abi.shared_bytes + shape.shared_bytes).into(),
            Hidden::Slabs => function.module.context.slabs()?,
            Hidden::SlabShape => {
                let slabs = function.device().slabs();
                u64::from(slabs.bytes) << 32 | u64::from(slabs.count)
            }
            Hidden::MisalignmentRecord => {
                function.module.context.runtime()?.address() + device_lib::Block::MISALIGNMENT
            }
            Hidden::KernelNumber => code.number.into(),
            Hidden::Reference(id) => function.module.reference_object(id)?,
            Hidden::KernelSender => scope.kernel_sender,
            Hidden::GraphSender => scope.graph_sender()?,
            Hidden::CurrentGraph => scope.graph.0,
            Hidden::BlockSizes => {
                shape.block.iter().rfold(0, |sizes, &size| sizes << 16 | u64::from(size))
            }
            Hidden::TickLength => 256 * 100_000 / function.device().gpu.timer_khz()?,
        };
        slot.copy_from_slice(&value.to_le_bytes());
    }
    Ok(())
}

/// A launch as a profiler sees it. The driver's own kernels are parts of other work.
#[cold]
fn describe(function: &Function, code: &Code, shape: Shape) -> Option<profiler::Work> {
    let is_builtin = function.module.context.builtins.get() == Some(&function.module.handle());
    (!is_builtin).then_some(profiler::Work::Kernel(profiler::Kernel {
        name: function.name.as_ptr(),
        grid: shape.grid,
        block: shape.block,
        registers: code.registers(),
        static_shared_bytes: code.abi.shared_bytes,
        dynamic_shared_bytes: shape.shared_bytes,
        local_bytes: code.local_bytes(),
        is_cooperative: shape.cooperative,
    }))
}

/// Queues a kernel in a stream that is not capturing.
#[inline(always)]
pub fn dispatch(
    function: &Function,
    shape: Shape,
    parameters: &Parameters,
    stream: &CommandQueue,
) -> Result {
    with_arguments(
        function,
        shape,
        parameters,
        &stream.context,
        #[inline(always)]
        |code, arguments| {
            if textures::may_use_mirrors(&code.abi) && !stream.scope.has_current_mirrors {
                let abi = &code.abi;
                return textures::dispatch_with_mirrors(function, abi, shape, parameters, stream);
            }
            if code.abi.hidden.contains(&Hidden::KernelSender) && stream.scope.kernel_sender == 0 {
                return nested::launch(function, shape, parameters, stream);
            }
            let mut run = |queue: &hip::Stream, workspace: u64| {
                let ([width, height, depth], block) = (shape.grid, code.workgroup(shape.block));
                let (mut first, lds_bytes) = (0, code.dynamic_lds_bytes(shape.shared_bytes));
                while first < width {
                    fill_hidden(arguments, function, code, shape, &stream.scope, first, workspace)?;
                    let grid = [shape.slice().min(width - first), height, depth];
                    queue.dispatch(&code.kernel, grid, block, lds_bytes, arguments)?;
                    first += grid[0];
                }
                Ok(())
            };
            let describe = || describe(function, code, shape);
            if !shape.cooperative {
                return activity::timed(stream, describe, || stream.enqueue(|queue| run(queue, 0)));
            }
            cooperation::admit(stream, shape.share(function, &stream.context)?, || {
                activity::timed(stream, describe, || {
                    stream.enqueue(|queue| {
                        let workspace = stream.queue.workspace()?;
                        queue.fill(workspace.address, 0, 1, workspace.size)?;
                        run(queue, workspace.address)
                    })
                })
            })
        },
    )
}

#[inline(always)]
pub fn submit(
    function: CUfunction,
    shape: Shape,
    parameters: &Parameters,
    stream: &Stream,
) -> Result {
    let function = Function::resolve(function, &stream.context)?;
    if stream.is_capturing()? {
        return stream.capture(KernelNode::new(function.clone(), shape, parameters)?);
    }
    dispatch(&function, shape, parameters, stream)
}

#[allow(clippy::too_many_arguments)]
#[inline(always)]
pub unsafe fn kernel(
    function: CUfunction,
    grid_x: c_uint,
    grid_y: c_uint,
    grid_z: c_uint,
    block_x: c_uint,
    block_y: c_uint,
    block_z: c_uint,
    shared_bytes: c_uint,
    stream: Borrowed<Stream>,
    pointers: *mut *mut c_void,
    extra: *mut *mut c_void,
) -> Result {
    let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
    let shape = Shape { grid, block, shared_bytes, cooperative: false };
    // SAFETY: the program gave us these as the parameters of `function`.
    let parameters = unsafe { Parameters::new(&pointers, &extra) }?;
    submit(function, shape, &parameters, &stream)
}

#[allow(clippy::too_many_arguments)]
pub unsafe fn cooperative(
    function: CUfunction,
    grid_x: c_uint,
    grid_y: c_uint,
    grid_z: c_uint,
    block_x: c_uint,
    block_y: c_uint,
    block_z: c_uint,
    shared_bytes: c_uint,
    stream: Arc<Stream>,
    pointers: List<*mut c_void>,
) -> Result {
    let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
    let shape = Shape { grid, block, shared_bytes, cooperative: true };
    // SAFETY: the program gave us these as the parameters of `function`.
    submit(function, shape, &unsafe { Parameters::pointers(pointers) }, &stream)
}

/// Applies an attribute of a launch or a kernel node that is not about events.
pub fn apply_attribute(
    shape: &mut Shape,
    id: CUlaunchAttributeID,
    value: &CUlaunchAttributeValue,
) -> Result {
    match (id, words(value)) {
        (CU_LAUNCH_ATTRIBUTE_COOPERATIVE, [wanted, ..]) => shape.cooperative = wanted != 0,
        (CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, [0, 0, 0] | [1, 1, 1])
        | (
            CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE
            | CU_LAUNCH_ATTRIBUTE_SHARED_MEMORY_MODE,
            [0, ..],
        )
        | (CU_LAUNCH_ATTRIBUTE_IGNORE, _) => {}
        (CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, _) => {
            host::log::error("not supported: clusters of more than one block");
            return Err(Error::InvalidClusterSize);
        }
        (CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE, _) => {
            unsupported("updating a graph from a kernel")?
        }
        (CU_LAUNCH_ATTRIBUTE_SHARED_MEMORY_MODE, _) => unsupported("shared memory modes")?,
        _ => check_hint(id, value)?,
    }
    Ok(())
}

/// The shape that a configuration asks for. Its events go to `on_event`.
///
/// # Safety
/// The configuration's array must have the length that it gives.
pub unsafe fn configured(
    config: &CUlaunchConfig,
    mut on_event: impl FnMut(Arc<Event>) -> Result,
) -> Result<Shape> {
    let mut shape = Shape::of_config(config);
    // SAFETY: the caller's promise.
    let attributes = unsafe { array_field(&config.attrs, config.numAttrs as usize) }?;
    for CUlaunchAttribute { id, value, .. } in attributes {
        match *id {
            CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT
            | CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT => {
                // SAFETY: both members start with the event.
                on_event(Event::find(unsafe { value.launchCompletionEvent.event })?)?;
            }
            CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY => return Err(Error::InvalidValue),
            _ => apply_attribute(&mut shape, *id, value)?,
        }
    }
    Ok(shape)
}

/// An event that may fire while the kernel runs is recorded when it has finished.
pub unsafe fn with_config(
    config: &CUlaunchConfig,
    function: CUfunction,
    pointers: *mut *mut c_void,
    extra: *mut *mut c_void,
) -> Result {
    let stream = Stream::resolve(config.hStream)?;
    let mut events = Vec::new();
    let keep = |event| {
        events.push(event);
        Ok(())
    };
    // SAFETY: the configuration is as the program gave it.
    let shape = unsafe { configured(config, keep) }?;
    // SAFETY: the program gave us these as the parameters of `function`.
    let parameters = unsafe { Parameters::new(&pointers, &extra) }?;
    submit(function, shape, &parameters, &stream)?;
    events.into_iter().try_for_each(|event| event::record(event.into(), stream.clone().into()))
}
