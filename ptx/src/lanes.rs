//! Every operation between the lanes of a warp. A warp is one wave of 32 lanes.
//!
//! Lanes with different member masks may run one instruction together, so each result is formed
//! for the whole wave and then cut down to the lane's own mask.

use crate::ir::{Builder, Intrinsic, Op, Ordering, Reduction, Scope, Shuffle, Ty, Val, Warp};

pub const WARP_SIZE: u32 = 32;
const ROW_SIZE: u32 = 16;

/// DPP controls: lane `i` of a row reads lane `i + n`, `i - n`, `n` or `i ^ n`.
const DPP_ROW_AHEAD: u32 = 0x100;
const DPP_ROW_BEHIND: u32 = 0x110;
const DPP_ROW_SHARE: u32 = 0x150;
const DPP_ROW_XOR: u32 = 0x160;
/// A bit for each row, or for each bank of four lanes in a row.
const ALL: u32 = 0xf;

pub fn lane(b: &Builder) -> Val<'_> {
    let below = || b.call(Intrinsic::LanesBelow, Ty::I32, [b.word(u32::MAX), b.word(0)]);
    b.once(("lane", 0), || below() & (WARP_SIZE - 1))
}

/// The active lanes whose predicate is true.
pub fn ballot(predicate: Val) -> Val {
    predicate.b.call(Intrinsic::Ballot, Ty::I32, [predicate])
}

pub fn active(b: &Builder) -> Val<'_> {
    ballot(b.truth(true))
}

/// True in one of the active lanes, the one that [`first`] reads.
pub fn is_first(b: &Builder) -> Val<'_> {
    b.call(Intrinsic::LanesBelow, Ty::I32, [active(b), b.word(0)]).eq(0)
}

/// Applies `exchange` to each 32-bit word of `value`.
fn by_words<'b>(value: Val<'b>, exchange: impl Fn(Val<'b>) -> Val<'b>) -> Val<'b> {
    let words = value.bitcast(Ty::I32.times(value.ty.total_bits() / 32));
    value.b.vector(&words.elements().map(exchange).collect::<Vec<_>>()).bitcast(value.ty)
}

/// The value of the first active lane.
pub fn first(value: Val) -> Val {
    by_words(value, |word| word.apply(Intrinsic::ReadFirstLane))
}

/// The value of lane `source`, which is the same in all lanes.
fn broadcast<'b>(value: Val<'b>, source: Val<'b>) -> Val<'b> {
    by_words(value, |word| word.apply_with(Intrinsic::ReadLane, source))
}

/// The value of lane `source`, which must be active.
pub fn gather<'b>(value: Val<'b>, source: Val<'b>) -> Val<'b> {
    let byte = source << 2;
    by_words(value, |word| byte.apply_with(Intrinsic::Gather, word))
}

/// Moves `word` within rows. Lanes with no source, or outside `banks`, keep `old`.
fn dpp<'b>(old: Option<Val<'b>>, word: Val<'b>, control: u32, banks: u32) -> Val<'b> {
    let (b, [control, rows, banks]) = (word.b, [control, ALL, banks].map(|bits| word.b.word(bits)));
    let args = [old.unwrap_or(b.word(0)), word, control, rows, banks, b.truth(old.is_none())];
    b.call(Intrinsic::Dpp, Ty::I32, args)
}

/// Each lane of a row reads this column of its own row, or of the other.
fn by_columns(word: Val, intrinsic: Intrinsic, column: impl Fn(u32) -> u32) -> Val {
    let b = word.b;
    let nibbles = |first: u32| b.word((0..8).map(|lane| column(first + lane) << (4 * lane)).sum());
    let args = [word, word, nibbles(0), nibbles(8), b.truth(false), b.truth(false)];
    // LLVM 19 would sink the machine instruction into a branch, whose other lanes it cannot read.
    b.call(intrinsic, Ty::I32, args).unary(Op::Pinned, Ty::I32)
}

/// Exchanges `second` of the lanes that lack the bit `distance`, which is 4 or 8, with `first` of
/// those that have it.
pub fn transpose_pair<'b>(first: Val<'b>, second: Val<'b>, distance: u32) -> (Val<'b>, Val<'b>) {
    let (control, upper) = (DPP_ROW_XOR + distance, if distance == 4 { 0b1010 } else { 0b1100 });
    (dpp(Some(first), second, control, upper), dpp(Some(second), first, control, ALL ^ upper))
}

/// Like [`gather`] of one word for a fixed pattern, which often needs no trip through LDS.
fn permute(word: Val, source_of: impl Fn(u32) -> u32) -> Option<Val> {
    let always =
        |rule: &dyn Fn(u32) -> u32| (0..WARP_SIZE).all(|lane| source_of(lane) == rule(lane));
    let (start, column) = (source_of(0), |lane| source_of(lane % ROW_SIZE) % ROW_SIZE);
    let within_rows = |control| dpp(None, word, control, ALL);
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
    } else if always(&|lane| lane & !3 | (source_of(lane % 4) % 4)) {
        within_rows((0..4).map(|lane| source_of(lane) << (2 * lane)).sum())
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
        true => (lane.lt(reach), DPP_ROW_AHEAD),
        false => (lane.ge(WARP_SIZE - reach), DPP_ROW_BEHIND),
    };
    let across = may_cross.select(by_columns(word, Intrinsic::PermuteOtherRow, column), word);
    if size < ROW_SIZE { dpp(Some(across), word, control + size, ALL) } else { across }
}

