//! LLVM 22 drops a fence's waits if nothing is pending when it first gets there, which is before it
//! has followed any back edge. It keeps a wait that is spelt out, and merges the fence's into that.

use crate::ir::{BlockId, Cfg, Effect, Function, Intrinsic, Op, Scope, Space, Ty, Value};
use crate::target::Counters;

pub fn keep(function: &mut Function, is_kernel: bool, counters: Counters) {
    let orders = |function: &Function, value: Value| match function[value].op {
        Op::Fence(_, scope) => scope != Scope::Warp,
        Op::Store(access) | Op::Atomic(_, access) => access.ordering.releases(),
        _ => false,
    };
    if !function.placed().any(|value| orders(function, value)) {
        return;
    }
    let cfg = Cfg::new(function);
    let has_store = |block: BlockId| {
        function[block].insts.iter().any(|&value| match function[value].op {
            Op::Store(_) | Op::Atomic(..) => {
                function[function.args(value)[0]].ty.space().is_some_and(Space::is_flat)
            }
            Op::Intrinsic(intrinsic) => intrinsic.effect() == Effect::Image,
            op => matches!(op, Op::Call(_)),
        })
    };
    // A block is on a cycle only if it lies between the ends of a back edge. Any other function may
    // be inlined into a loop.
    let (mut last_latch, mut loops_store) = (None, !is_kernel);
    let mut first_header = (!is_kernel).then_some(0);
    for (&block, position) in cfg.order.iter().zip(0..) {
        last_latch = last_latch.max(cfg.latches(block).map(|it| cfg.position(it)).max());
        if Some(position) <= last_latch {
            first_header.get_or_insert(position);
            loops_store |= has_store(block);
        }
    }
    let Some(first_header) = first_header else { return };
    let waits: &[_] = match counters {
        Counters::Combined => {
            &[(Op::Intrinsic(Intrinsic::Wait), Some(Ty::I32)), (Op::DrainStores, None)]
        }
        Counters::Separate => {
            &[Intrinsic::WaitForLoads, Intrinsic::WaitForLds, Intrinsic::WaitForStores]
                .map(|wait| (Op::Intrinsic(wait), Some(Ty::I16)))
        }
    };
    // The wait for stores comes last.
    let waits = &waits[..waits.len() - usize::from(!loops_store)];
    for &block in &cfg.order[first_header as usize..] {
        let mut follows_barrier = false;
        for value in std::mem::take(&mut function[block].insts) {
            for &(op, count) in waits.iter().filter(|_| !follows_barrier) {
                if orders(function, value) {
                    let zero = count.map(|ty| function.make(Op::Constant(0), ty, []));
                    let wait = function.make(op, Ty::VOID, zero);
                    function[block].insts.push(wait);
                }
            }
            follows_barrier = function[value].op == Op::Intrinsic(Intrinsic::Barrier);
            function[block].insts.push(value);
        }
    }
}
