//! Consecutive nodes of one branch, which one call of HIP's queues.

use std::hash::{BuildHasher, Hash};
use std::sync::atomic::AtomicU64;

use jit::Variant;
use rustc_hash::FxBuildHasher;

use super::Empty;
use super::plan::Step;
use crate::r#impl::command::{CommandQueue, Work};
use crate::r#impl::context::Context;
use crate::r#impl::launch::KernelNode;
use crate::r#impl::launch::recording::{Basis, Recording};
use crate::r#impl::memory;
use crate::r#impl::observer;
use crate::r#impl::stream::callback::is_host_function_running;
use crate::r#impl::transfer::copy::CopyNode;
use crate::r#impl::transfer::fill::Fill;
use crate::prelude::*;

/// A step as a batch sees it.
#[derive(Clone)]
pub enum Entry {
    /// It is empty or disabled.
    Nothing,
    /// It launches this [`KernelNode`], or does what that does.
    Kernel(Work),
    Other,
}

impl Entry {
    pub fn of(Step { work, enabled, .. }: &Step) -> Self {
        if !enabled || work.is::<Empty>() {
            return Self::Nothing;
        }
        if work.is::<KernelNode>() {
            return Self::Kernel(work.clone());
        }
        let kernel = match work.get::<Fill>() {
            Ok(fill) => fill.as_kernel(),
            Err(_) => work.get().ok().and_then(CopyNode::as_kernel),
        };
        kernel.map_or(Self::Other, |kernel| Self::Kernel(Work::new(kernel)))
    }

    pub fn kernel(&self) -> Option<&KernelNode> {
        let Self::Kernel(work) = self else { return None };
        work.get().ok()
    }

    /// All that decides what it queues.
    fn identity(&self) -> impl Hash + PartialEq {
        let kernel = self.kernel().map(|it| (it.function.handle(), it.shape, &it.parameters));
        (std::mem::discriminant(self), kernel)
    }

    pub fn fingerprint(&self) -> u64 {
        FxBuildHasher.hash_one(self.identity())
    }
}

/// A member whose recording could go out of date.
struct Watched {
    member: usize,
    basis: Basis,
    variant: Variant,
    arguments: Vec<u8>,
}

pub struct Batch {
    /// Declared first, so that it ends before its kernels.
    chain: hip::Chain,
    pub context: Arc<Context>,
    /// Places in the schedule. Only the first waits for another branch, and only the last signals.
    pub slots: Vec<usize>,
    members: Vec<Entry>,
    watched: Vec<Watched>,
    watches_settings: bool,
    /// [`memory::CHANGES`] when the recordings were last known to be right.
    checked: AtomicU64,
}

impl Batch {
    /// `entries` and `recordings` are by slot, and the latter were made after `checked` was read.
    pub fn new(
        slots: Vec<usize>,
        entries: &[Entry],
        recordings: &[Option<Recording>],
        checked: u64,
    ) -> Option<Self> {
        let members: Vec<_> = slots.iter().map(|&slot| entries[slot].clone()).collect();
        let context = Arc::clone(&members.iter().find_map(Entry::kernel)?.function.module.context);
        let recorded = slots.iter().enumerate();
        let recorded = recorded.filter_map(|(at, &slot)| Some((at, recordings[slot].as_ref()?)));
        let dispatches = recorded.clone().map(|(_, it)| &it.dispatch);
        let chain = hip::Chain::new(context.device.gpu, dispatches).ok()??;
        let watched: Vec<_> = recorded
            .filter(|(_, it)| it.basis() != Basis::Nothing)
            .map(|(member, it)| Watched {
                member,
                basis: it.basis(),
                variant: it.code.variant,
                arguments: it.dispatch.arguments.clone(),
            })
            .collect();
        let watches_settings = watched.iter().any(|it| it.basis == Basis::Settings);
        let checked = checked.into();
        Some(Self { chain, context, slots, members, watched, watches_settings, checked })
    }

    /// Whether the plan, whose entries these are, still has the work that was recorded.
    pub fn matches(&self, entries: &[Entry]) -> bool {
        let mut pairs = self.slots.iter().zip(&self.members);
        pairs.all(|(&slot, member)| entries[slot].identity() == member.identity())
    }

    /// Whether recording its members now would give the same dispatches.
    pub fn is_current(&self) -> bool {
        let changes = memory::CHANGES.load(Acquire);
        let has_same_memory = changes == self.checked.load(Relaxed);
        let holds = |old: &Watched| {
            let again = || self.members[old.member].kernel().and_then(KernelNode::record);
            old.basis == Basis::Allocations && has_same_memory
                || again().is_some_and(|new| {
                    new.code.variant == old.variant && new.dispatch.arguments == old.arguments
                })
        };
        let is_current =
            has_same_memory && !self.watches_settings || self.watched.iter().all(holds);
        if is_current {
            self.checked.store(changes, Relaxed);
        }
        is_current
    }

    /// If not, its steps must be queued one by one. A profiler needs that, to time each.
    ///
    /// Quirk: after a graph, HIP 6 holds the stream for a callback, which waits behind any host function.
    pub fn can_run_in(&self, stream: &CommandQueue) -> bool {
        self.context.shares_with(&stream.context)
            && !is_host_function_running()
            && observer::tracing().is_none()
    }

    pub fn run(&self, stream: &CommandQueue) -> Result {
        stream.enqueue(|queue| self.chain.launch(queue))
    }
}
