//! Where the lanes of a warp are together, as far as its matrix instructions show.
//!
//! PTX requires all lanes to agree on each condition under which such an instruction runs. A warp
//! that runs none may still lack lanes. Nothing is known of blocks that are scheduled.

use index_vec::IndexVec;

use crate::analysis::ControlDependence;
use crate::ir::{BlockId, Cfg, Function, Op, Value};
use crate::passes::Result;

pub struct Convergence {
    /// The lanes agree on the block's branch.
    agrees: IndexVec<BlockId, bool>,
    /// The block runs only under conditions that they agree on.
    together: IndexVec<BlockId, bool>,
    /// A matrix instruction is on every path to the block, or on every path from it.
    complete: IndexVec<BlockId, bool>,
}

impl Convergence {
    pub fn new(function: &Function, cfg: &Cfg) -> Result<Self> {
        let control = ControlDependence::new(function, cfg)?;
        let is_matrix = |&value: &Value| matches!(function[value].op, Op::Matrix(_));
        let aligned: IndexVec<BlockId, _> =
            function.blocks.iter().map(|block| block.insts.iter().any(is_matrix)).collect();

        let mut agrees = function.per_block(false);
        let mut pending = cfg.order.clone();
        pending.retain(|&block| aligned[block] && !function[block].is_scheduled);
        while let Some(block) = pending.pop() {
            let is_new = |&branch: &BlockId| {
                !function[branch].is_scheduled && !std::mem::replace(&mut agrees[branch], true)
            };
            pending.extend(control.of(block).filter(is_new));
        }
        let is_together = |block: BlockId| {
            !function[block].is_scheduled
                && control.can_return(block)
                && control.of(block).all(|branch| agrees[branch])
        };
        let together = function.block_ids().map(is_together).collect();

        let (before, after) = (control.leading_to(&aligned), cfg.dominated_by(aligned));
        let complete = after.iter().zip(before).map(|(after, before)| after | before);
        Ok(Self { agrees, together, complete: complete.collect() })
    }

    pub fn is_together(&self, block: BlockId) -> bool {
        self.together[block]
    }

    /// Whether all lanes enter the block by the same edge.
    pub fn enters_together(&self, function: &Function, cfg: &Cfg, block: BlockId) -> bool {
        cfg.predecessors(block).all(|from| {
            self.is_together(from)
                && (self.agrees[from] || function[from].terminator.edges.len() == 1)
        })
    }

    /// Whether a warp that reaches the block has all its lanes.
    pub fn is_complete(&self, block: BlockId) -> bool {
        self.complete[block]
    }
}
