//! Graphs that kernels launch. Each launch of a graph is a task in the family of the host's launch.

use ptx::interface::Hidden;
use rustc_hash::FxHashMap;

use super::executable::Executable;
use super::plan::Plan;
use super::run::{self, Lease};
use crate::r#impl::command::{CommandQueue, Work};
use crate::r#impl::context::queue::Side;
use crate::r#impl::launch::KernelNode;
use crate::r#impl::launch::family::{Author, Family, Member, TaskId, Tasks};
use crate::r#impl::launch::mailbox::{Letter, Mailbox};
use crate::prelude::*;

/// The special streams that `cudaGraphLaunch` takes in a kernel.
const TAIL: u64 = 1 << 56;
const FIRE_AND_FORGET: u64 = 2 << 56;
const SIBLING: u64 = 3 << 56;

/// CUDA's limits for one launch of a graph.
const MOST_TAILS: usize = 255;
const MOST_OTHERS: usize = 120;

fn kernel_takes(work: &Work, hidden: Hidden) -> bool {
    let code = work.get::<KernelNode>().and_then(|kernel| kernel.function.code());
    code.is_ok_and(|code| code.abi.hidden.contains(&hidden))
}

pub fn launches_graphs(work: &Work) -> bool {
    kernel_takes(work, Hidden::GraphSender)
}

/// Fails if kernels may not launch such a graph.
pub fn check(plan: &Plan) -> Result {
    ensure(plan.size() > 0)?;
    plan.walk(&mut |work| match work.kind() {
        _ if kernel_takes(work, Hidden::KernelSender) => Err(Error::InvalidValue),
        CU_GRAPH_NODE_TYPE_KERNEL | CU_GRAPH_NODE_TYPE_EMPTY if !run::can_defer(work) => {
            unsupported("cooperative launches and ROCm's libraries in a graph that kernels launch")
        }
        kind => ensure(matches!(
            kind,
            CU_GRAPH_NODE_TYPE_KERNEL
                | CU_GRAPH_NODE_TYPE_MEMCPY
                | CU_GRAPH_NODE_TYPE_MEMSET
                | CU_GRAPH_NODE_TYPE_EMPTY
                | CU_GRAPH_NODE_TYPE_GRAPH
                | CU_GRAPH_NODE_TYPE_CONDITIONAL
        )),
    })
}

struct Launch {
    /// The executable graph, or null if kernels may not launch it.
    graph: Handle,
    lease: Lease,
}

/// A launch's own launches, other than tails.
#[derive(Default)]
struct Launched {
    count: usize,
    /// The last of each graph. Two launches of one graph must not overlap.
    last: FxHashMap<Handle, TaskId>,
}

fn queue(plan: &Arc<Plan>, graph: Handle, sender: u64, stream: &CommandQueue) -> Result {
    let mut stream = stream.clone();
    (stream.scope.graph, stream.scope.graph_sender) = (graph, sender);
    run::launch(plan, &stream)
}

fn accept(author: &mut Author<Launch>, letter: &Letter, tasks: &mut Tasks<Launch>) -> Result {
    let ([graph, mode, _], context) = (letter.operands, author.member.lease.context());
    let graph = Handle(graph);
    // A graph that the program has destroyed lasts until its launch ends, and so can relaunch itself.
    let is_own = graph == author.member.graph && graph != Handle::NULL;
    let own = |error| is_own.then(|| Lease::new(author.member.lease.plan(), context)).ok_or(error);
    let launch = Launch { graph, lease: Executable::lease_uploaded(graph, context).or_else(own)? };
    let parent = match mode {
        TAIL => {
            let is_new = author.tails.iter().all(|tail| tail.graph != graph);
            return ensure(is_new && author.tails.len() < MOST_TAILS)
                .map(|()| author.tails.push(launch));
        }
        FIRE_AND_FORGET => Some(author.task),
        SIBLING => tasks.parent(author.task),
        _ => return Err(Error::InvalidValue),
    };
    let Launched { count, last } = &mut author.state;
    ensure(*count < MOST_OTHERS && graph != author.member.graph)?;
    *count += 1;
    let task = tasks.add(launch, parent, last.get(&graph).copied().as_slice());
    last.insert(graph, task);
    Ok(())
}

impl Member for Launch {
    type State = Launched;

    fn is_leaf(&self) -> bool {
        false
    }

    fn start(&self, stream: &CommandQueue, sender: u64) -> Result {
        queue(self.lease.plan(), self.graph, sender, stream)
    }

    fn receive(
        author: &mut Author<Self>,
        letter: &Letter,
        tasks: &mut Tasks<Self>,
        mailbox: &Mailbox,
    ) -> Result {
        let status =
            accept(author, letter, tasks).map_or(CUDA_ERROR_INVALID_VALUE, |()| CUDA_SUCCESS);
        mailbox.answer(letter, status, 0);
        Ok(())
    }
}

/// Queues the host's launch of a plan. `graph` is what its kernels see as the current graph.
pub fn launch(plan: &Arc<Plan>, graph: Handle, stream: &CommandQueue) -> Result {
    if !plan.summary().launches_graphs {
        return queue(plan, graph, 0, stream);
    }
    // The graph may have gates of its own, whose jobs must not wait for the family's.
    let side = stream.side(Side::Family)?;
    let root = Launch { graph, lease: Lease::new(plan, &stream.context) };
    let mailbox = Mailbox::new(&stream.context, 0, 0)?;
    Family::launch(root, mailbox, stream, |sender| {
        stream.enqueue(|_| side.queue.wait_for(&stream.queue))?;
        let queued = queue(plan, graph, sender, &side);
        stream.queue.wait_for(&side.queue).and(queued)
    })
}
