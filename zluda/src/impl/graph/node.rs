//! Adding nodes, and reading and changing their parameters.

use super::conditional::Conditional;
use super::parameters::{Description, InContext};
use super::topology::{self, Nodes};
use super::{Child, Empty, Graph, Node, inner_graphs, is_memory_node};
use crate::r#impl::command::Work;
use crate::r#impl::context::Context;
use crate::r#impl::event::{Event, RecordEvent, WaitEvent};
use crate::r#impl::launch::{self, KernelNode};
use crate::r#impl::memory::graph::{Allocate, Block, Free};
use crate::r#impl::stream::attribute::from_word;
use crate::prelude::*;

fn insert(out: Out<CUgraphNode>, graph: &Graph, after: &[CUgraphNode], work: Work) -> Result {
    let dependencies = topology::dependencies(graph, after, &[])?;
    out.set(graph.add(&work, &dependencies)?.raw())
}

pub unsafe fn add<T: Description>(
    out: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: Nodes,
    count: usize,
    given: &T,
) -> Result {
    // SAFETY: the description is as the program gave it.
    let work = unsafe { given.to_work() }?;
    // SAFETY: `count` is the length of `after`.
    insert(out, &graph, unsafe { after.slice(count) }?, work)
}

pub unsafe fn add_in_context<T: InContext>(
    out: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: Nodes,
    count: usize,
    given: &T,
    context: CUcontext,
) -> Result {
    let context = Context::or_current(context)?;
    // SAFETY: the description is as the program gave it.
    let work = unsafe { given.to_work_in(context) }?;
    // SAFETY: `count` is the length of `after`.
    insert(out, &graph, unsafe { after.slice(count) }?, work)
}

pub unsafe fn add_empty(
    out: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: Nodes,
    count: usize,
) -> Result {
    // SAFETY: `count` is the length of `after`.
    insert(out, &graph, unsafe { after.slice(count) }?, Work::new(Empty))
}

pub unsafe fn add_child(
    out: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: Nodes,
    count: usize,
    child: Arc<Graph>,
) -> Result {
    ensure(child.handle != graph.handle)?;
    // SAFETY: `count` is the length of `after`.
    insert(out, &graph, unsafe { after.slice(count) }?, child.as_child()?)
}

pub unsafe fn add_record(
    out: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: Nodes,
    count: usize,
    OrInvalidValue(event): OrInvalidValue<Arc<Event>>,
) -> Result {
    // SAFETY: `count` is the length of `after`.
    insert(out, &graph, unsafe { after.slice(count) }?, Work::new(RecordEvent(event)))
}

pub unsafe fn add_wait(
    out: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: Nodes,
    count: usize,
    OrInvalidValue(event): OrInvalidValue<Arc<Event>>,
) -> Result {
    // SAFETY: `count` is the length of `after`.
    insert(out, &graph, unsafe { after.slice(count) }?, Work::new(WaitEvent(event)))
}

pub unsafe fn add_allocation(
    out: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: Nodes,
    count: usize,
    given: &mut CUDA_MEM_ALLOC_NODE_PARAMS,
) -> Result {
    // SAFETY: the description is as the program gave it.
    let block = unsafe { Block::from_description(given) }?;
    // SAFETY: `count` is the length of `after`.
    insert(out, &graph, unsafe { after.slice(count) }?, Work::new(Allocate(block.clone())))?;
    given.dptr = block.address();
    Ok(())
}

pub unsafe fn add_free(
    out: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: Nodes,
    count: usize,
    address: u64,
) -> Result {
    // SAFETY: `count` is the length of `after`.
    insert(out, &graph, unsafe { after.slice(count) }?, Work::new(Free(Block::at(address)?)))
}

pub unsafe fn add_any_v1(
    out: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: Nodes,
    count: usize,
    given: &mut CUgraphNodeParams,
) -> Result {
    // SAFETY: the arguments mean the same there.
    unsafe { add_any(out, graph, after, List::NONE, count, given) }
}

pub unsafe fn add_any(
    out: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: Nodes,
    data: List<CUgraphEdgeData>,
    count: usize,
    given: &mut CUgraphNodeParams,
) -> Result {
    // SAFETY: `count` is the length of both arrays.
    let (after, data) = unsafe { (after.slice(count)?, data.slice_or_empty(count)?) };
    let dependencies = topology::dependencies(&graph, after, data)?;
    // SAFETY: the description is as the program gave it.
    let work = unsafe { given.to_work() }?;
    if let Ok(Allocate(block)) = work.get() {
        graph.memory.place(&work, &dependencies)?;
        given.__bindgen_anon_1.alloc.dptr = block.address();
    } else if let Ok(conditional) = work.get::<Conditional>() {
        given.__bindgen_anon_1.conditional = conditional.description();
    } else if let Ok(Child(child)) = work.get()
        && child.contains(&graph)
    {
        // A graph moved into itself, or into one of its children, would have no end.
        child.embedded.store(false, Relaxed);
        return Err(Error::InvalidValue);
    }
    out.set(graph.add(&work, &dependencies)?.raw())
}

