//! The table through which our libraries (libs/) put ROCm's libraries to work in a program's stream.
//!
//! A library hands over a task that queues HIP commands. A capture keeps the task, which then runs
//! at each launch of the graph. CUDA has no such kind of node, so it is reported as an empty one.

use hip_runtime_sys::hipStream_t;

use super::graph::work::Work;
use crate::exports::boundary;
use crate::prelude::*;

type Run = unsafe extern "C" fn(*mut c_void, hipStream_t) -> CUresult;
type Release = unsafe extern "C" fn(*mut c_void);

/// Its size comes first, and slots are only added at its end.
pub static TABLE: [Plain<*const c_void>; 3] = [
    Plain(std::ptr::without_provenance(size_of::<[usize; 3]>())),
    Plain(enqueue as *const c_void),
    Plain(select as *const c_void),
];

pub struct Task {
    run: Run,
    release: Release,
    data: Plain<*mut c_void>,
}

impl Task {
    pub fn run(&self, stream: &Stream) -> Result {
        stream.enqueue(|queue| {
            // SAFETY: the library gave us this function to call with its data, on any thread.
            let status = unsafe { (self.run)(*self.data, queue.selected()?) };
            require(status == CUDA_SUCCESS, Error::LaunchFailed)
        })
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        // SAFETY: as in `run`, and this is the last use of the data.
        unsafe { (self.release)(*self.data) };
    }
}

/// Takes `data` over, whatever the result.
extern "C" fn enqueue(stream: CUstream, run: Run, release: Release, data: *mut c_void) -> CUresult {
    let task = Arc::new(Task { run, release, data: Plain(data) });
    boundary("a library's work", || {
        super::driver::get()?;
        let stream = Stream::resolve(stream)?;
        stream.submit(Work::Native(task, stream.context.clone()))
    })
}

/// Makes the current device HIP's current one, and gives its target ID.
extern "C" fn select(out: *mut c_char) -> CUresult {
    boundary("a library's question", || {
        super::driver::get()?;
        let device = context::current()?.device;
        device.gpu.select()?;
        OutList::fill(&out.field()?, 64, device.properties.gcnArchName)
    })
}
