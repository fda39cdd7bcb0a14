//! Which of a plan's steps are in [batches](Batch).
//!
//! Making a batch costs as much as launching its kernels five times, so it must not be done for each
//! update of a graph. An update only ends the batches that it touches. From time to time a *review*
//! makes batches of the steps that have not changed since the last one. A node that changes for every
//! launch thus ends up between two batches.

use rustc_hash::FxHashMap;

use super::batch::{Batch, Entry};
use super::plan::Plan;
use super::schedule::Schedule;
use crate::r#impl::launch::KernelNode;
use crate::r#impl::launch::recording::Recording;
use crate::r#impl::memory;
use crate::prelude::*;

/// Fewer kernels are launched as quickly one by one.
const FEWEST_KERNELS: usize = 24;
/// Quirk: HIP 7 takes more than linear time to instantiate a graph.
const MOST_KERNELS: usize = 1024;

/// The launches between two reviews double up to this, while the plan keeps changing.
const LONGEST_INTERVAL: u32 = 256;
/// A plan that needed no review for this many launches starts again from the shortest interval.
const QUIET_LAUNCHES: u32 = 64;

/// A part of a launch.
pub enum Action {
    /// By its place in the schedule.
    Step(usize),
    Batch(Arc<Batch>),
}

impl Action {
    /// Its first and last slots.
    pub fn ends(&self) -> [usize; 2] {
        match self {
            Self::Step(slot) => [*slot; 2],
            Self::Batch(batch) => [batch.slots[0], batch.slots[batch.slots.len() - 1]],
        }
    }
}

#[derive(Default)]
pub struct Batching(Mutex<State>);

#[derive(Clone, Default)]
struct State {
    /// The one that the actions follow. Neither exists before the first review.
    schedule: Option<Arc<Schedule>>,
    actions: Arc<[Action]>,
    /// Those of the entries at the last review, by slot.
    fingerprints: Arc<[u64]>,
    /// The plan may have changed since the last launch.
    is_edited: bool,
    /// A review would add nothing.
    is_complete: bool,
    launches_since_review: u32,
    interval: u32,
}

impl Clone for Batching {
    fn clone(&self) -> Self {
        Self(Mutex::new(self.0.lock().clone()))
    }
}

impl Batching {
    pub fn note_edit(&mut self) {
        self.0.get_mut().is_edited = true;
    }

    /// What the next launch of `plan`, which owns this, must queue.
    pub fn actions(&self, plan: &Plan) -> Arc<[Action]> {
        let mut shared = self.0.lock();
        shared.launches_since_review = shared.launches_since_review.saturating_add(1);
        let mut state = shared.clone();
        drop(shared);
        if !state.is_edited && !state.is_due() && state.batches().all(|it| it.is_current()) {
            return state.actions;
        }
        state.revise(plan);
        let actions = state.actions.clone();
        let old = std::mem::replace(&mut *self.0.lock(), state);
        drop(old);
        actions
    }
}

impl State {
    fn batches(&self) -> impl Iterator<Item = &Arc<Batch>> {
        self.actions.iter().filter_map(|action| match action {
            Action::Batch(batch) => Some(batch),
            Action::Step(_) => None,
        })
    }

    fn is_due(&self) -> bool {
        !self.is_complete && self.launches_since_review >= self.interval
    }

