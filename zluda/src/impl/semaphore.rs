//! Semaphores and fences that a graphics API exported.
//!
//! Quirk: HIP has none on Linux, so the host signals and waits on a stream's behalf. HIP runs all host
//! functions on one thread, which must not block. So a wait is a service thread's job.

use std::sync::atomic::AtomicUsize;

use crate::abi::array_field;
use crate::r#impl::command::{Command, CommandQueue};
use crate::r#impl::context::{self, Context, Registration, Resource};
use crate::r#impl::stream::Stream;
use crate::os::{self, SyncObject};
use crate::prelude::*;

pub struct ExternalSemaphore {
    handle: Handle,
    context: Registration,
    source: Source,
}
object!(ExternalSemaphore, InvalidValue, CUexternalSemaphore);

impl Resource for ExternalSemaphore {}

enum Source {
    Linux(Arc<Descriptor>),
    Windows(hip::Semaphore),
}

struct Descriptor {
    object: SyncObject,
    is_timeline: bool,
    /// Our own waits that have not yet ended.
    waits: AtomicUsize,
}

fn report_failure(error: std::io::Error) {
    host::log::error(format_args!("an external semaphore failed: {error}"));
}

impl Descriptor {
    fn point(&self, value: u64) -> u64 {
        if self.is_timeline { value } else { 0 }
    }

    fn signal(self: Arc<Self>, value: u64, stream: &CommandQueue) -> Result {
        // Mesa's wait can leave a binary semaphore signalled, and its next would take that for this signal.
        if !self.is_timeline && self.waits.load(Acquire) == 0 {
            self.object.reset().unwrap_or_else(report_failure);
        }
        let signal = move || self.object.signal(self.point(value)).unwrap_or_else(report_failure);
        stream.enqueue(|queue| queue.call(signal))
    }

    fn wait(self: Arc<Self>, value: u64, stream: &CommandQueue) -> Result {
        // Every timeline has reached 0, which the kernel would take for a binary wait.
        if self.is_timeline && value == 0 {
            return Ok(());
        }
        // Taking the signal now keeps it from a later wait of Vulkan's, which is for a signal of ours.
        if !self.is_timeline
            && self.waits.load(Acquire) == 0
            && let Ok(taken) = self.object.take()
        {
            return stream.defer(move |_| {
                taken.wait(0).unwrap_or_else(report_failure);
                Ok(())
            });
        }
        self.waits.fetch_add(1, Relaxed);
        stream.defer(move |_| {
            let consume = |()| if self.is_timeline { Ok(()) } else { self.object.reset() };
            self.object.wait(self.point(value)).and_then(consume).unwrap_or_else(report_failure);
            self.waits.fetch_sub(1, Release);
            Ok(())
        })
    }
}

impl Source {
    fn import(context: &Context, given: &CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC) -> Result<Self> {
        // SAFETY: the union holds only plain data.
        let (descriptor, handle) = unsafe { (given.handle.fd, given.handle.win32.handle) };
        let of_descriptor = |is_timeline| {
            let (object, waits) = (SyncObject::import(descriptor)?, AtomicUsize::new(0));
            os::close(descriptor);
            Ok(Self::Linux(Arc::new(Descriptor { object, is_timeline, waits })))
        };
        let of_handle = |kind| match hip::Semaphore::import(context.device.gpu, kind, handle) {
            Ok(semaphore) => Ok(Self::Windows(semaphore)),
            Err(_) => unsupported(format_args!("this semaphore of type {kind}, which HIP refuses")),
        };
        match given.type_ {
            CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD => of_descriptor(false),
            CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD => of_descriptor(true),
            0 => Err(Error::InvalidValue),
            kind if kind > CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_WIN32 => {
                Err(Error::InvalidValue)
            }
            CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_NVSCISYNC
                ..=CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_D3D11_KEYED_MUTEX_KMT => {
                unsupported("keyed mutexes and NvSci's semaphores")
            }
            _ if cfg!(unix) => unsupported("external semaphores other than by file descriptor"),
            _ if handle.is_null() => unsupported("importing a semaphore by its name"),
            // The two versions of Direct3D share their fences.
            CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_D3D11_FENCE => {
                of_handle(CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_D3D12_FENCE)
            }
            kind => of_handle(kind),
        }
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
        self.semaphores.iter().zip(&self.parameters).try_for_each(|(semaphore, given)| {
            let value = given.params.fence.value;
            match (&semaphore.source, self.waits) {
                (Source::Linux(it), true) => it.clone().wait(value, stream),
                (Source::Linux(it), false) => it.clone().signal(value, stream),
                (Source::Windows(it), true) => stream.enqueue(|queue| it.wait(value, queue)),
                (Source::Windows(it), false) => stream.enqueue(|queue| it.signal(value, queue)),
            }
        })
    }
}

pub fn import(
    out: Out<CUexternalSemaphore>,
    given: &CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC,
) -> Result {
    let context = context::current()?.owner().clone();
    ensure(given.flags == 0)?;
    let source = Source::import(&context, given)?;
    let semaphore = |handle| ExternalSemaphore {
        handle,
        context: context.register::<ExternalSemaphore>(handle),
        source,
    };
    out.set(ExternalSemaphore::table().insert(semaphore)?.raw())
}

pub fn destroy(semaphore: Arc<ExternalSemaphore>) -> Result {
    // HIP's commands do not keep theirs alive.
    if let Source::Windows(_) = semaphore.source {
        semaphore.context.drain()?;
    }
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
