//! Dynamic parallelism: the requests of kernels that launch kernels.

use ptx::interface::{Hidden, KernelId};
use rustc_hash::FxHashMap;

use super::family::{Author, Family, Member, TaskId, Tasks};
use super::mailbox::{Letter, Mailbox};
use super::{Parameters, Shape, dispatch};
use crate::r#impl::command::CommandQueue;
use crate::r#impl::device::Device;
use crate::r#impl::module::Module;
use crate::r#impl::module::function::Function;
use crate::prelude::*;

/// The kinds of letter, as `launch.ptx` numbers them. The first three have no answer.
mod kind {
    pub const LAUNCH: u32 = 1;
    pub const RECORD_EVENT: u32 = 2;
    pub const WAIT_FOR_EVENT: u32 = 3;
    pub const KERNEL_LIMITS: u32 = 4;
    pub const ERROR_MEMORY: u32 = 5;
    pub const DEVICE: u32 = 6;
    pub const DEVICE_COUNT: u32 = 7;
    pub const DEVICE_ATTRIBUTE: u32 = 8;
    pub const LIMIT: u32 = 9;
    pub const CACHE_PREFERENCE: u32 = 10;
    pub const BANK_SIZE: u32 = 11;
    pub const FUNCTION_ATTRIBUTE: u32 = 12;
    pub const OCCUPANCY: u32 = 13;
}

/// The number that libcudadevrt turns into this error. `launch.ptx` also returns 7 for a bad
/// configuration, and 12 for too many pending launches.
fn status_of(error: Error) -> u32 {
    match error {
        Error::InvalidDevice => 3,
        Error::OutOfMemory => 4,
        Error::UnsupportedLimit => 13,
        _ => 1,
    }
}

/// The streams that a kernel need not create. 0 and 1 are its block's.
const PER_THREAD: u64 = 2;
const TAIL: u64 = 3;
const FIRE_AND_FORGET: u64 = 4;

/// The bytes before a parameter buffer.
const CONFIGURATION_BYTES: usize = 64;

/// The step between functions' addresses.
const ADDRESS_STEP: u64 = 16;

struct Grid {
    function: Arc<Function>,
    shape: Shape,
    parameters: Vec<u8>,
}

/// For each of a grid's streams and events, the tasks that must end before it is reached.
#[derive(Default)]
struct Order {
    /// By handle, block and thread. Those that do not tell streams apart are 0.
    streams: FxHashMap<(u64, u32, u32), Vec<TaskId>>,
    events: FxHashMap<u64, Vec<TaskId>>,
}

impl Order {
    fn stream(&mut self, handle: u64, letter: &Letter) -> &mut Vec<TaskId> {
        let key = match handle {
            ..PER_THREAD => (0, letter.block, 0),
            PER_THREAD => (handle, letter.block, letter.thread),
            _ => (handle, 0, 0),
        };
        self.streams.entry(key).or_default()
    }
}

fn kernel_at(module: &Arc<Module>, address: u64) -> Result<Arc<Function>> {
    let kernels = &module.program.interface().kernels;
    let index = kernels.binary_search_by_key(&address, |kernel| kernel.address);
    module.function(KernelId(index.map_err(|_| Error::InvalidValue)? as u32))
}

impl Grid {
    fn read(module: &Arc<Module>, mailbox: &Mailbox, buffer: u64) -> Result<Self> {
        let read = |address, size| mailbox.read_buffer(address, size).ok_or(Error::LaunchFailed);
        let bytes = read(buffer.wrapping_sub(CONFIGURATION_BYTES as u64), CONFIGURATION_BYTES)?;
        let (words, _) = bytes.as_chunks();
        let [x, y, z, shared_bytes, width, height, depth, _, address] =
            std::array::from_fn(|index| u32::from_le_bytes(words[index]));
        let shape = Shape {
            grid: [x, y, z],
            block: [width, height, depth],
            shared_bytes,
            cooperative: false,
        };
        let function = kernel_at(module, address.into())?;
        Ok(Self { parameters: read(buffer, function.parameter_bytes)?, function, shape })
    }
}

