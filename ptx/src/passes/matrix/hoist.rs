//! Moves exchanges of addresses out of loops. LLVM may not, since they involve other lanes.

use rustc_hash::FxHashSet;

use super::Convergence;
use super::numbering::is_arithmetic;
use crate::ir::{BlockId, Cfg, ENTRY, Function, Intrinsic, Lanes, Op, Value};
use crate::passes::Result;

/// Moves `exchanges`, with the arithmetic that they need, to the shallowest blocks that can hold them.
pub fn exchanges(
    function: &mut Function,
    cfg: &Cfg,
    convergence: &Convergence,
    mut exchanges: Vec<Value>,
) -> Result {
    use Intrinsic::{ThreadX, ThreadY, ThreadZ};
    let mut movable = FxHashSet::from_iter(exchanges.iter().copied());
    while let Some(value) = exchanges.pop() {
        exchanges.extend(function.args(value).iter().filter(|&&arg| {
            let op = function[arg].op;
            let is_position =
                matches!(op, Op::Lanes(Lanes::Id) | Op::Intrinsic(ThreadX | ThreadY | ThreadZ));
            (is_position || is_arithmetic(op)) && movable.insert(arg)
        }));
    }
    // The nearest dominator of each block that is in fewer loops.
    let (depths, mut outer) = (cfg.loop_depths()?, function.per_block(None::<BlockId>));
    let mut homes = function.per_value(ENTRY);
    for &block in &cfg.order {
        let nearest = (block != ENTRY).then(|| cfg.dominator(block));
        outer[block] =
            std::iter::successors(nearest, |&it| outer[it]).find(|&it| depths[it] < depths[block]);
        function[block].parameters.iter().for_each(|&parameter| homes[parameter] = block);
        for value in std::mem::take(&mut function[block].insts) {
            let can_hold = |&it: &BlockId| {
                movable.contains(&value)
                    && function.args(value).iter().all(|&arg| cfg.dominates(homes[arg], it))
            };
            let chain = std::iter::successors(outer[block], |&it| outer[it]).take_while(can_hold);
            homes[value] = chain.filter(|&it| convergence.is_together(it)).last().unwrap_or(block);
            function[homes[value]].insts.push(value);
        }
    }
    Ok(())
}
