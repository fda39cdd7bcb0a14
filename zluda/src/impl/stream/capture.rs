//! Capturing streams' work into a graph, and the calls that a capture forbids.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use rustc_hash::FxHashSet;

use super::Stream;
use crate::r#impl::command::{Command, Work};
use crate::r#impl::context::Context;
use crate::r#impl::context::queue::Order;
use crate::os;
use crate::prelude::*;

/// What a capture needs of the graph that it adds to. Graphs are in a higher area than streams.
pub trait CaptureGraph: Send + Sync {
    fn graph_handle(&self) -> Handle;

    /// Finds memory for an allocation node that is about to be added. It may wait.
    fn place(&self, work: &Work, dependencies: &[Dependency]) -> Result;

    /// Adds a node, and returns its handle.
    fn add_node(&self, work: &Work, dependencies: &[Dependency]) -> Result<Handle>;

    /// Checks the program's list of a node's dependencies. `data` is as long, or empty.
    fn dependencies(
        &self,
        nodes: &[CUgraphNode],
        data: &[CUgraphEdgeData],
    ) -> Result<Vec<Dependency>>;

    /// Whether each of `earlier` is one of `later`, or comes before one of them.
    fn precede(&self, earlier: &[Dependency], later: &[Dependency]) -> bool;

    /// Ends the handles of the graph and of everything in it.
    fn dismantle(&self);
}

/// An edge's source. Its data may let the next kernel start early; ours always wait for the end.
#[derive(Clone, Copy)]
pub struct Dependency {
    pub node: Handle,
    pub data: CUgraphEdgeData,
}

impl Dependency {
    pub fn on(node: Handle) -> Self {
        Self { node, data: CUgraphEdgeData::default() }
    }

    pub fn ports(&self) -> [u8; 3] {
        [self.data.from_port, self.data.to_port, self.data.type_]
    }

    pub fn is_plain(&self) -> bool {
        self.ports() == [0; 3]
    }
}

pub struct Capture {
    id: u64,
    graph: Arc<dyn CaptureGraph>,
    /// The graph was made for this capture, and goes if the capture fails.
    owns_graph: bool,
    origin: Handle,
    mode: CUstreamCaptureMode,
    thread: usize,
    status: AtomicU32,
    /// By ID.
    streams: Mutex<BTreeMap<u64, Arc<Stream>>>,
    /// The last nodes of streams that were destroyed during the capture.
    loose_ends: Mutex<Vec<Dependency>>,
}

/// A place in a capture: the nodes that whatever comes next will depend on.
#[derive(Clone)]
pub struct Frontier {
    capture: Arc<Capture>,
    nodes: Vec<Dependency>,
}

/// A stream's part in a capture.
#[derive(Default)]
pub struct Participation {
    active: AtomicBool,
    frontier: Mutex<Option<Frontier>>,
    /// The frontier's nodes, once it has been added to. Otherwise it is empty.
    included: Mutex<FxHashSet<Handle>>,
    /// The arrays that `info` last lent to the program.
    lent: Mutex<(Vec<Handle>, Vec<CUgraphEdgeData>)>,
}

/// By ID.
static CAPTURES: Mutex<BTreeMap<u64, Arc<Capture>>> = Mutex::new(BTreeMap::new());
/// The length of `CAPTURES`, so that ordinary calls need not lock it.
static CAPTURE_COUNT: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static THREAD_MODE: Cell<CUstreamCaptureMode> = const { Cell::new(CU_STREAM_CAPTURE_MODE_GLOBAL) };
}

fn captures_where(concerned: impl Fn(&Capture) -> bool) -> Vec<Arc<Capture>> {
    if CAPTURE_COUNT.load(Acquire) == 0 {
        return Vec::new();
    }
    let all = CAPTURES.lock().clone();
    all.into_values().filter(|capture| concerned(capture)).collect()
}

/// Fails with `error`, and invalidates the captures concerned, if there are any.
#[inline(never)]
fn forbid(error: Error, concerned: impl Fn(&Capture) -> bool) -> Result {
    let captures = captures_where(concerned);
    captures.iter().for_each(|capture| capture.invalidate());
    require(captures.is_empty(), error)
}