fn answer(author: &mut Author<Grid>, letter: &Letter, mailbox: &Mailbox) -> Result<u64> {
    let module = &author.member.function.module;
    let (context, [a, b, c]) = (&module.context, letter.operands);
    Ok(match letter.kind {
        kind::KERNEL_LIMITS => {
            let kernel = kernel_at(module, a)?;
            let limits = u64::from(kernel.max_dynamic_shared_bytes(kernel.code()?)) << 32
                | u64::from(kernel.max_threads()?) << 16
                | kernel.parameter_bytes as u64;
            mailbox.set_kernel_limits((a / ADDRESS_STEP) as usize, limits);
            limits
        }
        kind::ERROR_MEMORY => {
            let Shape { grid, block, .. } = author.member.shape;
            let sizes = grid.into_iter().chain(block).map(|size| size as usize);
            author.sender.errors(context.device.gpu, sizes.fold(1, usize::saturating_mul))?
        }
        kind::DEVICE => context.device.ordinal as u64,
        kind::DEVICE_COUNT => Device::all()?.len() as u64,
        kind::DEVICE_ATTRIBUTE => Device::get(b as c_int)?.attribute(a as _)? as u64,
        kind::LIMIT => context.limit(a as _)? as u64,
        kind::CACHE_PREFERENCE => context.settings.lock().cache.into(),
        kind::BANK_SIZE => CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE.into(),
        kind::FUNCTION_ATTRIBUTE => kernel_at(module, a)?.attribute(b as _)? as u64,
        kind::OCCUPANCY => {
            ensure(b as c_int > 0)?;
            kernel_at(module, a)?.resident_blocks(b as u32, c as usize)?.into()
        }
        _ => return Err(Error::InvalidValue),
    })
}

impl Member for Grid {
    type State = Order;

    fn is_leaf(&self) -> bool {
        !self.function.code().is_ok_and(|code| code.abi.hidden.contains(&Hidden::KernelSender))
    }

    fn start(&self, stream: &CommandQueue, sender: u64) -> Result {
        let mut stream = stream.clone();
        stream.scope.kernel_sender = sender;
        let started =
            dispatch(&self.function, self.shape, &Parameters::block(&self.parameters), &stream);
        started.inspect_err(|&error| {
            let name = &self.function.interface().name;
            host::log::error(format_args!(
                "a kernel's launch of {name} failed with error {}",
                error as u32
            ));
        })
    }

    fn receive(
        author: &mut Author<Self>,
        letter: &Letter,
        tasks: &mut Tasks<Self>,
        mailbox: &Mailbox,
    ) -> Result {
        let (order, [subject, stream, _]) = (&mut author.state, letter.operands);
        match letter.kind {
            kind::LAUNCH => {
                let child = Self::read(&author.member.function.module, mailbox, subject)?;
                match stream {
                    TAIL => author.tails.push(child),
                    FIRE_AND_FORGET => _ = tasks.add(child, Some(author.task), &[]),
                    _ => {
                        let last = order.stream(stream, letter);
                        *last = vec![tasks.add(child, Some(author.task), last)];
                    }
                }
            }
            kind::RECORD_EVENT => {
                let last = order.stream(stream, letter).clone();
                order.events.insert(subject, last);
            }
            kind::WAIT_FOR_EVENT => {
                let awaited = order.events.get(&subject).cloned().unwrap_or_default();
                let last = order.stream(stream, letter);
                last.extend(awaited);
                last.retain(|&task| !tasks.has_ended(task));
                last.sort();
                last.dedup();
            }
            _ => match answer(author, letter, mailbox) {
                Ok(value) => mailbox.answer(letter, 0, value),
                Err(error) => mailbox.answer(letter, status_of(error), 0),
            },
        }
        Ok(())
    }
}

/// Queues the host's launch of a kernel that may launch others.
#[cold]
pub fn launch(
    function: &Function,
    shape: Shape,
    parameters: &Parameters,
    stream: &CommandQueue,
) -> Result {
    let module = &function.module;
    let last = module.program.interface().kernels.last().map_or(0, |kernel| kernel.address);
    let tail_limit = module.context.limit(CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT)?;
    let mailbox = Mailbox::new(&stream.context, (last / ADDRESS_STEP) as usize + 1, tail_limit)?;
    let root = Grid { function: Function::get(function.handle())?, shape, parameters: Vec::new() };
    Family::launch(root, mailbox, stream, |sender| {
        let mut stream = stream.clone();
        stream.scope.kernel_sender = sender;
        dispatch(function, shape, parameters, &stream)
    })
}
