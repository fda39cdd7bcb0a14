//! Post-dominators, and the branches that decide whether a block runs.

use index_vec::IndexVec;

use crate::ir::{BlockId, Cfg, ENTRY, Function, Terminator, TerminatorKind};
use crate::limits::TooLarge;

pub struct ControlDependence {
    /// Of the reversed graph, whose entry stands for having returned.
    backwards: Cfg,
    frontiers: IndexVec<BlockId, Vec<BlockId>>,
}

/// A block's number in the reversed graph.
fn mirrored(block: BlockId) -> BlockId {
    block + 1
}

impl ControlDependence {
    pub fn new(function: &Function, cfg: &Cfg) -> Result<Self, TooLarge> {
        let returns = cfg.order.iter().filter(|&&it| function[it].terminator.edges.is_empty());
        let mut graph = Function::default();
        graph.blocks.resize_with(function.blocks.len() + 1, Default::default);
        graph[ENTRY].terminator =
            Terminator::new(TerminatorKind::Open, None, returns.copied().map(mirrored));
        for &block in &cfg.order {
            graph[mirrored(block)].terminator =
                Terminator::new(TerminatorKind::Open, None, cfg.predecessors(block).map(mirrored));
        }
        let backwards = Cfg::new(&graph);
        Ok(Self { frontiers: backwards.frontiers()?, backwards })
    }

    /// If it cannot, nothing is known of what the block depends on.
    pub fn can_return(&self, block: BlockId) -> bool {
        self.backwards.is_reachable(mirrored(block))
    }

    /// The blocks on whose branches this one depends directly.
    pub fn of(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        self.frontiers[mirrored(block)].iter().map(|&branch| branch - 1)
    }

    /// Also marks each block from which every path leads to a marked one.
    pub fn leading_to(&self, marked: &IndexVec<BlockId, bool>) -> IndexVec<BlockId, bool> {
        let mirrored = [false].iter().chain(marked).copied().collect();
        self.backwards.dominated_by(mirrored).into_iter().skip(1).collect()
    }
}