/// For calls, such as `cuMemAlloc`, that act at once and so would be missing from a graph.
pub fn forbid_unsafe_call() -> Result {
    let thread_mode = THREAD_MODE.get();
    forbid(Error::CaptureUnsupported, |capture| {
        let modes = [thread_mode, capture.mode];
        match capture.thread == os::thread_id() {
            true => !modes.contains(&CU_STREAM_CAPTURE_MODE_RELAXED),
            false => modes == [CU_STREAM_CAPTURE_MODE_GLOBAL; 2],
        }
    })
}

/// For calls that concern every stream of a context.
pub fn forbid_in_context(context: &Context) -> Result {
    forbid(Error::CaptureUnsupported, |capture| {
        capture.has(|stream| stream.context.id == context.id)
    })
}

pub fn is_being_captured(graph: Handle) -> bool {
    !captures_where(|capture| capture.graph.graph_handle() == graph).is_empty()
}

impl Capture {
    fn has(&self, wanted: impl Fn(&Stream) -> bool) -> bool {
        self.streams.lock().values().any(|stream| wanted(stream))
    }

    fn status(&self) -> CUstreamCaptureStatus {
        self.status.load(Acquire)
    }

    fn invalidate(&self) {
        let (active, invalid) =
            (CU_STREAM_CAPTURE_STATUS_ACTIVE, CU_STREAM_CAPTURE_STATUS_INVALIDATED);
        // A capture that has ended stays so.
        let _ = self.status.compare_exchange(active, invalid, Release, Relaxed);
    }

    fn invalidate_with<T>(&self, error: Error) -> Result<T> {
        self.invalidate();
        Err(error)
    }

    fn check(&self) -> Result {
        require(self.status() == CU_STREAM_CAPTURE_STATUS_ACTIVE, Error::CaptureInvalidated)
    }

    /// Releases the streams, and returns the nodes that each had reached.
    fn finish(&self) -> Vec<Dependency> {
        self.status.store(CU_STREAM_CAPTURE_STATUS_NONE, Release);
        let mut captures = CAPTURES.lock();
        captures.remove(&self.id);
        CAPTURE_COUNT.store(captures.len(), Release);
        drop(captures);
        let streams = std::mem::take(&mut *self.streams.lock());
        let ends = streams.values().filter_map(|stream| stream.set_frontier(None));
        ends.flat_map(|frontier| frontier.nodes).chain(self.loose_ends.lock().clone()).collect()
    }

    fn discard(&self) {
        if self.owns_graph {
            self.graph.dismantle();
        }
    }
}

impl Frontier {
    pub fn is_over(&self) -> bool {
        self.capture.status() == CU_STREAM_CAPTURE_STATUS_NONE
    }

    pub fn invalidate_with(&self, error: Error) -> Result {
        self.capture.invalidate_with(error)
    }
}

impl Participation {
    /// Adds to `frontier` the nodes that it lacks.
    fn include(&self, frontier: &mut Frontier, nodes: &[Dependency]) {
        let mut included = self.included.lock();
        if included.is_empty() {
            included.extend(frontier.nodes.iter().map(|it| it.node));
        }
        frontier.nodes.extend(nodes.iter().filter(|it| included.insert(it.node)));
    }

    /// For when the frontier's nodes are replaced.
    fn forget_included(&self) {
        *self.included.lock() = FxHashSet::default();
    }
}

impl Stream {
    fn set_frontier(&self, frontier: Option<Frontier>) -> Option<Frontier> {
        let mut slot = self.capture.frontier.lock();
        self.capture.active.store(frontier.is_some(), Release);
        self.capture.forget_included();
        std::mem::replace(&mut slot, frontier)
    }

    fn enter(self: &Arc<Self>, frontier: Frontier) {
        frontier.capture.streams.lock().insert(self.id, self.clone());
        self.set_frontier(Some(frontier));
    }

    fn frontier(&self) -> Option<Frontier> {
        self.capture.frontier.lock().clone()
    }

    fn with_frontier<T>(&self, action: impl FnOnce(&mut Frontier) -> Result<T>) -> Result<T> {
        let mut frontier = self.capture.frontier.lock();
        let frontier = frontier.as_mut().ok_or(Error::IllegalState)?;
        frontier.capture.check()?;
        action(frontier)
    }

    /// Where an event recorded now would stand.
    pub fn capture_point(&self) -> Result<Frontier> {
        self.with_frontier(|frontier| Ok(frontier.clone()))
    }

