//! A graph's work, copied and put in order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::conditional::{Condition, Conditional};
use super::user_object::Hold;
use super::{Graph, inner_graphs};
use crate::r#impl::command::Work;
use crate::r#impl::context::Context;
use crate::r#impl::launch::KernelNode;
use crate::r#impl::stream::Stream;
use crate::prelude::*;

#[derive(Clone)]
pub struct Plan {
    /// In the order that the nodes were added, which is how an update pairs them.
    steps: Vec<Step>,
    /// Each step's index, by its node.
    indices: FxHashMap<Handle, usize>,
    /// An order that respects the edges, and otherwise keeps that of `steps`.
    order: Vec<usize>,
    conditions: Vec<Arc<Condition>>,
}

#[derive(Clone)]
pub struct Step {
    node: Handle,
    dependencies: Vec<usize>,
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
        holds.extend(contents.holds.iter().cloned());
        let mut steps = Vec::new();
        for node in &contents.nodes {
            let work = node.work();
            let inner = inner_graphs(&work).iter().map(|graph| Self::new(graph, holds));
            let inner = inner.collect::<Result<_>>()?;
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
        let conditions = contents.conditions.clone();
        ensure(order.len() == steps.len()).map(|()| Self { steps, indices, order, conditions })
    }

    fn enabled_steps(&self) -> impl Iterator<Item = &Step> {
        self.order.iter().map(|&index| &self.steps[index]).filter(|step| step.enabled)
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

    /// Queues the work in a stream that is not capturing.
    pub fn run(&self, stream: &Stream) -> Result {
        self.enabled_steps().try_for_each(|step| {
            let run_inner =
                |index| step.inner.get(index).map_or(Ok(()), |it: &Self| it.run(stream));
            if !step.inner.is_empty() {
                return match step.work.get::<Conditional>() {
                    Ok(conditional) => conditional.run_bodies(stream, run_inner),
                    Err(_) => run_inner(0),
                };
            }
            match step.work.context() {
                Some(context) if !context.shares_with(&stream.context) => {
                    run_elsewhere(&step.work, context, stream)
                }
                _ => step.work.run(stream),
            }
        })
    }

    pub fn step(&mut self, node: Handle) -> Option<&mut Step> {
        match self.indices.get(&node) {
            Some(&index) => Some(&mut self.steps[index]),
            None => {
                self.steps.iter_mut().flat_map(|step| &mut step.inner).find_map(|it| it.step(node))
            }
        }
    }

    pub fn check_update(&self, new: &Self) -> std::result::Result<(), Refusal> {
        if self.steps.len() != new.steps.len() {
            return Err((CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, Handle::NULL));
        }
        for (old, new) in self.steps.iter().zip(&new.steps) {
            if let Some(reason) = old.obstacle_to(new) {
                return Err((reason, new.node));
            }
            old.inner.iter().zip(&new.inner).try_for_each(|(old, new)| old.check_update(new))?;
        }
        Ok(())
    }

    /// Exchanges work with a plan of the same form. Steps keep their nodes, and stay enabled or disabled.
    pub fn exchange_work(&mut self, other: &mut Self) {
        std::mem::swap(&mut self.conditions, &mut other.conditions);
        for (ours, theirs) in self.steps.iter_mut().zip(&mut other.steps) {
            std::mem::swap(&mut ours.work, &mut theirs.work);
            ours.inner
                .iter_mut()
                .zip(&mut theirs.inner)
                .for_each(|(ours, theirs)| ours.exchange_work(theirs));
        }
    }
}

impl Step {
    /// Why an update cannot give this step the other's work, if it cannot.
    fn obstacle_to(&self, new: &Self) -> Option<CUgraphExecUpdateResult> {
        let is_cooperative = |work: &Work| work.get::<KernelNode>().map(|it| it.shape.cooperative);
        let changes_form = match (self.work.get::<Conditional>(), new.work.get()) {
            (Ok(old), Ok(new)) => !old.has_form_of(new),
            _ => false,
        };
        if self.dependencies != new.dependencies {
            Some(CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED)
        } else if self.work.kind() != new.work.kind() {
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

/// Runs work that belongs to another context in a stream there, between two events.
fn run_elsewhere(work: &Work, context: &Arc<Context>, stream: &Stream) -> Result {
    context.check()?;
    let other = Stream::private(context)?;
    other.queue.wait_for(&stream.queue)?;
    work.run(&other)?;
    stream.queue.wait_for(&other.queue)
}
