//! Post-dominators, and the branches that decide whether a block runs.

use crate::ir::{BlockId, Cfg, ENTRY, Exit, ExitKind, Function};

pub struct Conditions {
    /// Of the reversed graph, whose entry stands for having returned.
    backwards: Cfg,
    frontiers: Vec<Vec<BlockId>>,
}

/// A block's number in the reversed graph.
fn mirrored(block: BlockId) -> BlockId {
    BlockId(block.0 + 1)
}

impl Conditions {
    pub fn new(function: &Function, cfg: &Cfg) -> Self {
        let returns = cfg.order.iter().filter(|&&block| function[block].exit.edges.is_empty());
        let mut graph = Function::default();
        graph.blocks.resize_with(function.blocks.len() + 1, Default::default);
        graph[ENTRY].exit = Exit::new(ExitKind::Open, None, returns.copied().map(mirrored));
        for &block in &cfg.order {
            graph[mirrored(block)].exit =
                Exit::new(ExitKind::Open, None, cfg.predecessors(block).map(mirrored));
        }
        let backwards = Cfg::new(&graph);
        Self { frontiers: backwards.frontiers(), backwards }
    }

    /// If not, nothing is known of the block's conditions.
    pub fn can_return(&self, block: BlockId) -> bool {
        self.backwards.is_reachable(mirrored(block))
    }

    /// The blocks on whose branches this one depends directly.
    pub fn of(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        self.frontiers[mirrored(block).index()].iter().map(|branch| BlockId(branch.0 - 1))
    }

    /// Also marks each block from which every path leads to a marked one.
    pub fn leading_to(&self, marked: &[bool]) -> Vec<bool> {
        self.backwards.dominated_by([&[false], marked].concat()).split_off(1)
    }
}
