//! `mbarrier` objects and asynchronous copies. A bulk copy is done by the time its instruction is.
//! The `copies` pass lets the others overlap with what follows.

use ptx_parser::{OperandKind, Type};

use super::instr::value_type;
use super::memory::cache_hint;
use super::table::{Family, form, refuse};
use super::{Instr, Lowered, atomic};
use crate::ir::{Access, Atomic, Copies, Op, Ordering, Scope, Space, Ty, Val};

pub const FAMILY: Family = Family {
    name: "Asynchronous copies and mbarrier",
    forms: &[
        form("mbarrier init [$shared] b64", "[a] count:u32", initialize),
        form("mbarrier inval [$shared] b64", "[a]", |i| i.shared_address(0).map(drop)),
        form(
            "mbarrier arrive|arrive_drop [expect_tx|noComplete] ~[release|relaxed] ~[cta|cluster] [$shared] b64",
            "state [a] count:u32?",
            arrive,
        ),
        form(
            "mbarrier expect_tx|complete_tx ~[relaxed] ~[cta|cluster] [$shared] b64",
            "[a] count:u32",
            transact,
        ),
        form(
            "mbarrier test_wait|try_wait ~[acquire|relaxed] ~[cta|cluster] [$shared] b64",
            "p:pred [a] state time:u32?",
            test,
        ),
        form(
            "mbarrier test_wait|try_wait parity ~[acquire|relaxed] ~[cta|cluster] [$shared] b64",
            "p:pred [a] parity:u32 time:u32?",
            test,
        ),
        form("mbarrier pending_count b64", "count:u32 state", |i| {
            i.result(i.source(1)?.field(PENDING, COUNT_BITS, false).to_width(32))
        }),
        form(
            "cp async ca|cg shared|shared::cta global [L2::cache_hint] ~[$prefetch]",
            "[d] [a] size source_size? policy:b64?",
            copy,
        ),
        form("cp async commit_group", "", |i| groups(i, Copies::Commit)),
        form("cp async wait_all", "", |i| groups(i, Copies::Wait(0))),
        form("cp async wait_group", "n", |i| groups(i, Copies::Wait(i.immediate(0)? as u32))),
        form("cp async bulk commit_group", "", |_| Ok(())),
        form("cp async bulk wait_group ~[read]", "n", |i| i.immediate(0).map(drop)),
        form("cp async mbarrier arrive [noinc] [$shared] b64", "[a]", arrive_after_copies),
        form(
            "cp async bulk shared::cta|shared::cluster global|shared::cta mbarrier::complete_tx::bytes ~[L2::cache_hint]",
            "[d] [a] size [barrier] policy:b64?",
            copy_bulk,
        ),
        form(
            "cp async bulk global shared::cta bulk_group ~[L2::cache_hint]",
            "[d] [a] size policy:b64?",
            copy_bulk,
        ),
        form(
            "cp async bulk global shared::cta bulk_group ~[L2::cache_hint] cp_mask",
            "[d] [a] size policy:b64? mask:b16?",
            copy_masked,
        ),
        form(
            "cp async bulk prefetch L2 global ~[L2::cache_hint]",
            "[a] size policy:b64?",
            cache_hint,
        ),
        form(
            "cp reduce async bulk shared::cluster shared::cta mbarrier::complete_tx::bytes $bool|add|inc|dec|min|max b32|b64|$word|u64",
            "[d] [a] size:u32 [barrier]",
            copy_bulk,
        ),
        form(
            "cp reduce async bulk global shared::cta bulk_group ~[L2::cache_hint] $bool|add|inc|dec|min|max ~[noftz] b32|b64|$long|f16|bf16|f32|f64",
            "[d] [a] size:u32 policy:b64?",
            copy_bulk,
        ),
        form(
            "st async ~[weak] [shared::cluster] mbarrier::complete_tx::bytes [v2|v4] b32|b64|$long|f32|f64",
            "[a] b [barrier]",
            store,
        ),
        form(
            "red async relaxed cluster [shared::cluster] mbarrier::complete_tx::bytes $bool|add|inc|dec|min|max b32|$word|u64",
            "[a] b [barrier]",
            store,
        ),
        form(
            "clusterlaunchcontrol try_cancel async [shared::cta] mbarrier::complete_tx::bytes ~[multicast::cluster::all] b128",
            "[response] [barrier]",
            fail_to_cancel,
        ),
        form("clusterlaunchcontrol query_cancel is_canceled pred b128", "p response:1", |i| {
            i.result(i.source(1)?.ne(0))
        }),
        form(
            "clusterlaunchcontrol query_cancel get_first_ctaid::x|get_first_ctaid::y|get_first_ctaid::z b32 b128",
            "d response:1",
            no_block,
        ),
        form(
            "clusterlaunchcontrol query_cancel get_first_ctaid v4 b32 b128",
            "d response:1",
            no_block,
        ),
        form("st bulk ~[weak] [shared::cta]", "[a] size:u64 zero", clear),
    ],
    refusals: &[
        refuse("cp.tensor", "there are no tensor maps"),
        refuse("cp.multicast::cluster", "a cluster is one block"),
    ],
};