/// The value of lane `position` of each group of four.
pub fn from_quad(value: Val, position: u32) -> Val {
    by_words(value, |word| dpp(None, word, position * 0b0101_0101, ALL))
}

/// The lane that `shfl` reads in `lane`, and whether that is in range (PTX ISA, "shfl.sync").
pub fn shuffle_source<'b>(
    mode: Shuffle,
    lane: Val<'b>,
    b: Val<'b>,
    c: Val<'b>,
) -> (Val<'b>, Val<'b>) {
    use crate::ir::Comparison::SGe;
    let (operand, segment) = (b & 31, c >> 8 & 31);
    let (first, within) = (lane & segment, segment ^ 31);
    let bound = first | c & within;
    let source = match mode {
        Shuffle::Up => lane - operand,
        Shuffle::Down => lane + operand,
        Shuffle::Butterfly => lane ^ operand,
        Shuffle::Index => first | operand & within,
    };
    let in_range = if mode == Shuffle::Up { source.compare(SGe, bound) } else { source.le(bound) };
    (in_range.select(source, lane), in_range)
}

fn shuffle<'b>(mode: Shuffle, value: Val<'b>, b: Val<'b>, c: Val<'b>) -> Val<'b> {
    let builder = value.b;
    let source_in = |lane| shuffle_source(mode, lane, b, c).0;
    let fixed: Option<Vec<_>> =
        (0..WARP_SIZE).map(|lane| source_in(builder.word(lane)).constant()).collect();
    fixed
        .and_then(|sources| permute(value, |lane| sources[lane as usize] as u32))
        .unwrap_or_else(|| gather(value, source_in(lane(builder))))
}

/// Runs `visit` on the lowest lane left, until the sets it returns cover the active lanes.
pub fn for_active_lanes<'b>(b: &'b Builder, visit: impl FnOnce(Val<'b>) -> Val<'b>) {
    let left = b.var(active(b));
    b.repeat(|| {
        let lanes = b.get(left);
        let rest = lanes & !visit(lanes.trailing_zeros());
        b.set(left, rest);
        rest.ne(0)
    });
}

fn matching(value: Val) -> Val {
    let b = value.b;
    let peers = b.var(b.word(0));
    for_active_lanes(b, |source| {
        let is_same = value.eq(broadcast(value, source));
        let same = ballot(is_same);
        b.set(peers, b.get(peers).unless(is_same, same));
        same
    });
    b.get(peers)
}

fn reduce<'b>(reduction: Reduction, mask: Val<'b>, value: Val<'b>) -> Val<'b> {
    let b = value.b;
    let combine = |x: Val<'b>, y: Val<'b>| match reduction {
        Reduction::Add => x + y,
        Reduction::And => x & y,
        Reduction::Or => x | y,
        Reduction::Xor => x ^ y,
        Reduction::Min { signed } => x.min(y, signed),
        Reduction::Max { signed } => x.max(y, signed),
    };
    let whole_warp = || {
        let steps = (0..WARP_SIZE.ilog2()).map(|step| 1 << step);
        steps.fold(value, |sum, distance| {
            combine(sum, shuffle(Shuffle::Butterfly, sum, b.word(distance), b.word(31)))
        })
    };
    let lane_by_lane = || {
        let (sum, others) = (b.var(value), mask & !(b.word(1) << lane(b)));
        for_active_lanes(b, |source| {
            let (so_far, bit) = (b.get(sum), b.word(1) << source);
            b.set(
                sum,
                so_far.unless((others & bit).ne(0), combine(so_far, broadcast(value, source))),
            );
            bit
        });
        b.get(sum)
    };
    b.either(ballot(mask.eq(-1)).eq(-1), whole_warp, lane_by_lane)
}

/// The instructions for an [`Op::Warp`], whose members are by then known to be active together.
pub fn expand<'b>(b: &'b Builder, op: Op, _: Ty, args: &[Val<'b>]) -> Val<'b> {
    let mask = args[0];
    match op {
        Op::Warp(Warp::Ballot) => ballot(args[1]) & mask,
        Op::Warp(Warp::Shuffle(mode)) => shuffle(mode, args[1], args[2], args[3]),
        Op::Warp(Warp::Match) => matching(args[1]) & mask,
        Op::Warp(Warp::Reduce(reduction)) => reduce(reduction, mask, args[1]),
        _ => {
            b.fence(Ordering::Release, Scope::Warp);
            let barrier = b.call(Intrinsic::WaveBarrier, Ty::VOID, []);
            b.fence(Ordering::Acquire, Scope::Warp);
            barrier
        }
    }
}
