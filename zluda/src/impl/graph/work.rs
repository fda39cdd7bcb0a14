//! What a node does.

use super::Graph;
use super::conditional::Conditional;
use super::memory::Block;
use crate::r#impl::event::Event;
use crate::r#impl::launch::{self, Parameters, Shape};
use crate::r#impl::memory::copy::CopyNode;
use crate::r#impl::memory::fill::Fill;
use crate::r#impl::module::function::Function;
use crate::r#impl::native::Task;
use crate::r#impl::stream::attribute::Attributes;
use crate::r#impl::stream::callback::HostCall;
use crate::r#impl::stream::memory_operation::Batch;
use crate::r#impl::stream::semaphore::Operations;
use crate::prelude::*;

/// Checked when it is made, so that running it fails only if HIP does.
#[derive(Clone)]
pub enum Work {
    Empty,
    Kernel(KernelNode),
    Copy(Arc<CopyNode>),
    Fill(Fill, Arc<Context>),
    Host(HostCall),
    /// A call to one of ROCm's libraries.
    Native(Arc<Task>, Arc<Context>),
    Child(Arc<Graph>),
    Record(Arc<Event>),
    Wait(Arc<Event>),
    Allocate(Arc<Block>),
    Free(Arc<Block>),
    MemoryOperations(Arc<Batch>),
    Semaphores(Arc<Operations>),
    Conditional(Arc<Conditional>),
}

#[derive(Clone)]
pub struct KernelNode {
    pub function: Arc<Function>,
    pub shape: Shape,
    pub parameters: Vec<u8>,
    pub attributes: Attributes,
}

impl KernelNode {
    pub fn new(function: Arc<Function>, shape: Shape, given: &Parameters) -> Result<Self> {
        shape.check(&function, &function.module.context)?;
        let mut parameters = vec![0; function.parameter_bytes];
        given.gather(&function, &mut parameters)?;
        Ok(Self { function, shape, parameters, attributes: Attributes::default() })
    }
}

impl Work {
    pub fn kind(&self) -> CUgraphNodeType {
        match self {
            Self::Empty | Self::Native(..) => CU_GRAPH_NODE_TYPE_EMPTY,
            Self::Kernel(_) => CU_GRAPH_NODE_TYPE_KERNEL,
            Self::Copy(_) => CU_GRAPH_NODE_TYPE_MEMCPY,
            Self::Fill(..) => CU_GRAPH_NODE_TYPE_MEMSET,
            Self::Host(_) => CU_GRAPH_NODE_TYPE_HOST,
            Self::Child(_) => CU_GRAPH_NODE_TYPE_GRAPH,
            Self::Record(_) => CU_GRAPH_NODE_TYPE_EVENT_RECORD,
            Self::Wait(_) => CU_GRAPH_NODE_TYPE_WAIT_EVENT,
            Self::Allocate(_) => CU_GRAPH_NODE_TYPE_MEM_ALLOC,
            Self::Free(_) => CU_GRAPH_NODE_TYPE_MEM_FREE,
            Self::MemoryOperations(_) => CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
            Self::Semaphores(operations) if operations.waits => CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT,
            Self::Semaphores(_) => CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL,
            Self::Conditional(_) => CU_GRAPH_NODE_TYPE_CONDITIONAL,
        }
    }

    /// The graphs that belong to the node.
    pub fn graphs(&self) -> &[Arc<Graph>] {
        match self {
            Self::Child(child) => std::slice::from_ref(child),
            Self::Conditional(conditional) => &conditional.bodies,
            _ => &[],
        }
    }

    /// The context that the work must run in, if it matters.
    pub fn context(&self) -> Option<&Arc<Context>> {
        match self {
            Self::Kernel(kernel) => Some(&kernel.function.module.context),
            Self::Copy(copy) => Some(&copy.context),
            Self::Fill(_, context) | Self::Native(_, context) => Some(context),
            Self::Record(event) => Some(&event.context),
            Self::MemoryOperations(batch) => Some(&batch.context),
            Self::Empty
            | Self::Host(_)
            | Self::Child(_)
            | Self::Wait(_)
            | Self::Semaphores(_)
            | Self::Conditional(_)
            | Self::Allocate(_)
            | Self::Free(_) => None,
        }
    }

    /// Takes new parameters of the same kind. A kernel keeps its attributes.
    pub fn update(&mut self, mut new: Self) -> Result {
        ensure(new.kind() == self.kind() && !matches!(new, Self::Allocate(_) | Self::Free(_)))?;
        if let (Self::Kernel(old), Self::Kernel(new)) = (&mut *self, &mut new) {
            new.shape.cooperative = old.shape.cooperative;
            new.attributes = std::mem::take(&mut old.attributes);
        }
        *self = new;
        Ok(())
    }

    /// Queues the work in a stream that is not capturing. An executable graph runs its children itself.
    pub fn run(&self, stream: &Stream) -> Result {
        match self {
            Self::Empty | Self::Child(_) | Self::Conditional(_) => Ok(()),
            Self::Kernel(KernelNode { function, shape, parameters, .. }) => {
                launch::dispatch(function, *shape, &Parameters::Block(parameters), stream)
            }
            Self::Copy(copy) => copy.transfer.run(stream),
            Self::Fill(fill, _) => fill.run(stream),
            Self::Host(call) => call.run(stream),
            Self::Native(task, _) => task.run(stream),
            Self::Record(event) => stream.enqueue(|queue| event.record_in(queue)),
            Self::Wait(event) => stream.enqueue(|queue| queue.wait(&event.hip)),
            Self::Allocate(block) => block.allocate(),
            Self::Free(block) => block.free(),
            Self::MemoryOperations(batch) => batch.run(stream),
            Self::Semaphores(operations) => operations.run(stream),
        }
    }
}
