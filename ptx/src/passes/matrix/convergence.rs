//! Where the lanes of a warp are together, as far as its matrix instructions show.
//!
//! PTX requires all lanes to agree on each condition under which such an instruction runs. A warp
//! that runs none may still lack lanes.

use crate::ir::{BlockId, Cfg, ENTRY, Exit, ExitKind, Function, Op, Value};

pub struct Convergence {
    /// The lanes agree on the block's branch.
    agrees: Vec<bool>,
    /// The block runs only under conditions that they agree on.
    together: Vec<bool>,
    /// A matrix instruction is on every path to the block, or on every path from it.
    complete: Vec<bool>,
}

/// A block's number in the reversed graph, whose entry stands for having returned.
fn mirrored(block: BlockId) -> BlockId {
    BlockId(block.0 + 1)
}

/// A graph whose dominators are the function's post-dominators.
fn reversed(function: &Function, cfg: &Cfg) -> Cfg {
    let returns = cfg.order.iter().filter(|&&block| function[block].exit.edges.is_empty());
    let mut graph = Function::default();
    graph.blocks.resize_with(function.blocks.len() + 1, Default::default);
    graph[ENTRY].exit = Exit::new(ExitKind::Open, None, returns.copied().map(mirrored));
    for &block in &cfg.order {
        graph[mirrored(block)].exit =
            Exit::new(ExitKind::Open, None, cfg.predecessors(block).map(mirrored));
    }
    Cfg::new(&graph)
}

impl Convergence {
    pub fn new(function: &Function, cfg: &Cfg) -> Self {
        let backwards = reversed(function, cfg);
        let frontiers = backwards.frontiers();
        let conditions =
            |block| frontiers[mirrored(block).index()].iter().map(|branch| BlockId(branch.0 - 1));
        let is_matrix = |&value: &Value| matches!(function[value].op, Op::Matrix(_));
        let aligned: Vec<_> =
            function.blocks.iter().map(|block| block.insts.iter().any(is_matrix)).collect();

        let mut agrees = vec![false; aligned.len()];
        let mut pending = cfg.order.clone();
        pending.retain(|block| aligned[block.index()]);
        while let Some(block) = pending.pop() {
            let is_new = |branch: &BlockId| !std::mem::replace(&mut agrees[branch.index()], true);
            pending.extend(conditions(block).filter(is_new));
        }
        let is_together = |block| {
            backwards.is_reachable(mirrored(block))
                && conditions(block).all(|branch| agrees[branch.index()])
        };
        let together = function.block_ids().map(is_together).collect();

        let spread = |graph: &Cfg, mut marked: Vec<bool>| {
            for &block in &graph.order {
                marked[block.index()] |= marked[graph.dominator(block).index()];
            }
            marked
        };
        let before = spread(&backwards, [&[false], &aligned[..]].concat());
        let after = spread(cfg, aligned);
        let complete = after.iter().zip(&before[1..]).map(|(after, before)| after | before);
        Self { agrees, together, complete: complete.collect() }
    }

    pub fn is_together(&self, block: BlockId) -> bool {
        self.together[block.index()]
    }

    /// Whether all lanes enter the block by the same edge.
    pub fn enters_together(&self, function: &Function, cfg: &Cfg, block: BlockId) -> bool {
        cfg.predecessors(block).all(|from| {
            self.is_together(from)
                && (self.agrees[from.index()] || function[from].exit.edges.len() == 1)
        })
    }

    /// Whether a warp that reaches the block has all its lanes.
    pub fn is_complete(&self, block: BlockId) -> bool {
        self.complete[block.index()]
    }
}
