//! Operations between the lanes of a warp. [`lanes`] has their instructions.

use ptx_parser::Type;

use super::float::canonical_nan;
use super::table::{Family, form};
use super::{Instr, Lowered};
use crate::ir::lanes;
use crate::ir::{Builder, Op, Reduction, Shuffle, Ty, Val, Warp};

pub const FAMILY: Family = Family {
    name: "Warps",
    forms: &[
        form("shfl sync up|down|bfly|idx b32", "d|p a b c mask", shuffle),
        form("shfl up|down|bfly|idx b32", "d|p a b c", shuffle),
        form("vote sync all|any|uni pred", "d a mask:b32", vote),
        form("vote sync ballot b32", "d a:pred mask", vote),
        form("vote all|any|uni pred", "d a", vote),
        form("vote ballot b32", "d a:pred", vote),
        form("match any|all sync b32|b64", "d|p:b32 a mask:b32", match_lanes),
        form("redux sync add|min|max $word", "d a mask", reduce),
        form("redux sync $bool b32", "d a mask", reduce),
        form("redux sync min|max [abs] [NaN] f32", "d a mask:b32", reduce_floats),
        form("activemask b32", "d", |i| i.result(lanes::active(i.b))),
        form("elect sync", "d|p mask", elect),
        form("bar warp sync", "mask", |i| i.source(0).map(|mask| synchronize(i.b, mask))),
    ],
    refusals: &[],
};

/// Makes the lanes in `mask` meet, and see each other's memory accesses.
fn synchronize(b: &Builder, mask: Val) {
    b.emit_with(Op::Warp(Warp::Sync), Ty::VOID, &[mask]);
}

/// The member mask at `position`. The forms without one use the lanes that are active.
fn mask<'a>(i: &Instr<'a>, position: usize) -> Lowered<Val<'a>> {
    Ok(i.optional_source(position)?.unwrap_or_else(|| lanes::active(i.b)))
}

fn ballot<'a>(mask: Val<'a>, predicate: Val<'a>) -> Val<'a> {
    mask.b.emit_with(Op::Warp(Warp::Ballot), Ty::I32, &[mask, predicate])
}

fn shuffle(i: &Instr) -> Lowered {
    let [a, b, c] = i.sources()?;
    let mode = i.choice(&[
        ("up", Shuffle::Up),
        ("down", Shuffle::Down),
        ("bfly", Shuffle::Butterfly),
        ("idx", Shuffle::Index),
    ])?;
    let value = i.b.emit_with(Op::Warp(Warp::Shuffle(mode)), Ty::I32, &[mask(i, 4)?, a, b, c]);
    i.results(value, || lanes::shuffle_source(mode, lanes::lane(i.b), b, c).1)
}

fn vote(i: &Instr) -> Lowered {
    let (predicate, mask) = (i.source(1)?, mask(i, 2)?);
    i.result(if i.has("ballot") {
        ballot(mask, predicate)
    } else if i.has("any") {
        ballot(mask, predicate).ne(0)
    } else if i.has("all") {
        ballot(mask, !predicate).eq(0)
    } else {
        ballot(mask, predicate).eq(0) | ballot(mask, !predicate).eq(0)
    })
}

fn match_lanes(i: &Instr) -> Lowered {
    let [a, mask] = i.sources()?;
    let peers = i.b.emit_with(Op::Warp(Warp::Match), Ty::I32, &[mask, a]);
    if i.has("any") {
        return i.result(peers);
    }
    let all_agree = peers.eq(ballot(mask, i.b.truth(true)));
    i.results(all_agree.select(peers, 0), || all_agree)
}

fn reduction<'a>(i: &Instr, mask: Val<'a>, value: Val<'a>, signed: bool) -> Lowered<Val<'a>> {
    let reduction = i.choice(&[
        ("add", Reduction::Add),
        ("and", Reduction::And),
        ("or", Reduction::Or),
        ("xor", Reduction::Xor),
        ("min", Reduction::Min { signed }),
        ("max", Reduction::Max { signed }),
    ])?;
    Ok(mask.b.emit_with(Op::Warp(Warp::Reduce(reduction)), Ty::I32, &[mask, value]))
}

fn reduce(i: &Instr) -> Lowered {
    let [a, mask] = i.sources()?;
    i.result(reduction(i, mask, a, i.is_signed())?)
}

/// Reduces integers that are ordered as the numbers are, with NaNs at the end where they belong.
fn reduce_floats(i: &Instr) -> Lowered {
    let [a, mask] = i.sources()?;
    let a = if i.has("abs") { a.abs() } else { a };
    let ordered = |bits| Val::shift_right(bits, 31, true) >> 1 ^ bits;
    let nan_key = if i.has("NaN") == i.has("max") { i32::MAX } else { i32::MIN };
    let result = ordered(reduction(i, mask, ordered(a.bits()).unless(a.is_nan(), nan_key), true)?)
        .bitcast(Ty::F32);
    i.result(result.unless(result.is_nan(), canonical_nan(result)))
}

fn elect(i: &Instr) -> Lowered {
    let leader = ballot(i.source(1)?, i.b.truth(true)).trailing_zeros();
    let (destination, predicate) = i.pair(&i.operands[0]);
    i.write(predicate.ok_or_else(|| i.wrong_operands())?, Type::Pred, leader.eq(lanes::lane(i.b)))?;
    i.write(destination, Type::B32, leader)
}
