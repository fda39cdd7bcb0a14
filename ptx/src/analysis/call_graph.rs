//! Which functions call which.

use index_vec::{IndexVec, index_vec};

use crate::ir::{FuncId, Function, Module, Op};

pub struct CallGraph {
    callees: IndexVec<FuncId, Vec<FuncId>>,
    callers: IndexVec<FuncId, Vec<FuncId>>,
}

impl CallGraph {
    pub fn new(module: &Module) -> Self {
        let callees_of = |function: &Function| {
            let ops = function.placed().map(|value| function[value].op);
            ops.filter_map(|op| if let Op::Call(callee) = op { Some(callee) } else { None })
                .collect()
        };
        let callees: IndexVec<_, Vec<_>> = module.functions.iter().map(callees_of).collect();
        let mut callers = index_vec![Vec::new(); callees.len()];
        for (caller, callees) in callees.iter_enumerated() {
            callees.iter().for_each(|&callee| callers[callee].push(caller));
        }
        Self { callees, callers }
    }

    /// One for each call.
    pub fn callees(&self, function: FuncId) -> &[FuncId] {
        &self.callees[function]
    }

    /// Also marks each function that calls a marked one, directly or not.
    pub fn with_callers(&self, mut marked: IndexVec<FuncId, bool>) -> IndexVec<FuncId, bool> {
        let mut pending: Vec<_> = marked.indices().filter(|&id| marked[id]).collect();
        while let Some(callee) = pending.pop() {
            let callers = self.callers[callee].iter();
            pending.extend(callers.filter(|&&it| !std::mem::replace(&mut marked[it], true)));
        }
        marked
    }

    /// For each recursive function, one function that stands for all that it both calls and is called
    /// by. This is Kosaraju's algorithm.
    pub fn cycles(&self) -> IndexVec<FuncId, Option<FuncId>> {
        let mut component: IndexVec<FuncId, _> = index_vec![None; self.callees.len()];
        for root in self.postorder().into_iter().rev() {
            let mut pending = vec![root];
            while let Some(function) = pending.pop() {
                if component[function].is_none() {
                    component[function] = Some(root);
                    pending.extend(&self.callers[function]);
                }
            }
        }
        let cycle = |id: FuncId| {
            component[id]
                .filter(|_| self.callees[id].iter().any(|&it| component[it] == component[id]))
        };
        component.indices().map(cycle).collect()
    }

    /// Apart from recursion, each function comes after those that it calls.
    pub fn postorder(&self) -> Vec<FuncId> {
        let mut seen: IndexVec<FuncId, _> = index_vec![false; self.callees.len()];
        let mut is_new = |id: FuncId| !std::mem::replace(&mut seen[id], true);
        let (mut order, mut stack) = (Vec::new(), Vec::new());
        for root in self.callees.indices() {
            stack.extend(is_new(root).then(|| (root, self.callees[root].iter())));
            while let Some((function, callees)) = stack.last_mut() {
                match callees.find(|&&callee| is_new(callee)) {
                    Some(&callee) => stack.push((callee, self.callees[callee].iter())),
                    None => {
                        order.push(*function);
                        stack.pop();
                    }
                }
            }
        }
        order
    }
}
