//! Launching kernels. An ordinary launch allocates nothing and takes no lock, or only its
//! `CUkernel`'s.

pub mod legacy;
pub mod multi_device;

use jit::Variant;
use ptx::interface::Hidden;

use super::device::attribute::{MAX_BLOCK, MAX_GRID, MAX_THREADS};
use super::event::{self, Event};
use super::graph::work::{KernelNode, Work};
use super::module::function::{Code, Function};
use super::stream::attribute::{check_hint, words};
use crate::prelude::*;

#[derive(Clone, Copy, PartialEq)]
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
    fn slice(&self) -> u32 {
        let ([blocks, ..], [threads, ..]) = (self.grid, self.block);
        // The test spares most launches a division.
        let fits = u64::from(blocks) * u64::from(threads) <= hip::MAX_WORK_ITEMS.into();
        if fits { blocks } else { hip::MAX_WORK_ITEMS / threads }
    }

    /// Checks the shape against the device and the kernel, and returns the code that suits it.
    #[inline(always)]
    pub fn check<'a>(&self, function: &'a Function, context: &Context) -> Result<&'a Code> {
        let threads = self.threads()?;
        ensure(fits(self.grid, MAX_GRID) && threads <= function.declared_max_threads)?;
        ensure(
            function.interface().required_threads.is_none_or(|required| required == self.block),
        )?;
        let code = function.variant(Variant { sliced_grid: self.grid[0] > self.slice() })?;
        ensure(self.shared_bytes <= function.max_dynamic_shared_bytes(code))?;
        require(threads <= code.usage.max_threads, Error::LaunchOutOfResources)?;
        if self.cooperative {
            let room = function.resident_blocks(threads, self.shared_bytes as usize)?
                * context.multiprocessors();
            let blocks = self.grid.into_iter().fold(1, u32::saturating_mul);
            require(blocks <= room, Error::CooperativeTooLarge)?;
        }
        Ok(code)
    }
}

/// A kernel's parameters, as the program passed them.
pub enum Parameters<'a> {
    /// A pointer to each.
    Pointers(List<*mut c_void>),
    Block(&'a [u8]),
}

impl Parameters<'_> {
    #[inline(always)]
    pub fn new(pointers: *mut *mut c_void, extra: *mut *mut c_void) -> Result<Self> {
        if extra.is_null() {
            return pointers.field().map(Self::Pointers);
        }
        ensure(pointers.is_null())?;
        let (mut start, mut size) = (std::ptr::null_mut::<u8>(), 0);
        let element = |index| extra.wrapping_add(index).field::<&*mut c_void>().copied();
        for index in (0..).step_by(2) {
            match element(index)?.addr() as c_uint {
                CU_LAUNCH_PARAM_END_AS_INT => break,
                CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT => start = element(index + 1)?.cast(),
                CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT => {
                    size = element(index + 1)?.field::<Untyped>()?.get()
                }
                _ => return Err(Error::InvalidValue),
            }
        }
        Ok(Self::Block(start.field::<List<u8>>()?.into_slice(size)?))
    }

    /// Lays the parameters out in `block`, which has room for them.
    #[inline(always)]
    pub fn gather(&self, function: &Function, block: &mut [u8]) -> Result {
        let (kernel, size) = (function.interface(), function.parameter_bytes);
        match self {
            Self::Block(given) => {
                require(given.len() <= size, Error::LaunchOutOfResources)?;
                ensure(size == 0 || !given.is_empty())?;
                block[..given.len()].copy_from_slice(given);
            }
            Self::Pointers(pointers) => {
                for (parameter, pointer) in
                    kernel.parameters.iter().zip(pointers.get(kernel.parameters.len())?)
                {
                    let value = pointer.cast::<u8>().field::<List<_>>()?;
                    let place = &mut block[parameter.offset as usize..][..parameter.size as usize];
                    // Copies of a known size need no call.
                    match place.len() {
                        4 => place.copy_from_slice(value.get(4)?),
                        8 => place.copy_from_slice(value.get(8)?),
                        size => place.copy_from_slice(value.get(size)?),
                    }
                }
            }
        }
        Ok(())
    }
}

