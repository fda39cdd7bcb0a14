//! Inlining, for the few calls that must be gone before LLVM sees them.

use crate::ir::{BlockId, ENTRY, Edge, Function, Op, TerminatorKind, Ty, Value};

/// Replaces the call at `position` in `block` by the body of `callee`. Both are in SSA form.
pub fn call(function: &mut Function, block: BlockId, position: usize, callee: &Function) {
    let call = function[block].insts[position];
    let arguments = function.args(call).to_vec();
    let after = function.split_block(block, position + 1);
    function[block].insts.pop();
    if callee.result != Ty::VOID {
        function.redefine(call, Op::Parameter, &[]);
        function[after].parameters.push(call);
    }
    let (first_value, first_block) = (function.insts.len(), function.blocks.len());
    let moved = |value: Value| match callee[value].op {
        Op::Argument(index) => arguments[index as usize],
        _ => value + first_value,
    };
    for (value, inst) in callee.insts.iter_enumerated() {
        let copy = function.make(inst.op, inst.ty, callee.args(value).iter().copied().map(moved));
        let at = function[call].at;
        let copy = &mut function.insts[copy];
        (copy.flags, copy.at) = (inst.flags, at);
    }
    for mut copy in callee.blocks.iter().cloned() {
        let defined = copy.parameters.iter_mut().chain(&mut copy.insts);
        defined.chain(copy.terminator.uses_mut()).for_each(|value| *value = moved(*value));
        copy.terminator.edges.iter_mut().for_each(|edge| edge.to += first_block);
        if copy.terminator.kind == TerminatorKind::Return {
            copy.terminator.kind = TerminatorKind::Jump;
            copy.terminator.edges.push(Edge {
                to: after,
                args: copy.terminator.operand.take().into_iter().collect(),
            });
        }
        function.blocks.push(copy);
    }
    function[block].terminator.edges[0].to = ENTRY + first_block;
}
