//! Removes the instructions and block parameters that nothing needs.

use super::Result;
use crate::Target;
use crate::analysis::Flow;
use crate::ir::{Function, Module};

pub fn run(module: &mut Module, _: &Target) -> Result {
    module.change_each(|_, function| {
        remove(function);
        Ok(())
    })
}

pub fn remove(function: &mut Function) {
    let effects = function.placed().filter(|&value| function[value].op.has_effect());
    let operands = function.blocks.iter().filter_map(|block| block.terminator.operand);
    let live = Flow::new(function).sources(function, effects.chain(operands));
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
