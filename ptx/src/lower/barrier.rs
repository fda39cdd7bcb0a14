//! Barriers between the warps of a block. The `barriers` pass has their instructions.

use ptx_parser::Type;

use super::table::{Family, form};
use super::{Instr, Lowered};
use crate::ir::{Arrival, Barrier, Op, Ordering, Scope, Ty, Val};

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

const BARRIERS: u64 = 16;

fn barrier<'a>(
    i: &Instr<'a>,
    arrival: Arrival,
    number: Val<'a>,
    threads: Option<Val<'a>>,
    predicate: Option<Val<'a>>,
) -> Val<'a> {
    let counted = i.frame.context.reach.counted_barriers();
    let is_counted = number.constant().map_or(counted, |it| counted & 1 << (it % BARRIERS)) != 0;
    let mut args = if is_counted { vec![number, threads.unwrap_or(i.b.word(0))] } else { vec![] };
    args.extend(predicate);
    let ty = if predicate.is_some() { Ty::I32 } else { Ty::VOID };
    i.b.emit_with(Op::Barrier(Barrier { arrival, is_counted }), ty, &args)
}

fn synchronize(i: &Instr) -> Lowered {
    let arrival = if i.has("sync") { Arrival::Wait } else { Arrival::Arrive };
    barrier(i, arrival, i.source(0)?, i.optional_source(1)?, None);
    Ok(())
}

fn reduce(i: &Instr) -> Lowered {
    let last = i.operands.len() - 1;
    let threads = (last == 3).then(|| i.source(2)).transpose()?;
    // All are true if none is false.
    let predicate = i.read(&i.operands[last], Type::Pred)? ^ u32::from(i.has("and"));
    let total = barrier(i, Arrival::Reduce, i.source(1)?, threads, Some(predicate));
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
    i.b.emit(Op::Barrier(Barrier { arrival: Arrival::Wait, is_counted: false }), Ty::VOID, &[]);
    Ok(())
}
