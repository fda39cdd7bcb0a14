//! Executable graphs: a graph's work, copied and put in order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::parameters::{Description, InContext};
use super::topology::Dependency;
use super::user_object::Hold;
use super::work::Work;
use super::{Graph, Node};
use crate::r#impl::event::Event;
use crate::prelude::*;

pub struct Executable {
    handle: Handle,
    id: u32,
    flags: u64,
    state: Lock<State>,
}
object!(Executable, InvalidValue, CUgraphExec);

struct State {
    plan: Plan,
    /// Shared with the launches in flight.
    holds: Arc<Vec<Hold>>,
    /// The stream of the last launch. Launches of one executable graph never overlap.
    last_stream: Option<(Arc<Stream>, hip::Event)>,
}

struct Plan {
    /// In the order that the nodes were added, which is how an update pairs them.
    steps: Vec<Step>,
    /// Each step's index, by its node.
    indices: FxHashMap<Handle, usize>,
    /// An order that respects the edges, and otherwise keeps that of `steps`.
    order: Vec<usize>,
}

struct Step {
    node: Handle,
    dependencies: Vec<usize>,
    work: Work,
    /// For a child graph.
    inner: Option<Plan>,
    enabled: bool,
}

/// Why an update was refused, and at which node of the new graph.
type Refusal = (CUgraphExecUpdateResult, Handle);

impl Plan {
    /// Fails if the graph has a cycle.
    fn new(graph: &Graph, holds: &mut Vec<Hold>) -> Result<Self> {
        let contents = graph.contents.lock();
        holds.extend(contents.holds.iter().cloned());
        let mut steps = Vec::new();
        for node in &contents.nodes {
            let work = node.work();
            let inner =
                if let Work::Child(child) = &work { Some(Self::new(child, holds)?) } else { None };
            steps.push(Step {
                node: node.handle,
                dependencies: Vec::new(),
                work,
                inner,
                enabled: true,
            });
        }
        let indices: FxHashMap<_, _> = steps.iter().map(|step| step.node).zip(0..).collect();
        let mut dependents = vec![Vec::new(); steps.len()];
        for edge in &contents.edges {
            // A capture may have come to depend on a node that the program then destroyed.
            let (from, to) =
                (*indices.get(&edge.from.node).ok_or(Error::InvalidValue)?, indices[&edge.to]);
            steps[to].dependencies.push(from);
            dependents[from].push(to);
        }
        let mut waiting: Vec<_> = steps.iter().map(|step| step.dependencies.len()).collect();
        let mut ready: BinaryHeap<_> =
            (0..steps.len()).filter(|&i| waiting[i] == 0).map(Reverse).collect();
        let mut order = Vec::new();
        while let Some(Reverse(index)) = ready.pop() {
            order.push(index);
            for &dependent in &dependents[index] {
                waiting[dependent] -= 1;
                ready.extend((waiting[dependent] == 0).then_some(Reverse(dependent)));
            }
        }
        ensure(order.len() == steps.len()).map(|()| Self { steps, indices, order })
    }

    /// Visits the enabled work in order, that of child graphs included.
    fn walk(&self, visit: &mut impl FnMut(&Work) -> Result) -> Result {
        let mut steps =
            self.order.iter().map(|&index| &self.steps[index]).filter(|step| step.enabled);
        steps.try_for_each(|step| match &step.inner {
            Some(inner) => inner.walk(visit),
            None => visit(&step.work),
        })
    }

    fn step(&mut self, node: Handle) -> Option<&mut Step> {
        match self.indices.get(&node) {
            Some(&index) => Some(&mut self.steps[index]),
            None => self.steps.iter_mut().find_map(|step| step.inner.as_mut()?.step(node)),
        }
    }

    fn check_update(&self, new: &Self) -> std::result::Result<(), Refusal> {
        if self.steps.len() != new.steps.len() {
            return Err((CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, Handle::NULL));
        }
        for (old, new) in self.steps.iter().zip(&new.steps) {
            let refuse = |reason| Err((reason, new.node));
            match (&old.work, &new.work) {
                _ if old.dependencies != new.dependencies => {
                    refuse(CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED)
                }
                (old, new) if old.kind() != new.kind() => {
                    refuse(CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED)
                }
                (Work::Kernel(old), Work::Kernel(new))
                    if old.shape.cooperative != new.shape.cooperative =>
                {
                    refuse(CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED)
                }
                (old, new) if !same_context(old, new) => {
                    refuse(CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED)
                }
                _ => old
                    .inner
                    .as_ref()
                    .zip(new.inner.as_ref())
                    .map_or(Ok(()), |(old, new)| old.check_update(new)),
            }?;
        }
        Ok(())
    }

    /// Takes another plan's work. Steps keep their nodes, and stay enabled or disabled.
    fn adopt(&mut self, new: Self) {
        for (old, new) in self.steps.iter_mut().zip(new.steps) {
            old.work = new.work;
            old.inner.iter_mut().zip(new.inner).for_each(|(old, new)| old.adopt(new));
        }
    }

