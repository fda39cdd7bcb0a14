//! Where the lanes of a warp are together, as far as its matrix instructions show.
//!
//! PTX requires all lanes to agree on each condition under which such an instruction runs. A warp
//! that runs none may still lack lanes.

use crate::ir::{BlockId, Cfg, Function, Op, Value};
use crate::passes::conditions::Conditions;

pub struct Convergence {
    /// The lanes agree on the block's branch.
    agrees: Vec<bool>,
    /// The block runs only under conditions that they agree on.
    together: Vec<bool>,
    /// A matrix instruction is on every path to the block, or on every path from it.
    complete: Vec<bool>,
}

impl Convergence {
    pub fn new(function: &Function, cfg: &Cfg) -> Self {
        let conditions = Conditions::new(function, cfg);
        let is_matrix = |&value: &Value| matches!(function[value].op, Op::Matrix(_));
        let aligned: Vec<_> =
            function.blocks.iter().map(|block| block.insts.iter().any(is_matrix)).collect();

        let mut agrees = vec![false; aligned.len()];
        let mut pending = cfg.order.clone();
        pending.retain(|block| aligned[block.index()]);
        while let Some(block) = pending.pop() {
            let is_new = |branch: &BlockId| !std::mem::replace(&mut agrees[branch.index()], true);
            pending.extend(conditions.of(block).filter(is_new));
        }
        let is_together = |block| {
            conditions.can_return(block)
                && conditions.of(block).all(|branch| agrees[branch.index()])
        };
        let together = function.block_ids().map(is_together).collect();

        let (before, after) = (conditions.leading_to(&aligned), cfg.dominated_by(aligned));
        let complete = after.iter().zip(before).map(|(after, before)| after | before);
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