    /// The legacy stream would wait for a blocking stream of this capture.
    fn would_wait_for(&self, capture: &Capture) -> bool {
        capture.has(|other| {
            other.context.id == self.context.id && other.queue.order == Order::Blocking
        })
    }

    /// Asked before every submission.
    #[inline]
    pub fn is_capturing(&self) -> Result<bool> {
        if self.queue.order == Order::Legacy {
            forbid(Error::CaptureImplicit, |capture| self.would_wait_for(capture))?;
        }
        Ok(self.capture.active.load(Acquire))
    }

    /// For calls that cannot be captured.
    pub fn forbid_capture(&self) -> Result {
        if self.is_capturing()? {
            self.with_frontier(|frontier| frontier.invalidate_with(Error::CaptureUnsupported))?;
        }
        Ok(())
    }

    /// Adds a node to the graph that this stream is captured into.
    pub fn capture(&self, command: impl Command) -> Result {
        let work = Work::new(command);
        if work.kind() == CU_GRAPH_NODE_TYPE_MEM_ALLOC {
            let Frontier { capture, nodes } = self.capture_point()?;
            capture.graph.place(&work, &nodes)?;
        }
        self.with_frontier(|frontier| {
            let node = frontier.capture.graph.add_node(&work, &frontier.nodes)?;
            frontier.nodes = vec![Dependency::on(node)];
            self.capture.forget_included();
            Ok(())
        })
    }

    /// Waits for a captured event, which draws this stream into its capture.
    pub fn join(self: &Arc<Self>, event: &Frontier) -> Result {
        event.capture.check()?;
        if self.queue.order == Order::Legacy {
            return event.invalidate_with(Error::CaptureImplicit);
        }
        if !self.is_capturing()? {
            self.enter(event.clone());
            return Ok(());
        }
        self.with_frontier(|frontier| {
            if frontier.capture.id != event.capture.id {
                event.capture.invalidate();
                return frontier.invalidate_with(Error::CaptureMerge);
            }
            self.capture.include(frontier, &event.nodes);
            Ok(())
        })
    }

    /// For the end of the stream's context, which the capture cannot outlive.
    pub(super) fn abandon_capture(&self) {
        if let Some(Frontier { capture, .. }) = self.frontier() {
            capture.finish();
            capture.discard();
        }
    }

    /// For the stream's destruction. Only its origin's ends a capture.
    pub(super) fn leave_capture(&self) {
        let Some(Frontier { capture, nodes }) = self.set_frontier(None) else { return };
        if capture.origin == self.handle {
            capture.finish();
            capture.discard();
        } else {
            capture.streams.lock().remove(&self.id);
            capture.loose_ends.lock().extend(nodes);
        }
    }
}

/// Begins a capture whose first nodes will depend on `nodes`.
pub fn start(
    stream: &Arc<Stream>,
    graph: Arc<dyn CaptureGraph>,
    owns_graph: bool,
    nodes: Vec<Dependency>,
    mode: CUstreamCaptureMode,
) -> Result {
    ensure(mode <= CU_STREAM_CAPTURE_MODE_RELAXED)?;
    require(stream.queue.order != Order::Legacy, Error::CaptureUnsupported)?;
    require(!stream.is_capturing()?, Error::IllegalState)?;
    let capture = Arc::new(Capture {
        id: next_id(),
        graph,
        owns_graph,
        origin: stream.handle,
        mode,
        thread: os::thread_id(),
        status: AtomicU32::new(CU_STREAM_CAPTURE_STATUS_ACTIVE),
        streams: Mutex::default(),
        loose_ends: Mutex::default(),
    });
    stream.enter(Frontier { capture: capture.clone(), nodes });
    let mut captures = CAPTURES.lock();
    captures.insert(capture.id, capture);
    CAPTURE_COUNT.store(captures.len(), Release);
    Ok(())
}

