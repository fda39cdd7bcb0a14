//! Removes the instructions and block parameters that nothing needs.

use super::Result;
use crate::Target;
use crate::analysis::Flow;
use crate::ir::{Function, Module, Value};

pub fn run(module: &mut Module, _: &Target) -> Result {
    module.change_each(|_, function| {
        remove(function);
        Ok(())
    })
}

pub fn remove(function: &mut Function) {
    let flow = Flow::new(function);
    let mut live = function.per_value(false);
    let effects = function.placed().filter(|&value| function[value].op.has_effect());
    let mut pending = Vec::new();
    for root in effects.chain(function.blocks.iter().filter_map(|block| block.terminator.operand)) {
        pending.extend((!std::mem::replace(&mut live[root], true)).then_some(root));
        while let Some(value) = pending.pop() {
            let is_new = |&&input: &&Value| !std::mem::replace(&mut live[input], true);
            pending.extend(flow.inputs(function, value).iter().filter(is_new));
        }
    }
    for block in function.block_ids() {
        let mut edges = std::mem::take(&mut function[block].terminator.edges);
        for edge in &mut edges {
            let mut parameters = function[edge.to].parameters.iter();
            edge.args.retain(|_| parameters.next().is_some_and(|&parameter| live[parameter]));
        }
        function[block].terminator.edges = edges;
    }
    for block in &mut function.blocks {
        block.parameters.retain(|&value| live[value]);
        block.insts.retain(|&value| live[value]);
    }
}
