//! Beginning a capture. `stream::capture` has the rest, and sees a graph only as a [`CaptureGraph`].

use super::{Graph, topology};
use crate::r#impl::command::Work;
use crate::r#impl::stream::Stream;
use crate::r#impl::stream::capture::{self, CaptureGraph, Dependency};
use crate::prelude::*;

impl CaptureGraph for Graph {
    fn graph_handle(&self) -> Handle {
        self.handle
    }

    fn place(&self, work: &Work, dependencies: &[Dependency]) -> Result {
        self.memory.place(work, dependencies)
    }

    fn add_node(&self, work: &Work, dependencies: &[Dependency]) -> Result<Handle> {
        Ok(self.add(work, dependencies)?.handle)
    }

    fn dependencies(
        &self,
        nodes: &[CUgraphNode],
        data: &[CUgraphEdgeData],
    ) -> Result<Vec<Dependency>> {
        topology::dependencies(self, nodes, data)
    }

    fn precede(&self, earlier: &[Dependency], later: &[Dependency]) -> bool {
        topology::precede(self, earlier, later)
    }

    fn dismantle(&self) {
        Graph::dismantle(self);
    }
}

pub fn begin_v1(stream: Arc<Stream>) -> Result {
    begin(stream, CU_STREAM_CAPTURE_MODE_GLOBAL)
}

pub fn begin(stream: Arc<Stream>, mode: CUstreamCaptureMode) -> Result {
    let graph = Graph::new()?;
    capture::start(&stream, graph.clone(), true, Vec::new(), mode)
        .inspect_err(|_| graph.dismantle())
}

pub unsafe fn begin_into(
    stream: Arc<Stream>,
    graph: Arc<Graph>,
    nodes: List<CUgraphNode>,
    data: List<CUgraphEdgeData>,
    count: usize,
    mode: CUstreamCaptureMode,
) -> Result {
    // SAFETY: `count` is the length of both arrays.
    let (nodes, data) = unsafe { (nodes.slice(count)?, data.slice_or_empty(count)?) };
    let nodes = topology::dependencies(&graph, nodes, data)?;
    capture::start(&stream, graph, false, nodes, mode)
}