    fn revise(&mut self, plan: &Plan) {
        let slots = &plan.schedule.slots;
        let entries: Vec<_> = slots.iter().map(|slot| Entry::of(&plan.steps[slot.node])).collect();
        let last = self.schedule.replace(plan.schedule.clone());
        let has_schedule = last.is_some_and(|last| Arc::ptr_eq(&last, &plan.schedule));
        let valid =
            self.batches().filter(|it| has_schedule && it.matches(&entries) && it.is_current());
        // By first slot.
        let mut batches: FxHashMap<_, _> = valid.map(|it| (it.slots[0], it.clone())).collect();
        (self.is_edited, self.is_complete) = (false, false);
        if self.is_due() {
            batches = self.review(&plan.schedule, &entries, batches);
        }
        for old in self.batches() {
            if !batches.get(&old.slots[0]).is_some_and(|new| Arc::ptr_eq(new, old)) {
                old.context.retire(old.clone());
            }
        }
        let mut is_batched = vec![false; slots.len()];
        batches.values().flat_map(|it| &it.slots).for_each(|&slot| is_batched[slot] = true);
        let action = |slot| match is_batched[slot] {
            true => batches.remove(&slot).map(Action::Batch),
            false => Some(Action::Step(slot)),
        };
        self.actions = (0..slots.len()).filter_map(action).collect();
    }

    fn review(
        &mut self,
        schedule: &Schedule,
        entries: &[Entry],
        mut existing: FxHashMap<usize, Arc<Batch>>,
    ) -> FxHashMap<usize, Arc<Batch>> {
        let was_quiet = self.launches_since_review >= QUIET_LAUNCHES.max(2 * self.interval);
        self.interval = if was_quiet { 2 } else { (2 * self.interval).clamp(2, LONGEST_INTERVAL) };
        self.launches_since_review = 0;
        let now = entries.iter().map(Entry::fingerprint).collect();
        let before = std::mem::replace(&mut self.fingerprints, now);
        let is_steady =
            |slot: usize| before.get(slot).is_none_or(|&it| it == self.fingerprints[slot]);
        self.is_complete = (0..entries.len()).all(is_steady);

        let checked = memory::CHANGES.load(Acquire);
        let recordings: Vec<_> =
            entries.iter().map(|entry| entry.kernel().and_then(KernelNode::record)).collect();
        let can_join = |slot: usize| {
            is_steady(slot)
                && (recordings[slot].is_some() || matches!(entries[slot], Entry::Nothing))
        };
        let mut batches = FxHashMap::default();
        for slots in runs(schedule, entries, &recordings, can_join) {
            let first = slots[0];
            let same = existing.remove(&first).filter(|old| old.slots == slots);
            let make = || Batch::new(slots, entries, &recordings, checked).map(Arc::new);
            match same.or_else(make) {
                Some(batch) => drop(batches.insert(first, batch)),
                None => self.is_complete = false,
            }
        }
        batches
    }
}

/// Slots that follow each other in a branch.
#[derive(Default)]
struct Run {
    slots: Vec<usize>,
    kernels: usize,
    /// The ID of its kernels' context.
    context: Option<u64>,
}

/// The slots of each batch that is worth making, the longest first, since there may be room for few.
fn runs(
    schedule: &Schedule,
    entries: &[Entry],
    recordings: &[Option<Recording>],
    can_join: impl Fn(usize) -> bool,
) -> impl Iterator<Item = Vec<usize>> {
    let mut open: Vec<_> = std::iter::repeat_with(Run::default).take(schedule.branches).collect();
    let mut closed = Vec::new();
    for (index, slot) in schedule.slots.iter().enumerate() {
        let (run, joins) = (&mut open[slot.branch], can_join(index));
        let context = entries[index].kernel().map(|it| it.function.module.context.id);
        let changes_context = context.zip(run.context).is_some_and(|(new, old)| new != old);
        if !joins || !slot.waits.is_empty() || changes_context {
            closed.push(std::mem::take(run));
        }
        if joins {
            run.slots.push(index);
            run.kernels += usize::from(recordings[index].is_some());
            run.context = run.context.or(context);
        }
        if slot.signals || run.kernels == MOST_KERNELS {
            closed.push(std::mem::take(run));
        }
    }
    closed.append(&mut open);
    closed.retain(|run| run.kernels >= FEWEST_KERNELS);
    closed.sort_by_key(|run| std::cmp::Reverse(run.kernels));
    closed.into_iter().map(|run| run.slots)
}
