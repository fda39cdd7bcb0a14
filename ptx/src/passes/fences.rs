//! Narrows the fences around a barrier to the LDS, where no thread can tell through global memory.
//!
//! A whole fence waits for every load in flight, and then empties the first-level cache. Most tiled
//! kernels need neither, as they write global memory only after their last barrier.
//!
//! Warps may meet at different barrier instructions. So what follows a barrier, and what another warp
//! may have done before it, are taken over the whole kernel.

use super::Result;
use crate::Target;
use crate::ir::{
    Cfg, Effect, Function, Intrinsic, KERNEL, Module, Op, Ordering, Scope, Space, Value,
};

/// These four are bits of a set of what a thread may have done.
const BARRIER: u8 = 1;
/// It has read global memory that can change.
const READ: u8 = 2;
/// Such a read may be in flight, so that a later write could pass it.
const READING: u8 = 4;
/// It has written global memory, or synchronised with a thread that may have.
const WROTE: u8 = 8;

/// Only the kernel has barriers.
pub fn run(module: &mut Module, _: &Target) -> Result {
    let kernel = &mut module.functions[KERNEL];
    if !kernel.placed().any(|value| kernel[value].op == Op::Intrinsic(Intrinsic::Barrier)) {
        return Ok(());
    }
    let cfg = Cfg::new(kernel);
    // For each block's end, what has happened since the latest barrier.
    let mut done = kernel.per_block(0);
    let (mut after_any, mut barriers) = (0, Vec::new());
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        barriers.clear();
        for &block in &cfg.order {
            let mut since = cfg.predecessors(block).fold(0, |all, from| all | done[from]);
            let mut insts = &kernel[block].insts[..];
            while let [first, rest @ ..] = insts {
                if let Some(fences) = fences_of_barrier(kernel, insts) {
                    barriers.push((fences, std::mem::replace(&mut since, BARRIER)));
                    insts = &insts[3..];
                    continue;
                }
                let effect = effect(kernel, *first);
                after_any |= if since & BARRIER != 0 { effect } else { 0 };
                (since, insts) = (since | effect, rest);
            }
            has_changed |= std::mem::replace(&mut done[block], since) != since;
        }
    }
    let may_be_stale =
        after_any & READ != 0 && barriers.iter().any(|(_, before)| before & WROTE != 0);
    for ([release, acquire], before) in barriers {
        if before & WROTE == 0 && (before & READING == 0 || after_any & WROTE == 0) {
            kernel.insts[release].op = Op::Fence(Ordering::Release, Scope::Lds);
        }
        if !may_be_stale {
            kernel.insts[acquire].op = Op::Fence(Ordering::Acquire, Scope::Lds);
        }
    }
    Ok(())
}

/// The two fences, if `insts` starts with what [`hardware_barrier`](super::barriers::hardware_barrier) adds.
fn fences_of_barrier(kernel: &Function, insts: &[Value]) -> Option<[Value; 2]> {
    let &[release, barrier, acquire] = insts.first_chunk()?;
    let expected = [
        Op::Fence(Ordering::Release, Scope::Block),
        Op::Intrinsic(Intrinsic::Barrier),
        Op::Fence(Ordering::Acquire, Scope::Block),
    ];
    ([release, barrier, acquire].map(|value| kernel[value].op) == expected)
        .then_some([release, acquire])
}

fn effect(kernel: &Function, value: Value) -> u8 {
    const ANYTHING: u8 = READ | READING | WROTE;
    let is_near =
        || matches!(kernel[kernel.args(value)[0]].ty.space(), Some(Space::Shared | Space::Private));
    match kernel[value].op {
        Op::Load(access) | Op::Store(access) | Op::Atomic(_, access)
            if access.ordering.acquires() || access.ordering.releases() =>
        {
            ANYTHING
        }
        Op::Load(_) | Op::Store(_) | Op::Atomic(..) if is_near() => 0,
        Op::Load(access) if access.invariant => 0,
        // A program may not write what a copy reads until it has waited for the copy.
        Op::Load(access) if access.asynchronous => READ,
        Op::Load(access) if access.is_plain() => READ | READING,
        Op::Store(access) if access.is_plain() => WROTE,
        Op::Fence(_, Scope::Warp) => 0,
        Op::Intrinsic(Intrinsic::Barrier) => ANYTHING | BARRIER,
        Op::Intrinsic(intrinsic) if intrinsic.effect() == Effect::Image => ANYTHING,
        Op::Load(_) | Op::Store(_) | Op::Atomic(..) | Op::Fence(..) | Op::Call(_) => ANYTHING,
        _ => 0,
    }
}
