//! Executable graphs: making, launching and changing them.

use super::conditional::Conditional;
use super::node::replace_work;
use super::parameters::{Description, InContext};
use super::plan::{Plan, Refusal, Step, same_context};
use super::run::Lease;
use super::user_object::Hold;
use super::{Child, Graph, Node, device_launch, inner_graphs};
use crate::r#impl::command::Work;
use crate::r#impl::context::{self, Context};
use crate::r#impl::event::{Event, RecordEvent, WaitEvent};
use crate::r#impl::memory::graph::Allocate;
use crate::r#impl::stream::Stream;
use crate::prelude::*;

const FOR_DEVICE: u64 = CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH as u64;
const AUTO_FREE: u64 = CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH as u64;

pub struct Executable {
    handle: Handle,
    id: u32,
    flags: u64,
    /// What is taken out of this is dropped after the lock, since it may be the last use of memory.
    state: Mutex<State>,
    /// Held while a launch is queued, which may mean waiting for the GPU. That
    /// is allowed of this lock: only another launch of the same graph takes it, and must run
    /// after this one anyway.
    launch_order: parking_lot::Mutex<()>,
}
object!(Executable, InvalidValue, CUgraphExec);

struct State {
    /// A launch works from its own reference, so a change made meanwhile copies the plan first.
    plan: Arc<Plan>,
    /// The plan as it was last uploaded, which is what kernels launch.
    uploaded: Option<Arc<Plan>>,
    /// The graph that the plan's work came from.
    source: Handle,
    /// Shared with the launches in flight.
    holds: Arc<Vec<Hold>>,
    /// The stream of the last launch. Launches of one executable graph never overlap.
    last_stream: Option<(Arc<Stream>, hip::Event)>,
}

/// An allocation or a condition can serve only one executable graph at a time.
fn is_exclusive(plan: &Plan) -> bool {
    plan.has(|work| work.is::<Allocate>() || work.is::<Conditional>())
}

impl Executable {
    fn create(graph: &Graph, flags: u64) -> Result<CUgraphExec> {
        ensure(flags < u64::from(CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY) << 1)?;
        ensure(flags & (FOR_DEVICE | AUTO_FREE) != FOR_DEVICE | AUTO_FREE)?;
        context::current()?;
        let mut holds = Vec::new();
        let plan = Plan::new(graph, &mut holds)?;
        ensure(plan.conditions().iter().all(|condition| condition.is_used()))?;
        if flags & FOR_DEVICE != 0 {
            device_launch::check(&plan)?;
        }
        let (plan, holds, source) = (Arc::new(plan), Arc::new(holds), graph.handle);
        let is_exclusive = is_exclusive(&plan);
        let rival = Self::get(graph.contents.lock().executable);
        let is_taken = rival.is_ok_and(|rival| rival.state.lock().source == source);
        require(!(is_exclusive && is_taken), Error::NotSupported)?;
        plan.prepare();
        let state = Mutex::new(State { plan, uploaded: None, source, holds, last_stream: None });
        let (id, launch_order) = (next_id() as u32, parking_lot::Mutex::new(()));
        let created =
            Self::table().insert(|handle| Self { handle, id, flags, state, launch_order })?;
        if is_exclusive {
            graph.contents.lock().executable = created.handle;
        }
        Ok(created.raw())
    }

    /// What a kernel's launch of the graph runs.
    pub(super) fn lease_uploaded(handle: Handle, context: &Arc<Context>) -> Result<Lease> {
        let executable = Self::get(handle)?;
        let lease = executable.state.lock().uploaded.as_ref().map(|it| Lease::new(it, context));
        // The program may have destroyed it meanwhile, and a service thread must not free it.
        if let Some(last) = Arc::into_inner(executable) {
            context.retire(last);
        }
        lease.ok_or(Error::InvalidValue)
    }

    /// Lets kernels launch the plan as it is now. Earlier work in the stream still gets the last one.
    fn upload(&self, stream: &Stream) -> Result {
        if self.flags & FOR_DEVICE == 0 {
            return Ok(());
        }
        let mut state = self.state.lock();
        let plan = state.plan.clone();
        if Arc::ptr_eq(state.uploaded.get_or_insert_with(|| plan.clone()), &plan) {
            return Ok(());
        }
        drop(state);
        let (handle, lease) = (self.handle, Lease::new(&plan, &stream.context));
        stream.defer(move |side| {
            if let Ok(executable) = Self::get(handle) {
                let old = executable.state.lock().uploaded.replace(lease.plan().clone());
                side.context.retire((old, executable));
            }
            Ok(())
        })
    }

