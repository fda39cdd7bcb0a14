//! A graph's work, copied and put in order.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::batching::{Action, Batching};
use super::conditional::{Condition, Conditional};
use super::schedule::Schedule;
use super::user_object::Hold;
use super::{Empty, Graph, device_launch, inner_graphs, run};
use crate::r#impl::command::Work;
use crate::r#impl::launch::KernelNode;
use crate::r#impl::memory::graph::Allocate;
use crate::prelude::*;

#[derive(Clone)]
pub struct Plan {
    /// In the order that the nodes were added, which is how an update pairs them.
    pub steps: Vec<Step>,
    /// The step that is or holds each node, and if it holds it, in which of its inner plans.
    places: FxHashMap<Handle, (usize, Option<usize>)>,
    /// For each step, those that it depends on.
    pub dependencies: Vec<Vec<usize>>,
    pub schedule: Arc<Schedule>,
    conditions: Vec<Arc<Condition>>,
    summary: OnceCell<Summary>,
    batching: Batching,
}

/// What every launch must know of the enabled work, that of inner graphs included.
#[derive(Clone)]
pub struct Summary {
    /// Each allocation, and one piece of work from each context.
    pub to_check: Vec<Work>,
    pub has_conditions: bool,
    pub launches_graphs: bool,
    pub can_defer: bool,
}

#[derive(Clone)]
pub struct Step {
    node: Handle,
    pub work: Work,
    /// A child graph, or the bodies of a conditional node.
    pub inner: Vec<Plan>,
    pub enabled: bool,
}

/// Why an update was refused, and at which node of the new graph.
pub type Refusal = (CUgraphExecUpdateResult, Handle);

impl Plan {
    /// Fails if the graph has a cycle.
    pub fn new(graph: &Graph, holds: &mut Vec<Hold>) -> Result<Self> {
        let contents = graph.contents.lock();
        holds.extend(contents.holds.values().cloned());
        let (mut steps, mut places) = (Vec::new(), FxHashMap::default());
        places.reserve(contents.nodes.len());
        for (index, node) in contents.nodes.values().enumerate() {
            let work = node.work();
            let inner = inner_graphs(&work).iter().map(|graph| Self::new(graph, holds));
            let inner = inner.collect::<Result<Vec<_>>>()?;
            places.insert(node.handle, (index, None));
            for (which, plan) in inner.iter().enumerate() {
                places.extend(plan.places.keys().map(|&node| (node, (index, Some(which)))));
            }
            steps.push(Step { node: node.handle, work, inner, enabled: true });
        }
        let mut dependencies = vec![Vec::new(); steps.len()];
        for edge in contents.edges.all() {
            // A capture may have come to depend on a node that the program then destroyed.
            let &(from, _) = places.get(&edge.from.node).ok_or(Error::InvalidValue)?;
            dependencies[places[&edge.to].0].push(from);
        }
        let schedule =
            Arc::new(Schedule::new(&dependencies, steps.iter().map(Step::is_brief).collect())?);
        let (conditions, (summary, batching)) = (contents.conditions.clone(), Default::default());
        Ok(Self { steps, places, dependencies, schedule, conditions, summary, batching })
    }

    pub fn summary(&self) -> &Summary {
        self.summary.get_or_init(|| {
            let (mut to_check, mut contexts) = (Vec::new(), FxHashSet::default());
            let _ = self.walk(&mut |work| {
                if work.is::<Allocate>() || work.context().is_some_and(|it| contexts.insert(it.id))
                {
                    to_check.push(work.clone());
                }
                Ok(())
            });
            Summary {
                to_check,
                has_conditions: !self.conditions().is_empty(),
                launches_graphs: self.has(device_launch::launches_graphs),
                can_defer: !self.has(|work| !run::can_defer(work)),
            }
        })
    }

    /// What its next launch must queue, in order.
    pub fn actions(&self) -> Arc<[Action]> {
        self.batching.actions(self)
    }

    /// Does ahead of time what its first launch would otherwise.
    pub fn prepare(&self) {
        self.actions();
        self.steps.iter().flat_map(|step| &step.inner).for_each(Self::prepare);
    }

    fn note_edit(&mut self) {
        self.summary.take();
        self.batching.note_edit();
    }

    /// How many nodes it has, with those of inner graphs.
    pub fn size(&self) -> usize {
        self.places.len()
    }

    fn enabled_steps(&self) -> impl Iterator<Item = &Step> {
        self.schedule.slots.iter().map(|slot| &self.steps[slot.node]).filter(|step| step.enabled)
    }

