//! Gives each lane a stack of its own, for `alloca` and for recursion that was merged into the kernel.
//!
//! LLVM's stack pointer belongs to the whole wave, and LLVM 19 cannot move it by a size that differs
//! between lanes. Ours is an ordinary value that grows upwards in a slot of the kernel. A function
//! that needs it takes it as its last parameter, so what the function allocates ends with the call.

use super::{Result, ssa};
use crate::Target;
use crate::analysis::CallGraph;
use crate::ir::{Builder, ENTRY, Function, KERNEL, Module, Op, Space, Stack, Ty};

/// The top of the stack is always aligned to this.
const ALIGN: u32 = 4;

pub fn run(module: &mut Module, _: &Target) -> Result {
    let allocates = |it: &Function| it.placed().any(|value| matches!(it[value].op, Op::Stack(_)));
    if !module.functions.iter().any(allocates) {
        module.stack_bytes = 0;
        return Ok(());
    }
    let needs =
        CallGraph::new(module).with_callers(module.functions.iter().map(allocates).collect());
    let (pointer, size) = (Ty::pointer(Space::Private), module.stack_bytes);
    module.change_each(|id, function| {
        if !needs[id] {
            return Ok(());
        }
        let bottom = if id == KERNEL {
            Op::Slot { size, align: 16 }
        } else {
            function.parameters.push(pointer);
            Op::Argument(function.parameters.len() as u32 - 1)
        };
        let (top, bottom) = (function.add_var(pointer), function.make(bottom, pointer, []));
        let start = function.make(Op::Set(top), Ty::VOID, [bottom]);
        function.split_block(ENTRY, 0);
        function[ENTRY].insts.push(start);
        Builder::rewrite(
            function,
            |function, value| match function[value].op {
                Op::Call(callee) => needs[callee],
                op => matches!(op, Op::Stack(_)),
            },
            |b, op, ty, args| match op {
                Op::Stack(Stack::Allocate { align }) => {
                    let mut start = b.get(top);
                    if align > ALIGN {
                        start = start.offset_by(-start.address() & (align - 1));
                    }
                    b.set(top, start.offset_by((args[0] + (ALIGN - 1)) & !(ALIGN - 1)));
                    start
                }
                Op::Stack(Stack::Save) => b.get(top),
                Op::Stack(Stack::Restore) => {
                    b.set(top, args[0]);
                    args[0]
                }
                call => b.emit_with(call, ty, &[args, &[b.get(top)]].concat()),
            },
        )?;
        ssa::promote_variables(function)
    })
}
