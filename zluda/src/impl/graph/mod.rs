//! Graphs. They are our own data, and a launch queues their nodes in its stream and a few others.
//!
//! HIP's rules for capture and update are not CUDA's, so its graphs serve only to queue a [`batch`]
//! of kernels cheaply.

mod batch;
mod batching;
pub mod capture;
pub mod conditional;
mod device_launch;
pub mod dot;
mod edges;
pub mod executable;
pub mod node;
pub mod parameters;
mod plan;
mod run;
mod schedule;
pub mod topology;
pub mod user_object;

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;

use conditional::Conditional;
use edges::{Edge, Edges};
use rustc_hash::FxHashMap;
use user_object::Hold;

use crate::r#impl::command::{Command, CommandQueue, Work};
use crate::r#impl::context::Context;
use crate::r#impl::memory::graph::{Allocate, Free, Layout};
use crate::r#impl::stream::capture::{Dependency, is_being_captured};
use crate::prelude::*;

pub struct Graph {
    handle: Handle,
    id: u32,
    /// A child graph, which belongs to its node.
    embedded: AtomicBool,
    contents: Mutex<Contents>,
    memory: Layout,
}
object!(Graph, InvalidValue, CUgraph);

#[derive(Default)]
struct Contents {
    /// By local ID, and so in the order that they were added.
    nodes: BTreeMap<u32, Arc<Node>>,
    edges: Edges,
    nodes_ever: u32,
    /// CUDA fixes the structure of such a graph, and forbids copies of it.
    has_memory_nodes: bool,
    /// The last executable graph that took its allocations or conditions.
    executable: Handle,
    /// By user object.
    holds: FxHashMap<Handle, Hold>,
    conditions: Vec<Arc<conditional::Condition>>,
    /// In a clone, the copy of each of the original's nodes.
    copies: FxHashMap<Handle, Handle>,
}

pub struct Node {
    handle: Handle,
    graph: Handle,
    /// Counts from 0 within the graph.
    local_id: u32,
    work: Mutex<Work>,
    lent: Mutex<parameters::Lent>,
}
object!(Node, InvalidValue, CUgraphNode);

/// A node that does nothing, and only joins its dependencies.
struct Empty;

impl Command for Empty {
    fn kind(&self) -> CUgraphNodeType {
        CU_GRAPH_NODE_TYPE_EMPTY
    }

    fn context(&self) -> Option<&Arc<Context>> {
        None
    }

    fn label(&self) -> (&str, String) {
        ("EMPTY", String::new())
    }

    fn run(&self, _: &CommandQueue) -> Result {
        Ok(())
    }
}

/// A node that holds a graph of its own.
struct Child(Arc<Graph>);

impl Command for Child {
    fn kind(&self) -> CUgraphNodeType {
        CU_GRAPH_NODE_TYPE_GRAPH
    }

    fn context(&self) -> Option<&Arc<Context>> {
        None
    }

    fn label(&self) -> (&str, String) {
        ("GRAPH", format!("graph {}", self.0.id))
    }

    /// An executable graph has its own plan of the child, and runs that instead.
    fn run(&self, _: &CommandQueue) -> Result {
        Ok(())
    }
}

/// The graphs that belong to a node with this work.
fn inner_graphs(work: &Work) -> &[Arc<Graph>] {
    match (work.get::<Child>(), work.get::<Conditional>()) {
        (Ok(Child(child)), _) => std::slice::from_ref(child),
        (_, Ok(conditional)) => &conditional.bodies,
        _ => &[],
    }
}

fn is_memory_node(work: &Work) -> bool {
    work.is::<Allocate>() || work.is::<Free>()
}

impl Node {
    fn work(&self) -> Work {
        self.work.lock().clone()
    }

    fn discard(&self) {
        Self::table().remove(self.handle);
        inner_graphs(&self.work()).iter().for_each(|graph| graph.dismantle());
    }
}

impl Graph {
    pub fn new() -> Result<Arc<Self>> {
        let (id, embedded, contents) = (next_id() as u32, AtomicBool::new(false), Mutex::default());
        Self::table().insert(|handle| Self {
            handle,
            id,
            embedded,
            contents,
            memory: Layout::default(),
        })
    }