    /// Whether any enabled work, that of inner graphs included, is `wanted`.
    pub fn has(&self, wanted: impl Fn(&Work) -> bool) -> bool {
        self.walk(&mut |work| ensure(!wanted(work))).is_err()
    }

    /// Visits the enabled work in order, that of inner graphs included.
    pub fn walk(&self, visit: &mut impl FnMut(&Work) -> Result) -> Result {
        self.enabled_steps().try_for_each(|step| {
            visit(&step.work)?;
            step.inner.iter().try_for_each(|inner| inner.walk(visit))
        })
    }

    /// Those of inner graphs included.
    pub fn conditions(&self) -> Vec<&Condition> {
        let inner = self.steps.iter().flat_map(|step| &step.inner).flat_map(Self::conditions);
        self.conditions.iter().map(|condition| &**condition).chain(inner).collect()
    }

    pub fn change<T>(
        &mut self,
        node: Handle,
        change: impl FnOnce(&mut Step) -> Result<T>,
    ) -> Result<T> {
        let &(index, inner) = self.places.get(&node).ok_or(Error::InvalidValue)?;
        self.note_edit();
        let step = &mut self.steps[index];
        let result = match inner {
            None => change(step),
            Some(which) => step.inner[which].change(node, change),
        };
        self.check_schedule(index..index + 1);
        result
    }

    /// Makes a new schedule if one of these steps is no longer brief. None ever becomes brief again,
    /// or a node that changes back and forth would cost a schedule each time.
    fn check_schedule(&mut self, mut steps: Range<usize>) {
        let was_brief = &self.schedule.is_brief;
        if steps.any(|index| was_brief[index] && !self.steps[index].is_brief()) {
            let is_brief = self.steps.iter().zip(was_brief).map(|(it, &was)| was && it.is_brief());
            let schedule = Schedule::new(&self.dependencies, is_brief.collect());
            self.schedule = Arc::new(schedule.expect("the edges have not changed"));
        }
    }

    pub fn check_update(&self, new: &Self) -> std::result::Result<(), Refusal> {
        if self.steps.len() != new.steps.len() {
            return Err((CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, Handle::NULL));
        }
        let keeps_edges = self.dependencies.iter().zip(&new.dependencies).map(|(a, b)| a == b);
        for ((old, new), keeps_edges) in self.steps.iter().zip(&new.steps).zip(keeps_edges) {
            let moved = (!keeps_edges).then_some(CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
            if let Some(reason) = moved.or_else(|| old.obstacle_to(new)) {
                return Err((reason, new.node));
            }
            old.inner.iter().zip(&new.inner).try_for_each(|(old, new)| old.check_update(new))?;
        }
        Ok(())
    }

    /// Exchanges work with a plan of the same form. Steps keep their nodes, and stay enabled or disabled.
    pub fn exchange_work(&mut self, other: &mut Self) {
        self.note_edit();
        std::mem::swap(&mut self.conditions, &mut other.conditions);
        for (ours, theirs) in self.steps.iter_mut().zip(&mut other.steps) {
            std::mem::swap(&mut ours.work, &mut theirs.work);
            ours.inner
                .iter_mut()
                .zip(&mut theirs.inner)
                .for_each(|(ours, theirs)| ours.exchange_work(theirs));
        }
        self.check_schedule(0..self.steps.len());
    }
}

impl Step {
    fn is_brief(&self) -> bool {
        let is_brief = |kernel: &KernelNode| kernel.is_brief && !kernel.shape.cooperative;
        self.work.is::<Empty>() || self.work.get().is_ok_and(is_brief)
    }

    /// Why an update cannot give this step the other's work, if it cannot.
    fn obstacle_to(&self, new: &Self) -> Option<CUgraphExecUpdateResult> {
        let is_cooperative = |work: &Work| work.get::<KernelNode>().map(|it| it.shape.cooperative);
        let changes_form = match (self.work.get::<Conditional>(), new.work.get()) {
            (Ok(old), Ok(new)) => !old.has_form_of(new),
            _ => false,
        };
        if self.work.kind() != new.work.kind() {
            Some(CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED)
        } else if is_cooperative(&self.work) != is_cooperative(&new.work) {
            Some(CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED)
        } else if !same_context(&self.work, &new.work) || changes_form {
            Some(CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED)
        } else {
            None
        }
    }
}

pub fn same_context(old: &Work, new: &Work) -> bool {
    old.context().zip(new.context()).is_none_or(|(old, new)| old.shares_with(new))
}
