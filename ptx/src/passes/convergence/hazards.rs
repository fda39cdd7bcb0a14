//! Proves that waiters are right in lockstep. One that has no proof is a *hazard*.
//!
//! When some lanes are at a waiter, the others are parked on a *bypass*: an edge that leads past it.
//! That is harmless if, from there, they could do nothing for the waiter before they end or reach a
//! sync of the whole warp. At such a sync they would wait for the waiter's lanes on NVIDIA too.
//!
//! Two warps in one wave need the same proof again, for the pair. Only barriers and loops wait for
//! the other warp, and only a barrier gathers both.

use index_vec::IndexVec;
use rustc_hash::FxHashSet;

use super::anchors::Anchors;
use super::membership::{holds_mask, single_lanes};
use super::{Event, Survey, Sync};
use crate::analysis::{Budget, Divergence, Exhausted, LoopId, uniformity};
use crate::ir::{BlockId, BlockShape, Group, Matrix, Op, Value};

pub struct Lockstep<'s> {
    survey: &'s Survey<'s>,
    pub group: Group,
    divergence: Divergence,
    single_lanes: IndexVec<BlockId, Option<BlockId>>,
    /// While the block runs, lanes that still matter may be elsewhere.
    pub is_divergent: IndexVec<BlockId, bool>,
    /// The blocks of the syncs, and the headers of the loops, that have no proof.
    pub hazards: Vec<BlockId>,
}

#[derive(Clone, Copy)]
enum Waiter {
    Sync(Sync),
    Loop,
}

impl<'s> Lockstep<'s> {
    /// `wave` is the lanes that run in lockstep.
    pub fn new(
        survey: &'s Survey,
        shape: BlockShape,
        wave: Group,
        scheduled: &IndexVec<BlockId, bool>,
    ) -> Self {
        let mut lockstep = Self::within(survey, shape, wave, scheduled);
        if wave == Group::Pair {
            lockstep.hazards.extend(Self::within(survey, shape, Group::Warp, scheduled).hazards);
        }
        lockstep
    }

    fn within(
        survey: &'s Survey,
        shape: BlockShape,
        group: Group,
        scheduled: &IndexVec<BlockId, bool>,
    ) -> Self {
        let Survey { kernel, loops, ends, .. } = survey;
        let divergence = uniformity(kernel, loops, shape, group, ends, scheduled);
        let mut lockstep = Self {
            survey,
            group,
            single_lanes: single_lanes(survey, shape, group, &divergence),
            divergence,
            is_divergent: kernel.per_block(false),
            hazards: Vec::new(),
        };
        let is_in_divergent_loop =
            |block| loops.around(block).any(|id| lockstep.divergence.is_divergent_loop(id));
        // Lanes that branch to an end are gone. A block that can only lead to one may run last.
        let counts = |from: BlockId, to: BlockId| {
            !ends[to] || kernel[from].terminator.targets().all(|other| ends[other])
        };
        let mut is_divergent = kernel.per_block(false);
        lockstep.sweep(&loops.order, counts, is_in_divergent_loop, |it| is_divergent[it] = true);
        lockstep.is_divergent = is_divergent;

        let writes =
            loops.any_block(|it| survey.events[it].iter().any(|e| matches!(e, Event::Write)));
        let mut budget = Budget::for_blocks(loops.order.len());
        for &block in &loops.order {
            let waiting_loop = loops.headed_by(block).filter(|&id| survey.is_waiting[id]);
            // LLVM may move a write out of the loop, to a path that only leaving lanes take.
            let may_lose_write = |id: LoopId| {
                writes[id]
                    && lockstep.divergence.loses_lanes(id)
                    && lockstep.single_lanes[block].is_none()
            };
            let is_hazard = waiting_loop.is_some_and(may_lose_write)
                || lockstep.has_hazard(block, waiting_loop.is_some(), &mut budget).unwrap_or(true);
            lockstep.hazards.extend(is_hazard.then_some(block));
        }
        lockstep
    }

    pub fn anchors(&self) -> Anchors {
        Anchors::find(self.survey, self.group, &self.divergence)
    }

    /// Whether an MMA may run while lanes that still need their registers are parked. MFMA would
    /// overwrite those. A lane that is about to end needs them only for a call.
    pub fn multiplies_apart(&self, scheduled: &IndexVec<BlockId, bool>) -> bool {
        let Survey { kernel, loops, ends, .. } = self.survey;
        let has = |block: BlockId, test: fn(Op) -> bool| {
            kernel[block].insts.iter().any(|&value| test(kernel[value].op))
        };
        let ends_with_call =
            loops.order.iter().any(|&it| ends[it] && has(it, |op| matches!(op, Op::Call(_))));
        loops.order.iter().any(|&block| {
            has(block, |op| matches!(op, Op::Matrix(Matrix::Mma(..))))
                && (self.is_divergent[block] || scheduled[block] || ends_with_call)
        })
    }

    /// Reports the blocks of `order` that are between a divergent branch and its join, in the graph
    /// of the edges that `counts`.
    fn sweep(
        &self,
        order: &[BlockId],
        counts: impl Fn(BlockId, BlockId) -> bool,
        is_in_divergent_loop: impl Fn(BlockId) -> bool,
        mut report: impl FnMut(BlockId),
    ) {
        let Survey { kernel, loops, ends, .. } = self.survey;
        // No lane that took a side of a divergent branch can be past this position.
        let mut horizon = 0;
        let mut reached = FxHashSet::default();
        for &block in order {
            let position = loops.position(block);
            let is_divergent =
                reached.remove(&block) && position < horizon || is_in_divergent_loop(block);
            let targets = || kernel[block].terminator.targets().filter(|&to| counts(block, to));
            let forks = || targets().any(|to| Some(to) != targets().next());
            if is_divergent || self.divergence.diverges(block) && forks() {
                for to in targets().filter(|&to| loops.position(to) > position) {
                    reached.insert(to);
                    horizon = horizon.max(if ends[to] { usize::MAX } else { loops.position(to) });
                }
            }
            if is_divergent && !ends[block] {
                report(block);
            }
        }
    }

