//! Which variables may still be read.

use index_vec::IndexVec;

use crate::ir::{BlockId, Cfg, Function, Op, Var};
use crate::limits::{self, TooLarge};

/// For each block that `is_asked`, the variables that are live at its start, of those that
/// `is_wanted`.
pub fn live_variables(
    function: &Function,
    cfg: &Cfg,
    is_wanted: impl Fn(Var) -> bool,
    is_asked: impl Fn(BlockId) -> bool,
) -> Result<IndexVec<BlockId, Vec<Var>>, TooLarge> {
    let (mut sets, mut reads, mut last_set) = (Vec::new(), Vec::new(), function.per_var(None));
    for &block in &cfg.order {
        for &value in &function[block].insts {
            match function[value].op {
                Op::Set(var) if is_wanted(var) => {
                    last_set[var] = Some(block);
                    sets.push((var, block));
                }
                Op::Get(var) if is_wanted(var) && last_set[var] != Some(block) => {
                    reads.push((var, block));
                }
                _ => {}
            }
        }
    }
    sets.sort_unstable();
    reads.sort_unstable();

    let mut live = function.per_block(Vec::new());
    let (mut latest, mut steps) = (function.per_block(None), 0);
    for reads in reads.chunk_by(|a, b| a.0 == b.0) {
        let var = reads[0].0;
        let mut pending: Vec<_> = reads.iter().map(|&(_, block)| block).collect();
        while let Some(block) = pending.pop() {
            if latest[block].replace(var) != Some(var) {
                live[block].extend(is_asked(block).then_some(var));
                let passes_on = |from: &BlockId| sets.binary_search(&(var, *from)).is_err();
                pending.extend(cfg.predecessors(block).filter(passes_on));
                steps += 1;
            }
        }
        // A step costs far less than a value does.
        limits::check_size(steps / 16)?;
    }
    Ok(live)
}