/// What a device's cooperative launches share. They are ordinary dispatches that fit on the GPU
/// whole, run one at a time so that two cannot each hold half of it.
pub struct Cooperation {
    /// Where the grid's barrier counts.
    workspace: hip::Memory,
    previous: hip::Event,
}

/// Queues a kernel in a stream that is not capturing.
#[inline(always)]
pub fn dispatch(
    function: &Function,
    shape: Shape,
    parameters: &Parameters,
    stream: &Stream,
) -> Result {
    /// Zeroing more than most kernels need would show in a launch's time.
    const USUAL: usize = 256;
    /// Room for the 4 KiB that was long CUDA's limit, and for hidden arguments.
    const INLINE: usize = 4096 + 256;
    let code = shape.check(function, &stream.context)?;
    let hidden_start = function.parameter_bytes.next_multiple_of(8);
    let size = hidden_start + 8 * code.abi.hidden.len();
    let (mut usual, mut inline, mut large);
    let arguments = if size <= USUAL {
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

    let mut run = |queue: &hip::Stream, workspace: u64| {
        let [width, height, depth] = shape.grid;
        let mut first = 0;
        while first < width {
            for (slot, hidden) in
                arguments[hidden_start..].chunks_exact_mut(8).zip(&code.abi.hidden)
            {
                let value = match *hidden {
                    Hidden::GridSlice => u64::from(width) << 32 | u64::from(first),
                    Hidden::GridWorkspace => workspace,
                    Hidden::DynamicSharedBytes => shape.shared_bytes.into(),
                    Hidden::Reference(id) => function.module.reference_object(id)?,
                };
                slot.copy_from_slice(&value.to_le_bytes());
            }
            let grid = [shape.slice().min(width - first), height, depth];
            queue.dispatch(&code.kernel, grid, shape.block, shape.shared_bytes, arguments)?;
            first += grid[0];
        }
        Ok(())
    };
    if !shape.cooperative {
        return stream.enqueue(|queue| run(queue, 0));
    }
    let gpu = function.device().gpu;
    let mut cooperation = function.device().cooperation.lock();
    let Cooperation { workspace, previous } = match &mut *cooperation {
        Some(cooperation) => cooperation,
        none => none.insert(Cooperation {
            workspace: hip::Memory::device(gpu, 64)?,
            previous: hip::Event::marker(gpu)?,
        }),
    };
    stream.enqueue(|queue| {
        queue.wait(previous)?;
        queue.fill(workspace.address, 0, 1, workspace.size)?;
        run(queue, workspace.address)?;
        queue.record(previous)
    })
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
        return stream.capture(Work::Kernel(KernelNode::new(function.clone(), shape, parameters)?));
    }
    dispatch(&function, shape, parameters, stream)
}

#[allow(clippy::too_many_arguments)]
#[inline(always)]
pub fn kernel(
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
    submit(function, shape, &Parameters::new(pointers, extra)?, &stream)
}

#[allow(clippy::too_many_arguments)]
pub fn cooperative(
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
    submit(function, shape, &Parameters::Pointers(pointers), &stream)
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
pub fn configured(
    config: &CUlaunchConfig,
    mut on_event: impl FnMut(Arc<Event>) -> Result,
) -> Result<Shape> {
    let mut shape = Shape::of_config(config);
    for CUlaunchAttribute { id, value, .. } in
        config.attrs.field::<List<_>>()?.get(config.numAttrs as usize)?
    {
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
pub fn with_config(
    config: &CUlaunchConfig,
    function: CUfunction,
    pointers: *mut *mut c_void,
    extra: *mut *mut c_void,
) -> Result {
    let stream = Stream::resolve(config.hStream)?;
    let mut events = Vec::new();
    let shape = configured(config, |event| {
        events.push(event);
        Ok(())
    })?;
    submit(function, shape, &Parameters::new(pointers, extra)?, &stream)?;
    events.into_iter().try_for_each(|event| event::record(event.into(), stream.clone().into()))
}
