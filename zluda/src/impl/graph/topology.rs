//! The calls that change and list a graph's edges and nodes.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;

use super::edges::Edge;
use super::{Graph, Node};
use crate::r#impl::stream::capture::Dependency;
use crate::prelude::*;

impl Graph {
    fn member(&self, raw: CUgraphNode) -> Result<Arc<Node>> {
        let node = Node::find(raw)?;
        ensure(node.graph == self.handle).map(|()| node)
    }
}

/// Whether each of `earlier` is one of `later`, or comes before one of them.
pub fn precede(graph: &Graph, earlier: &[Dependency], later: &[Dependency]) -> bool {
    let edges = &graph.contents.lock().edges;
    let mut missing: FxHashSet<_> = earlier.iter().map(|it| it.node).collect();
    let mut pending: VecDeque<_> = later.iter().map(|it| it.node).collect();
    let mut seen = FxHashSet::default();
    while let Some(node) = pending.pop_front().filter(|_| !missing.is_empty()) {
        missing.remove(&node);
        pending.extend(edges.incoming(node).map(|it| it.from.node).filter(|&it| seen.insert(it)));
    }
    missing.is_empty()
}

/// `data` is as long as `nodes`, or empty.
fn sources(
    graph: &Graph,
    nodes: &[CUgraphNode],
    data: &[CUgraphEdgeData],
) -> Result<Vec<Dependency>> {
    let source = |(index, &raw): (usize, &CUgraphNode)| {
        let node = graph.member(raw)?;
        let source =
            Dependency { node: node.handle, data: data.get(index).copied().unwrap_or_default() };
        let [from_port, to_port, kind] = source.ports().map(c_uint::from);
        ensure(from_port <= CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER && to_port == 0)?;
        ensure(kind <= CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC && source.data.reserved == [0; 5])?;
        ensure(source.is_plain() || node.work.lock().kind() == CU_GRAPH_NODE_TYPE_KERNEL)
            .map(|()| source)
    };
    nodes.iter().enumerate().map(source).collect()
}

/// Checks the program's list of a node's dependencies.
pub fn dependencies(
    graph: &Graph,
    nodes: &[CUgraphNode],
    data: &[CUgraphEdgeData],
) -> Result<Vec<Dependency>> {
    let sources = sources(graph, nodes, data)?;
    let distinct: FxHashSet<_> = sources.iter().map(|source| source.node).collect();
    ensure(distinct.len() == nodes.len()).map(|()| sources)
}

/// # Safety
/// Each array that is not null must have `count` elements.
unsafe fn edges_between(
    graph: &Graph,
    from: List<CUgraphNode>,
    to: List<CUgraphNode>,
    data: List<CUgraphEdgeData>,
    count: usize,
) -> Result<Vec<Edge>> {
    let edge = |(from, &to): (Dependency, &CUgraphNode)| {
        let to = graph.member(to)?.handle;
        ensure(from.node != to).map(|()| Edge { from, to })
    };
    // SAFETY: the caller's promise.
    let (from, to, data) =
        unsafe { (from.slice(count)?, to.slice(count)?, data.slice_or_empty(count)?) };
    let edges = sources(graph, from, data)?.into_iter().zip(to).map(edge);
    let edges = edges.collect::<Result<Vec<_>>>()?;
    let distinct: FxHashSet<_> = edges.iter().map(|edge| (edge.from.node, edge.to)).collect();
    ensure(distinct.len() == count).map(|()| edges)
}

pub type Nodes<'call> = List<'call, CUgraphNode>;

pub unsafe fn add_edges_v1(graph: Arc<Graph>, from: Nodes, to: Nodes, count: usize) -> Result {
    // SAFETY: the arguments mean the same there.
    unsafe { add_edges(graph, from, to, List::NONE, count) }
}

/// A cycle is found when the graph is instantiated.
pub unsafe fn add_edges(
    graph: Arc<Graph>,
    from: Nodes,
    to: Nodes,
    data: List<CUgraphEdgeData>,
    count: usize,
) -> Result {
    // SAFETY: `count` is the length of the arrays.
    let added = unsafe { edges_between(&graph, from, to, data, count) }?;
    let edges = &mut graph.contents.lock().edges;
    ensure(added.iter().all(|edge| edges.between(edge.from.node, edge.to).is_none()))?;
    edges.extend(added);
    Ok(())
}

pub unsafe fn remove_edges_v1(graph: Arc<Graph>, from: Nodes, to: Nodes, count: usize) -> Result {
    // SAFETY: the arguments mean the same there.
    unsafe { remove_edges(graph, from, to, List::NONE, count) }
}

pub unsafe fn remove_edges(
    graph: Arc<Graph>,
    from: Nodes,
    to: Nodes,
    data: List<CUgraphEdgeData>,
    count: usize,
) -> Result {
    // SAFETY: `count` is the length of the arrays.
    let removed = unsafe { edges_between(&graph, from, to, data, count) }?;
    let mut contents = graph.contents.lock();
    require(!contents.has_memory_nodes, Error::NotSupported)?;
    let exists = |edge: &Edge| {
        let found = contents.edges.between(edge.from.node, edge.to);
        found.is_some_and(|found| found.from.ports() == edge.from.ports())
    };
    ensure(removed.iter().all(exists))?;
    removed.iter().for_each(|edge| contents.edges.remove(edge.from.node, edge.to));
    Ok(())
}

