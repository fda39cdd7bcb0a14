//! The proofs count on lanes joining where our graph says, and LLVM joins them only where its own does.
//! It may copy a block for each way into it, and so lose a join. An *anchor* forbids that.

use super::{Event, Survey};
use crate::analysis::Divergence;
use crate::ir::{BlockId, Function, Group, Op, Ty};

#[derive(Default)]
pub struct Anchors {
    headers: Vec<BlockId>,
    branches: Vec<BlockId>,
}

impl Anchors {
    pub fn find(survey: &Survey, group: Group, divergence: &Divergence) -> Self {
        Self { headers: headers(survey, divergence), branches: branches(survey, group, divergence) }
    }

    pub fn place(&self, kernel: &mut Function) {
        for &block in &self.headers {
            let anchor = kernel.make(Op::Anchor, Ty::VOID, []);
            kernel[block].insts.insert(0, anchor);
        }
        // These come last, because a call in the block may be inlined and bring joins of its own.
        for &block in &self.branches {
            let anchor = kernel.make(Op::Anchor, Ty::VOID, []);
            kernel[block].insts.push(anchor);
        }
    }
}

/// The headers of the loops whose waiters count on lanes joining in each round. With two copies of a
/// header, one loop could become two nested ones.
fn headers(survey: &Survey, divergence: &Divergence) -> Vec<BlockId> {
    let Survey { kernel, loops, is_waiting, .. } = survey;
    let has_sync = |block| survey.syncs(block).next().is_some();
    let heads_wait = |block| loops.headed_by(block).is_some_and(|id| is_waiting[id]);
    let waits = loops.any_block(|block| has_sync(block) || heads_wait(block));
    // The last test of a loop's round parts lanes only from the loop.
    let parts_lanes = loops.any_block(|block| {
        let targets = kernel[block].terminator.targets();
        divergence.diverges(block)
            && targets.filter(|&to| loops.around(to).next().is_some()).count() > 1
    });
    let fragile = loops.all.iter_enumerated().filter(|&(id, _)| waits[id] && parts_lanes[id]);
    fragile.map(|(_, it)| it.header).collect()
}

/// The divergent branches at which a lane that has written may part from one that will wait for that
/// write. If LLVM saw that the same condition led to both, it would make the write and the wait the
/// two sides of one branch, and might run the wait first.
fn branches(survey: &Survey, group: Group, divergence: &Divergence) -> Vec<BlockId> {
    let Survey { kernel, cfg, loops, events, is_waiting, .. } = survey;
    let closure = |is_seed: &dyn Fn(BlockId) -> bool, next: &dyn Fn(BlockId) -> Vec<BlockId>| {
        let mut marked = kernel.per_block(false);
        let mut pending = Vec::from_iter(cfg.order.iter().copied().filter(|&it| is_seed(it)));
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut marked[block], true) {
                pending.extend(next(block));
            }
        }
        marked
    };
    let earlier = |block| cfg.predecessors(block).collect();
    let gathers = |block| survey.syncs(block).any(|sync| sync.gathers(group));
    let has_written = closure(
        &|block| events[block].iter().any(|event| matches!(event, Event::Write)),
        &|block| kernel[block].terminator.targets().collect(),
    );
    let polls = closure(&|it| loops.headed_by(it).is_some_and(|id| is_waiting[id]), &earlier);
    let orders = closure(&|block| survey.syncs(block).any(|sync| sync.orders_memory()), &earlier);
    // A barrier needs the writes of lanes that do not come to it only if those lanes end.
    let escapes = closure(&|it| kernel[it].terminator.edges.is_empty() && !gathers(it), &|block| {
        cfg.predecessors(block).filter(|&from| !gathers(from)).collect()
    });
    let is_fragile = |&block: &BlockId| {
        let targets = || kernel[block].terminator.targets();
        let leaves_behind = |to| orders[to] && targets().any(|other| other != to && escapes[other]);
        has_written[block]
            && divergence.diverges(block)
            && targets().any(|to| polls[to] || leaves_behind(to))
    };
    cfg.order.iter().copied().filter(is_fragile).collect()
}