    /// A graph that holds this plan's work, for a capture to embed.
    fn to_graph(&self) -> Result<Arc<Graph>> {
        let graph = Graph::new()?;
        graph.embedded.store(true, Relaxed);
        let mut nodes = vec![Handle::NULL; self.steps.len()];
        for &index in &self.order {
            let step = &self.steps[index];
            let work = match &step.inner {
                Some(inner) => Work::Child(inner.to_graph()?),
                None if step.enabled => step.work.clone(),
                None => Work::Empty,
            };
            let dependencies: Vec<_> =
                step.dependencies.iter().map(|&i| Dependency::on(nodes[i])).collect();
            nodes[index] = graph.add(work, &dependencies)?.handle;
        }
        Ok(graph)
    }
}

fn same_context(old: &Work, new: &Work) -> bool {
    old.context().zip(new.context()).is_none_or(|(old, new)| old.shares_with(new))
}

/// Runs work that belongs to another context in a stream there, between two events.
fn run_elsewhere(work: &Work, context: &Arc<Context>, stream: &Stream) -> Result {
    context.check()?;
    let other = Stream::private(context)?;
    other.queue.wait_for(&stream.queue)?;
    work.run(&other)?;
    stream.queue.wait_for(&other.queue)
}

impl Executable {
    fn create(graph: &Graph, flags: u64) -> Result<CUgraphExec> {
        ensure(flags < u64::from(CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY) << 1)?;
        if flags & u64::from(CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0 {
            return unsupported("launching a graph from a kernel");
        }
        context::current()?;
        let mut holds = Vec::new();
        let plan = Plan::new(graph, &mut holds)?;
        // Two executable graphs would share the memory.
        plan.walk(&mut |work| match work {
            Work::Allocate(block) => {
                require(!Self::any_allocates(block.address()), Error::NotSupported)
            }
            _ => Ok(()),
        })?;
        let (id, state) = (
            next_id() as u32,
            Lock::new(State { plan, holds: Arc::new(holds), last_stream: None }),
        );
        Ok(Self::table().insert(|handle| Self { handle, id, flags, state })?.raw())
    }

    fn any_allocates(address: u64) -> bool {
        let mut other = |work: &Work| {
            ensure(!matches!(work, Work::Allocate(block) if block.address() == address))
        };
        Self::table().all().any(|executable| executable.state.lock().plan.walk(&mut other).is_err())
    }

    fn change(&self, node: &Node, change: impl FnOnce(&mut Step) -> Result) -> Result {
        change(self.state.lock().plan.step(node.handle).ok_or(Error::InvalidValue)?)
    }

    fn set_work(&self, node: &Node, work: Work) -> Result {
        self.change(node, |step| {
            ensure(same_context(&step.work, &work)).and_then(|()| step.work.update(work))
        })
    }

    fn set_child(&self, node: &Node, graph: &Graph) -> Result {
        let mut holds = Vec::new();
        let new = Plan::new(graph, &mut holds)?;
        self.change(node, |step| {
            let inner = step.inner.as_mut().filter(|inner| inner.check_update(&new).is_ok());
            inner.map(|inner| inner.adopt(new)).ok_or(Error::InvalidValue)
        })?;
        Arc::make_mut(&mut self.state.lock().holds).extend(holds);
        Ok(())
    }
}

pub fn instantiate_v2(
    out: Out<CUgraphExec>,
    graph: Arc<Graph>,
    culprit: MaybeOut<CUgraphNode>,
    log: OutList<c_char>,
    capacity: usize,
) -> Result {
    culprit.set(std::ptr::null_mut());
    log.fill_text(if log.is_null() { 0 } else { capacity }, "")?;
    out.set(Executable::create(&graph, 0)?)
}

pub fn instantiate(out: Out<CUgraphExec>, graph: Arc<Graph>, flags: u64) -> Result {
    ensure(flags & u64::from(CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD) == 0)?;
    out.set(Executable::create(&graph, flags)?)
}

pub fn instantiate_with(
    out: Out<CUgraphExec>,
    graph: Arc<Graph>,
    options: &mut CUDA_GRAPH_INSTANTIATE_PARAMS,
) -> Result {
    let executable = Executable::create(&graph, options.flags);
    options.hErrNode_out = std::ptr::null_mut();
    options.result_out = match executable {
        Ok(_) => CUDA_GRAPH_INSTANTIATE_SUCCESS,
        Err(Error::InvalidValue) if Plan::new(&graph, &mut Vec::new()).is_err() => {
            CUDA_GRAPH_INSTANTIATE_INVALID_STRUCTURE
        }
        Err(_) => CUDA_GRAPH_INSTANTIATE_ERROR,
    };
    out.set(executable?)
}

/// A launch in flight keeps what it uses.
pub fn destroy(executable: Arc<Executable>) -> Result {
    executable.unregister()?;
    let mut state = executable.state.lock();
    let holds = std::mem::take(&mut state.holds);
    let last = state.last_stream.take().filter(|(_, end)| end.is_done() != Ok(true));
    drop((state, holds));
    last.map_or(Ok(()), |(stream, _)| stream.context.retire(executable))
}

pub fn flags(executable: Arc<Executable>, out: Out<u64>) -> Result {
    out.set(executable.flags & !u64::from(CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD))
}

pub fn id(executable: Arc<Executable>, out: Out<c_uint>) -> Result {
    out.set(executable.id)
}

/// Kernels were loaded when their nodes were made, so nothing is left to upload.
pub fn upload(_: Arc<Executable>, stream: Arc<Stream>) -> Result {
    stream.forbid_capture()
}

pub fn launch(executable: Arc<Executable>, stream: Arc<Stream>) -> Result {
    let state = &mut *executable.state.lock();
    if stream.is_capturing()? {
        let child = state.plan.to_graph()?;
        child.contents.lock().holds = state.holds.to_vec();
        return stream.capture(Work::Child(child));
    }
    let frees_itself =
        executable.flags & u64::from(CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH) != 0;
    state.plan.walk(&mut |work| match work {
        Work::Allocate(block) => ensure(frees_itself || !block.is_live()),
        _ => work.context().map_or(Ok(()), Context::check),
    })?;
    let end = match state.last_stream.take() {
        Some((last, end)) if last.id == stream.id => end,
        last => {
            last.map_or(Ok(()), |(_, end)| stream.enqueue(|queue| queue.wait(&end)))?;
            hip::Event::marker(stream.context.device.gpu)?
        }
    };
    let queued = state.plan.walk(&mut |work| match work.context() {
        Some(context) if !context.shares_with(&stream.context) => {
            run_elsewhere(work, context, &stream)
        }
        _ => work.run(&stream),
    });
    let holds = state.holds.clone();
    stream.enqueue(|queue| {
        if !holds.is_empty() {
            queue.call(move || drop(holds))?;
        }
        queue.record(&end)
    })?;
    state.last_stream = Some((stream, end));
    queued
}

fn try_update(executable: &Executable, graph: &Graph) -> std::result::Result<(), Refusal> {
    let mut holds = Vec::new();
    let new =
        Plan::new(graph, &mut holds).map_err(|_| (CU_GRAPH_EXEC_UPDATE_ERROR, Handle::NULL))?;
    let mut state = executable.state.lock();
    state.plan.check_update(&new)?;
    state.plan.adopt(new);
    state.holds = Arc::new(holds);
    Ok(())
}

pub fn update_v1(
    executable: Arc<Executable>,
    graph: Arc<Graph>,
    culprit: MaybeOut<CUgraphNode>,
    out: Out<CUgraphExecUpdateResult>,
) -> Result {
    let (result, node) = try_update(&executable, &graph)
        .err()
        .unwrap_or((CU_GRAPH_EXEC_UPDATE_SUCCESS, Handle::NULL));
    culprit.set(node.raw());
    out.set(result)?;
    require(result == CU_GRAPH_EXEC_UPDATE_SUCCESS, Error::GraphUpdateFailure)
}

pub fn update(
    executable: Arc<Executable>,
    graph: Arc<Graph>,
    info: &mut CUgraphExecUpdateResultInfo,
) -> Result {
    info.errorFromNode = std::ptr::null_mut();
    update_v1(
        executable,
        graph,
        (&raw mut info.errorNode).field()?,
        (&raw mut info.result).field()?,
    )
}

pub fn set<T: Description>(executable: Arc<Executable>, node: Arc<Node>, given: &T) -> Result {
    match given.to_work()? {
        Work::Child(copy) => {
            let result = executable.set_child(&node, &copy);
            copy.dismantle();
            result
        }
        work => executable.set_work(&node, work),
    }
}

pub fn set_in_context<T: InContext>(
    executable: Arc<Executable>,
    node: Arc<Node>,
    given: &T,
    context: CUcontext,
) -> Result {
    executable.set_work(&node, given.to_work_in(Context::or_current(context)?)?)
}

pub fn set_child(executable: Arc<Executable>, node: Arc<Node>, graph: Arc<Graph>) -> Result {
    executable.set_child(&node, &graph)
}

pub fn set_recorded_event(
    executable: Arc<Executable>,
    node: Arc<Node>,
    event: Arc<Event>,
) -> Result {
    executable.set_work(&node, Work::Record(event))
}

pub fn set_awaited_event(
    executable: Arc<Executable>,
    node: Arc<Node>,
    event: Arc<Event>,
) -> Result {
    executable.set_work(&node, Work::Wait(event))
}

fn check_can_disable(step: &Step) -> Result {
    ensure(matches!(step.work, Work::Kernel(_) | Work::Copy(_) | Work::Fill(..)))
}

pub fn set_enabled(executable: Arc<Executable>, node: Arc<Node>, enabled: c_uint) -> Result {
    executable.change(&node, |step| check_can_disable(step).map(|()| step.enabled = enabled != 0))
}

pub fn is_enabled(executable: Arc<Executable>, node: Arc<Node>, out: Out<c_uint>) -> Result {
    executable
        .change(&node, |step| check_can_disable(step).and_then(|()| out.set(step.enabled.into())))
}
