//! Spreads a graph's nodes over a few queues, so that those which do not depend on each other run
//! side by side. Branch 0 is the stream that the graph is launched in, and a chain uses no other.
//!
//! An event between two queues takes longer than a *brief* node does. Such a node cannot wait for
//! anything either, so brief nodes share a branch even if they do not depend on each other.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::prelude::*;

/// The most branches. A wider graph has nodes that wait for others which they do not depend on.
pub const BRANCHES: usize = 32;

/// For each branch, how many of its nodes come before some point.
type Clock = [u32; BRANCHES];

/// One node's place in a launch.
pub struct Slot {
    pub node: usize,
    pub branch: usize,
    /// The nodes in other branches that it must be made to wait for.
    pub waits: Vec<usize>,
    /// Some other slot waits for it.
    pub signals: bool,
}

pub struct Schedule {
    /// In an order that respects the edges, and otherwise keeps that of the nodes.
    pub slots: Vec<Slot>,
    pub branches: usize,
    /// The nodes that it takes to be brief.
    pub is_brief: Vec<bool>,
}

/// Fails if there is a cycle.
fn topological_order(dependencies: &[Vec<usize>]) -> Result<Vec<usize>> {
    let mut dependents = vec![Vec::new(); dependencies.len()];
    for (node, sources) in dependencies.iter().enumerate() {
        sources.iter().for_each(|&source| dependents[source].push(node));
    }
    let mut waiting: Vec<_> = dependencies.iter().map(Vec::len).collect();
    let roots = (0..waiting.len()).filter(|&node| waiting[node] == 0);
    let mut ready: BinaryHeap<_> = roots.map(Reverse).collect();
    let mut order = Vec::with_capacity(waiting.len());
    while let Some(Reverse(node)) = ready.pop() {
        order.push(node);
        for &dependent in &dependents[node] {
            waiting[dependent] -= 1;
            ready.extend((waiting[dependent] == 0).then_some(Reverse(dependent)));
        }
    }
    ensure(order.len() == waiting.len()).map(|()| order)
}

fn later(a: Clock, b: &Clock) -> Clock {
    std::array::from_fn(|branch| a[branch].max(b[branch]))
}

impl Schedule {
    /// `dependencies` has those of each node. Fails if they form a cycle.
    pub fn new(dependencies: &[Vec<usize>], is_brief: Vec<bool>) -> Result<Self> {
        let count = dependencies.len();
        // Each branch's clock at its end so far, and each node's once it has run.
        let (mut ends, mut clocks) = ([Clock::default(); BRANCHES], vec![Clock::default(); count]);
        // The same for what comes before, or is, a node that is not brief.
        let (mut slow_ends, mut slow_clocks) = (ends, clocks.clone());
        let (mut slots, mut slot_of) = (Vec::<Slot>::with_capacity(count), vec![0; count]);
        for node in topological_order(dependencies)? {
            let sources = &dependencies[node];
            let needed = sources.iter().map(|&it| &clocks[it]).fold(Clock::default(), later);
            // A branch adds no false dependency if all that it holds must come first anyway.
            let fits = |&branch: &usize| match is_brief[node] {
                true => later(needed, &slow_ends[branch]) == needed,
                false => needed[branch] == ends[branch][branch],
            };
            let branch = (0..BRANCHES)
                .find(fits)
                .or_else(|| sources.last().map(|&source| slots[slot_of[source]].branch))
                .unwrap_or(slots.len() % BRANCHES);
            let slow = sources.iter().map(|&it| &slow_clocks[it]).fold(slow_ends[branch], later);
            // The latest sources go first, because waiting for one may cover the earlier ones.
            let mut sources: Vec<_> = sources.iter().map(|&source| slot_of[source]).collect();
            sources.sort_unstable();
            let (clock, mut waits) = (&mut ends[branch], Vec::new());
            for slot in sources.into_iter().rev() {
                let source = &mut slots[slot];
                if clock[source.branch] < clocks[source.node][source.branch] {
                    *clock = later(*clock, &clocks[source.node]);
                    source.signals = true;
                    waits.push(source.node);
                }
            }
            clock[branch] += 1;
            slow_ends[branch] = if is_brief[node] { slow } else { *clock };
            slow_clocks[node] = slow_ends[branch];
            (clocks[node], slot_of[node]) = (*clock, slots.len());
            slots.push(Slot { node, branch, waits, signals: false });
        }
        let branches = slots.iter().map(|slot| slot.branch + 1).max().unwrap_or(1);
        Ok(Self { slots, branches, is_brief })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn placement(dependencies: &[Vec<usize>]) -> Vec<(usize, Vec<usize>)> {
        placement_with(dependencies, vec![false; dependencies.len()])
    }

    fn placement_with(
        dependencies: &[Vec<usize>],
        is_brief: Vec<bool>,
    ) -> Vec<(usize, Vec<usize>)> {
        let slots = Schedule::new(dependencies, is_brief).unwrap().slots;
        slots.into_iter().map(|slot| (slot.branch, slot.waits)).collect()
    }

    #[test]
    fn a_chain_needs_no_events() {
        assert_eq!(placement(&[vec![], vec![0], vec![0, 1]]), vec![(0, vec![]); 3]);
    }

    #[test]
    fn a_second_diamond_reuses_the_branches_of_the_first() {
        let diamonds = [vec![], vec![0], vec![0], vec![1, 2], vec![3], vec![3]];
        let expected = [(0, vec![]), (0, vec![]), (1, vec![0]), (0, vec![2]), (0, vec![])];
        assert_eq!(placement(&diamonds), [&expected[..], &[(1, vec![3])]].concat());
    }

    #[test]
    fn a_brief_node_waits_needlessly_only_for_brief_ones() {
        let diamond = [vec![], vec![0], vec![0], vec![1, 2]];
        assert_eq!(placement_with(&diamond, vec![false, true, true, false]), vec![(0, vec![]); 4]);
        assert_eq!(placement_with(&diamond, vec![true, false, true, true]), placement(&diamond));
        // The first node may be waiting for the last, which therefore cannot follow the second.
        let (chains, is_brief) = ([vec![], vec![0], vec![]], vec![false, true, true]);
        assert_eq!(placement_with(&chains, is_brief)[2], (1, vec![]));
    }

    #[test]
    fn a_wide_join_waits_once_for_each_branch() {
        let mut fan = vec![vec![]; 100];
        fan.push((0..100).collect());
        assert_eq!(placement(&fan)[100].1.len(), BRANCHES - 1);
    }
}
