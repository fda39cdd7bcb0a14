//! Fixed patterns of exchange on GPUs that have DPP16 and `v_permlane16`, which work within and
//! between rows of 16 lanes. They save a trip through LDS.

use super::dpp::{self, ALL};
use crate::ir::lanes::{WARP_SIZE, broadcast, lane};
use crate::ir::{Intrinsic, Op, Ty, Val};

const ROW_SIZE: u32 = 16;

/// DPP controls: lane `i` of a row reads lane `n` or `i ^ n`.
const DPP_ROW_SHARE: u32 = 0x150;
const DPP_ROW_XOR: u32 = 0x160;

/// Each lane of a row reads this column of its own row, or of the other.
fn by_columns(word: Val, intrinsic: Intrinsic, column: impl Fn(u32) -> u32) -> Val {
    let b = word.b;
    let nibbles = |first: u32| b.word((0..8).map(|lane| column(first + lane) << (4 * lane)).sum());
    let args = [word, word, nibbles(0), nibbles(8), b.truth(false), b.truth(false)];
    // LLVM 19 would sink the machine instruction into a branch, whose other lanes it cannot read.
    b.call(intrinsic, Ty::I32, args).unary(Op::Pinned, Ty::I32)
}

/// Gives each lane the word of lane `source_of(lane)`, if some instruction has that pattern.
pub fn permute(word: Val, source_of: impl Fn(u32) -> u32) -> Option<Val> {
    let always =
        |rule: &dyn Fn(u32) -> u32| (0..WARP_SIZE).all(|lane| source_of(lane) == rule(lane));
    let (start, column) = (source_of(0), |lane| source_of(lane % ROW_SIZE) % ROW_SIZE);
    let within_rows = |control| dpp::update(None, word, control, ALL);
    let shifts_by = |distance: i32| {
        always(&|lane| {
            lane.checked_add_signed(distance).filter(|&to| to < WARP_SIZE).unwrap_or(lane)
        })
    };
    Some(if always(&|lane| lane) {
        word
    } else if always(&|_| start) {
        broadcast(word, word.b.word(start))
    } else if start < ROW_SIZE && always(&|lane| lane ^ start) {
        within_rows(DPP_ROW_XOR + start)
    } else if always(&|lane| lane & ROW_SIZE | column(0)) {
        within_rows(DPP_ROW_SHARE + start)
    } else if let Some(control) = dpp::within_quads(&source_of) {
        within_rows(control)
    } else if always(&|lane| lane & ROW_SIZE | column(lane)) {
        by_columns(word, Intrinsic::PermuteRow, column)
    } else if always(&|lane| !lane & ROW_SIZE | column(lane)) {
        by_columns(word, Intrinsic::PermuteOtherRow, column)
    } else {
        let last = WARP_SIZE - 1;
        let distances = [start as i32, source_of(last) as i32 - last as i32];
        shift(word, distances.into_iter().find(|&distance| shifts_by(distance))?)
    })
}

/// The word of the lane `distance` ahead, or the lane's own if there is none.
fn shift(word: Val, distance: i32) -> Val {
    let (lane, size) = (lane(word.b), distance.unsigned_abs());
    let column = |lane: u32| lane.wrapping_add_signed(distance) % ROW_SIZE;
    let reach = ROW_SIZE.min(WARP_SIZE - size);
    let (may_cross, control) = match distance > 0 {
        true => (lane.lt(reach), dpp::ROW_AHEAD),
        false => (lane.ge(WARP_SIZE - reach), dpp::ROW_BEHIND),
    };
    let across = may_cross.select(by_columns(word, Intrinsic::PermuteOtherRow, column), word);
    if size < ROW_SIZE { dpp::update(Some(across), word, control + size, ALL) } else { across }
}
