//! Adding nodes, and reading and changing their parameters.

use super::memory::Block;
use super::parameters::{Description, InContext};
use super::work::Work;
use super::{Graph, Node, topology};
use crate::r#impl::event::Event;
use crate::r#impl::launch;
use crate::r#impl::stream::attribute::from_word;
use crate::prelude::*;

type Nodes = List<CUgraphNode>;

fn insert(out: Out<CUgraphNode>, graph: &Graph, after: Nodes, count: usize, work: Work) -> Result {
    let dependencies = topology::dependencies(graph, after, List::NONE, count)?;
    out.set(graph.add(work, &dependencies)?.raw())
}

pub fn add<T: Description>(
    out: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: Nodes,
    count: usize,
    given: &T,
) -> Result {
    insert(out, &graph, after, count, given.to_work()?)
}

pub fn add_in_context<T: InContext>(
    out: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: Nodes,
    count: usize,
    given: &T,
    context: CUcontext,
) -> Result {
    insert(out, &graph, after, count, given.to_work_in(Context::or_current(context)?)?)
}

pub fn add_empty(out: Out<CUgraphNode>, graph: Arc<Graph>, after: Nodes, count: usize) -> Result {
    insert(out, &graph, after, count, Work::Empty)
}

pub fn add_child(
    out: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: Nodes,
    count: usize,
    child: Arc<Graph>,
) -> Result {
    ensure(child.handle != graph.handle)?;
    insert(out, &graph, after, count, child.as_child()?)
}

pub fn add_record(
    out: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: Nodes,
    count: usize,
    Value(event): Value<Arc<Event>>,
) -> Result {
    insert(out, &graph, after, count, Work::Record(event))
}

pub fn add_wait(
    out: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: Nodes,
    count: usize,
    Value(event): Value<Arc<Event>>,
) -> Result {
    insert(out, &graph, after, count, Work::Wait(event))
}

pub fn add_allocation(
    out: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: Nodes,
    count: usize,
    given: &mut CUDA_MEM_ALLOC_NODE_PARAMS,
) -> Result {
    let block = Block::from_description(given)?;
    given.dptr = block.address();
    insert(out, &graph, after, count, Work::Allocate(block))
}

pub fn add_free(
    out: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: Nodes,
    count: usize,
    address: u64,
) -> Result {
    insert(out, &graph, after, count, Work::Free(Block::at(address)?))
}

pub fn add_any_v1(
    out: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: Nodes,
    count: usize,
    given: &mut CUgraphNodeParams,
) -> Result {
    add_any(out, graph, after, List::NONE, count, given)
}

pub fn add_any(
    out: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: Nodes,
    data: List<CUgraphEdgeData>,
    count: usize,
    given: &mut CUgraphNodeParams,
) -> Result {
    let dependencies = topology::dependencies(&graph, after, data, count)?;
    let work = given.to_work()?;
    match &work {
        Work::Allocate(block) => given.__bindgen_anon_1.alloc.dptr = block.address(),
        Work::Conditional(it) => given.__bindgen_anon_1.conditional = it.description(),
        // A graph moved into itself, or into one of its children, would have no end.
        Work::Child(child) if child.contains(&graph) => {
            child.embedded.store(false, Relaxed);
            return Err(Error::InvalidValue);
        }
        _ => {}
    }
    out.set(graph.add(work, &dependencies)?.raw())
}

impl Graph {
    fn contains(&self, other: &Self) -> bool {
        let holds =
            |node: &Arc<Node>| node.work().graphs().iter().any(|graph| graph.contains(other));
        self.handle == other.handle || self.contents.lock().nodes.iter().any(holds)
    }
}

pub fn get<T: Description>(node: Arc<Node>, out: Out<T>) -> Result {
    out.set(T::of(&node)?)
}

pub fn get_without_context<T: InContext>(node: Arc<Node>, out: Out<T>) -> Result {
    out.set(T::of(&node)?)
}

pub fn set<T: Description>(node: Arc<Node>, given: &T) -> Result {
    let work = given.to_work()?;
    work.graphs().iter().for_each(|graph| graph.dismantle());
    ensure(work.graphs().is_empty())?;
    node.work.lock().update(work)
}

pub fn set_keeping_context<T: InContext>(node: Arc<Node>, given: &T) -> Result {
    let context = node.work().context().cloned().ok_or(Error::InvalidValue)?;
    node.work.lock().update(given.to_work_in(context)?)
}

pub fn child(node: Arc<Node>, out: Out<CUgraph>) -> Result {
    let Work::Child(child) = node.work() else { return Err(Error::InvalidValue) };
    out.set(child.raw())
}

pub fn recorded_event(node: Arc<Node>, out: Out<CUevent>) -> Result {
    let Work::Record(event) = node.work() else { return Err(Error::InvalidValue) };
    out.set(event.raw())
}

pub fn set_recorded_event(node: Arc<Node>, Value(event): Value<Arc<Event>>) -> Result {
    node.work.lock().update(Work::Record(event))
}

pub fn awaited_event(node: Arc<Node>, out: Out<CUevent>) -> Result {
    let Work::Wait(event) = node.work() else { return Err(Error::InvalidValue) };
    out.set(event.raw())
}

pub fn set_awaited_event(node: Arc<Node>, Value(event): Value<Arc<Event>>) -> Result {
    node.work.lock().update(Work::Wait(event))
}

pub fn freed_address(node: Arc<Node>, out: Out<CUdeviceptr>) -> Result {
    let Work::Free(block) = node.work() else { return Err(Error::InvalidValue) };
    out.set(block.address())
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
    let Work::Kernel(kernel) = &*node.work.lock() else { return Err(Error::InvalidValue) };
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
    let Work::Kernel(kernel) = &mut *node.work.lock() else { return Err(Error::InvalidValue) };
    launch::apply_attribute(&mut kernel.shape, id, value)?;
    kernel.attributes.set(id, value);
    Ok(())
}

pub fn copy_attributes(to: Arc<Node>, from: Arc<Node>) -> Result {
    let (Work::Kernel(from), Work::Kernel(to)) = (from.work(), &mut *to.work.lock()) else {
        return Err(Error::InvalidValue);
    };
    (to.attributes, to.shape.cooperative) = (from.attributes, from.shape.cooperative);
    Ok(())
}
