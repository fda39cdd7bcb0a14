//! Queueing a plan's work.

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::batching::Action;
use super::conditional::Conditional;
use super::plan::{Plan, Step};
use super::schedule::Slot;
use super::{Child, Empty};
use crate::r#impl::command::{CommandQueue, Work};
use crate::r#impl::context::Context;
use crate::r#impl::context::queue::Side;
use crate::r#impl::context::service::wait_until;
use crate::r#impl::launch::{KernelNode, cooperation};
use crate::prelude::*;

/// Quirk: HIP makes a launch wait once a few thousand are queued in its stream. So a graph with
/// more nodes than this is queued by a service thread.
const LARGE: usize = 1024;

/// Whether a service thread may queue the work, after the launch has returned.
pub fn can_defer(work: &Work) -> bool {
    match work.kind() {
        // A cooperative launch may have to wait for those queued before it, which could be behind the gate.
        CU_GRAPH_NODE_TYPE_KERNEL => work.get::<KernelNode>().is_ok_and(|it| !it.shape.cooperative),
        // ROCm's libraries may free memory.
        CU_GRAPH_NODE_TYPE_EMPTY => work.is::<Empty>(),
        // The calls that follow the launch must see these.
        CU_GRAPH_NODE_TYPE_EVENT_RECORD
        | CU_GRAPH_NODE_TYPE_WAIT_EVENT
        | CU_GRAPH_NODE_TYPE_MEM_ALLOC
        | CU_GRAPH_NODE_TYPE_MEM_FREE => false,
        _ => true,
    }
}

/// The [share](cooperation) that a gate must claim for a service thread to queue these plans, if one
/// may. The gate's own kernel needs room too, so the share must be small.
fn share_to_defer(plans: &[Plan], context: &Context) -> Option<f32> {
    let mut share = 0.0;
    let mut add = |work: &Work| match work.get::<KernelNode>() {
        Ok(kernel) if kernel.shape.cooperative => {
            kernel.shape.share(&kernel.function, context).map(|it| share += it)
        }
        _ => ensure(can_defer(work)),
    };
    plans.iter().try_for_each(|plan| plan.walk(&mut add)).ok()?;
    (share <= cooperation::SAFE).then_some(share)
}

/// A plan that a service thread uses. If the program has let go of it meanwhile, the thread leaves
/// it for the context to free.
pub struct Lease {
    plan: Option<Arc<Plan>>,
    context: Arc<Context>,
}

impl Lease {
    pub fn new(plan: &Arc<Plan>, context: &Arc<Context>) -> Self {
        Self { plan: Some(plan.clone()), context: context.clone() }
    }

    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    pub fn plan(&self) -> &Arc<Plan> {
        self.plan.as_ref().expect("the plan stays until the lease ends")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(plan) = self.plan.take().and_then(Arc::into_inner) {
            self.context.retire(plan);
        }
    }
}

/// Queues the work in a stream that is not capturing.
pub fn launch(plan: &Arc<Plan>, stream: &CommandQueue) -> Result {
    if plan.summary().has_conditions {
        plan.conditions().iter().try_for_each(|condition| condition.start_launch(stream))?;
    }
    let whole = Part { root: plan, path: Vec::new() };
    if plan.size() <= LARGE || !plan.summary().can_defer {
        return whole.run(stream);
    }
    let lease = Lease::new(plan, &stream.context);
    stream.defer(move |side| Part { root: lease.plan(), path: Vec::new() }.run(side))
}

/// Quirk: whenever an event ends, the HSA runtime looks at all the unfinished ones, so a long backlog
/// costs the square of its length. A service thread therefore keeps only a little ahead of the GPU.
#[derive(Default)]
struct Pace {
    events: usize,
    /// The node whose event ended the last stride.
    last: Option<usize>,
}

impl Pace {
    const STRIDE: usize = 256;
    const PATIENCE: Duration = Duration::from_millis(50);

    /// Counts a node's event. After each stride, waits a while for the one before.
    fn keep(&mut self, node: usize, ends: &FxHashMap<usize, hip::Event>) -> Result {
        self.events += 1;
        if self.events.is_multiple_of(Self::STRIDE)
            && let Some(last) = self.last.replace(node)
        {
            let (start, last) = (Instant::now(), &ends[&last]);
            // The GPU may be waiting for a node that is yet to be queued.
            wait_until(|| Ok(start.elapsed() > Self::PATIENCE || last.is_done()?))?;
        }
        Ok(())
    }
}

/// A plan, or one of the plans inside it.
struct Part<'a> {
    root: &'a Arc<Plan>,
    /// The index of a step and that of one of its inner plans, for each level.
    path: Vec<(usize, usize)>,
}

