//! Work that a stream can run now, or that a graph can keep and run later.
//!
//! Each area defines its own kinds of work by implementing [`Command`]. Streams and graphs hold them
//! as [`Work`].

use std::any::Any;
use std::ops::Deref;

use crate::r#impl::context::Context;
use crate::r#impl::context::queue::Queue;
use crate::prelude::*;

/// Where commands run: the part of a stream that knows nothing of capture.
pub struct CommandQueue {
    pub context: Arc<Context>,
    pub queue: Arc<Queue>,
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

    /// Whether one is a clone of the other.
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Deref for Work {
    type Target = dyn Command;

    fn deref(&self) -> &dyn Command {
        &*self.0
    }
}
