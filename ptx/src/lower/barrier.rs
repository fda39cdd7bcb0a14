//! Barriers between the warps of a block.
//!
//! RDNA has one barrier, which all waves of the block that have not ended take part in. It serves
//! every barrier that is never given a thread count. The others are words of shared memory, which
//! one lane of each warp updates and polls.

use super::frame::Frame;
use super::table::{Family, form};
use super::{Instr, Lowered, SharedKey, special, warp};
use crate::ir::lanes::{self, WARP_SIZE};
use crate::ir::{Access, Atomic, Builder, Intrinsic, Ordering, Scope, Ty, Val};

pub const FAMILY: Family = Family {
    name: "Barriers",
    forms: &[
        form("bar ~[cta] sync", "a count?", synchronize),
        form("bar ~[cta] arrive", "a count", synchronize),
        form("bar ~[cta] red popc u32", "d a count? c:pred", reduce),
        form("bar ~[cta] red and|or pred", "p a:u32 count:u32? c:pred", reduce),
        form("barrier ~[cta] sync ~[aligned]", "a count?", synchronize),
        form("barrier ~[cta] arrive ~[aligned]", "a count", synchronize),
        form("barrier ~[cta] red popc ~[aligned] u32", "d a count? c:pred", reduce),
        form("barrier ~[cta] red and|or ~[aligned] pred", "p a:u32 count:u32? c:pred", reduce),
        form("barrier cluster arrive ~[release|relaxed] ~[aligned]", "", arrive_in_cluster),
        form("barrier cluster wait ~[acquire] ~[aligned]", "", wait_in_cluster),
    ],
    refusals: &[],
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

fn counted_barriers<'a>(frame: &Frame<'a>) -> Val<'a> {
    frame.context.shared(frame.b, SharedKey::CountedBarriers, EXITED_WARPS as u32 + 8, 8)
}

fn reduction_sum<'a>(frame: &Frame<'a>) -> Val<'a> {
    frame.context.shared(frame.b, SharedKey::Reduction, 4, 4)
}

fn hardware_barrier(b: &Builder) {
    b.fence(Ordering::Release, Scope::Block);
    b.call(Intrinsic::Barrier, Ty::VOID, []);
    b.fence(Ordering::Acquire, Scope::Block);
}

/// Clears the shared memory that the kernel's barriers use, at its start.
pub fn prepare(frame: &Frame) {
    let (b, context) = (frame.b, frame.context);
    let [counts, reduces] =
        [SharedKey::CountedBarriers, SharedKey::Reduction].map(|key| context.uses_shared(key));
    if !counts && !reduces {
        return;
    }
    b.when(special::linear_thread(frame).eq(0), || {
        if reduces {
            reduction_sum(frame).store(b.word(0), Access::PLAIN);
        }
        if counts {
            for offset in (0..=EXITED_WARPS).step_by(8) {
                counted_barriers(frame).offset(offset).store(b.constant(Ty::I64, 0), Access::PLAIN);
            }
        }
    });
    hardware_barrier(b);
}

/// Tells the counted barriers that this warp will not come, at the kernel's end.
pub fn count_exit(frame: &Frame) {
    if frame.context.uses_shared(SharedKey::CountedBarriers) {
        warp::synchronize(frame.b, frame.b.word(u32::MAX));
        let exited = counted_barriers(frame).offset(EXITED_WARPS);
        frame.b.when(lanes::is_first(frame.b), || {
            exited.atomic(Atomic::Add, frame.b.word(1), RELAXED)
        });
    }
}

/// Whether the hardware's barrier can stand for barrier `number`.
fn is_whole_block(i: &Instr, number: Val) -> bool {
    let counted = i.frame.context.reach.counted_barriers;
    number.constant().map_or(counted, |number| counted & 1 << (number % u64::from(BARRIERS))) == 0
}