/// The fields of an `mbarrier`, by their first bit. The count of transactions can be negative,
/// so it is at the top, where it borrows from nothing.
const PENDING: u32 = 0;
const EXPECTED: u32 = 20;
const PHASE: u32 = 40;
const TRANSACTIONS: u32 = 41;
const COUNT_BITS: u32 = 20;

const BULK_ALIGNMENT: u32 = 16;

impl<'a> Instr<'a> {
    /// The pointer in an operand `[address]` that can only be into shared memory.
    pub(super) fn shared_address(&self, position: usize) -> Lowered<Val<'a>> {
        let space = if self.space() == Space::Shared { Space::Shared } else { Space::Generic };
        let pointer = self.address(position, space)?;
        match pointer.ty.space() {
            Some(Space::Shared | Space::Generic) => Ok(pointer.to_space(Space::Shared)),
            _ => Err(self.expected("a shared address", &self.operands[position])),
        }
    }
}

fn initialize(i: &Instr) -> Lowered {
    let count = i.source(1)?.to_width(64);
    i.shared_address(0)?.store(
        count << PENDING | count << EXPECTED,
        Access::atomic(Ordering::Relaxed, Scope::Block),
    );
    Ok(())
}

/// Adds `change` to a barrier and gives its state before. Whoever leaves nothing outstanding
/// starts the next phase; until then no one else may touch the barrier.
fn advance<'a>(barrier: Val<'a>, change: Val<'a>) -> Val<'a> {
    let access = Access::atomic(Ordering::AcquireRelease, Scope::Block);
    let before = barrier.atomic(Atomic::Add, change, access);
    let after = before + change;
    let outstanding = after.field(PENDING, COUNT_BITS, false) | after >> TRANSACTIONS;
    barrier.b.when(outstanding.eq(0), || {
        let next = after ^ (1u64 << PHASE) | after.field(EXPECTED, COUNT_BITS, false) << PENDING;
        barrier.atomic(Atomic::Add, next - after, access)
    });
    before
}

fn complete_transactions<'a>(barrier: Val<'a>, bytes: Val<'a>) {
    advance(barrier, -(bytes.to_width(64) << TRANSACTIONS));
}

fn arrive(i: &Instr) -> Lowered {
    let mut count = i.optional_source(2)?.unwrap_or(i.b.word(1)).to_width(64);
    let mut change = count.like(0);
    // The program promises that this arrival is not the last, which needs nothing done.
    i.has("noComplete");
    if i.has("expect_tx") {
        (change, count) = (count << TRANSACTIONS, count.like(1));
    }
    if i.has("arrive_drop") {
        change = change - (count << EXPECTED);
    }
    i.result(advance(i.shared_address(1)?, change - (count << PENDING)))
}

fn transact(i: &Instr) -> Lowered {
    let count = i.source(1)?;
    complete_transactions(i.shared_address(0)?, if i.has("expect_tx") { -count } else { count });
    Ok(())
}

fn test(i: &Instr) -> Lowered {
    let state = i.source(2)?.to_width(64);
    let awaited = if i.has("parity") { state } else { state >> PHASE };
    let now = i.shared_address(1)?.load(Ty::I64, Access::atomic(Ordering::Acquire, Scope::Block));
    i.result(((now >> PHASE ^ awaited) & 1).ne(0))
}

fn groups(i: &Instr, op: Copies) -> Lowered {
    i.b.emit(Op::Copies(op), Ty::VOID, &[]);
    Ok(())
}

/// Without `.noinc` the arrival is also added to those pending, so nothing changes.
fn arrive_after_copies(i: &Instr) -> Lowered {
    let barrier = i.shared_address(0)?;
    groups(i, Copies::Wait(0))?;
    if i.has("noinc") {
        advance(barrier, -i.b.constant(Ty::I64, 1 << PENDING));
    }
    Ok(())
}

