//! A graph as Graphviz text.

use std::ffi::CStr;

use super::{Graph, inner_graphs};
use crate::r#impl::command::Work;
use crate::os;
use crate::prelude::*;

fn label(work: &Work, verbose: bool) -> String {
    let (title, detail) = work.label();
    if verbose { format!("{title}\n{detail}") } else { title.to_owned() }
}

fn cluster(graph: &Graph, verbose: bool) -> String {
    let contents = graph.contents.lock();
    let mut text = format!("subgraph cluster_{0} {{\nlabel=\"graph {0}\";\n", graph.id);
    for node in contents.nodes.values() {
        let work = node.work();
        text += &format!("node_{:x} [label={:?}];\n", node.handle.0, label(&work, verbose));
        text.extend(inner_graphs(&work).iter().map(|graph| cluster(graph, verbose)));
    }
    for edge in contents.edges.all() {
        text += &format!("node_{:x} -> node_{:x};\n", edge.from.node.0, edge.to.0);
    }
    text + "}\n"
}

/// Any flag asks for the nodes' details.
pub fn print(graph: Arc<Graph>, path: &CStr, flags: c_uint) -> Result {
    let text = format!("digraph dot {{\n{}}}\n", cluster(&graph, flags != 0));
    std::fs::write(os::path(path), text).map_err(|_| Error::OperatingSystem)
}
