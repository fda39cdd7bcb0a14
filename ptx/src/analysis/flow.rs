//! What flows into each value, block parameters included.

use std::collections::VecDeque;

use index_vec::{IndexVec, index_vec};

use crate::ir::{BlockId, Function, Op, Value};

pub struct Flow {
    /// What the edges pass, grouped by parameter, and where each value's group starts.
    passed: Vec<Value>,
    starts: IndexVec<Value, u32>,
}

impl Flow {
    pub fn new(function: &Function) -> Self {
        let edges = || function.blocks.iter().flat_map(|block| &block.terminator.edges);
        let pairs = || edges().flat_map(|edge| function[edge.to].parameters.iter().zip(&edge.args));
        let mut starts = index_vec![0; function.insts.len() + 1];
        pairs().for_each(|(&parameter, _)| starts[parameter] += 1);
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut passed = vec![Value::new(0); total as usize];
        for (&parameter, &arg) in pairs() {
            starts[parameter] -= 1;
            passed[starts[parameter] as usize] = arg;
        }
        Self { passed, starts }
    }

    /// An instruction's arguments, or what the edges pass to a block parameter.
    #[inline]
    pub fn inputs<'a>(&'a self, function: &'a Function, value: Value) -> &'a [Value] {
        match (function[value].op, self.starts.raw.get(value.index()..value.index() + 2)) {
            (Op::Parameter, Some(&[start, end])) => &self.passed[start as usize..end as usize],
            _ => function.args(value),
        }
    }

    /// Marks `roots`, and every value that flows into them.
    pub fn sources(
        &self,
        function: &Function,
        roots: impl Iterator<Item = Value>,
    ) -> IndexVec<Value, bool> {
        let (mut marked, mut pending) = (function.per_value(false), Vec::new());
        for root in roots {
            pending.extend((!std::mem::replace(&mut marked[root], true)).then_some(root));
            while let Some(value) = pending.pop() {
                let is_new = |&&input: &&Value| !std::mem::replace(&mut marked[input], true);
                pending.extend(self.inputs(function, value).iter().filter(is_new));
            }
        }
        marked
    }

    /// Runs `update`, which says whether it changed what is known of a value, until no more follows
    /// from the values' inputs. `order` is the reverse postorder.
    pub fn settle(
        &self,
        function: &Function,
        order: &[BlockId],
        mut update: impl FnMut(Value) -> bool,
    ) {
        /// These are enough for nearly all code, and cost less than finding each value's users.
        const SWEEPS: usize = 4;
        let blocks = || order.iter().map(|&block| &function[block]);
        let values = || blocks().flat_map(|block| block.parameters.iter().chain(&block.insts));
        for _ in 0..SWEEPS {
            values().for_each(|&value| _ = update(value));
            // Only a parameter can have missed something.
            if !blocks().flat_map(|block| &block.parameters).any(|&value| update(value)) {
                return;
            }
        }
        let (mut uses, mut is_queued) = (Vec::new(), function.per_value(false));
        for &user in values() {
            uses.extend(self.inputs(function, user).iter().map(|&input| (input, user)));
            is_queued[user] = true;
        }
        uses.sort_unstable();
        let mut queue: VecDeque<_> = values().copied().collect();
        while let Some(value) = queue.pop_front() {
            is_queued[value] = false;
            if update(value) {
                let uses = uses[uses.partition_point(|it| it.0 < value)..].iter();
                let users = uses.take_while(|it| it.0 == value).map(|it| it.1);
                queue.extend(users.filter(|&it| !std::mem::replace(&mut is_queued[it], true)));
            }
        }
    }
}