fn copy(i: &Instr) -> Lowered {
    let (b, to, from) = (i.b, i.address(0, Space::Shared)?, i.address(1, Space::Global)?);
    let size = match i.immediate(2)? {
        size @ (4 | 8 | 16) => size as u32,
        _ => return Err(i.expected("4, 8 or 16", &i.operands[2])),
    };
    let ty = Ty::I32.times(size / 4);
    let is_predicate =
        |register: ptx_parser::RegisterId| i.frame.body.registers[register.index()] == Type::Pred;
    let policies = usize::from(i.has("L2::cache_hint"));
    let (available, may_be_partial) = match i.operands[3..].iter().rev().nth(policies) {
        None => (b.word(size), false),
        Some(operand) => match operand.kind {
            OperandKind::Register(register) | OperandKind::Not(register)
                if is_predicate(register) =>
            {
                (b.word(size).unless(i.read(operand, Type::Pred)?, 0), false)
            }
            _ => (i.read(operand, Type::U32)?, true),
        },
    };
    let is_whole = available.ge(size);
    if is_whole.constant() == Some(1) {
        to.store(from.load(ty, Access::ASYNCHRONOUS), Access::ASYNCHRONOUS);
        return Ok(());
    }
    let data = b.var(b.constant(ty, 0));
    if may_be_partial {
        b.for_each(available.unless(is_whole, 0), b.word(1), |byte| {
            let [bits, shift] =
                [from.offset_by(byte).load(Ty::int(8), Access::ASYNCHRONOUS), byte * 8]
                    .map(|it| it.to_width(8 * size));
            b.set(data, (b.get(data).packed() | bits << shift).bitcast(ty));
        });
    }
    // The whole load comes last, so that nothing here waits for it.
    b.when(is_whole, || b.set(data, from.load(ty, Access::ASYNCHRONOUS)));
    to.store(b.get(data), Access::ASYNCHRONOUS);
    Ok(())
}

fn copy_bulk(i: &Instr) -> Lowered {
    let signals = i.has("mbarrier::complete_tx::bytes");
    let (to, from) = match (signals, i.has("global")) {
        (true, true) => (Space::Shared, Space::Global),
        (true, false) => (Space::Shared, Space::Shared),
        (false, _) => (Space::Global, Space::Shared),
    };
    let (to, from, size) = (i.address(0, to)?, i.address(1, from)?, i.source(2)?);
    let ty = if i.has("reduce") { value_type(i.ty()) } else { Ty::I32.times(BULK_ALIGNMENT / 4) };
    let mut outcome = Ok(());
    i.b.for_each(size, i.b.word(ty.bytes()), |offset| {
        outcome = put(i, to.offset_by(offset), from.offset_by(offset).load(ty, Access::PLAIN));
    });
    if signals {
        complete_transactions(i.address(3, Space::Shared)?, size);
    }
    outcome
}

/// Copies the bytes of each 16 that have their bit in the last operand.
fn copy_masked(i: &Instr) -> Lowered {
    let (to, from) = (i.address(0, Space::Global)?, i.address(1, Space::Shared)?);
    let mask =
        i.read(i.operand(3 + usize::from(i.has("L2::cache_hint")))?, Type::B16)?.to_width(32);
    i.b.for_each(i.source(2)?, i.b.word(1), |byte| {
        i.b.when((mask >> (byte & (BULK_ALIGNMENT - 1)) & 1).ne(0), || {
            let value = from.offset_by(byte).load(Ty::int(8), Access::PLAIN);
            to.offset_by(byte).store(value, Access::PLAIN);
        });
    });
    Ok(())
}

/// Stores `value`, or combines it with memory if the instruction is a reduction.
fn put<'a>(i: &Instr<'a>, pointer: Val<'a>, value: Val<'a>) -> Lowered {
    if i.opcode() == "red" || i.has("reduce") {
        return atomic::modify(i, pointer, value, Access::atomic(Ordering::Relaxed, Scope::Device))
            .map(drop);
    }
    pointer.store(value, Access::PLAIN);
    Ok(())
}

fn store(i: &Instr) -> Lowered {
    let value = i.b.vector(&i.read_all(&i.operands[1], i.ty(), i.vector_length())?);
    put(i, i.shared_address(0)?, value)?;
    complete_transactions(i.shared_address(2)?, i.b.word(value.ty.bytes()));
    Ok(())
}

fn clear(i: &Instr) -> Lowered {
    let (b, start) = (i.b, i.shared_address(0)?);
    if i.immediate(2)? != 0 {
        return Err(i.expected("0", &i.operands[2]));
    }
    let size = i.source(1).or_else(|_| i.read(&i.operands[1], Type::U32))?.to_width(32);
    b.for_each(size, b.word(8), |offset| {
        start.offset_by(offset).store(b.constant(Ty::I64, 0), Access::PLAIN)
    });
    Ok(())
}

/// An attempt to take over a block that has not started may always fail, and here it does.
fn fail_to_cancel(i: &Instr) -> Lowered {
    let response = i.b.constant(value_type(i.ty()), 0);
    i.shared_address(0)?.store(response, Access::PLAIN);
    complete_transactions(i.shared_address(1)?, i.b.word(response.ty.bytes()));
    Ok(())
}

/// Which block was cancelled, which is undefined when none was.
fn no_block(i: &Instr) -> Lowered {
    i.write_all(&i.operands[0], i.ty(), &vec![i.b.word(0); i.vector_length()])
}
