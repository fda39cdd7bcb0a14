//! Host functions in a stream.

use std::cell::Cell;

use crate::r#impl::graph::work::Work;
use crate::prelude::*;

thread_local! {
    static RUNNING: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is inside a host function. CUDA calls are refused there, since HIP would
/// deadlock.
pub fn is_running() -> bool {
    RUNNING.get()
}

/// Runs the program's code where it may not call CUDA.
pub fn guarded(code: impl FnOnce()) {
    let was_running = RUNNING.replace(true);
    code();
    RUNNING.set(was_running);
}

/// Queues `task`, which is told whether a kernel has faulted.
fn enqueue(stream: &Stream, task: impl FnOnce(Result) + Send + 'static) -> Result {
    // The context must not be freed on HIP's thread, and its end waits for this task anyway.
    let context = Arc::downgrade(&stream.context);
    stream.enqueue(|queue| {
        queue.call(move || {
            let status = context.upgrade().map_or(Ok(()), |context| context.collect());
            guarded(|| task(status));
        })
    })
}

#[derive(Clone, Copy)]
pub struct HostCall {
    pub function: unsafe extern "C" fn(*mut c_void),
    pub data: Plain<*mut c_void>,
}

impl HostCall {
    pub fn new(function: CUhostFn, data: *mut c_void) -> Result<Self> {
        Ok(Self { function: function.ok_or(Error::InvalidValue)?, data: Plain(data) })
    }

    pub fn invoke(self) {
        // SAFETY: the program gave us this function to call with this argument.
        unsafe { (self.function)(*self.data) }
    }

    /// The function is skipped once a kernel has faulted.
    pub fn run(self, stream: &Stream) -> Result {
        enqueue(stream, move |status| {
            if status.is_ok() {
                self.invoke();
            }
        })
    }
}

pub fn launch_v1(stream: Arc<Stream>, function: CUhostFn, data: *mut c_void) -> Result {
    stream.submit(Work::Host(HostCall::new(function, data)?))
}

/// `mode` says how the driver's thread should wait, which HIP chooses for us.
pub fn launch(stream: Arc<Stream>, function: CUhostFn, data: *mut c_void, mode: c_uint) -> Result {
    ensure(mode <= CU_HOST_TASK_SPINWAIT)?;
    launch_v1(stream, function, data)
}

pub fn add(raw: CUstream, function: CUstreamCallback, data: *mut c_void, flags: c_uint) -> Result {
    let stream = Stream::resolve(raw)?;
    let function = function.ok_or(Error::InvalidValue)?;
    ensure(flags == 0)?;
    stream.forbid_capture()?;
    let (raw, data) = (Plain(raw), Plain(data));
    // SAFETY: the program gave us this function to call with these arguments.
    enqueue(&stream, move |status| unsafe { function(*raw, crate::error::code(status), *data) })
}