/// Arrives at a counted barrier with `addend`. If it `waits`, gives the sum of all addends.
fn counted<'a>(
    i: &Instr<'a>,
    number: Val<'a>,
    threads: Option<Val<'a>>,
    addend: Val<'a>,
    waits: bool,
) -> Val<'a> {
    let (b, barriers) = (i.b, counted_barriers(i.frame));
    let word = barriers.offset_by((number & (BARRIERS - 1)) * 8);
    let field = |state: Val<'a>, start| (state >> start).to_width(16).to_width(32);
    // The state after everyone expected has arrived, or the same state if some have not.
    let settle = |state: Val<'a>| {
        let expected = match threads {
            Some(threads) => (threads + (WARP_SIZE - 1)) / WARP_SIZE,
            None => {
                special::warps_in_block(i.frame)
                    - barriers.offset(EXITED_WARPS).load(Ty::I32, RELAXED)
            }
        };
        let next = ((state >> PHASE) + 1) << PHASE | field(state, SUM).to_width(64) << LAST_SUM;
        state.unless(field(state, ARRIVED_WARPS).ge(expected), next)
    };
    warp::synchronize(b, b.word(u32::MAX));
    b.fence(Ordering::Release, Scope::Block);
    let state = b.add_var(Ty::I64);
    b.when(lanes::is_first(b), || {
        let arrival = (addend << SUM | 1 << ARRIVED_WARPS).to_width(64);
        b.set(state, word.update(Ty::I64, RELAXED, |old| settle(old + arrival)));
    });
    if !waits {
        return addend;
    }
    let phase = field(lanes::first(b.get(state)), PHASE);
    b.repeat(|| {
        let now = lanes::first(word.load(Ty::I64, RELAXED));
        let is_waiting = field(now, PHASE).eq(phase);
        b.set(state, now);
        b.when(is_waiting, || {
            if threads.is_none() {
                // The warp that this barrier still waited for may have exited.
                b.when(lanes::is_first(b), || word.compare_swap(now, settle(now), RELAXED));
            }
            b.call(Intrinsic::Sleep, Ty::VOID, [b.word(1)]);
        });
        is_waiting
    });
    b.fence(Ordering::Acquire, Scope::Block);
    field(b.get(state), LAST_SUM)
}

fn synchronize(i: &Instr) -> Lowered {
    let number = i.source(0)?;
    if is_whole_block(i, number) {
        hardware_barrier(i.b);
    } else {
        counted(i, number, i.optional_source(1)?, i.b.word(0), i.has("sync"));
    }
    Ok(())
}

fn reduce(i: &Instr) -> Lowered {
    let (b, number, last) = (i.b, i.source(1)?, i.operands.len() - 1);
    let threads = (last == 3).then(|| i.source(2)).transpose()?;
    // All are true if none is false.
    let predicate = i.read(&i.operands[last], ptx_parser::Type::Pred)? ^ u32::from(i.has("and"));
    let in_warp = warp::ballot(b.word(u32::MAX), predicate).apply(Intrinsic::CountOnes);
    let total = if is_whole_block(i, number) {
        // Each warp takes its share back afterwards, which leaves zero for the next reduction.
        let sum = reduction_sum(i.frame);
        b.when(lanes::is_first(b), || sum.atomic(Atomic::Add, in_warp, RELAXED));
        hardware_barrier(b);
        let total = lanes::first(sum.load(Ty::I32, RELAXED));
        hardware_barrier(b);
        b.when(lanes::is_first(b), || sum.atomic(Atomic::Sub, in_warp, RELAXED));
        total
    } else {
        counted(i, number, threads, in_warp, true)
    };
    i.result(if i.has("popc") {
        total
    } else if i.has("and") {
        total.eq(0)
    } else {
        total.ne(0)
    })
}

/// A cluster is one block. Waiting for all its threads to wait implies that all have arrived.
fn arrive_in_cluster(i: &Instr) -> Lowered {
    i.b.fence(Ordering::Release, Scope::Block);
    Ok(())
}

fn wait_in_cluster(i: &Instr) -> Lowered {
    hardware_barrier(i.b);
    Ok(())
}
