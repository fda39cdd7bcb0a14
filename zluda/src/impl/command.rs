//! Work that a stream can run now, or that a graph can keep and run later.
//!
//! Each area defines its own kinds of work by implementing [`Command`]. Streams and graphs hold them
//! as [`Work`].

use std::any::Any;
use std::ops::Deref;

use crate::r#impl::context::Context;
use crate::r#impl::context::queue::{Queue, Side};
use crate::r#impl::context::service;
use crate::r#impl::observer;
use crate::prelude::*;

/// Where commands run: the part of a stream that knows nothing of capture.
#[derive(Clone)]
pub struct CommandQueue {
    pub context: Arc<Context>,
    pub queue: Arc<Queue>,
    pub scope: Scope,
    /// The stream that the program gave the work to.
    pub stream_id: u64,
    /// In a side queue, a profiler's number for the call that caused its work. Otherwise 0.
    pub cause: u32,
}

/// What kernels are told about the launch that they are part of. It is all zero in a stream.
#[derive(Clone, Copy, Default)]
pub struct Scope {
    /// The executable graph, if kernels may launch it.
    pub graph: Handle,
    /// The addresses through which they ask for launches of graphs, and of kernels.
    pub graph_sender: u64,
    pub kernel_sender: u64,
    /// The copies for its mirrored arrays are already queued around it.
    pub has_current_mirrors: bool,
}

impl Scope {
    pub fn graph_sender(&self) -> Result<u64> {
        match self.graph_sender {
            0 => unsupported("cudaGraphLaunch in a kernel that is not part of a graph"),
            sender => Ok(sender),
        }
    }
}

impl CommandQueue {
    /// Adds HIP commands. The caller has seen that the stream is not capturing.
    #[inline(always)]
    pub fn enqueue<T>(&self, commands: impl FnOnce(&hip::Stream) -> Result<T>) -> Result<T> {
        self.queue.submit(&self.context.queues, commands)
    }

    /// Waits for the work queued so far.
    pub fn finish(&self) -> Result {
        self.queue.follow_other_side(&self.context.queues)?;
        self.queue.synchronize()?;
        self.context.collect()
    }

    /// Waits for the work queued so far, as a service thread must.
    pub fn settle(&self) -> Result {
        service::wait_until(|| self.queue.is_idle())?;
        self.context.collect()
    }

    pub fn side(&self, side: Side) -> Result<Self> {
        let queue = self.queue.side(&self.context, side)?;
        Ok(Self { queue, cause: self.correlation(), ..self.clone() })
    }

    /// A profiler's number for the call whose work this is, though another thread may queue it.
    pub fn correlation(&self) -> u32 {
        match observer::tracing() {
            Some(observer) if self.cause == 0 => (observer.correlation)(),
            _ => self.cause,
        }
    }

    /// Runs `job` on a service thread when the stream gets here, and holds the stream until the job
    /// and whatever it has put in the queue that it is given have ended.
    pub fn defer(&self, job: impl FnOnce(&Self) -> Result + Send + 'static) -> Result {
        let side = self.side(Side::Service)?;
        let job = move |gate: &service::Gate| {
            service::wait_until(|| gate.is_reached())?;
            let result = side.context.collect().and_then(|()| job(&side));
            side.settle().and(result)
        };
        self.queue.add_gate(&self.context, || Ok(()), job)
    }

    /// For commands that HIP takes only by waiting for the stream. If it is busy, a service thread
    /// does the waiting.
    pub fn run_when_idle(&self, job: impl FnOnce(&Self) -> Result + Send + 'static) -> Result {
        self.queue.follow_other_side(&self.context.queues)?;
        if self.queue.is_idle()? { job(self) } else { self.defer(job) }
    }
}

/// One kind of work. It is checked when it is made, so that running it fails only if HIP does.
pub trait Command: Any + Send + Sync {
    /// The type of the graph node that holds it.
    fn kind(&self) -> CUgraphNodeType;

    /// The context that it must run in, if that matters.
    fn context(&self) -> Option<&Arc<Context>>;

    /// A title and a line of detail, for `cuGraphDebugDotPrint`.
    fn label(&self) -> (&str, String);

    fn run(&self, stream: &CommandQueue) -> Result;
}

/// A command of any kind. Clones share it.
#[derive(Clone)]
pub struct Work(Arc<dyn Command>);

impl Work {
    pub fn new(command: impl Command) -> Self {
        Self(Arc::new(command))
    }

    /// Fails if the command is of another kind, as a call on the wrong kind of node does.
    pub fn get<T: Command>(&self) -> Result<&T> {
        let command: &dyn Any = &*self.0;
        command.downcast_ref().ok_or(Error::InvalidValue)
    }

    pub fn is<T: Command>(&self) -> bool {
        self.get::<T>().is_ok()
    }
}

impl Deref for Work {
    type Target = dyn Command;

    fn deref(&self) -> &dyn Command {
        &*self.0
    }
}
