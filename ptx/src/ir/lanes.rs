//! Operations between the lanes of a warp, which mean the same on every GPU.
//!
//! An [`Op::Lanes`] involves the lanes that happen to be active. An [`Op::Warp`] is one of PTX's
//! `*.sync` instructions, which first wait for the lanes that they name. Both stay in the IR until
//! the `lanes` pass chooses the target's instructions for them.

use super::{Builder, Comparison, Op, Ty, Val};

pub const WARP_SIZE: u32 = 32;
pub const ALL_LANES: u32 = u32::MAX;

/// How warps are put into waves of 64 lanes. Where waves have 32, it stays at its default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Mapping {
    /// The `convergence` pass pairs them if it proves that no scheduler is needed for that.
    #[default]
    Chosen,
    /// Two warps share a wave, which is up to twice as fast.
    Paired,
    /// Each warp has the lower half of a wave, and the upper half is idle.
    Separate,
}

/// The lanes that a proof, or a scheduler, is about.
#[derive(Clone, Copy, PartialEq)]
pub enum Group {
    Warp,
    /// Both warps of a wave.
    Pair,
}

impl Group {
    pub fn size(self) -> u32 {
        match self {
            Self::Warp => WARP_SIZE,
            Self::Pair => 2 * WARP_SIZE,
        }
    }

    /// A bit for each of its lanes.
    pub fn mask_type(self) -> Ty {
        Ty::int(self.size())
    }

    pub fn ballot(self, predicate: Val) -> Val {
        match self {
            Self::Warp => ballot(predicate),
            Self::Pair => predicate.unary(Op::Lanes(Lanes::PairBallot), Ty::I64),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lanes {
    /// This lane's position in its warp.
    Id,
    /// The active lanes whose predicate is true.
    Ballot,
    /// The same for both warps of a wave.
    PairBallot,
    /// How many of the lanes in a mask come before this one.
    CountBelow,
    /// The value of the first active lane.
    First,
    /// Takes a value and a lane, which is the same in all lanes, and gives that lane's value.
    Broadcast,
    /// Takes a value and an active lane, and gives that lane's value.
    Gather,
    /// The value of this lane of each group of four.
    Quad(u8),
    /// Takes two words. Lanes whose position has the bit `distance` (or, unless `upper`, lacks it)
    /// get the second word of the lane that is that far away. The others keep their first.
    Exchange { distance: u8, upper: bool },
}

/// All but `Align` take a member mask, then their operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Warp {
    /// Gathers the whole warp for the `.aligned` instruction that follows.
    Align,
    /// Orders the members' memory accesses.
    Sync,
    /// The members whose predicate is true.
    Ballot,
    /// Takes the value, then operands `b` and `c` of `shfl`.
    Shuffle(Shuffle),
    /// The members that hold the same value.
    Match,
    Reduce(Reduction),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    Add,
    And,
    Or,
    Xor,
    Min { signed: bool },
    Max { signed: bool },
}

pub fn lane(b: &Builder) -> Val<'_> {
    b.reusing(|| b.emit(Op::Lanes(Lanes::Id), Ty::I32, &[]))
}

pub fn ballot(predicate: Val) -> Val {
    predicate.unary(Op::Lanes(Lanes::Ballot), Ty::I32)
}

pub fn active(b: &Builder) -> Val<'_> {
    ballot(b.truth(true))
}

/// True in one of the active lanes, the one that [`first`] reads.
pub fn is_first(b: &Builder) -> Val<'_> {
    active(b).unary(Op::Lanes(Lanes::CountBelow), Ty::I32).eq(0)
}

pub fn first(value: Val) -> Val {
    value.unary(Op::Lanes(Lanes::First), value.ty)
}

pub fn broadcast<'b>(value: Val<'b>, source: Val<'b>) -> Val<'b> {
    value.b.emit(Op::Lanes(Lanes::Broadcast), value.ty, &[value.id, source.id])
}

pub fn gather<'b>(value: Val<'b>, source: Val<'b>) -> Val<'b> {
    value.b.emit(Op::Lanes(Lanes::Gather), value.ty, &[value.id, source.id])
}

pub fn from_quad(value: Val, position: u32) -> Val {
    value.unary(Op::Lanes(Lanes::Quad(position as u8)), value.ty)
}

/// Exchanges `second` of the lanes that lack the bit `distance`, which is 4 or 8, with `first` of
/// those that have it.
pub fn transpose_pair<'b>(first: Val<'b>, second: Val<'b>, distance: u8) -> (Val<'b>, Val<'b>) {
    let exchange = |kept: Val<'b>, sent: Val<'b>, upper| {
        kept.b.emit(Op::Lanes(Lanes::Exchange { distance, upper }), Ty::I32, &[kept.id, sent.id])
    };
    (exchange(first, second, true), exchange(second, first, false))
}

/// The lane that `shfl` reads in `lane`, and whether that is in range.
/// <https://docs.nvidia.com/cuda/parallel-thread-execution/#data-movement-and-conversion-instructions-shfl-sync>
pub fn shuffle_source<'b>(
    mode: Shuffle,
    lane: Val<'b>,
    b: Val<'b>,
    c: Val<'b>,
) -> (Val<'b>, Val<'b>) {
    let (operand, segment) = (b & 31, c >> 8 & 31);
    let (first, within) = (lane & segment, segment ^ 31);
    let bound = first | c & within;
    let source = match mode {
        Shuffle::Up => lane - operand,
        Shuffle::Down => lane + operand,
        Shuffle::Butterfly => lane ^ operand,
        Shuffle::Index => first | operand & within,
    };
    let in_range =
        if mode == Shuffle::Up { source.compare(Comparison::SGe, bound) } else { source.le(bound) };
    (in_range.select(source, lane), in_range)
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
