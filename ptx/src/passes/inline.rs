//! Inlining, for the few calls that must be gone before LLVM sees them.

use crate::ir::{BlockId, ENTRY, Edge, ExitKind, Function, Op, Ty, Value};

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
    let (first_value, first_block) = (function.insts.len() as u32, function.blocks.len() as u32);
    let moved = |value: Value| match callee[value].op {
        Op::Argument(index) => arguments[index as usize],
        _ => Value(first_value + value.0),
    };
    for (inst, index) in callee.insts.iter().zip(0..) {
        let copy =
            function.make(inst.op, inst.ty, callee.args(Value(index)).iter().copied().map(moved));
        let at = function[call].at;
        let copy = &mut function.insts[copy.index()];
        (copy.flags, copy.at) = (inst.flags, at);
    }
    for mut copy in callee.blocks.iter().cloned() {
        let passed = copy.exit.edges.iter_mut().flat_map(|edge| &mut edge.args);
        for value in copy
            .parameters
            .iter_mut()
            .chain(&mut copy.insts)
            .chain(&mut copy.exit.operand)
            .chain(passed)
        {
            *value = moved(*value);
        }
        copy.exit.edges.iter_mut().for_each(|edge| edge.to.0 += first_block);
        if copy.exit.kind == ExitKind::Return {
            copy.exit.kind = ExitKind::Jump;
            copy.exit
                .edges
                .push(Edge { to: after, args: copy.exit.operand.take().into_iter().collect() });
        }
        function.blocks.push(copy);
    }
    function[block].exit.edges[0].to = BlockId(first_block + ENTRY.0);
}
