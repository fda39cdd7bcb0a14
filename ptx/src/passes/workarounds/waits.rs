//! LLVM 22 drops a fence's waits if nothing is pending when it first gets there, which is before it
//! has followed any back edge. It keeps a wait that is spelt out, and merges the fence's into that.

use crate::ir::{
    BlockId, Cfg, ENTRY, Effect, Function, Intrinsic, Op, Ordering, Scope, Space, Ty, Value,
};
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
    let has_store = |block: BlockId| function[block].insts.iter().any(|&it| stores(function, it));
    // Only a block that leads back to itself or to an earlier one can be on a cycle. Any function but
    // the kernel may be inlined into a loop.
    let earliest = cfg.earliest_reachable();
    let may_repeat = |&block: &BlockId| {
        !is_kernel
            || function[block].terminator.targets().any(|to| earliest[to] <= cfg.position(block))
    };
    let Some(first_header) = cfg.order.iter().position(may_repeat) else { return };
    let loops_store = !is_kernel || cfg.order.iter().copied().filter(may_repeat).any(has_store);
    let waits: &[_] = match counters {
        Counters::Single => &[(Op::Intrinsic(Intrinsic::Wait), Some(Ty::I32))],
        Counters::Combined { .. } => {
            &[(Op::Intrinsic(Intrinsic::Wait), Some(Ty::I32)), (Op::DrainStores, None)]
        }
        Counters::Separate => {
            &[Intrinsic::WaitForLoads, Intrinsic::WaitForLds, Intrinsic::WaitForStores]
                .map(|wait| (Op::Intrinsic(wait), Some(Ty::I16)))
        }
    };
    let (lds_wait, lds_operand) = match counters {
        Counters::Single => (Intrinsic::Wait, (Op::Constant(0xc07f), Ty::I32)),
        Counters::Combined { lds_alone } => {
            (Intrinsic::Wait, (Op::Constant(lds_alone.into()), Ty::I32))
        }
        Counters::Separate => (Intrinsic::WaitForLds, (Op::Constant(0), Ty::I16)),
    };
    // A block that has not been visited yet counts as ending with a store under way.
    let mut ends_storing = function.per_block(true);
    for &block in &cfg.order[first_header..] {
        let mut is_storing =
            block == ENTRY || cfg.predecessors(block).any(|from| ends_storing[from]);
        let mut follows_barrier = false;
        for value in std::mem::take(&mut function[block].insts) {
            if function[value].op == Op::Fence(Ordering::Release, Scope::Lds) {
                let operand = function.make(lds_operand.0, lds_operand.1, []);
                let wait = function.make(Op::Intrinsic(lds_wait), Ty::VOID, [operand]);
                function[block].insts.push(wait);
            } else if orders(function, value) && !follows_barrier {
                // The wait for stores comes last, if they have their own.
                let spares_stores = counters != Counters::Single && !(loops_store && is_storing);
                let count = waits.len() - usize::from(spares_stores);
                for &(op, operand) in &waits[..count] {
                    let zero = operand.map(|ty| function.make(Op::Constant(0), ty, []));
                    let wait = function.make(op, Ty::VOID, zero);
                    function[block].insts.push(wait);
                }
                is_storing = false;
            }
            is_storing |= stores(function, value);
            follows_barrier = function[value].op == Op::Intrinsic(Intrinsic::Barrier);
            function[block].insts.push(value);
        }
        ends_storing[block] = is_storing;
    }
}

/// Whether an instruction may write to memory other than the LDS.
fn stores(function: &Function, value: Value) -> bool {
    match function[value].op {
        Op::Store(_) | Op::Atomic(..) => {
            function[function.args(value)[0]].ty.space().is_some_and(Space::is_flat)
        }
        Op::Intrinsic(intrinsic) => intrinsic.effect() == Effect::Image,
        op => matches!(op, Op::Call(_)),
    }
}