impl Graph {
    fn contains(&self, other: &Self) -> bool {
        let holds =
            |node: &Arc<Node>| inner_graphs(&node.work()).iter().any(|graph| graph.contains(other));
        self.handle == other.handle || self.contents.lock().nodes.values().any(holds)
    }
}

/// Gives a node new parameters of the same kind. A kernel keeps its attributes. The old work is
/// returned so that the caller can drop it outside its lock.
pub fn replace_work(old: &mut Work, new: &Work) -> Result<Work> {
    ensure(new.kind() == old.kind() && !is_memory_node(new))?;
    let new = match (old.get::<KernelNode>(), new.get::<KernelNode>()) {
        (Ok(old), Ok(new)) if old.shape.cooperative || !old.attributes.is_empty() => {
            Work::new(new.with_attributes_of(old))
        }
        _ => new.clone(),
    };
    Ok(std::mem::replace(old, new))
}

impl Node {
    fn set_work(&self, work: Work) -> Result {
        let replaced = replace_work(&mut self.work.lock(), &work);
        replaced.map(drop)
    }

    /// Executable graphs share a node's work, so a change is made in a copy.
    fn change_kernel(&self, change: impl FnOnce(&KernelNode) -> Result<KernelNode>) -> Result {
        let mut work = self.work.lock();
        *work = Work::new(change(work.get()?)?);
        Ok(())
    }
}

pub fn get<T: Description>(node: Arc<Node>, out: Out<T>) -> Result {
    out.set(T::of(&node)?)
}

pub fn get_without_context<T: InContext>(node: Arc<Node>, out: Out<T>) -> Result {
    out.set(T::of(&node)?)
}

pub unsafe fn set<T: Description>(node: Arc<Node>, given: &T) -> Result {
    // SAFETY: the description is as the program gave it.
    let work = unsafe { given.to_work() }?;
    inner_graphs(&work).iter().for_each(|graph| graph.dismantle());
    ensure(inner_graphs(&work).is_empty())?;
    node.set_work(work)
}

pub unsafe fn set_keeping_context<T: InContext>(node: Arc<Node>, given: &T) -> Result {
    let context = node.work().context().cloned().ok_or(Error::InvalidValue)?;
    // SAFETY: the description is as the program gave it.
    node.set_work(unsafe { given.to_work_in(context) }?)
}

pub fn child(node: Arc<Node>, out: Out<CUgraph>) -> Result {
    out.set(node.work().get::<Child>()?.0.raw())
}

pub fn recorded_event(node: Arc<Node>, out: Out<CUevent>) -> Result {
    out.set(node.work().get::<RecordEvent>()?.0.raw())
}

pub fn set_recorded_event(
    node: Arc<Node>,
    OrInvalidValue(event): OrInvalidValue<Arc<Event>>,
) -> Result {
    node.set_work(Work::new(RecordEvent(event)))
}

pub fn awaited_event(node: Arc<Node>, out: Out<CUevent>) -> Result {
    out.set(node.work().get::<WaitEvent>()?.0.raw())
}

pub fn set_awaited_event(
    node: Arc<Node>,
    OrInvalidValue(event): OrInvalidValue<Arc<Event>>,
) -> Result {
    node.set_work(Work::new(WaitEvent(event)))
}

pub fn freed_address(node: Arc<Node>, out: Out<CUdeviceptr>) -> Result {
    out.set(node.work().get::<Free>()?.0.address())
}

fn check_node_attribute(id: CUkernelNodeAttrID) -> Result {
    ensure(!matches!(
        id,
        CU_LAUNCH_ATTRIBUTE_IGNORE
            | CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY
            | CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
            | CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT
            | CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT
            | CU_LAUNCH_ATTRIBUTE_MAX..
    ))
}

pub fn attribute(
    node: Arc<Node>,
    id: CUkernelNodeAttrID,
    out: Out<CUkernelNodeAttrValue>,
) -> Result {
    check_node_attribute(id)?;
    let work = node.work();
    let kernel: &KernelNode = work.get()?;
    let unset =
        from_word((id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE && kernel.shape.cooperative).into());
    out.set(kernel.attributes.get(id).unwrap_or(unset))
}

pub fn set_attribute(
    node: Arc<Node>,
    id: CUkernelNodeAttrID,
    value: &CUkernelNodeAttrValue,
) -> Result {
    check_node_attribute(id)?;
    node.change_kernel(|kernel| {
        let mut kernel = kernel.clone();
        launch::apply_attribute(&mut kernel.shape, id, value)?;
        kernel.attributes.set(id, value);
        Ok(kernel)
    })
}

pub fn copy_attributes(to: Arc<Node>, from: Arc<Node>) -> Result {
    let from = from.work();
    to.change_kernel(|kernel| Ok(kernel.with_attributes_of(from.get()?)))
}