    fn change<T>(&self, node: &Node, change: impl FnOnce(&mut Step) -> Result<T>) -> Result<T> {
        Arc::make_mut(&mut self.state.lock().plan).change(node.handle, change)
    }

    fn set_work(&self, node: &Node, work: Work) -> Result {
        let replaced = self.change(node, |step| {
            ensure(same_context(&step.work, &work))?;
            replace_work(&mut step.work, &work)
        });
        replaced.map(drop)
    }

    fn set_child(&self, node: &Node, graph: &Graph) -> Result {
        let mut holds = Vec::new();
        let mut new = Plan::new(graph, &mut holds)?;
        self.change(node, |step| {
            ensure(step.work.is::<Child>())?;
            let inner = step.inner.first_mut().filter(|inner| inner.check_update(&new).is_ok());
            inner.map(|inner| inner.exchange_work(&mut new)).ok_or(Error::GraphUpdateFailure)
        })?;
        Arc::make_mut(&mut self.state.lock().holds).extend(holds);
        Ok(())
    }
}

pub unsafe fn instantiate_v2(
    out: Out<CUgraphExec>,
    graph: Arc<Graph>,
    culprit: MaybeOut<CUgraphNode>,
    log: OutList<c_char>,
    capacity: usize,
) -> Result {
    culprit.set(std::ptr::null_mut());
    // SAFETY: `capacity` is that of `log`.
    unsafe { log.fill_text(if log.is_null() { 0 } else { capacity }, "") }?;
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
    let executable = executable?;
    if options.flags & u64::from(CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD) != 0 {
        let stream = Stream::resolve(options.hUploadStream)?;
        Executable::find(executable)?.upload(&stream)?;
    }
    out.set(executable)
}

/// A launch in flight keeps what it uses.
pub fn destroy(executable: Arc<Executable>) -> Result {
    executable.unregister()?;
    let mut state = executable.state.lock();
    let holds = std::mem::take(&mut state.holds);
    let last = state.last_stream.take();
    drop(state);
    drop(holds);
    if let Some((stream, _)) = last.filter(|(_, end)| end.is_done() != Ok(true)) {
        stream.context.retire(executable);
    }
    Ok(())
}

pub fn flags(executable: Arc<Executable>, out: Out<u64>) -> Result {
    out.set(executable.flags & !u64::from(CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD))
}

pub fn id(executable: Arc<Executable>, out: Out<c_uint>) -> Result {
    out.set(executable.id)
}

/// Kernels were loaded when their nodes were made, so only a graph that kernels launch needs this.
pub fn upload(executable: Arc<Executable>, stream: Arc<Stream>) -> Result {
    stream.forbid_capture()?;
    executable.upload(&stream)
}

pub fn launch(executable: Arc<Executable>, stream: Arc<Stream>) -> Result {
    stream.forbid_capture()?;
    let _launch_order = executable.launch_order.lock();
    let state = executable.state.lock();
    let (plan, holds) = (state.plan.clone(), state.holds.clone());
    drop(state);
    let frees_itself = executable.flags & AUTO_FREE != 0;
    plan.summary().to_check.iter().try_for_each(|work| match work.get() {
        Ok(Allocate(block)) => ensure(frees_itself || !block.is_live()),
        Err(_) => work.context().map_or(Ok(()), Context::check),
    })?;
    let last = executable.state.lock().last_stream.take();
    let end = match last {
        Some((last, end)) if last.id == stream.id => end,
        last => {
            last.map_or(Ok(()), |(_, end)| stream.enqueue(|queue| queue.wait(&end)))?;
            hip::Event::marker(stream.context.device.gpu)?
        }
    };
    executable.upload(&stream)?;
    let current = if executable.flags & FOR_DEVICE != 0 { executable.handle } else { Handle::NULL };
    let queued = device_launch::launch(&plan, current, &stream);
    stream.enqueue(|queue| {
        if !holds.is_empty() {
            queue.call(move || drop(holds))?;
        }
        queue.record(&end)
    })?;
    executable.state.lock().last_stream = Some((stream, end));
    queued
}

