//! How integers differ between the lanes of a warp.
//!
//! This is what shows that a plain load reads a tile, or one number for each row.

use std::array::from_fn;

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use super::Convergence;
use super::numbering::is_arithmetic;
use crate::analysis::Flow;
use crate::ir::lanes::WARP_SIZE;
use crate::ir::{
    Binary, BlockId, Cast, Cfg, Function, Intrinsic, Kind, Lanes, Op, SharedId, Space, Value,
};

/// The bits that a thread's position along one axis can have.
const THREAD: u32 = 1023;

/// The low 32 bits of a value, as an unknown base plus a known offset for each lane.
#[derive(Clone, Copy, PartialEq)]
pub struct Pattern {
    /// The bits that the base can have set.
    base: u32,
    /// The base may differ between lanes.
    varies: bool,
    offsets: [u32; WARP_SIZE as usize],
}

/// The lowest bit that is set, and all above it.
fn and_above(bits: u32) -> u32 {
    u32::MAX.unbounded_shl(bits.trailing_zeros())
}

/// The highest bit that is set, and all below it.
fn and_below(bits: u32) -> u32 {
    u32::MAX.unbounded_shr(bits.leading_zeros())
}

/// The bits that a sum can have set, if its terms can have these.
fn bits_of_sum(left: u32, right: u32) -> u32 {
    match left & right {
        0 => left | right,
        _ => and_above(left | right) & and_below(left.saturating_add(right)),
    }
}

impl Pattern {
    const UNIFORM: Self = Self::uniform(u32::MAX);
    const UNKNOWN: Self = Self { varies: true, ..Self::UNIFORM };

    const fn uniform(base: u32) -> Self {
        Self { base, varies: false, offsets: [0; _] }
    }

    pub fn constant(bits: u32) -> Self {
        Self { offsets: [bits; _], ..Self::uniform(0) }
    }

    fn lane_above(base: u32) -> Self {
        Self { offsets: from_fn(|lane| lane as u32), ..Self::uniform(base) }
    }

    /// What each lane adds to a base that they share, if they do.
    pub fn offsets(&self) -> Option<&[u32; WARP_SIZE as usize]> {
        (!self.varies).then_some(&self.offsets)
    }

    /// The greatest power of two that divides the base plus each of `offsets`.
    pub fn alignment(&self, offsets: impl IntoIterator<Item = u32>) -> u32 {
        1 << offsets.into_iter().fold(self.base, |bits, it| bits | it).trailing_zeros().min(31)
    }

    pub fn is_uniform(&self) -> bool {
        !self.varies && self.differing_bits() == 0
    }

    /// The bits that the value can have set.
    pub fn possible_bits(&self) -> u32 {
        bits_of_sum(self.base, self.offset_bits())
    }

    fn offset_bits(&self) -> u32 {
        self.offsets.iter().fold(0, |bits, offset| bits | offset)
    }

