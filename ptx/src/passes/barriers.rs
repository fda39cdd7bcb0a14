//! Chooses the instructions for barriers between the warps of a block. By now, all the lanes of a
//! warp that have not ended reach each one together.
//!
//! RDNA has one barrier, which all waves of the block that have not ended take part in. It serves
//! every barrier that is never given a thread count. The others are words of shared memory, which
//! one lane of each warp updates and polls.

use super::{Result, ssa};
use crate::Target;
use crate::ir::lanes::{self, ALL_LANES, WARP_SIZE};
use crate::ir::{
    Access, Arrival, Atomic, Barrier, BlockId, BlockShape, Builder, ENTRY, Function, Intrinsic,
    KERNEL, Module, Op, Ordering, Scope, SharedId, SharedVariable, Space, Terminator,
    TerminatorKind, Ty, Val, Value, Warp,
};

const BARRIERS: u32 = 16;
const RELAXED: Access = Access::atomic(Ordering::Relaxed, Scope::Block);

/// A counted barrier is four 16-bit fields, at these bits of a word.
const ARRIVED_WARPS: u32 = 0;
const SUM: u32 = 16;
const LAST_SUM: u32 = 32;
const PHASE: u32 = 48;

/// The number of warps that have exited comes after the barriers.
const EXITED_WARPS: i64 = 8 * BARRIERS as i64;

/// The shared memory that the kernel's barriers use.
struct State {
    shape: BlockShape,
    counted: Option<SharedId>,
    /// The sum of a reduction at the hardware's barrier.
    sum: Option<SharedId>,
}

/// Only the kernel has barriers, because the `calls` pass merges every function that has one.
pub fn run(module: &mut Module, _: &Target) -> Result {
    let kernel = &mut module.functions[KERNEL];
    let mut reserve = |size, align, is_user: fn(Barrier) -> bool| {
        let uses =
            |value: Value| matches!(kernel[value].op, Op::Barrier(barrier) if is_user(barrier));
        kernel.placed().any(uses).then(|| module.shared.push(SharedVariable { size, align }))
    };
    let state = State {
        shape: module.block_shape,
        counted: reserve(EXITED_WARPS as u32 + 8, 8, |it| it.is_counted),
        sum: reserve(4, 4, |it| !it.is_counted && it.arrival == Arrival::Reduce),
    };
    Builder::rewrite(
        kernel,
        |kernel, value| matches!(kernel[value].op, Op::Barrier(_)),
        |b, op, _, args| match op {
            Op::Barrier(Barrier { arrival, is_counted: true }) => state.counted(arrival, args),
            Op::Barrier(Barrier { arrival: Arrival::Reduce, .. }) => state.reduce(args[0]),
            _ => hardware_barrier(b),
        },
    )?;
    if state.counted.or(state.sum).is_some() {
        state.clear_and_count_exits(kernel);
    }
    ssa::promote_variables(kernel)
}

pub fn hardware_barrier(b: &Builder) -> Val<'_> {
    b.fence(Ordering::Release, Scope::Block);
    let barrier = b.call(Intrinsic::Barrier, Ty::VOID, []);
    b.fence(Ordering::Acquire, Scope::Block);
    barrier
}

fn address(b: &Builder, variable: Option<SharedId>) -> Val<'_> {
    let variable = variable.expect("the memory of each kind of barrier in use was reserved");
    b.emit(Op::Shared(variable), Ty::pointer(Space::Shared), &[])
}

fn count(predicate: Val) -> Val {
    lanes::ballot(predicate).apply(Intrinsic::CountOnes)
}

impl State {
    /// Clears the memory at the kernel's start. At its end, tells the counted barriers that this warp
    /// will not come.
    fn clear_and_count_exits(&self, kernel: &mut Function) {
        let start = kernel.split_block(ENTRY, 0);
        let is_return = |&it: &BlockId| kernel[it].terminator.kind == TerminatorKind::Return;
        let returns: Vec<_> = kernel.block_ids().filter(is_return).collect();
        let b = Builder::new(std::mem::take(kernel));
        b.when(self.shape.linear_thread(&b).eq(0), || {
            if self.sum.is_some() {
                address(&b, self.sum).store(b.word(0), Access::PLAIN);
            }
            if self.counted.is_some() {
                for offset in (0..=EXITED_WARPS).step_by(8) {
                    let word = address(&b, self.counted).offset(offset);
                    word.store(b.constant(Ty::I64, 0), Access::PLAIN);
                }
            }
        });
        hardware_barrier(&b);
        b.jump(start);
        if self.counted.is_some() {
            let end = b.add_block();
            for block in returns {
                b.switch_to(block);
                b.jump(end);
            }
            b.switch_to(end);
            b.word(ALL_LANES).unary(Op::Warp(Warp::Sync), Ty::VOID);
            let exited = address(&b, self.counted).offset(EXITED_WARPS);
            b.when(lanes::is_first(&b), || exited.atomic(Atomic::Add, b.word(1), RELAXED));
            b.close(Terminator::new(TerminatorKind::Return, None, []));
        }
        *kernel = b.finish();
    }

    /// Each warp takes its share back afterwards, which leaves zero for the next reduction.
    fn reduce<'b>(&self, predicate: Val<'b>) -> Val<'b> {
        let (b, in_warp) = (predicate.b, count(predicate));
        let sum = address(b, self.sum);
        b.when(lanes::is_first(b), || sum.atomic(Atomic::Add, in_warp, RELAXED));
        hardware_barrier(b);
        let total = lanes::first(sum.load(Ty::I32, RELAXED));
        hardware_barrier(b);
        b.when(lanes::is_first(b), || sum.atomic(Atomic::Sub, in_warp, RELAXED));
        total
    }

    fn counted<'b>(&self, arrival: Arrival, args: &[Val<'b>]) -> Val<'b> {
        let (b, number, threads) = (args[0].b, args[0], args[1]);
        let addend = args.get(2).map_or(b.word(0), |&predicate| count(predicate));
        let barriers = address(b, self.counted);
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
        b.word(ALL_LANES).unary(Op::Warp(Warp::Sync), Ty::VOID);
        b.fence(Ordering::Release, Scope::Block);
        let state = b.var(b.constant(Ty::I64, 0));
        b.when(lanes::is_first(b), || {
            let arrival = (addend << SUM | 1 << ARRIVED_WARPS).to_width(64);
            b.set(state, word.update(Ty::I64, RELAXED, |old| settle(old + arrival)));
        });
        if arrival == Arrival::Arrive {
            return addend;
        }
        let phase = field(lanes::first(b.get(state)), PHASE);
        b.repeat(|| {
            let now = lanes::first(word.load(Ty::I64, RELAXED));
            let is_waiting = field(now, PHASE).eq(phase);
            b.set(state, now);
            b.when(is_waiting, || {
                // The warp that this barrier still waited for may have exited.
                b.when(is_whole_block & lanes::is_first(b), || {
                    word.compare_swap(now, settle(now), RELAXED)
                });
                b.call(Intrinsic::Sleep, Ty::VOID, [b.word(1)]);
            });
            is_waiting
        });
        b.fence(Ordering::Acquire, Scope::Block);
        field(b.get(state), LAST_SUM)
    }
}
