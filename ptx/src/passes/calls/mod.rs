//! Merges into the kernel the functions that cannot stay functions.
//!
//! A lane in a call cannot give its turn to a lane outside it, so every function that may wait for
//! another lane is merged, with all its callers. So is all recursion in a kernel that has a
//! [stack](super::stack) of ours: some versions of HIP cut the private memory of a kernel that
//! recurses to 16 KiB.

mod merge;
mod subroutine;

use index_vec::IndexVec;

use super::Result;
use crate::Target;
use crate::analysis::{CallGraph, Loops, Polling, may_poll};
use crate::ir::{Cfg, FuncId, Function, KERNEL, Module, Op};

pub fn run(module: &mut Module, _: &Target) -> Result {
    if module.functions.len() == 1 {
        return Ok(());
    }
    let graph = CallGraph::new(module);
    let cycles = graph.cycles();
    let polls = infer_polls(module, &graph);
    let has = |function: &Function, test: fn(Op) -> bool| {
        function.placed().any(|it| test(function[it].op))
    };

    let waits = |(id, function): (FuncId, &mut Function)| {
        let polls_in_cycle = |function| {
            polling(function, &polls).is_none_or(|it| it.is_waiting.iter().any(|&waits| waits))
                || polls[id] && cycles[id].is_some()
        };
        id != KERNEL
            && (has(function, Op::is_sync) || !function.is_wait_free && polls_in_cycle(function))
    };
    let mut merged =
        graph.with_callers(module.functions.iter_mut_enumerated().map(waits).collect());
    let uses_stack = module.functions.iter_enumerated().any(|(id, function)| {
        merged[id] && cycles[id].is_some() || has(function, |op| matches!(op, Op::Stack(_)))
    });
    if uses_stack || module.merges_recursion {
        let either = merged.iter().zip(&cycles).map(|(&merged, cycle)| merged || cycle.is_some());
        merged = graph.with_callers(either.collect());
    }
    if merged[KERNEL] { merge::into_kernel(module, &merged, &cycles) } else { Ok(()) }
}

/// Sets and returns [`Function::polls`].
fn infer_polls(module: &mut Module, graph: &CallGraph) -> IndexVec<FuncId, bool> {
    let declared = module.functions.iter().map(|function| function.polls).collect();
    let polls_itself = |(id, function): (FuncId, &mut Function)| match function.is_wait_free {
        true => function.polls,
        false => id != KERNEL && polling(function, &declared).is_none_or(|it| it.escapes),
    };
    let polls =
        graph.with_callers(module.functions.iter_mut_enumerated().map(polls_itself).collect());
    module.functions.iter_mut().zip(&polls).for_each(|(function, &polls)| function.polls = polls);
    polls
}

/// Gives `None` if the function may poll and its graph is irreducible, so that nothing is known.
fn polling(function: &mut Function, callees: &IndexVec<FuncId, bool>) -> Option<Polling> {
    if !may_poll(function, callees) {
        return Some(Polling::default());
    }
    function.add_latches();
    let cfg = Cfg::new(function);
    Some(Polling::new(function, &cfg, &Loops::new(function, &cfg)?, callees))
}