/// Answers a query for a list: its length if there is no array, and otherwise as much as fits.
///
/// # Safety
/// `count` must be the capacity of `out`.
unsafe fn list(
    nodes: impl ExactSizeIterator<Item = Handle>,
    out: &OutList<CUgraphNode>,
    count: &mut usize,
) -> Result {
    let length = nodes.len();
    if out.is_null() {
        *count = length;
        return Ok(());
    }
    ensure(*count > 0)?;
    let padded = nodes.chain(std::iter::repeat(Handle::NULL));
    // SAFETY: the caller's promise.
    unsafe { out.fill(*count, padded.map(Handle::raw)) }?;
    *count = length.min(*count);
    Ok(())
}

/// Lists one end of each edge, with the edges' data.
///
/// # Safety
/// `count` must be the capacity of both arrays.
unsafe fn list_ends<'a>(
    edges: impl ExactSizeIterator<Item = &'a Edge> + Clone,
    end: impl Fn(&Edge) -> Handle,
    out: &OutList<CUgraphNode>,
    data: &OutList<CUgraphEdgeData>,
    count: &mut usize,
) -> Result {
    ensure(!out.is_null() || data.is_null())?;
    if data.is_null() {
        require(
            out.is_null() || edges.clone().all(|edge| edge.from.is_plain()),
            Error::LossyQuery,
        )?;
    } else {
        // SAFETY: the caller's promise.
        unsafe { data.fill(*count, edges.clone().map(|edge| edge.from.data)) }?;
    }
    // SAFETY: the caller's promise.
    unsafe { list(edges.map(end), out, count) }
}

pub unsafe fn nodes(graph: Arc<Graph>, out: OutList<CUgraphNode>, count: &mut usize) -> Result {
    let nodes = &graph.contents.lock().nodes;
    // SAFETY: `count` is the capacity of `out`.
    unsafe { list(nodes.values().map(|node| node.handle), &out, count) }
}

pub unsafe fn roots(graph: Arc<Graph>, out: OutList<CUgraphNode>, count: &mut usize) -> Result {
    let contents = graph.contents.lock();
    let nodes = contents.nodes.values().map(|node| node.handle);
    let roots: Vec<_> = nodes.filter(|&node| contents.edges.incoming(node).len() == 0).collect();
    // SAFETY: `count` is the capacity of `out`.
    unsafe { list(roots.into_iter(), &out, count) }
}

type NodesOut<'call> = OutList<'call, CUgraphNode>;

pub unsafe fn edges_v1(
    graph: Arc<Graph>,
    from: NodesOut,
    to: NodesOut,
    count: &mut usize,
) -> Result {
    // SAFETY: the arguments mean the same there.
    unsafe { edges(graph, from, to, OutList::NONE, count) }
}

pub unsafe fn edges(
    graph: Arc<Graph>,
    from: NodesOut,
    to: NodesOut,
    data: OutList<CUgraphEdgeData>,
    count: &mut usize,
) -> Result {
    ensure(from.is_null() == to.is_null())?;
    let edges = &graph.contents.lock().edges;
    // SAFETY: `count` is the capacity of the arrays.
    unsafe {
        list_ends(edges.all(), |edge| edge.from.node, &from, &data, &mut count.clone())?;
        list_ends(edges.all(), |edge| edge.to, &to, &data, count)
    }
}

pub unsafe fn before_v1(node: Arc<Node>, out: NodesOut, count: &mut usize) -> Result {
    // SAFETY: the arguments mean the same there.
    unsafe { before(node, out, OutList::NONE, count) }
}

pub unsafe fn before(
    node: Arc<Node>,
    out: NodesOut,
    data: OutList<CUgraphEdgeData>,
    count: &mut usize,
) -> Result {
    let graph = Graph::get(node.graph)?;
    let edges = &graph.contents.lock().edges;
    // SAFETY: `count` is the capacity of the arrays.
    unsafe { list_ends(edges.incoming(node.handle), |edge| edge.from.node, &out, &data, count) }
}

pub unsafe fn after_v1(node: Arc<Node>, out: NodesOut, count: &mut usize) -> Result {
    // SAFETY: the arguments mean the same there.
    unsafe { after(node, out, OutList::NONE, count) }
}

pub unsafe fn after(
    node: Arc<Node>,
    out: NodesOut,
    data: OutList<CUgraphEdgeData>,
    count: &mut usize,
) -> Result {
    let graph = Graph::get(node.graph)?;
    let edges = &graph.contents.lock().edges;
    // SAFETY: `count` is the capacity of the arrays.
    unsafe { list_ends(edges.outgoing(node.handle), |edge| edge.to, &out, &data, count) }
}
