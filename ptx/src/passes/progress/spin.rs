//! Finds the loops in which a lane waits for another thread.
//!
//! Such a loop ends on what it reads from one address that others may write. Loops that only look
//! alike are left alone, because they always end: retries of a compare-and-swap, probing of a
//! hash table, and drawing work from a counter.

use index_vec::IndexVec;
use rustc_hash::FxHashSet;

use super::{Meeting, Traits, meeting};
use crate::ir::{Atomic, BlockId, Cfg, FuncId, Function, Lanes, Op, Ordering, Space, Value};

pub struct Loop {
    pub header: BlockId,
    latches: Vec<BlockId>,
    /// In reverse postorder.
    blocks: Vec<BlockId>,
}

/// Whether the instruction reads memory in a way that can see another thread's write.
pub fn polls(function: &Function, value: Value, callees: &IndexVec<FuncId, Traits>) -> bool {
    match function[value].op {
        Op::Load(access) => access.volatile || access.ordering != Ordering::Weak,
        Op::Atomic(Atomic::Add | Atomic::Sub | Atomic::FAdd | Atomic::Increment, _) => {
            function.constant(function.args(value)[1]) == Some(0)
        }
        Op::Atomic(..) => true,
        Op::Call(callee) => callees[callee].polls,
        _ => false,
    }
}

pub fn loops(function: &Function, cfg: &Cfg, callees: &IndexVec<FuncId, Traits>) -> Vec<Loop> {
    if !function.placed().any(|value| polls(function, value, callees)) {
        return Vec::new();
    }
    let loops = cfg.order.iter().filter_map(|&header| Loop::at(cfg, header));
    loops.filter(|candidate| candidate.waits(function, cfg, callees)).collect()
}

/// Adds to `reached` the blocks that `next` leads to from those in it.
fn close_over<I: Iterator<Item = BlockId>>(
    reached: &mut FxHashSet<BlockId>,
    next: impl Fn(BlockId) -> I,
) {
    let mut pending: Vec<_> = reached.iter().copied().collect();
    while let Some(block) = pending.pop() {
        pending.extend(next(block).filter(|&other| reached.insert(other)));
    }
}

impl Loop {
    fn at(cfg: &Cfg, header: BlockId) -> Option<Self> {
        let latches: Vec<_> = cfg.latches(header).collect();
        (!latches.is_empty()).then(|| Self { header, latches, blocks: cfg.loop_blocks(header) })
    }

    fn waits(&self, function: &Function, cfg: &Cfg, callees: &IndexVec<FuncId, Traits>) -> bool {
        let insts = || {
            self.blocks
                .iter()
                .flat_map(|&block| function[block].insts.iter().map(move |&value| (block, value)))
        };
        if !insts().any(|(_, value)| polls(function, value, callees)) {
            return false;
        }
        let is_polling = |value| polls(function, value, callees);
        let carried = self.dependents(function, function[self.header].parameters.iter().copied());
        let varies = |value: Value| carried.contains(&value);
        let mut sources = Vec::new();
        for (block, value) in insts() {
            let (op, args) = (function[value].op, function.args(value));
            let runs_every_time = || self.latches.iter().all(|&latch| cfg.dominates(block, latch));
            let is_retry = matches!(op, Op::Atomic(Atomic::CompareSwap, _))
                && (varies(args[1]) || is_polling(args[1]))
                && runs_every_time();
            if is_retry
                || meeting(function, value, callees) == Some(Meeting::Warp) && runs_every_time()
            {
                return false;
            }
            if is_polling(value) && (matches!(op, Op::Call(_)) || !varies(args[0])) {
                sources.push(value);
            }
        }
        let inside: FxHashSet<_> = self.blocks.iter().collect();
        let polled = self.dependents(function, sources);
        self.blocks.iter().map(|&block| &function[block].terminator).any(|terminator| {
            terminator.targets().any(|to| !inside.contains(&to))
                && terminator.operand.is_some_and(|value| polled.contains(&value))
        })
    }

    /// The loop's values that depend on `roots`: by data, through local memory, or by being
    /// merged after a branch that does.
    fn dependents(
        &self,
        function: &Function,
        roots: impl IntoIterator<Item = Value>,
    ) -> FxHashSet<Value> {
        let mut found: FxHashSet<_> = roots.into_iter().collect();
        let (mut through_memory, mut through_branch) = (false, false);
        loop {
            let before = (found.len(), through_memory, through_branch);
            for &id in &self.blocks {
                let block = &function[id];
                if through_branch && id != self.header {
                    found.extend(&block.parameters);
                }
                for &value in &block.insts {
                    let (op, args) = (function[value].op, function.args(value));
                    let depends = args.iter().any(|arg| found.contains(arg));
                    let is_local = || {
                        matches!(
                            function[args[0]].ty.space(),
                            Some(Space::Private | Space::Generic)
                        )
                    };
                    match op {
                        Op::Lanes(Lanes::First) => {}
                        Op::Store(_) => through_memory |= depends && is_local(),
                        Op::Load(_) if through_memory && is_local() => _ = found.insert(value),
                        _ if depends => _ = found.insert(value),
                        _ => {}
                    }
                }
                through_branch |=
                    block.terminator.operand.is_some_and(|value| found.contains(&value));
                for edge in &block.terminator.edges {
                    let passed = function[edge.to].parameters.iter().zip(&edge.args);
                    let reached: Vec<_> =
                        passed.filter(|(_, arg)| found.contains(arg)).map(|pair| *pair.0).collect();
                    found.extend(reached);
                }
            }
            if before == (found.len(), through_memory, through_branch) {
                return found;
            }
        }
    }
}

/// The blocks between the walls around the loops. For a single loop, there are none if no lane
/// there can write what it waits for while it runs.
pub fn region(
    loops: &[Loop],
    function: &Function,
    cfg: &Cfg,
    walls: &IndexVec<BlockId, bool>,
    callees: &IndexVec<FuncId, Traits>,
) -> Vec<BlockId> {
    let is_open = |block: &BlockId| !walls[*block];
    let successors = |block: BlockId| function[block].terminator.targets().filter(is_open);
    let mut after: FxHashSet<_> =
        loops.iter().flat_map(|it| &it.blocks).copied().filter(is_open).collect();
    let mut before = after.clone();
    close_over(&mut after, successors);
    // A wall's own branch can part the lanes too.
    close_over(&mut before, |block| cfg.predecessors(block).filter(move |_| is_open(&block)));
    let mut all = before.clone();
    close_over(&mut all, successors);
    let may_release = |block: &BlockId| {
        let writes = |&value: &Value| match function[value].op {
            Op::Store(_) => function[function.args(value)[0]].ty.space() != Some(Space::Private),
            Op::Atomic(..) | Op::Call(_) => {
                !(polls(function, value, callees) && loops[0].blocks.contains(block))
            }
            _ => false,
        };
        (after.contains(block) || !before.contains(block))
            && function[*block].insts.iter().any(writes)
    };
    let is_needed = loops.len() > 1 || all.iter().any(may_release);
    all.into_iter().filter(|block| is_needed && is_open(block)).collect()
}
