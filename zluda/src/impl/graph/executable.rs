//! Executable graphs: making, launching and changing them.

use super::parameters::{Description, InContext};
use super::plan::{Plan, Refusal, Step, same_context};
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

impl Executable {
    fn create(graph: &Graph, flags: u64) -> Result<CUgraphExec> {
        ensure(flags < u64::from(CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY) << 1)?;
        if flags & u64::from(CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0 {
            return unsupported("launching a graph from a kernel");
        }
        context::current()?;
        let mut holds = Vec::new();
        let plan = Plan::new(graph, &mut holds)?;
        ensure(plan.conditions().iter().all(|condition| condition.is_used()))?;
        plan.walk(&mut |work| require(!Self::any_shares_state(work), Error::NotSupported))?;
        let (id, state) = (
            next_id() as u32,
            Lock::new(State { plan, holds: Arc::new(holds), last_stream: None }),
        );
        Ok(Self::table().insert(|handle| Self { handle, id, flags, state })?.raw())
    }

    /// An allocation or a condition can serve only one executable graph at a time.
    fn any_shares_state(work: &Work) -> bool {
        let mut differs = |other: &Work| {
            ensure(match (work, other) {
                (Work::Allocate(block), Work::Allocate(other)) => !Arc::ptr_eq(block, other),
                (Work::Conditional(node), Work::Conditional(other)) => !Arc::ptr_eq(node, other),
                _ => true,
            })
        };
        matches!(work, Work::Allocate(_) | Work::Conditional(_))
            && Self::table().all().any(|it| it.state.lock().plan.walk(&mut differs).is_err())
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
            ensure(matches!(step.work, Work::Child(_)))?;
            let inner = step.inner.first_mut().filter(|inner| inner.check_update(&new).is_ok());
            inner.map(|inner| inner.adopt(new)).ok_or(Error::GraphUpdateFailure)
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
        Err(Error::InvalidValue) => match Plan::new(&graph, &mut Vec::new()) {
            Ok(plan) if plan.conditions().iter().all(|it| it.is_used()) => {
                CUDA_GRAPH_INSTANTIATE_ERROR
            }
            Ok(_) => CUDA_GRAPH_INSTANTIATE_CONDITIONAL_HANDLE_UNUSED,
            Err(_) => CUDA_GRAPH_INSTANTIATE_INVALID_STRUCTURE,
        },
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
    stream.forbid_capture()?;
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
    state.plan.conditions().iter().try_for_each(|condition| condition.start_launch(&stream))?;
    let queued = state.plan.run(&stream);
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
    out: MaybeOut<CUgraphExecUpdateResult>,
) -> Result {
    let (result, node) = try_update(&executable, &graph)
        .err()
        .unwrap_or((CU_GRAPH_EXEC_UPDATE_SUCCESS, Handle::NULL));
    culprit.set(node.raw());
    out.set(result);
    require(result == CU_GRAPH_EXEC_UPDATE_SUCCESS, Error::GraphUpdateFailure)
}

pub fn update(
    executable: Arc<Executable>,
    graph: Arc<Graph>,
    out: MaybeOut<CUgraphExecUpdateResultInfo>,
) -> Result {
    let mut info = CUgraphExecUpdateResultInfo::default();
    let (node, result) = ((&raw mut info.errorNode).field()?, (&raw mut info.result).field()?);
    let outcome = update_v1(executable, graph, node, result);
    out.set(info);
    outcome
}

pub fn set<T: Description>(executable: Arc<Executable>, node: Arc<Node>, given: &T) -> Result {
    match given.to_work()? {
        Work::Child(copy) => {
            let result = executable.set_child(&node, &copy);
            copy.dismantle();
            result
        }
        Work::Conditional(conditional) => {
            conditional.bodies.iter().for_each(|body| body.dismantle());
            Err(Error::InvalidValue)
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
    Value(event): Value<Arc<Event>>,
) -> Result {
    executable.set_work(&node, Work::Record(event))
}

pub fn set_awaited_event(
    executable: Arc<Executable>,
    node: Arc<Node>,
    Value(event): Value<Arc<Event>>,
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