pub fn end(stream: Arc<Stream>, out: MaybeOut<CUgraph>) -> Result {
    out.set(std::ptr::null_mut());
    let Frontier { capture, nodes } = stream.frontier().ok_or(Error::IllegalState)?;
    if capture.origin != stream.handle {
        return capture.invalidate_with(Error::CaptureUnmatched);
    }
    let right_thread =
        capture.mode == CU_STREAM_CAPTURE_MODE_RELAXED || capture.thread == os::thread_id();
    let valid = require(right_thread, Error::CaptureWrongThread).and(capture.check());
    stream.set_frontier(None);
    let ends = capture.finish();
    let joined = || require(capture.graph.precede(&ends, &nodes), Error::CaptureUnjoined);
    let result = valid.and_then(|()| joined());
    match result {
        Ok(()) if out.is_wanted() => out.set(capture.graph.graph_handle().raw()),
        _ => capture.discard(),
    }
    result
}

pub fn exchange_mode(mode: &mut CUstreamCaptureMode) -> Result {
    ensure(*mode <= CU_STREAM_CAPTURE_MODE_RELAXED)?;
    *mode = THREAD_MODE.replace(*mode);
    Ok(())
}

pub fn status(stream: Arc<Stream>, out: Out<CUstreamCaptureStatus>) -> Result {
    info_v1(stream, out, MaybeOut::NONE)
}

pub fn info_v1(
    stream: Arc<Stream>,
    status: Out<CUstreamCaptureStatus>,
    id: MaybeOut<u64>,
) -> Result {
    info_v2(stream, status, id, MaybeOut::NONE, MaybeOut::NONE, MaybeOut::NONE)
}

pub fn info_v2(
    stream: Arc<Stream>,
    status: Out<CUstreamCaptureStatus>,
    id: MaybeOut<u64>,
    graph: MaybeOut<CUgraph>,
    nodes: MaybeOut<*const CUgraphNode>,
    count: MaybeOut<usize>,
) -> Result {
    info(stream, status, id, graph, nodes, MaybeOut::NONE, count)
}

pub fn info(
    stream: Arc<Stream>,
    status: Out<CUstreamCaptureStatus>,
    id: MaybeOut<u64>,
    graph: MaybeOut<CUgraph>,
    nodes: MaybeOut<*const CUgraphNode>,
    data: MaybeOut<*const CUgraphEdgeData>,
    count: MaybeOut<usize>,
) -> Result {
    if stream.queue.order == Order::Legacy {
        let implicit = captures_where(|capture| stream.would_wait_for(capture));
        require(implicit.is_empty(), Error::CaptureImplicit)?;
    }
    let Some(frontier) = stream.frontier() else {
        return status.set(CU_STREAM_CAPTURE_STATUS_NONE);
    };
    ensure(nodes.is_wanted() || !data.is_wanted())?;
    status.set(frontier.capture.status())?;
    if frontier.capture.check().is_ok() {
        id.set(frontier.capture.id);
        graph.set(frontier.capture.graph.graph_handle().raw());
        count.set(frontier.nodes.len());
        if nodes.is_wanted() {
            require(
                data.is_wanted() || frontier.nodes.iter().all(Dependency::is_plain),
                Error::LossyQuery,
            )?;
            let mut lent = stream.capture.lent.lock();
            lent.0.clear();
            lent.1.clear();
            lent.extend(frontier.nodes.iter().map(|dependency| (dependency.node, dependency.data)));
            nodes.set(lent.0.as_ptr().cast());
            data.set(lent.1.as_ptr());
        }
    }
    Ok(())
}

pub unsafe fn update_v1(
    stream: Arc<Stream>,
    nodes: List<CUgraphNode>,
    count: usize,
    flags: u32,
) -> Result {
    // SAFETY: the arguments mean the same there.
    unsafe { update(stream, nodes, List::NONE, count, flags) }
}

pub unsafe fn update(
    stream: Arc<Stream>,
    nodes: List<CUgraphNode>,
    data: List<CUgraphEdgeData>,
    count: usize,
    flags: c_uint,
) -> Result {
    ensure(flags <= CU_STREAM_SET_CAPTURE_DEPENDENCIES)?;
    stream.with_frontier(|frontier| {
        // SAFETY: `count` is the length of both arrays.
        let (nodes, data) = unsafe { (nodes.slice(count)?, data.slice_or_empty(count)?) };
        let nodes = frontier.capture.graph.dependencies(nodes, data)?;
        if flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES {
            frontier.nodes.clear();
            stream.capture.forget_included();
        }
        stream.capture.include(frontier, &nodes);
        Ok(())
    })
}
