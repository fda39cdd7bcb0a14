//! Nodes whose bodies run if, or while, a kernel says so.
//!
//! A condition's handle is the address of a word in pinned memory, which kernels store to. AMD's
//! queues cannot branch, so a service thread waits for the stream, reads the word and queues a body.

use std::collections::BTreeMap;
use std::sync::Weak;
use std::sync::atomic::AtomicBool;

use super::Graph;
use crate::r#impl::command::{Command, CommandQueue};
use crate::r#impl::context::Context;
use crate::r#impl::context::pinned::Pinned;
use crate::prelude::*;

pub struct Condition {
    context: Arc<Context>,
    memory: Pinned,
    /// What each launch starts with.
    default: Option<c_uint>,
    /// A condition serves exactly one node.
    is_used: AtomicBool,
}

/// By handle.
static CONDITIONS: Mutex<BTreeMap<u64, Weak<Condition>>> = Mutex::new(BTreeMap::new());

impl Condition {
    pub fn is_used(&self) -> bool {
        self.is_used.load(Relaxed)
    }

    /// Queues the assignment of its default.
    pub fn start_launch(&self, stream: &CommandQueue) -> Result {
        let Some(value) = self.default else { return Ok(()) };
        stream.enqueue(|queue| queue.write_value(self.memory.address, value.into(), false))
    }
}

impl Drop for Condition {
    fn drop(&mut self) {
        CONDITIONS.lock().remove(&self.memory.address);
    }
}

pub struct Conditional {
    condition: Arc<Condition>,
    kind: CUgraphConditionalNodeType,
    pub bodies: Vec<Arc<Graph>>,
    /// Those of `bodies`, as the program reads them.
    handles: Vec<Handle>,
}

impl Conditional {
    pub fn new(given: &CUDA_CONDITIONAL_NODE_PARAMS) -> Result<Self> {
        let most = match given.type_ {
            CU_GRAPH_COND_TYPE_IF => 2,
            CU_GRAPH_COND_TYPE_WHILE => 1,
            CU_GRAPH_COND_TYPE_SWITCH => c_uint::MAX,
            _ => return Err(Error::InvalidValue),
        };
        ensure((1..=most).contains(&given.size))?;
        let condition = CONDITIONS.lock().get(&given.handle).and_then(Weak::upgrade);
        let condition = condition.ok_or(Error::InvalidValue)?;
        ensure(Context::or_current(given.ctx)?.shares_with(&condition.context))?;
        ensure(!condition.is_used.swap(true, Relaxed))?;
        let bodies = (0..given.size).map(|_| Graph::new()).collect::<Result<Vec<_>>>()?;
        bodies.iter().for_each(|body| body.embedded.store(true, Relaxed));
        let handles = bodies.iter().map(|body| body.handle).collect();
        Ok(Self { condition, kind: given.type_, bodies, handles })
    }

    pub fn description(&self) -> CUDA_CONDITIONAL_NODE_PARAMS {
        CUDA_CONDITIONAL_NODE_PARAMS {
            handle: self.condition.memory.address,
            type_: self.kind,
            size: self.handles.len() as c_uint,
            phGraph_out: self.handles.as_ptr().cast_mut().cast(),
            ctx: self.condition.context.raw(),
        }
    }

    pub fn has_form_of(&self, other: &Self) -> bool {
        self.kind == other.kind && self.bodies.len() == other.bodies.len()
    }

    /// Waits for the stream to learn which bodies run. `run_body` queues the body of an index, which may be past the last.
    pub fn run_bodies(
        &self,
        stream: &CommandQueue,
        mut run_body: impl FnMut(usize) -> Result,
    ) -> Result {
        let word = &self.condition.memory.words()[0];
        let value = || stream.settle().map(|()| word.load(Acquire) as u32);
        match self.kind {
            CU_GRAPH_COND_TYPE_IF => run_body(usize::from(value()? == 0)),
            CU_GRAPH_COND_TYPE_SWITCH => run_body(value()? as usize),
            _ => {
                while value()? != 0 {
                    run_body(0)?;
                }
                Ok(())
            }
        }
    }
}

impl Command for Conditional {
    fn kind(&self) -> CUgraphNodeType {
        CU_GRAPH_NODE_TYPE_CONDITIONAL
    }

    fn context(&self) -> Option<&Arc<Context>> {
        None
    }

    fn label(&self) -> (&str, String) {
        ("CONDITIONAL", format!("{:#x}", self.condition.memory.address))
    }

    /// An executable graph has its own plans of the bodies, and calls `run_bodies` instead.
    fn run(&self, _: &CommandQueue) -> Result {
        Ok(())
    }
}

pub fn create(
    out: Out<CUgraphConditionalHandle>,
    graph: Arc<Graph>,
    context: Arc<Context>,
    default: c_uint,
    flags: c_uint,
) -> Result {
    context.check()?;
    ensure(flags <= CU_GRAPH_COND_ASSIGN_DEFAULT)?;
    let memory = Pinned::zeroed(context.device.gpu, 8)?;
    let (address, default) = (memory.address, (flags != 0).then_some(default));
    let condition = Arc::new(Condition { context, memory, default, is_used: false.into() });
    CONDITIONS.lock().insert(address, Arc::downgrade(&condition));
    graph.contents.lock().conditions.push(condition);
    out.set(address)
}
