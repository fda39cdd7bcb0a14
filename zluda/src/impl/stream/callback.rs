//! Host functions in a stream.

use std::sync::atomic::AtomicUsize;

use super::Stream;
use crate::r#impl::command::{Command, CommandQueue};
use crate::r#impl::context::{self, Context};
use crate::prelude::*;

static RUNNING: AtomicUsize = AtomicUsize::new(0);

/// Whether HIP's one thread for callbacks is busy with a function of the program's.
pub fn is_host_function_running() -> bool {
    RUNNING.load(Relaxed) > 0
}

/// Queues `task`, which is told whether a kernel has faulted.
fn enqueue(stream: &CommandQueue, task: impl FnOnce(Result) + Send + 'static) -> Result {
    // The context must not be freed on HIP's thread, and its end waits for this task anyway.
    let context = Arc::downgrade(&stream.context);
    stream.enqueue(|queue| {
        queue.call(move || {
            let status = context.upgrade().map_or(Ok(()), |context| context.collect());
            RUNNING.fetch_add(1, Relaxed);
            context::as_host_function(|| task(status));
            RUNNING.fetch_sub(1, Relaxed);
        })
    })
}

#[derive(Clone, Copy)]
pub struct HostCall {
    function: unsafe extern "C" fn(*mut c_void),
    data: AssertSend<*mut c_void>,
}

impl HostCall {
    /// # Safety
    /// It must be sound to call `function` with `data`, on any thread.
    pub unsafe fn new(function: CUhostFn, data: *mut c_void) -> Result<Self> {
        Ok(Self { function: function.ok_or(Error::InvalidValue)?, data: AssertSend::pointer(data) })
    }

    pub fn invoke(self) {
        // SAFETY: `new`'s promise.
        unsafe { (self.function)(*self.data) }
    }

    pub fn description(self) -> CUDA_HOST_NODE_PARAMS {
        CUDA_HOST_NODE_PARAMS { fn_: Some(self.function), userData: *self.data }
    }
}

impl Command for HostCall {
    fn kind(&self) -> CUgraphNodeType {
        CU_GRAPH_NODE_TYPE_HOST
    }

    fn context(&self) -> Option<&Arc<Context>> {
        None
    }

    fn label(&self) -> (&str, String) {
        ("HOST", format!("{:p}", self.function))
    }

    /// The function is skipped once a kernel has faulted.
    fn run(&self, stream: &CommandQueue) -> Result {
        let call = *self;
        enqueue(stream, move |status| {
            if status.is_ok() {
                call.invoke();
            }
        })
    }
}

pub unsafe fn launch_v1(stream: Arc<Stream>, function: CUhostFn, data: *mut c_void) -> Result {
    // SAFETY: the program gave us this function to call with this argument.
    stream.submit(unsafe { HostCall::new(function, data) }?)
}

/// `mode` says how the driver's thread should wait, which HIP chooses for us.
pub unsafe fn launch(
    stream: Arc<Stream>,
    function: CUhostFn,
    data: *mut c_void,
    mode: c_uint,
) -> Result {
    ensure(mode <= CU_HOST_TASK_SPINWAIT)?;
    // SAFETY: the arguments mean the same there.
    unsafe { launch_v1(stream, function, data) }
}

pub unsafe fn add(
    raw: CUstream,
    function: CUstreamCallback,
    data: *mut c_void,
    flags: c_uint,
) -> Result {
    let stream = Stream::resolve(raw)?;
    let function = function.ok_or(Error::InvalidValue)?;
    ensure(flags == 0)?;
    stream.forbid_capture()?;
    let (raw, data) = (AssertSend::pointer(raw), AssertSend::pointer(data));
    // SAFETY: the program gave us this function to call with these arguments.
    enqueue(&stream, move |status| unsafe { function(*raw, crate::error::code(status), *data) })
}
