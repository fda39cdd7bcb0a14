//! The table through which our libraries (libs/) put ROCm's libraries to work in a program's stream.
//!
//! A library hands over a task that queues HIP commands. A capture keeps the task, which then runs
//! at each launch of the graph. CUDA has no such kind of node, so it is reported as an empty one.

use cuda_base::private::{LibraryTable, ReleaseTask, RunTask, TargetId};
use cuda_base::profiler;

use crate::abi::boundary;
use crate::r#impl::activity;
use crate::r#impl::command::{Command, CommandQueue};
use crate::r#impl::context::{self, Context};
use crate::r#impl::driver;
use crate::r#impl::stream::Stream;
use crate::prelude::*;

pub static TABLE: LibraryTable =
    LibraryTable { size: size_of::<LibraryTable>(), enqueue, select, has_matrix_unit };

/// A library's task, and the data that it owns.
struct Task {
    run: RunTask,
    release: ReleaseTask,
    data: AssertSend<*mut c_void>,
}

impl Drop for Task {
    fn drop(&mut self) {
        // SAFETY: the library gave us this function to call once, after the data's last use.
        unsafe { (self.release)(*self.data) };
    }
}

struct LibraryCall {
    task: Task,
    context: Arc<Context>,
}

impl Command for LibraryCall {
    fn kind(&self) -> CUgraphNodeType {
        CU_GRAPH_NODE_TYPE_EMPTY
    }

    fn context(&self) -> Option<&Arc<Context>> {
        Some(&self.context)
    }

    fn label(&self) -> (&str, String) {
        ("LIBRARY", String::new())
    }

    fn run(&self, stream: &CommandQueue) -> Result {
        let run = |queue: &hip::Stream| {
            // SAFETY: the library gave us this function to call with its data, on any thread.
            let status = unsafe { (self.task.run)(*self.task.data, queue.selected()?.cast()) };
            require(status == CUDA_SUCCESS, Error::LaunchFailed)
        };
        // We do not see the kernels that ROCm's library launches, so a profiler gets them as one.
        let whole = profiler::Kernel {
            name: c"ROCm library call".as_ptr(),
            grid: [1; 3],
            block: [1; 3],
            registers: 0,
            static_shared_bytes: 0,
            dynamic_shared_bytes: 0,
            local_bytes: 0,
            is_cooperative: false,
        };
        activity::timed(stream, || Some(profiler::Work::Kernel(whole)), || stream.enqueue(run))
    }
}

unsafe extern "C" fn enqueue(
    stream: CUstream,
    run: RunTask,
    release: ReleaseTask,
    data: *mut c_void,
) -> CUresult {
    let task = Task { run, release, data: AssertSend::pointer(data) };
    // A profiler ties work to the program's operation through the call that launched it.
    activity::observed(c"cuLaunchKernel", || {
        boundary("a library's work", || {
            driver::get()?;
            let stream = Stream::resolve(stream)?;
            stream.submit(LibraryCall { task, context: stream.context.clone() })
        })
    })
}

unsafe extern "C" fn select(out: *mut TargetId) -> CUresult {
    boundary("a library's question", || {
        driver::get()?;
        // SAFETY: `out` is an argument of this call.
        let out: Out<TargetId> = unsafe { argument(&out) }?;
        let device = context::current()?.device;
        device.gpu.select()?;
        out.set(std::array::from_fn(|index| device.properties.gcnArchName[index]))
    })
}

unsafe extern "C" fn has_matrix_unit(out: *mut bool) -> CUresult {
    boundary("a library's question", || {
        driver::get()?;
        // SAFETY: `out` is an argument of this call.
        let out: Out<bool> = unsafe { argument(&out) }?;
        out.set(context::current()?.device.target.has_matrix_unit())
    })
}
