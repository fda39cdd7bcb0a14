//! Semaphores that Vulkan or OpenGL exported as a file descriptor.
//!
//! Quirk: HIP has none on Linux, so the host signals and waits on a stream's behalf. HIP runs all host
//! functions on one thread, which must not block. So a wait is a service thread's job.

use crate::abi::array_field;
use crate::r#impl::command::{Command, CommandQueue};
use crate::r#impl::context::{self, Context, Registration, Resource};
use crate::r#impl::stream::Stream;
use crate::os::{self, SyncObject};
use crate::prelude::*;

pub struct ExternalSemaphore {
    handle: Handle,
    _registration: Registration,
    object: Arc<SyncObject>,
    is_timeline: bool,
}
object!(ExternalSemaphore, InvalidValue, CUexternalSemaphore);

impl Resource for ExternalSemaphore {}

fn report_failure(error: std::io::Error) {
    host::log::error(format_args!("an external semaphore failed: {error}"));
}

impl ExternalSemaphore {
    fn point(&self, value: u64) -> u64 {
        if self.is_timeline { value } else { 0 }
    }

    fn signal(&self, value: u64, stream: &CommandQueue) -> Result {
        let (object, point) = (self.object.clone(), self.point(value));
        stream.enqueue(|queue| {
            queue.call(move || object.signal(point).unwrap_or_else(report_failure))
        })
    }

    fn wait(&self, value: u64, stream: &CommandQueue) -> Result {
        // Every timeline has reached 0, which the kernel would take for a binary wait.
        if self.is_timeline && value == 0 {
            return Ok(());
        }
        let (object, point) = (self.object.clone(), self.point(value));
        stream.defer(move |_| {
            let consume = |()| if point == 0 { object.reset() } else { Ok(()) };
            object.wait(point).and_then(consume).unwrap_or_else(report_failure);
            Ok(())
        })
    }
}

/// Signals of, or waits for, some semaphores. The two have parameters of one layout.
pub struct Operations {
    pub waits: bool,
    /// As the program gave them.
    pub handles: Vec<Handle>,
    pub parameters: Vec<AssertSend<CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS>>,
    semaphores: Vec<Arc<ExternalSemaphore>>,
}

const _: () = assert!(
    size_of::<CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS>()
        == size_of::<CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS>()
);

impl Operations {
    /// # Safety
    /// Both arrays must have `count` elements.
    pub unsafe fn new(
        waits: bool,
        handles: *const CUexternalSemaphore,
        parameters: *const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS,
        count: c_uint,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        let (handles, parameters) = unsafe {
            (array_field(&handles, count as usize)?, array_field(&parameters, count as usize)?)
        };
        // The only flags concern NvSci.
        ensure(parameters.iter().all(|given| given.flags == 0))?;
        let semaphores = handles.iter().map(|&raw| ExternalSemaphore::find(raw));
        Ok(Self {
            waits,
            semaphores: semaphores.collect::<Result<_>>()?,
            handles: handles.iter().copied().map(Handle::of).collect(),
            parameters: parameters.iter().copied().map(assert_send).collect(),
        })
    }
}

impl Command for Operations {
    fn kind(&self) -> CUgraphNodeType {
        if self.waits {
            CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT
        } else {
            CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL
        }
    }

    fn context(&self) -> Option<&Arc<Context>> {
        None
    }

    fn label(&self) -> (&str, String) {
        let title = if self.waits { "EXT_SEMAS_WAIT" } else { "EXT_SEMAS_SIGNAL" };
        (title, format!("{} semaphores", self.handles.len()))
    }

    fn run(&self, stream: &CommandQueue) -> Result {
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
    os::close(descriptor);
    let semaphore = |handle| ExternalSemaphore {
        handle,
        _registration: context.register::<ExternalSemaphore>(handle),
        object,
        is_timeline,
    };
    out.set(ExternalSemaphore::table().insert(semaphore)?.raw())
}

pub fn destroy(semaphore: Arc<ExternalSemaphore>) -> Result {
    semaphore.unregister()
}

pub unsafe fn signal(
    semaphores: *const CUexternalSemaphore,
    parameters: *const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS,
    count: c_uint,
    stream: Arc<Stream>,
) -> Result {
    ensure(count > 0)?;
    // SAFETY: `count` is the length of both arrays.
    stream.submit(unsafe { Operations::new(false, semaphores, parameters, count) }?)
}

pub unsafe fn wait(
    semaphores: *const CUexternalSemaphore,
    parameters: *const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS,
    count: c_uint,
    stream: Arc<Stream>,
) -> Result {
    ensure(count > 0)?;
    // SAFETY: `count` is the length of both arrays.
    stream.submit(unsafe { Operations::new(true, semaphores, parameters.cast(), count) }?)
}