    fn differing_bits(&self) -> u32 {
        self.offsets.iter().fold(0, |bits, offset| bits | offset ^ self.offsets[0])
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            base: bits_of_sum(self.base, other.base),
            varies: self.varies | other.varies,
            offsets: from_fn(|lane| self.offsets[lane].wrapping_add(other.offsets[lane])),
        }
    }

    pub fn times(self, factor: u32) -> Self {
        let lowest = and_above(self.base).unbounded_shl(factor.trailing_zeros());
        let base = match factor.is_power_of_two() {
            true => self.base << factor.ilog2(),
            false => lowest & and_below(self.base.saturating_mul(factor)),
        };
        Self { base, offsets: self.offsets.map(|it| it.wrapping_mul(factor)), ..self }
    }

    /// The same value, with no bit in both the base and an offset. Adding them then carries nothing.
    fn without_carries(self) -> Self {
        let low = and_below(self.differing_bits());
        let offsets = self.offsets.map(|offset| offset & low);
        let lifted = Self { base: bits_of_sum(self.base, self.offsets[0] & !low), offsets, ..self };
        let merged = Self { base: self.possible_bits(), ..Self::UNKNOWN };
        [self, lifted].into_iter().find(|it| it.base & it.offset_bits() == 0).unwrap_or(merged)
    }

    fn bitwise(self, other: Self, op: impl Fn(u32, u32) -> u32) -> Self {
        // Bits below a base are those of the offsets, however these carry into it.
        for (wide, low) in [(self, other), (other, self)] {
            if low.base == 0 && low.offset_bits() & and_above(wide.base) == 0 {
                let (base, offsets) =
                    (op(wide.base, 0), from_fn(|it| op(wide.offsets[it], low.offsets[it])));
                return Self { base, varies: wide.varies && base != 0, offsets };
            }
        }
        let (a, b) = (self.without_carries(), other.without_carries());
        let (most_a, most_b) = (a.possible_bits(), b.possible_bits());
        let possible = op(most_a, most_b) | op(most_a, 0) | op(0, most_b);
        let base = (a.base | b.base) & possible;
        let varies = a.varies | b.varies | (base & (a.differing_bits() | b.differing_bits()) != 0);
        let offsets = from_fn(|lane| op(a.offsets[lane], b.offsets[lane]) & !base);
        Self { base, varies: varies && base != 0, offsets }
    }

    fn masked(self, mask: u32) -> Self {
        self.bitwise(Self::constant(mask), |a, b| a & b)
    }

    /// The pattern of a value that is one or the other in all lanes at once.
    fn either(self, other: Self) -> Self {
        let apart = other.offsets[0].wrapping_sub(self.offsets[0]);
        if self.plus(Self::constant(apart)).offsets != other.offsets {
            return Self::UNKNOWN;
        }
        let base =
            if self == other { self.base } else { and_above(self.base | other.base | apart) };
        Self { base, varies: self.varies | other.varies, ..self }
    }
}

/// What the patterns start from.
pub struct Origins {
    /// A warp's lanes differ only in the low bits of `threadIdx.x`.
    pub has_rows: bool,
    pub shared_alignments: IndexVec<SharedId, u32>,
}

pub struct Patterns<'a> {
    origins: &'a Origins,
    /// All but the unknown ones.
    known: FxHashMap<Value, Pattern>,
}

impl<'a> Patterns<'a> {
    pub fn new(
        function: &Function,
        cfg: &Cfg,
        convergence: &Convergence,
        origins: &'a Origins,
    ) -> Self {
        let mut patterns = Self { origins, known: FxHashMap::default() };
        let (flow, mut homes) = (Flow::new(function), function.per_value(None));
        for &block in &cfg.order {
            function[block].values().for_each(|value| homes[value] = Some(block));
        }
        let merges_whole: IndexVec<BlockId, _> =
            function.block_ids().map(|it| convergence.enters_together(function, cfg, it)).collect();
        // A loop's parameter is first taken to be only what has reached it so far.
        let mut is_reached: IndexVec<Value, _> =
            function.insts.iter().map(|inst| inst.op.is_global()).collect();
        flow.settle(function, &cfg.order, |value| {
            let home = homes[value].expect("only the values of blocks are settled");
            let old = is_reached[value].then(|| patterns.of(function, value));
            let new = if function[value].op != Op::Parameter {
                patterns.of_instruction(function, value, convergence.is_together(home))
            } else if merges_whole[home] {
                let passed = flow.inputs(function, value).iter().filter(|&&it| is_reached[it]);
                let passed = passed.map(|&it| patterns.of(function, it));
                old.into_iter().chain(passed).reduce(Pattern::either).unwrap_or(Pattern::UNKNOWN)
            } else {
                Pattern::UNKNOWN
            };
            is_reached[value] = true;
            if new != old.unwrap_or(Pattern::UNKNOWN) {
                patterns.known.insert(value, new);
            }
            old != Some(new)
        });
        patterns
    }

    pub fn of(&self, function: &Function, value: Value) -> Pattern {
        match function[value].op {
            Op::Constant(bits) if function[value].ty.len == 1 => Pattern::constant(bits as u32),
            Op::Constant(_) | Op::AddressTable => Pattern::UNIFORM,
            Op::Shared(id) => Pattern::uniform(and_above(self.origins.shared_alignments[id])),
            // Only the kernel has an argument in this space.
            Op::Argument(_) if function[value].ty.space() == Some(Space::Constant) => {
                Pattern::UNIFORM
            }
            _ => self.known.get(&value).copied().unwrap_or(Pattern::UNKNOWN),
        }
    }

