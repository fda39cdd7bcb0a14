//! A graph's edges.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Graph, Node};
use crate::prelude::*;

/// An edge's source. Its data may let the next kernel start early; ours always wait for the end.
#[derive(Clone, Copy)]
pub struct Dependency {
    pub node: Handle,
    pub data: CUgraphEdgeData,
}

#[derive(Clone, Copy)]
pub struct Edge {
    pub from: Dependency,
    pub to: Handle,
}

impl Dependency {
    pub fn on(node: Handle) -> Self {
        Self { node, data: CUgraphEdgeData::default() }
    }

    fn ports(&self) -> [u8; 3] {
        [self.data.from_port, self.data.to_port, self.data.type_]
    }

    pub fn is_plain(&self) -> bool {
        self.ports() == [0; 3]
    }
}

impl Graph {
    fn member(&self, raw: CUgraphNode) -> Result<Arc<Node>> {
        let node = Node::find(raw)?;
        ensure(node.graph == self.handle).map(|()| node)
    }

    /// Whether each of `earlier` is one of `later`, or comes before one of them.
    pub fn precede(&self, earlier: &[Dependency], later: &[Dependency]) -> bool {
        let mut sources = FxHashMap::<_, Vec<_>>::default();
        self.contents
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
}

fn sources(
    graph: &Graph,
    nodes: &List<CUgraphNode>,
    data: &List<CUgraphEdgeData>,
    count: usize,
) -> Result<Vec<Dependency>> {
    let data = if data.is_null() { &[] } else { data.get(count)? };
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
    nodes.get(count)?.iter().enumerate().map(source).collect()
}

/// Checks the program's list of a node's dependencies.
pub fn dependencies(
    graph: &Graph,
    nodes: List<CUgraphNode>,
    data: List<CUgraphEdgeData>,
    count: usize,
) -> Result<Vec<Dependency>> {
    let sources = sources(graph, &nodes, &data, count)?;
    let distinct: FxHashSet<_> = sources.iter().map(|source| source.node).collect();
    ensure(distinct.len() == count).map(|()| sources)
}

fn edges_between(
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
    sources(graph, &from, &data, count)?.into_iter().zip(to.get(count)?).map(edge).collect()
}

type Nodes = List<CUgraphNode>;

pub fn add_edges_v1(graph: Arc<Graph>, from: Nodes, to: Nodes, count: usize) -> Result {
    add_edges(graph, from, to, List::NONE, count)
}

/// A cycle is found when the graph is instantiated.
pub fn add_edges(
    graph: Arc<Graph>,
    from: Nodes,
    to: Nodes,
    data: List<CUgraphEdgeData>,
    count: usize,
) -> Result {
    let added = edges_between(&graph, from, to, data, count)?;
    let mut ends: FxHashSet<_> = added.iter().map(|edge| (edge.from.node, edge.to)).collect();
    let edges = &mut graph.contents.lock().edges;
    ensure(
        ends.len() == count && !edges.iter().any(|edge| ends.remove(&(edge.from.node, edge.to))),
    )?;
    edges.extend(added);
    Ok(())
}

pub fn remove_edges_v1(graph: Arc<Graph>, from: Nodes, to: Nodes, count: usize) -> Result {
    remove_edges(graph, from, to, List::NONE, count)
}

pub fn remove_edges(
    graph: Arc<Graph>,
    from: Nodes,
    to: Nodes,
    data: List<CUgraphEdgeData>,
    count: usize,
) -> Result {
    let identity = |edge: &Edge| (edge.from.node, edge.from.ports(), edge.to);
    let removed: FxHashSet<_> =
        edges_between(&graph, from, to, data, count)?.iter().map(identity).collect();
    let mut contents = graph.contents.lock();
    require(!contents.has_memory_nodes(), Error::NotSupported)?;
    ensure(
        contents.edges.iter().filter(|edge| removed.contains(&identity(edge))).count() == count,
    )?;
    contents.edges.retain(|edge| !removed.contains(&identity(edge)));
    Ok(())
}

/// Answers a query for a list: its length if there is no array, and otherwise as much as fits.
fn list(nodes: &[Handle], out: &OutList<CUgraphNode>, count: &mut usize) -> Result {
    if out.is_null() {
        *count = nodes.len();
        return Ok(());
    }
    ensure(*count > 0)?;
    out.fill(
        *count,
        nodes.iter().copied().chain(std::iter::repeat(Handle::NULL)).map(Handle::raw),
    )?;
    *count = nodes.len().min(*count);
    Ok(())
}

/// Lists one end of each edge, with the edges' data.
fn list_ends(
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
        data.fill(*count, edges.iter().map(|edge| edge.from.data))?;
    }
    list(&edges.iter().map(end).collect::<Vec<_>>(), out, count)
}

pub fn nodes(graph: Arc<Graph>, out: OutList<CUgraphNode>, count: &mut usize) -> Result {
    list(
        &graph.contents.lock().nodes.iter().map(|node| node.handle).collect::<Vec<_>>(),
        &out,
        count,
    )
}

pub fn roots(graph: Arc<Graph>, out: OutList<CUgraphNode>, count: &mut usize) -> Result {
    let contents = graph.contents.lock();
    let dependent: FxHashSet<_> = contents.edges.iter().map(|edge| edge.to).collect();
    let roots =
        contents.nodes.iter().map(|node| node.handle).filter(|node| !dependent.contains(node));
    list(&roots.collect::<Vec<_>>(), &out, count)
}

type NodesOut = OutList<CUgraphNode>;

pub fn edges_v1(graph: Arc<Graph>, from: NodesOut, to: NodesOut, count: &mut usize) -> Result {
    edges(graph, from, to, OutList::NONE, count)
}

pub fn edges(
    graph: Arc<Graph>,
    from: NodesOut,
    to: NodesOut,
    data: OutList<CUgraphEdgeData>,
    count: &mut usize,
) -> Result {
    ensure(from.is_null() == to.is_null())?;
    let edges = &graph.contents.lock().edges;
    list_ends(edges, |edge| edge.from.node, &from, &data, &mut count.clone())?;
    list_ends(edges, |edge| edge.to, &to, &data, count)
}

fn edges_where(node: &Node, wanted: impl Fn(&Edge) -> bool) -> Result<Vec<Edge>> {
    Ok(Graph::get(node.graph)?.contents.lock().edges.iter().copied().filter(wanted).collect())
}

pub fn before_v1(node: Arc<Node>, out: NodesOut, count: &mut usize) -> Result {
    before(node, out, OutList::NONE, count)
}

pub fn before(
    node: Arc<Node>,
    out: NodesOut,
    data: OutList<CUgraphEdgeData>,
    count: &mut usize,
) -> Result {
    let edges = edges_where(&node, |edge| edge.to == node.handle)?;
    list_ends(&edges, |edge| edge.from.node, &out, &data, count)
}

pub fn after_v1(node: Arc<Node>, out: NodesOut, count: &mut usize) -> Result {
    after(node, out, OutList::NONE, count)
}

pub fn after(
    node: Arc<Node>,
    out: NodesOut,
    data: OutList<CUgraphEdgeData>,
    count: &mut usize,
) -> Result {
    let edges = edges_where(&node, |edge| edge.from.node == node.handle)?;
    list_ends(&edges, |edge| edge.to, &out, &data, count)
}
