//! What branch conditions prove about which lanes are in a block.

use index_vec::IndexVec;

use super::Survey;
use crate::analysis::Divergence;
use crate::ir::{
    Binary, BlockId, BlockShape, Cast, Comparison, Function, Group, Intrinsic, Lanes, Op,
    TerminatorKind, Value, Warp,
};

/// How far values and edges are followed.
const DEPTH: u32 = 6;

/// A condition, with negations folded into how it compares.
#[derive(Clone, Copy, PartialEq)]
enum Fact {
    Compares(Comparison, Value, Value),
    Is(Value, bool),
}

impl Fact {
    fn of(kernel: &Function, mut condition: Value, mut truth: bool) -> Self {
        while let (Op::Binary(Binary::Xor), &[inner, by]) =
            (kernel[condition].op, kernel.args(condition))
            && kernel.constant(by) == Some(1)
        {
            (condition, truth) = (inner, !truth);
        }
        match (kernel[condition].op, kernel.args(condition)) {
            (Op::Compare(how), &[a, b]) => {
                Self::Compares(if truth { how } else { how.inverse() }, a, b)
            }
            _ => Self::Is(condition, truth),
        }
    }

    /// What holds in the lanes that take an edge.
    fn on_edge(kernel: &Function, (from, edge): (BlockId, u32)) -> Option<Self> {
        let terminator = &kernel[from].terminator;
        let condition = terminator.operand.filter(|_| terminator.kind == TerminatorKind::Branch)?;
        Some(Self::of(kernel, condition, edge == 0))
    }
}

/// Whether all the lanes in `mask` are in `block` together. They are where a ballot makes it, and on
/// the side of a branch that tests what the ballot did.
pub fn holds_mask(survey: &Survey, block: BlockId, mask: Value) -> bool {
    holds_within(survey, block, mask, DEPTH)
}

fn holds_within(survey: &Survey, block: BlockId, mask: Value, depth: u32) -> bool {
    let Survey { kernel, cfg, .. } = survey;
    let is_ballot_in = |mask: Value, block: BlockId| {
        matches!(kernel[mask].op, Op::Lanes(Lanes::Ballot) | Op::Warp(Warp::Ballot))
            && kernel[block].insts.contains(&mask)
    };
    let position = kernel[block].parameters.iter().position(|&parameter| parameter == mask);
    let brings_all = |&(from, edge): &(BlockId, u32)| {
        let edges = &kernel[from].terminator.edges;
        let mask = position.map_or(mask, |position| edges[edge as usize].args[position]);
        if edges.len() == 1 {
            return holds_within(survey, from, mask, depth - 1);
        }
        let votes = |&predicate: &Value| Fact::of(kernel, predicate, true);
        is_ballot_in(mask, from)
            && kernel.args(mask).last().map(votes) == Fact::on_edge(kernel, (from, edge))
    };
    let edges = cfg.incoming(block);
    is_ballot_in(mask, block)
        || depth > 0 && (1..=2).contains(&edges.len()) && edges.iter().all(brings_all)
}

/// For each block in which a group has at most one lane, as under `if (threadIdx.x == 0)`, the first
/// block that has only that lane.
pub fn single_lanes(
    survey: &Survey,
    shape: BlockShape,
    group: Group,
    divergence: &Divergence,
) -> IndexVec<BlockId, Option<BlockId>> {
    let Survey { kernel, cfg, loops, .. } = survey;
    let mut starts = kernel.per_block(None);
    for &block in &cfg.order {
        // The lanes that were picked in different rounds of a loop join after it.
        let stays = |&start: &BlockId| loops.left(cfg.dominator(start), block).next().is_none();
        let test = SingleLane { survey, shape, group, divergence, block };
        let is_picked = || match *cfg.incoming(block) {
            [edge] => Fact::on_edge(kernel, edge).is_some_and(|fact| test.picks_one(fact, DEPTH)),
            _ => false,
        };
        let inherited = starts[cfg.dominator(block)].filter(stays);
        starts[block] = inherited.or_else(|| is_picked().then_some(block).filter(stays));
    }
    starts
}

struct SingleLane<'a> {
    survey: &'a Survey<'a>,
    shape: BlockShape,
    group: Group,
    divergence: &'a Divergence,
    block: BlockId,
}

impl SingleLane<'_> {
    fn picks_one(&self, fact: Fact, depth: u32) -> bool {
        let kernel = self.survey.kernel;
        let either = |value: Value, picks: &dyn Fn(Value) -> bool| {
            depth > 0 && kernel.args(value).iter().any(|&arg| picks(arg))
        };
        match fact {
            // If a disjunction of bits is zero, so is each of its operands.
            Fact::Compares(Comparison::Eq, a, zero)
                if kernel[a].op == Op::Binary(Binary::Or) && kernel.constant(zero) == Some(0) =>
            {
                either(a, &|arg| {
                    self.picks_one(Fact::Compares(Comparison::Eq, arg, zero), depth - 1)
                })
            }
            Fact::Compares(Comparison::Eq, a, b) => self.one_counts_lanes(a, b, DEPTH),
            Fact::Is(both, truth)
                if kernel[both].op == Op::Binary(if truth { Binary::And } else { Binary::Or }) =>
            {
                either(both, &|arg| self.picks_one(Fact::of(kernel, arg, truth), depth - 1))
            }
            Fact::Compares(..) | Fact::Is(..) => false,
        }
    }

    /// Whether one of the two counts lanes, and the other is uniform.
    fn one_counts_lanes(&self, a: Value, b: Value, depth: u32) -> bool {
        let Survey { kernel, loops, .. } = self.survey;
        let varies = |value| self.divergence.varies_in(kernel, loops, value, self.block);
        !varies(b) && self.counts_lanes(a, depth) || !varies(a) && self.counts_lanes(b, depth)
    }

    /// Whether no two lanes have the same low bits, of which it takes five to count a warp.
    fn counts_lanes(&self, value: Value, depth: u32) -> bool {
        let kernel = self.survey.kernel;
        let lane = u64::from(self.group.size() - 1);
        match (kernel[value].op, kernel.args(value)) {
            (Op::Lanes(Lanes::Id), _) => self.group == Group::Warp,
            (Op::Intrinsic(Intrinsic::ThreadX), _) => self.shape.has_rows(self.group),
            _ if depth == 0 => false,
            (Op::Binary(Binary::Add), &[a, b]) => self.one_counts_lanes(a, b, depth - 1),
            (Op::Binary(Binary::And), &[a, mask]) => {
                kernel.constant(mask).is_some_and(|bits| bits & lane == lane)
                    && self.counts_lanes(a, depth - 1)
            }
            (Op::Cast(Cast::ZeroExtend | Cast::SignExtend), &[a]) => {
                self.counts_lanes(a, depth - 1)
            }
            _ => false,
        }
    }
}