    /// The dependencies must be nodes of this graph.
    fn add(&self, work: &Work, dependencies: &[Dependency]) -> Result<Arc<Node>> {
        let past = self.memory.admit(work, dependencies)?;
        let mut contents = self.contents.lock();
        contents.has_memory_nodes |= is_memory_node(work);
        let (graph, local_id, work, lent) =
            (self.handle, contents.nodes_ever, Mutex::new(work.clone()), Mutex::default());
        let node = Node::table().insert(|handle| Node { handle, graph, local_id, work, lent })?;
        self.memory.record(node.handle, past);
        contents.nodes_ever += 1;
        contents.nodes.insert(local_id, node.clone());
        contents.edges.extend(dependencies.iter().map(|&from| Edge { from, to: node.handle }));
        Ok(node)
    }

    fn duplicate(&self) -> Result<Arc<Self>> {
        let original = self.contents.lock();
        let is_conditional = |node: &Arc<Node>| node.work.lock().is::<Conditional>();
        let is_unique = original.has_memory_nodes || original.nodes.values().any(is_conditional);
        require(!is_unique, Error::NotSupported)?;
        let copy = Self::new()?;
        let mut copies = FxHashMap::default();
        for node in original.nodes.values() {
            let work = node.work();
            let work = match work.get() {
                Ok(Child(child)) => child.as_child()?,
                Err(_) => work,
            };
            copies.insert(node.handle, copy.add(&work, &[])?.handle);
        }
        let edges = original.edges.all().map(|edge| Edge {
            from: Dependency { node: copies[&edge.from.node], ..edge.from },
            to: copies[&edge.to],
        });
        let mut contents = copy.contents.lock();
        contents.edges.extend(edges);
        contents.holds = original.holds.clone();
        contents.copies = copies;
        drop(contents);
        Ok(copy)
    }

    /// The work of a child graph node, which has a copy of this graph.
    fn as_child(&self) -> Result<Work> {
        let child = self.duplicate()?;
        child.embedded.store(true, Relaxed);
        Ok(Work::new(Child(child)))
    }

    /// Ends the handles of the graph and of everything in it.
    pub fn dismantle(&self) {
        Self::table().remove(self.handle);
        let contents = std::mem::take(&mut *self.contents.lock());
        contents.nodes.values().for_each(|node| node.discard());
    }
}

pub fn create(out: Out<CUgraph>, flags: c_uint) -> Result {
    ensure(flags == 0)?;
    out.set(Graph::new()?.raw())
}

pub fn destroy(graph: Arc<Graph>) -> Result {
    ensure(!graph.embedded.load(Relaxed))?;
    require(!is_being_captured(graph.handle), Error::IllegalState)?;
    graph.dismantle();
    Ok(())
}

pub fn clone(out: Out<CUgraph>, graph: Arc<Graph>) -> Result {
    out.set(graph.duplicate()?.raw())
}

pub fn find_in_clone(out: Out<CUgraphNode>, original: Arc<Node>, clone: Arc<Graph>) -> Result {
    let copy = clone.contents.lock().copies.get(&original.handle).copied();
    out.set(Node::get(copy.ok_or(Error::InvalidValue)?)?.raw())
}

pub fn destroy_node(node: Arc<Node>) -> Result {
    let graph = Graph::get(node.graph)?;
    let mut contents = graph.contents.lock();
    require(!contents.has_memory_nodes, Error::NotSupported)?;
    contents.nodes.remove(&node.local_id);
    contents.edges.remove_node(node.handle);
    drop(contents);
    node.discard();
    Ok(())
}

pub fn id(graph: Arc<Graph>, out: Out<c_uint>) -> Result {
    out.set(graph.id)
}

pub fn node_type(node: Arc<Node>, out: Out<CUgraphNodeType>) -> Result {
    out.set(node.work.lock().kind())
}

pub fn containing(node: Arc<Node>, out: Out<CUgraph>) -> Result {
    out.set(node.graph.raw())
}

pub fn local_id(node: Arc<Node>, out: Out<c_uint>) -> Result {
    out.set(node.local_id)
}

pub fn tools_id(node: Arc<Node>, out: Out<u64>) -> Result {
    out.set(u64::from(Graph::get(node.graph)?.id) << 32 | u64::from(node.local_id))
}