    fn of_instruction(&self, function: &Function, value: Value, is_together: bool) -> Pattern {
        use Intrinsic::{BlockX, BlockY, BlockZ, ImplicitArguments, ThreadX, ThreadY, ThreadZ};
        let (inst, args) = (&function[value], function.args(value));
        let takes_uniform = || args.iter().all(|&arg| self.of(function, arg).is_uniform());
        match inst.op {
            Op::Lanes(Lanes::Id) => Pattern::lane_above(0),
            Op::Intrinsic(ThreadX) if self.origins.has_rows => {
                Pattern::lane_above(THREAD & !(WARP_SIZE - 1))
            }
            Op::Intrinsic(ThreadY | ThreadZ) if self.origins.has_rows => Pattern::uniform(THREAD),
            Op::Intrinsic(BlockX | BlockY | BlockZ | ImplicitArguments) => Pattern::UNIFORM,
            // Each lane has its own private memory, and a generic address may be of that.
            Op::Load(access)
                if (is_together || access.invariant)
                    && !matches!(
                        function[args[0]].ty.space(),
                        Some(Space::Private | Space::Generic)
                    )
                    && takes_uniform() =>
            {
                Pattern::UNIFORM
            }
            op if is_arithmetic(op) => match self.of_arithmetic(function, value) {
                Some(found) if takes_uniform() && found.varies => Pattern::UNIFORM,
                // The upper bits are not followed.
                Some(found) if found.is_uniform() && inst.ty.bits > 32 && !takes_uniform() => {
                    Pattern { varies: true, ..found }
                }
                Some(found) => found,
                None if takes_uniform() => Pattern::UNIFORM,
                None => Pattern::UNKNOWN,
            },
            _ => Pattern::UNKNOWN,
        }
    }

    /// In a narrow integer, the bits above its own mean nothing.
    fn of_arithmetic(&self, function: &Function, value: Value) -> Option<Pattern> {
        let (inst, args) = (&function[value], function.args(value));
        let from = function[*args.first()?].ty;
        if [inst.ty, from].iter().any(|ty| ty.len > 1 || ty.kind == Kind::Float) {
            return None;
        }
        let input = |index: usize| self.of(function, args[index]);
        let constant = |index: usize| function.constant(args[index]).map(|bits| bits as u32);
        let unsigned = || (from.bits <= 32).then(|| input(0).masked(from.mask() as u32));
        let positive = || unsigned().filter(|it| it.possible_bits() >> (from.bits - 1) == 0);
        let shifted = |it: Pattern| {
            let by = constant(1).filter(|&by| by < 32)?;
            Some(Pattern { base: it.base >> by, offsets: it.offsets.map(|it| it >> by), ..it })
        };
        let are_disjoint = || input(0).possible_bits() & input(1).possible_bits() == 0;
        Some(match inst.op {
            Op::Offset | Op::Binary(Binary::Add) => input(0).plus(input(1)),
            Op::Binary(Binary::Or | Binary::Xor) if are_disjoint() => input(0).plus(input(1)),
            Op::Binary(Binary::Sub) => input(0).plus(input(1).times(u32::MAX)),
            Op::Binary(Binary::Mul) => input(0).times(constant(1)?),
            Op::Binary(Binary::Shl) => input(0).times(1u32.unbounded_shl(constant(1)?)),
            Op::Binary(Binary::And) => input(0).bitwise(input(1), |a, b| a & b),
            Op::Binary(Binary::Or) => input(0).bitwise(input(1), |a, b| a | b),
            Op::Binary(Binary::Xor) => input(0).bitwise(input(1), |a, b| a ^ b),
            Op::Binary(Binary::LShr) => shifted(unsigned()?)?,
            Op::Binary(Binary::AShr) => shifted(positive()?)?,
            Op::Cast(Cast::ZeroExtend) if from.bits < 32 => unsigned()?,
            Op::Cast(Cast::SignExtend) if from.bits < 32 => positive()?,
            // A generic address of shared memory has the same low bits as the shared one.
            Op::Cast(_) => input(0),
            _ => return None,
        })
    }
}