const UPDATED: Refusal = (CU_GRAPH_EXEC_UPDATE_SUCCESS, Handle::NULL);

fn try_update(executable: &Executable, graph: &Graph) -> std::result::Result<(), Refusal> {
    let mut holds = Vec::new();
    let mut new =
        Plan::new(graph, &mut holds).map_err(|_| (CU_GRAPH_EXEC_UPDATE_ERROR, Handle::NULL))?;
    let is_exclusive = is_exclusive(&new);
    let mut state = executable.state.lock();
    state.plan.check_update(&new)?;
    state.source = graph.handle;
    Arc::make_mut(&mut state.plan).exchange_work(&mut new);
    let old_holds = std::mem::replace(&mut state.holds, Arc::new(holds));
    drop(state);
    drop((new, old_holds));
    if is_exclusive {
        graph.contents.lock().executable = executable.handle;
    }
    Ok(())
}

pub fn update_v1(
    executable: Arc<Executable>,
    graph: Arc<Graph>,
    culprit: MaybeOut<CUgraphNode>,
    out: MaybeOut<CUgraphExecUpdateResult>,
) -> Result {
    let (result, node) = try_update(&executable, &graph).err().unwrap_or(UPDATED);
    culprit.set(node.raw());
    out.set(result);
    require(result == CU_GRAPH_EXEC_UPDATE_SUCCESS, Error::GraphUpdateFailure)
}

pub fn update(
    executable: Arc<Executable>,
    graph: Arc<Graph>,
    out: MaybeOut<CUgraphExecUpdateResultInfo>,
) -> Result {
    let (result, node) = try_update(&executable, &graph).err().unwrap_or(UPDATED);
    out.set(CUgraphExecUpdateResultInfo { result, errorNode: node.raw(), ..Default::default() });
    require(result == CU_GRAPH_EXEC_UPDATE_SUCCESS, Error::GraphUpdateFailure)
}

pub unsafe fn set<T: Description>(
    executable: Arc<Executable>,
    node: Arc<Node>,
    given: &T,
) -> Result {
    // SAFETY: the description is as the program gave it.
    let work = unsafe { given.to_work() }?;
    let result = match work.get() {
        Ok(Child(copy)) => executable.set_child(&node, copy),
        Err(_) if work.is::<Conditional>() => Err(Error::InvalidValue),
        Err(_) => return executable.set_work(&node, work),
    };
    inner_graphs(&work).iter().for_each(|graph| graph.dismantle());
    result
}

pub unsafe fn set_in_context<T: InContext>(
    executable: Arc<Executable>,
    node: Arc<Node>,
    given: &T,
    context: CUcontext,
) -> Result {
    let context = Context::or_current(context)?;
    // SAFETY: the description is as the program gave it.
    executable.set_work(&node, unsafe { given.to_work_in(context) }?)
}

pub fn set_child(executable: Arc<Executable>, node: Arc<Node>, graph: Arc<Graph>) -> Result {
    executable.set_child(&node, &graph)
}

pub fn set_recorded_event(
    executable: Arc<Executable>,
    node: Arc<Node>,
    OrInvalidValue(event): OrInvalidValue<Arc<Event>>,
) -> Result {
    executable.set_work(&node, Work::new(RecordEvent(event)))
}

pub fn set_awaited_event(
    executable: Arc<Executable>,
    node: Arc<Node>,
    OrInvalidValue(event): OrInvalidValue<Arc<Event>>,
) -> Result {
    executable.set_work(&node, Work::new(WaitEvent(event)))
}

fn check_can_disable(step: &Step) -> Result {
    ensure(matches!(
        step.work.kind(),
        CU_GRAPH_NODE_TYPE_KERNEL | CU_GRAPH_NODE_TYPE_MEMCPY | CU_GRAPH_NODE_TYPE_MEMSET
    ))
}

pub fn set_enabled(executable: Arc<Executable>, node: Arc<Node>, enabled: c_uint) -> Result {
    executable.change(&node, |step| check_can_disable(step).map(|()| step.enabled = enabled != 0))
}

pub fn is_enabled(executable: Arc<Executable>, node: Arc<Node>, out: Out<c_uint>) -> Result {
    executable
        .change(&node, |step| check_can_disable(step).and_then(|()| out.set(step.enabled.into())))
}
