//! What flows into each value, block parameters included.

use crate::ir::{Function, Op, Value};

pub struct Flow {
    /// What the edges pass, grouped by parameter, and where each value's group starts.
    passed: Vec<Value>,
    starts: Vec<u32>,
}

impl Flow {
    pub fn new(function: &Function) -> Self {
        let edges = || function.blocks.iter().flat_map(|block| &block.exit.edges);
        let pairs = || edges().flat_map(|edge| function[edge.to].parameters.iter().zip(&edge.args));
        let mut starts = vec![0; function.insts.len() + 1];
        pairs().for_each(|(parameter, _)| starts[parameter.index()] += 1);
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut passed = vec![Value(0); total as usize];
        for (parameter, &arg) in pairs() {
            starts[parameter.index()] -= 1;
            passed[starts[parameter.index()] as usize] = arg;
        }
        Self { passed, starts }
    }

    /// An instruction's arguments, or what the edges pass to a block parameter.
    #[inline]
    pub fn inputs<'a>(&'a self, function: &'a Function, value: Value) -> &'a [Value] {
        match (function[value].op, self.starts.get(value.index()..value.index() + 2)) {
            (Op::Parameter, Some(&[start, end])) => &self.passed[start as usize..end as usize],
            _ => function.args(value),
        }
    }
}
