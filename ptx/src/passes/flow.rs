//! What flows into each value, block parameters included.

use rustc_hash::FxHashMap;

use crate::ir::{Function, Op, Value};

pub struct Flow {
    passed: FxHashMap<Value, Vec<Value>>,
}

impl Flow {
    pub fn new(function: &Function) -> Self {
        let mut passed: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
        for edge in function.blocks.iter().flat_map(|block| &block.exit.edges) {
            for (&parameter, &arg) in function[edge.to].parameters.iter().zip(&edge.args) {
                passed.entry(parameter).or_default().push(arg);
            }
        }
        Self { passed }
    }

    /// An instruction's arguments, or what the edges pass to a block parameter.
    pub fn inputs<'a>(&'a self, function: &'a Function, value: Value) -> &'a [Value] {
        match function[value].op {
            Op::Parameter => self.passed.get(&value).map_or(&[], Vec::as_slice),
            _ => function.args(value),
        }
    }
}