impl Part<'_> {
    fn plan(&self) -> &Plan {
        self.path.iter().fold(self.root, |plan, &(step, which)| &plan.steps[step].inner[which])
    }

    fn inner(&self, step: usize, which: usize) -> Self {
        Self { root: self.root, path: [&self.path[..], &[(step, which)]].concat() }
    }

    fn run(&self, stream: &CommandQueue) -> Result {
        let (schedule, actions) = (&self.plan().schedule, self.plan().actions());
        if schedule.branches == 1 {
            return actions.iter().try_for_each(|action| self.run_action(action, stream));
        }
        let depth = self.path.len();
        let sides = (1..schedule.branches).map(|index| stream.side(Side::Branch { depth, index }));
        let branches = [Ok(stream.clone())].into_iter().chain(sides).collect::<Result<Vec<_>>>()?;
        let queued = self.run_in_branches(&actions, &branches);
        branches[1..].iter().try_for_each(|side| stream.queue.wait_for(&side.queue)).and(queued)
    }

    fn run_in_branches(&self, actions: &[Action], branches: &[CommandQueue]) -> Result {
        let plan = self.plan();
        let mark = |stream: &CommandQueue| {
            let event = hip::Event::marker(stream.context.device.gpu)?;
            stream.enqueue(|queue| queue.record(&event)).map(|()| event)
        };
        let has_root = |slot: &Slot| slot.branch > 0 && plan.dependencies[slot.node].is_empty();
        let ends_of = |action: &Action| action.ends().map(|slot| &plan.schedule.slots[slot]);
        let start = actions.iter().any(|it| has_root(ends_of(it)[0])).then(|| mark(&branches[0]));
        let (start, mut has_started) = (start.transpose()?, vec![false; branches.len()]);
        let (mut ends, mut pace) = (FxHashMap::default(), Pace::default());
        for action in actions {
            let [slot, last] = ends_of(action);
            let stream = &branches[slot.branch];
            let is_first = !std::mem::replace(&mut has_started[slot.branch], true);
            let start = start.iter().filter(|_| is_first && has_root(slot));
            for event in start.chain(slot.waits.iter().map(|node| &ends[node])) {
                stream.enqueue(|queue| queue.wait(event))?;
            }
            self.run_action(action, stream)?;
            if last.signals {
                ends.insert(last.node, mark(stream)?);
                if stream.queue.is_served() {
                    pace.keep(last.node, &ends)?;
                }
            }
        }
        Ok(())
    }

    fn run_action(&self, action: &Action, stream: &CommandQueue) -> Result {
        let run_slot = |&slot: &usize| self.run_step(self.plan().schedule.slots[slot].node, stream);
        match action {
            Action::Step(slot) => run_slot(slot),
            Action::Batch(batch) if batch.can_run_in(stream) => batch.run(stream),
            Action::Batch(batch) => batch.slots.iter().try_for_each(run_slot),
        }
    }

    fn run_step(&self, index: usize, stream: &CommandQueue) -> Result {
        let Step { work, inner, enabled, .. } = &self.plan().steps[index];
        match work.context() {
            _ if !enabled => Ok(()),
            Some(context) if !context.shares_with(&stream.context) => {
                run_elsewhere(work, context, stream)
            }
            _ if inner.is_empty() => work.run(stream),
            _ if work.is::<Child>() => self.inner(index, 0).run(stream),
            _ => {
                let Some(share) = share_to_defer(inner, &stream.context) else {
                    return stream.finish().and_then(|()| self.run_bodies(index, stream));
                };
                let (lease, path) = (Lease::new(self.root, &stream.context), self.path.clone());
                let job = move |side: &_| Part { root: lease.plan(), path }.run_bodies(index, side);
                cooperation::admit(stream, share, || stream.defer(job))
            }
        }
    }

    /// Runs a conditional node, which waits for the stream.
    fn run_bodies(&self, index: usize, stream: &CommandQueue) -> Result {
        let step = &self.plan().steps[index];
        step.work.get::<Conditional>()?.run_bodies(stream, |which| {
            if which < step.inner.len() { self.inner(index, which).run(stream) } else { Ok(()) }
        })
    }
}

/// Runs work that belongs to another context in a queue there, between two events.
fn run_elsewhere(work: &Work, context: &Arc<Context>, stream: &CommandQueue) -> Result {
    context.check()?;
    let queue = stream.queue.side(context, Side::Context(context.id))?;
    let other = CommandQueue { context: context.clone(), queue, ..stream.clone() };
    other.queue.wait_for(&stream.queue)?;
    work.run(&other)?;
    stream.queue.wait_for(&other.queue)
}