    fn has_hazard(
        &self,
        block: BlockId,
        heads_waiting_loop: bool,
        budget: &mut Budget,
    ) -> Result<bool, Exhausted> {
        if !self.is_divergent[block] {
            return Ok(false);
        }
        let mut waiters = Vec::from_iter(heads_waiting_loop.then_some(Waiter::Loop));
        let mut kinds = FxHashSet::default();
        for sync in self.survey.syncs(block).filter(|sync| sync.involves(self.group)) {
            if kinds.insert((sync.kind(), self.mask(sync))) {
                waiters.push(Waiter::Sync(sync));
            }
            // The syncs after one of the whole group have all the lanes that it had.
            if sync.gathers(self.group) {
                break;
            }
        }
        for waiter in waiters {
            let bypasses = self.bypasses(block, waiter, budget)?;
            if self.can_serve(bypasses, waiter, budget)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn mask(&self, sync: Sync) -> Option<Value> {
        sync.members.is_none().then(|| self.survey.kernel.args(sync.inst)[0])
    }

    /// Whether all the lanes that `waiter` could need were together in `block`.
    fn gathers(&self, block: BlockId, waiter: Waiter, is_own: bool) -> bool {
        let Waiter::Sync(sync) = waiter else { return false };
        self.mask(sync).is_some_and(|mask| holds_mask(self.survey, block, mask))
            || !is_own && self.survey.syncs(block).any(|sync| sync.gathers(self.group))
    }

    /// The targets of the edges on which lanes may be parked while others are at the waiter.
    fn bypasses(
        &self,
        site: BlockId,
        waiter: Waiter,
        budget: &mut Budget,
    ) -> Result<Vec<BlockId>, Exhausted> {
        let Survey { kernel, cfg, loops, .. } = self.survey;
        let is_in_divergent_loop =
            |block| loops.left(block, site).any(|id| self.divergence.is_divergent_loop(id));
        // These blocks lead to the site in the present round of each loop around it.
        let (mut upstream, mut pending) = (FxHashSet::from_iter([site]), vec![site]);
        let mut bypasses = Vec::new();
        while let Some(block) = pending.pop() {
            budget.spend(1 + cfg.incoming(block).len())?;
            if !self.is_divergent[block]
                || self.gathers(block, waiter, block == site) && !is_in_divergent_loop(block)
            {
                continue;
            }
            let around_site = loops.headed_by(block).filter(|&id| loops.contains(id, site));
            if let Some(id) = around_site.filter(|_| self.single_lanes[block].is_none()) {
                budget.spend(self.divergence.early_exits(id).len())?;
                bypasses.extend(self.divergence.early_exits(id));
            }
            let latch = around_site.map(|id| loops.latch(id));
            let earlier = cfg.predecessors(block).filter(|&from| Some(from) != latch);
            pending.extend(earlier.filter(|&from| upstream.insert(from)));
        }

        // A uniform branch is a bypass only if it is passed by some of the lanes on their way.
        let mut order = Vec::from_iter(upstream.iter().copied().filter(|&block| block != site));
        order.sort_unstable_by_key(|&block| loops.position(block));
        let mut forks: Vec<_> =
            order.iter().copied().filter(|&block| self.divergence.diverges(block)).collect();
        self.sweep(
            &order,
            |_, to| upstream.contains(&to),
            is_in_divergent_loop,
            |it| forks.push(it),
        );
        // A lane that is alone cannot both bypass the site and reach it.
        forks.retain(|&it| {
            self.single_lanes[it].is_none_or(|start| self.single_lanes[site] != Some(start))
        });
        let targets = forks.into_iter().flat_map(|block| kernel[block].terminator.targets());
        bypasses.extend(targets.filter(|to| !upstream.contains(to)));
        Ok(bypasses)
    }

    /// Whether a lane that starts at one of these blocks can do what the waiter waits for.
    fn can_serve(
        &self,
        mut pending: Vec<BlockId>,
        waiter: Waiter,
        budget: &mut Budget,
    ) -> Result<bool, Exhausted> {
        let Survey { kernel, events, ends, .. } = self.survey;
        let (mut seen, mut writes, mut can_end) = (FxHashSet::default(), false, false);
        'blocks: while let Some(block) = pending.pop() {
            can_end |= ends[block];
            if ends[block] || !seen.insert(block) {
                continue;
            }
            budget.spend(1 + events[block].len())?;
            for &event in &events[block] {
                match (event, waiter) {
                    (Event::Write, Waiter::Loop) => return Ok(true),
                    (Event::Write, Waiter::Sync(_)) => writes = true,
                    (Event::Sync(sync), Waiter::Sync(own)) if sync.pairs_with(own) => {
                        return Ok(true);
                    }
                    (Event::Sync(sync), _) if sync.gathers(self.group) => continue 'blocks,
                    (Event::Sync(_), _) => {}
                }
            }
            can_end |= kernel[block].terminator.edges.is_empty();
            pending.extend(kernel[block].terminator.targets());
        }
        // A barrier waits for a lane to end, and so sees what that lane wrote before.
        Ok(writes && can_end && matches!(waiter, Waiter::Sync(own) if own.orders_memory()))
    }
}
