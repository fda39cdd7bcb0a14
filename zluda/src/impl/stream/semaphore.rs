//! Semaphores that Vulkan or OpenGL exported as a file descriptor.
//!
//! HIP has none on Linux, so the host signals and waits on a stream's behalf. HIP runs all host
//! functions on one thread, which must not block. So a wait gets a thread of its own, and the stream
//! is held by a kernel until that thread writes the wait's ticket in pinned memory.

use std::sync::atomic::AtomicU64;

use super::memory_operation::Word;
use crate::r#impl::graph::work::Work;
use crate::r#impl::module::builtin;
use crate::os::{self, SyncObject};
use crate::prelude::*;

pub struct ExternalSemaphore {
    handle: Handle,
    pub context: Arc<Context>,
    object: Arc<SyncObject>,
    is_timeline: bool,
    /// A word for each of the last `TICKETS` waits.
    tickets: Arc<hip::Memory>,
    waits: AtomicU64,
}
object!(ExternalSemaphore, InvalidValue, CUexternalSemaphore);

const TICKETS: u64 = 512;

fn report_failure(error: std::io::Error) {
    host::log::error(format_args!("an external semaphore failed: {error}"));
}

impl ExternalSemaphore {
    fn point(&self, value: u64) -> u64 {
        if self.is_timeline { value } else { 0 }
    }

    fn signal(&self, value: u64, stream: &Stream) -> Result {
        let (object, point) = (self.object.clone(), self.point(value));
        stream.enqueue(|queue| {
            queue.call(move || object.signal(point).unwrap_or_else(report_failure))
        })
    }

    fn wait(&self, value: u64, stream: &Stream) -> Result {
        // Every timeline has reached 0, which the kernel would take for a binary wait.
        if self.is_timeline && value == 0 {
            return Ok(());
        }
        let (object, point, tickets) =
            (self.object.clone(), self.point(value), self.tickets.clone());
        let ticket = self.waits.fetch_add(1, Relaxed) + 1;
        let address = tickets.address + ticket % TICKETS * 8;
        let (start, started) = std::sync::mpsc::channel();
        let waiter = move || {
            if started.recv().is_ok() {
                let consume = |()| if point == 0 { object.reset() } else { Ok(()) };
                object.wait(point).and_then(consume).unwrap_or_else(report_failure);
                tickets.word(address).store(ticket, Release);
            }
        };
        std::thread::Builder::new().spawn(waiter).map_err(|_| Error::OperatingSystem)?;
        stream.enqueue(|queue| queue.call(move || _ = start.send(())))?;
        builtin::wait(stream, Word { address, value: ticket, wide: true }, CU_STREAM_WAIT_VALUE_EQ)
    }
}

/// Signals of, or waits for, some semaphores. The two have parameters of one layout.
pub struct Operations {
    pub waits: bool,
    /// As the program gave them.
    pub handles: Vec<Handle>,
    pub parameters: Vec<Plain<CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS>>,
    semaphores: Vec<Arc<ExternalSemaphore>>,
}

const _: () = assert!(
    size_of::<CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS>()
        == size_of::<CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS>()
);

impl Operations {
    pub fn work(
        waits: bool,
        handles: *const CUexternalSemaphore,
        parameters: *const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS,
        count: c_uint,
    ) -> Result<Work> {
        let (handles, parameters): (List<_>, List<_>) = (handles.field()?, parameters.field()?);
        let (handles, parameters) = (handles.get(count as usize)?, parameters.get(count as usize)?);
        // The only flags concern NvSci.
        ensure(parameters.iter().all(|given| given.flags == 0))?;
        let semaphores = handles.iter().map(|&raw| ExternalSemaphore::find(raw));
        Ok(Work::Semaphores(Arc::new(Self {
            waits,
            semaphores: semaphores.collect::<Result<_>>()?,
            handles: handles.iter().copied().map(Handle::of).collect(),
            parameters: parameters.iter().copied().map(Plain).collect(),
        })))
    }

    pub fn run(&self, stream: &Stream) -> Result {
        let operation =
            if self.waits { ExternalSemaphore::wait } else { ExternalSemaphore::signal };
        let mut pairs = self.semaphores.iter().zip(&self.parameters);
        pairs.try_for_each(|(semaphore, given)| {
            operation(semaphore, given.params.fence.value, stream)
        })
    }
}

pub fn import(
    out: Out<CUexternalSemaphore>,
    given: &CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC,
) -> Result {
    let context = context::current()?.owner().clone();
    ensure(given.flags == 0)?;
    let is_timeline = match given.type_ {
        CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD => false,
        CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD => true,
        other
            if (1..=CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_WIN32)
                .contains(&other) =>
        {
            return unsupported("external semaphores other than by file descriptor");
        }
        _ => return Err(Error::InvalidValue),
    };
    // SAFETY: the type says which member is set.
    let descriptor = unsafe { given.handle.fd };
    let object = Arc::new(SyncObject::import(descriptor)?);
    let tickets = Arc::new(hip::Memory::host(context.device.gpu, TICKETS as usize * 8)?);
    (0..TICKETS).for_each(|index| tickets.word(tickets.address + index * 8).store(0, Relaxed));
    os::close(descriptor);
    let waits = AtomicU64::new(0);
    let semaphore =
        |handle| ExternalSemaphore { handle, context, object, is_timeline, tickets, waits };
    out.set(ExternalSemaphore::table().insert(semaphore)?.raw())
}

pub fn destroy(semaphore: Arc<ExternalSemaphore>) -> Result {
    semaphore.unregister()?;
    semaphore.context.clone().retire(semaphore)
}

pub fn signal(
    semaphores: *const CUexternalSemaphore,
    parameters: *const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS,
    count: c_uint,
    stream: Arc<Stream>,
) -> Result {
    ensure(count > 0)?;
    stream.submit(Operations::work(false, semaphores, parameters, count)?)
}

pub fn wait(
    semaphores: *const CUexternalSemaphore,
    parameters: *const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS,
    count: c_uint,
    stream: Arc<Stream>,
) -> Result {
    ensure(count > 0)?;
    stream.submit(Operations::work(true, semaphores, parameters.cast(), count)?)
}
