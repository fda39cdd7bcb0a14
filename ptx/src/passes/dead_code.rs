//! Removes the instructions and block parameters that nothing needs.

use super::flow::Flow;
use crate::ir::{Function, Value};

pub fn remove(function: &mut Function) {
    let flow = Flow::new(function);
    let mut live = vec![false; function.insts.len()];
    let effects = function.placed().filter(|&value| function[value].op.has_effect());
    let mut pending = Vec::new();
    for root in effects.chain(function.blocks.iter().filter_map(|block| block.exit.operand)) {
        pending.extend((!std::mem::replace(&mut live[root.index()], true)).then_some(root));
        while let Some(value) = pending.pop() {
            let is_new = |input: &&Value| !std::mem::replace(&mut live[input.index()], true);
            pending.extend(flow.inputs(function, value).iter().filter(is_new));
        }
    }
    for block in function.block_ids() {
        let mut edges = std::mem::take(&mut function[block].exit.edges);
        for edge in &mut edges {
            let mut parameters = function[edge.to].parameters.iter();
            edge.args
                .retain(|_| parameters.next().is_some_and(|parameter| live[parameter.index()]));
        }
        function[block].exit.edges = edges;
    }
    for block in &mut function.blocks {
        block.parameters.retain(|value| live[value.index()]);
        block.insts.retain(|value| live[value.index()]);
    }
}
