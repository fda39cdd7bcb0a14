//! A graph as Graphviz text.

use std::ffi::CStr;

use super::Graph;
use super::work::Work;
use crate::os;
use crate::prelude::*;

fn label(work: &Work, verbose: bool) -> String {
    let (title, detail) = match work {
        Work::Empty => ("EMPTY", String::new()),
        Work::Native(..) => ("LIBRARY", String::new()),
        Work::Kernel(kernel) => {
            let shape = kernel.shape;
            let detail =
                format!("<<<{:?}, {:?}, {}>>>", shape.grid, shape.block, shape.shared_bytes);
            (kernel.function.interface().name.as_str(), detail)
        }
        Work::Copy(copy) => {
            let copy = &copy.description;
            ("MEMCPY", format!("{} x {} x {} bytes", copy.WidthInBytes, copy.Height, copy.Depth))
        }
        Work::Fill(fill, _) => {
            let fill = &fill.description;
            (
                "MEMSET",
                format!("{:#x} in {} x {} at {:#x}", fill.value, fill.width, fill.height, fill.dst),
            )
        }
        Work::Host(call) => ("HOST", format!("{:p}", call.function)),
        Work::Child(child) => ("GRAPH", format!("graph {}", child.id)),
        Work::Record(event) => ("EVENT_RECORD", format!("{:#x}", event.handle().0)),
        Work::Wait(event) => ("EVENT_WAIT", format!("{:#x}", event.handle().0)),
        Work::Allocate(block) => ("MEM_ALLOC", format!("{:#x}", block.address())),
        Work::Free(block) => ("MEM_FREE", format!("{:#x}", block.address())),
        Work::Semaphores(operations) => {
            let title = if operations.waits { "EXT_SEMAS_WAIT" } else { "EXT_SEMAS_SIGNAL" };
            (title, format!("{} semaphores", operations.handles.len()))
        }
        Work::Conditional(it) => ("CONDITIONAL", format!("{:#x}", it.description().handle)),
        Work::MemoryOperations(batch) => {
            ("BATCH_MEM_OP", format!("{} operations", batch.parameters.len()))
        }
    };
    if verbose { format!("{title}\n{detail}") } else { title.to_owned() }
}

fn cluster(graph: &Graph, verbose: bool) -> String {
    let contents = graph.contents.lock();
    let mut text = format!("subgraph cluster_{0} {{\nlabel=\"graph {0}\";\n", graph.id);
    for node in &contents.nodes {
        let work = node.work();
        text += &format!("node_{:x} [label={:?}];\n", node.handle.0, label(&work, verbose));
        text.extend(work.graphs().iter().map(|graph| cluster(graph, verbose)));
    }
    for edge in &contents.edges {
        text += &format!("node_{:x} -> node_{:x};\n", edge.from.node.0, edge.to.0);
    }
    text + "}\n"
}

/// Any flag asks for the nodes' details.
pub fn print(graph: Arc<Graph>, path: &CStr, flags: c_uint) -> Result {
    let text = format!("digraph dot {{\n{}}}\n", cluster(&graph, flags != 0));
    std::fs::write(os::path(path), text).map_err(|_| Error::OperatingSystem)
}
