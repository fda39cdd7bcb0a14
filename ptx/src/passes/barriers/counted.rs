//! Barriers that may be for only some warps. Each is a word of shared memory, which one lane of each
//! warp updates, and all poll.
//!
//! The code relies on no lockstep, so it is right whether or not the `convergence` pass follows.

use super::{RELAXED, address, reserve};
use crate::ir::lanes::{self, ALL_LANES, WARP_SIZE};
use crate::ir::{
    Arrival, Atomic, Barrier, BlockId, BlockShape, Builder, Function, Intrinsic, KERNEL, Module,
    Op, Ordering, Scope, SharedId, Shuffle, Terminator, TerminatorKind, Ty, Val, Value, Warp,
};
use crate::passes::{Result, ssa};

const BARRIERS: u32 = 16;

/// A barrier is four 16-bit fields, at these bits of a word.
const ARRIVED_WARPS: u32 = 0;
const SUM: u32 = 16;
const LAST_SUM: u32 = 32;
const PHASE: u32 = 48;

/// After the barriers come the number of warps that have exited, and a byte for each warp that counts
/// its lanes that have.
const EXITED_WARPS: i64 = 8 * BARRIERS as i64;
const EXITED_LANES: i64 = EXITED_WARPS + 8;
const BYTES: u32 = EXITED_LANES as u32 + 32;

fn is_counted(kernel: &Function, value: Value) -> bool {
    matches!(kernel[value].op, Op::Barrier(Barrier { is_counted: true, .. }))
}

pub fn is_in(kernel: &Function) -> bool {
    kernel.placed().any(|value| is_counted(kernel, value))
}

pub fn expand(module: &mut Module) -> Result {
    if !is_in(&module.functions[KERNEL]) {
        return Ok(());
    }
    let state = State { shape: module.block_shape, memory: reserve(module, BYTES) };
    let kernel = &mut module.functions[KERNEL];
    Builder::rewrite(kernel, is_counted, |_, op, _, args| {
        let Op::Barrier(barrier) = op else { unreachable!("only these were picked") };
        state.arrive(barrier.arrival, args)
    })?;
    state.count_exits(kernel);
    ssa::promote_variables(kernel)
}

struct State {
    shape: BlockShape,
    memory: SharedId,
}

impl State {
    /// The last lane of each warp to end tells the barriers that this warp will not come.
    fn count_exits(&self, kernel: &mut Function) {
        let is_return = |&it: &BlockId| kernel[it].terminator.kind == TerminatorKind::Return;
        let returns: Vec<_> = kernel.block_ids().filter(is_return).collect();
        let b = Builder::new(std::mem::take(kernel));
        let end = b.add_block();
        for block in returns {
            b.switch_to(block);
            b.jump(end);
        }
        b.switch_to(end);
        let (memory, warp) = (address(&b, self.memory), self.shape.linear_thread(&b) / WARP_SIZE);
        let (word, shift) = (memory.offset(EXITED_LANES).offset_by(warp & !3), (warp & 3) * 8);
        b.fence(Ordering::Release, Scope::Block);
        let before = word.atomic(Atomic::Add, b.word(1) << shift, RELAXED) >> shift & 0xff;
        let lanes = (self.shape.threads(&b) - warp * WARP_SIZE).min(WARP_SIZE, false);
        b.when((before + 1).eq(lanes), || {
            memory.offset(EXITED_WARPS).atomic(Atomic::Add, b.word(1), RELAXED)
        });
        b.close(Terminator::new(TerminatorKind::Return, None, []));
        *kernel = b.finish();
    }

    fn arrive<'b>(&self, arrival: Arrival, args: &[Val<'b>]) -> Val<'b> {
        let (b, number, threads) = (args[0].b, args[0], args[1]);
        let in_warp = |op, args: &[Val<'b>]| {
            b.emit_with(Op::Warp(op), Ty::I32, &[&[b.word(ALL_LANES)], args].concat())
        };
        let barriers = address(b, self.memory);
        let word = barriers.offset_by((number & (BARRIERS - 1)) * 8);
        let field = |state: Val<'b>, start| (state >> start).to_width(16).to_width(32);
        let is_whole_block = threads.eq(0);
        // The state after everyone expected has arrived, or the same state if some have not.
        let settle = |state: Val<'b>| {
            let running =
                || self.shape.warps(b) - barriers.offset(EXITED_WARPS).load(Ty::I32, RELAXED);
            let expected =
                b.either(is_whole_block, running, || (threads + (WARP_SIZE - 1)) / WARP_SIZE);
            let next = ((state >> PHASE) + 1) << PHASE | field(state, SUM).to_width(64) << LAST_SUM;
            state.unless(field(state, ARRIVED_WARPS).ge(expected), next)
        };
        b.fence(Ordering::Release, Scope::Block);
        let leader = in_warp(Warp::Ballot, &[b.truth(true)]).trailing_zeros();
        let leads = lanes::lane(b).eq(leader);
        let addend = args.get(2).map_or(b.word(0), |&predicate| {
            in_warp(Warp::Ballot, &[predicate]).apply(Intrinsic::CountOnes)
        });
        let state = b.var(b.constant(Ty::I64, 0));
        b.when(leads, || {
            let arrival = (addend << SUM | 1 << ARRIVED_WARPS).to_width(64);
            b.set(state, word.update(Ty::I64, RELAXED, |old| settle(old + arrival)));
        });
        if arrival == Arrival::Arrive {
            return addend;
        }
        let own_phase = field(b.get(state), PHASE);
        let phase = in_warp(Warp::Shuffle(Shuffle::Index), &[own_phase, leader, b.word(31)]);
        b.repeat(|| {
            let now = word.load(Ty::I64, RELAXED);
            let is_waiting = field(now, PHASE).eq(phase);
            b.set(state, now);
            b.when(is_waiting, || {
                // The warp that this barrier still waited for may have exited.
                b.when(is_whole_block & leads, || word.compare_swap(now, settle(now), RELAXED));
                b.call(Intrinsic::Sleep, Ty::VOID, [b.word(1)]);
            });
            is_waiting
        });
        b.fence(Ordering::Acquire, Scope::Block);
        field(b.get(state), LAST_SUM)
    }
}
