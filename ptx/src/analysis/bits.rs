//! Which bits of a value can be set, and which can differ between lanes.
//!
//! Following single bits is what proves that `threadIdx.x / 32` or `threadIdx.x < 64` is the same in
//! a whole warp.

use crate::ir::{Binary, Cast, Comparison, Op, Ty};

/// For anything but an integer of at most 64 bits, only whether `varying` is 0 has a meaning.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Bits {
    pub possible: u64,
    pub varying: u64,
}

/// The highest bit that is set, and all below it.
fn and_below(bits: u64) -> u64 {
    u64::MAX.unbounded_shr(bits.leading_zeros())
}

/// The lowest bit that is set, and all above it.
fn and_above(bits: u64) -> u64 {
    u64::MAX.unbounded_shl(bits.trailing_zeros())
}

fn is_tracked(ty: Ty) -> bool {
    ty.is_int() && ty.len == 1 && ty.bits <= 64
}

impl Bits {
    pub const UNIFORM: Self = Self::uniform(u64::MAX);
    pub const VARYING: Self = Self { possible: u64::MAX, varying: u64::MAX };

    pub const fn uniform(possible: u64) -> Self {
        Self { possible, varying: 0 }
    }

    pub fn varies(self) -> bool {
        self.varying != 0
    }

    /// As seen by lanes that got it at different times, or along different paths.
    pub fn scattered(self) -> Self {
        Self { varying: self.possible, ..self }
    }

    pub fn join(self, other: Self) -> Self {
        Self { possible: self.possible | other.possible, varying: self.varying | other.varying }
    }

    /// Cut to the width of `ty`.
    pub fn of_type(self, ty: Ty) -> Self {
        match is_tracked(ty) {
            true => self.map(|bits| bits & self.possible & ty.mask()),
            false => Self::unknown(self.varies()),
        }
    }

    pub fn unknown(varies: bool) -> Self {
        if varies { Self::VARYING } else { Self::UNIFORM }
    }

    fn map(self, change: impl Fn(u64) -> u64) -> Self {
        Self { possible: change(self.possible), varying: change(self.varying) }
    }

    fn add(self, other: Self) -> Self {
        let (either, carries) = (self.join(other), self.possible & other.possible);
        let most = self.possible.saturating_add(other.possible);
        let carries_from_varying = carries & and_below(either.varying) != 0;
        Self {
            possible: and_above(either.possible) & and_below(most),
            varying: if carries_from_varying { and_above(either.varying) } else { either.varying },
        }
    }

    fn multiply(self, other: Self) -> Self {
        let zeros = self.possible.trailing_zeros() + other.possible.trailing_zeros();
        let most = self.possible.saturating_mul(other.possible);
        let possible = u64::MAX.unbounded_shl(zeros) & and_below(most);
        Self { possible, ..Self::unknown(self.join(other).varies()) }
    }

    /// Whether all lanes are on the same side of `bound`, which the greater side includes.
    fn is_on_one_side_of(self, bound: Self) -> bool {
        !bound.varies() && bound.possible & and_below(self.varying) == 0
    }
}

/// An argument of an instruction.
#[derive(Clone, Copy)]
pub struct Input {
    pub bits: Bits,
    pub ty: Ty,
    pub constant: Option<u64>,
}

/// The result of arithmetic, where more is known than that it varies if any argument does.
pub fn transfer(op: Op, input: impl Fn(usize) -> Input) -> Option<Bits> {
    let tracked = |index| Some(input(index)).filter(|it| is_tracked(it.ty));
    match op {
        Op::Binary(op) => binary(op, tracked(0)?, tracked(1)?),
        Op::Compare(comparison) => compare(comparison, tracked(0)?, tracked(1)?),
        Op::Cast(Cast::Truncate | Cast::ZeroExtend) => Some(tracked(0)?.bits),
        Op::Cast(Cast::SignExtend) => tracked(0).map(sign_extend),
        Op::Select => {
            let either = input(1).bits.join(input(2).bits);
            Some(if input(0).bits.varies() { either.scattered() } else { either })
        }
        _ => None,
    }
}

fn sign_extend(Input { bits, ty, .. }: Input) -> Bits {
    bits.map(|bits| if bits >> (ty.width() - 1) == 0 { bits } else { bits | !ty.mask() })
}

fn binary(op: Binary, left: Input, right: Input) -> Option<Bits> {
    let (a, b) = (left.bits, right.bits);
    let distance = || right.constant.map(|bits| bits.min(63) as u32);
    Some(match op {
        Binary::Add => a.add(b),
        Binary::And => a.join(b).map(|bits| bits & a.possible & b.possible),
        Binary::Or | Binary::Xor => a.join(b),
        Binary::Shl => distance().map(|by| a.map(|bits| bits << by))?,
        Binary::LShr => distance().map(|by| a.map(|bits| bits >> by))?,
        Binary::AShr => {
            distance().map(|by| sign_extend(left).map(|it| (it as i64 >> by) as u64))?
        }
        Binary::Mul => match right.constant.filter(|factor| factor.is_power_of_two()) {
            Some(factor) => a.map(|bits| bits << factor.ilog2()),
            None => a.multiply(b),
        },
        // Subtracting whole multiples of the varying bits borrows nothing from them.
        Binary::Sub if a.is_on_one_side_of(b) => Bits { possible: u64::MAX, ..a },
        Binary::UDiv if a.is_on_one_side_of(b) => Bits::uniform(and_below(a.possible)),
        _ => return None,
    })
}

fn compare(comparison: Comparison, left: Input, right: Input) -> Option<Bits> {
    use Comparison::*;
    let (low, high) = match comparison {
        ULt | SLt | UGe | SGe => (left, right),
        UGt | SGt | ULe | SLe => (right, left),
        _ => return None,
    };
    // The test is whether `low < high`, which for a constant is whether `high >= low + 1`.
    let above = low.constant.map(|bits| Bits::uniform(bits.wrapping_add(1)));
    let sign_varies = low.bits.join(high.bits).varying >> (left.ty.width() - 1) != 0;
    let agrees = low.bits.is_on_one_side_of(high.bits)
        || above.is_some_and(|bound| high.bits.is_on_one_side_of(bound));
    (agrees && !sign_varies).then_some(Bits::UNIFORM)
}
