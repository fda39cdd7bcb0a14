//! A graph's edges.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Graph, Node};
use crate::r#impl::stream::capture::Dependency;
use crate::prelude::*;

#[derive(Clone, Copy)]
pub struct Edge {
    pub from: Dependency,
    pub to: Handle,
}

impl Graph {
    fn member(&self, raw: CUgraphNode) -> Result<Arc<Node>> {
        let node = Node::find(raw)?;
        ensure(node.graph == self.handle).map(|()| node)
    }
}

/// Whether each of `earlier` is one of `later`, or comes before one of them.
pub fn precede(graph: &Graph, earlier: &[Dependency], later: &[Dependency]) -> bool {
    let mut sources = FxHashMap::<_, Vec<_>>::default();
    graph
        .contents
        .lock()
        .edges
        .iter()
        .for_each(|edge| sources.entry(edge.to).or_default().push(edge.from.node));
    let (mut reached, mut pending) =
        (FxHashSet::default(), Vec::from_iter(later.iter().map(|it| it.node)));
    while let Some(node) = pending.pop() {
        reached.insert(node);
        pending.extend(sources.remove(&node).unwrap_or_default());
    }
    earlier.iter().all(|dependency| reached.contains(&dependency.node))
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
    sources(graph, from, data)?.into_iter().zip(to).map(edge).collect()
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
    let mut ends: FxHashSet<_> = added.iter().map(|edge| (edge.from.node, edge.to)).collect();
    let edges = &mut graph.contents.lock().edges;
    ensure(
        ends.len() == count && !edges.iter().any(|edge| ends.remove(&(edge.from.node, edge.to))),
    )?;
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
    let identity = |edge: &Edge| (edge.from.node, edge.from.ports(), edge.to);
    // SAFETY: `count` is the length of the arrays.
    let removed = unsafe { edges_between(&graph, from, to, data, count) }?;
    let removed: FxHashSet<_> = removed.iter().map(identity).collect();
    let mut contents = graph.contents.lock();
    require(!contents.has_memory_nodes(), Error::NotSupported)?;
    ensure(
        contents.edges.iter().filter(|edge| removed.contains(&identity(edge))).count() == count,
    )?;
    contents.edges.retain(|edge| !removed.contains(&identity(edge)));
    Ok(())
}

/// Answers a query for a list: its length if there is no array, and otherwise as much as fits.
///
/// # Safety
/// `count` must be the capacity of `out`.
unsafe fn list(nodes: &[Handle], out: &OutList<CUgraphNode>, count: &mut usize) -> Result {
    if out.is_null() {
        *count = nodes.len();
        return Ok(());
    }
    ensure(*count > 0)?;
    let padded = nodes.iter().copied().chain(std::iter::repeat(Handle::NULL));
    // SAFETY: the caller's promise.
    unsafe { out.fill(*count, padded.map(Handle::raw)) }?;
    *count = nodes.len().min(*count);
    Ok(())
}

/// Lists one end of each edge, with the edges' data.
///
/// # Safety
/// `count` must be the capacity of both arrays.
unsafe fn list_ends(
    edges: &[Edge],
    end: impl Fn(&Edge) -> Handle,
    out: &OutList<CUgraphNode>,
    data: &OutList<CUgraphEdgeData>,
    count: &mut usize,
) -> Result {
    ensure(!out.is_null() || data.is_null())?;
    if data.is_null() {
        require(out.is_null() || edges.iter().all(|edge| edge.from.is_plain()), Error::LossyQuery)?;
    } else {
        // SAFETY: the caller's promise.
        unsafe { data.fill(*count, edges.iter().map(|edge| edge.from.data)) }?;
    }
    // SAFETY: the caller's promise.
    unsafe { list(&edges.iter().map(end).collect::<Vec<_>>(), out, count) }
}

pub unsafe fn nodes(graph: Arc<Graph>, out: OutList<CUgraphNode>, count: &mut usize) -> Result {
    let nodes: Vec<_> = graph.contents.lock().nodes.iter().map(|node| node.handle).collect();
    // SAFETY: `count` is the capacity of `out`.
    unsafe { list(&nodes, &out, count) }
}

pub unsafe fn roots(graph: Arc<Graph>, out: OutList<CUgraphNode>, count: &mut usize) -> Result {
    let contents = graph.contents.lock();
    let dependent: FxHashSet<_> = contents.edges.iter().map(|edge| edge.to).collect();
    let roots =
        contents.nodes.iter().map(|node| node.handle).filter(|node| !dependent.contains(node));
    // SAFETY: `count` is the capacity of `out`.
    unsafe { list(&roots.collect::<Vec<_>>(), &out, count) }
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
        list_ends(edges, |edge| edge.from.node, &from, &data, &mut count.clone())?;
        list_ends(edges, |edge| edge.to, &to, &data, count)
    }
}

fn edges_where(node: &Node, wanted: impl Fn(&Edge) -> bool) -> Result<Vec<Edge>> {
    Ok(Graph::get(node.graph)?.contents.lock().edges.iter().copied().filter(wanted).collect())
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
    let edges = edges_where(&node, |edge| edge.to == node.handle)?;
    // SAFETY: `count` is the capacity of the arrays.
    unsafe { list_ends(&edges, |edge| edge.from.node, &out, &data, count) }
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
    let edges = edges_where(&node, |edge| edge.from.node == node.handle)?;
    // SAFETY: `count` is the capacity of the arrays.
    unsafe { list_ends(&edges, |edge| edge.to, &out, &data, count) }
}
