//! Removes the instructions and block parameters that nothing needs.

use super::flow::Flow;
use crate::ir::{Function, Value};

pub fn remove(function: &mut Function) {
    let flow = Flow::new(function);
    let effects = function.placed().filter(|&value| function[value].op.has_effect());
    let mut pending: Vec<Value> = effects.collect();
    pending.extend(function.blocks.iter().filter_map(|block| block.exit.operand));
    let mut live = vec![false; function.insts.len()];
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut live[value.index()], true) {
            pending
                .extend(flow.inputs(function, value).iter().filter(|input| !live[input.index()]));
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
