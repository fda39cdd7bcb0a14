//! Chooses the target's instructions for every operation between lanes. No earlier step knows where
//! a warp lies in its wave, or how lanes exchange data.

mod dpp;
mod dpp16;
mod separate;
mod swizzle;
mod warp;

use super::{Result, ssa};
use crate::ir::lanes::WARP_SIZE;
use crate::ir::{Builder, Intrinsic, Lanes, Mapping, Module, Op, Ty, Val};
use crate::target::Target;

pub fn run(module: &mut Module, target: &Target) -> Result {
    if module.mapping == Mapping::Separate {
        separate::warps(module)?;
    }
    let is_paired = module.mapping == Mapping::Paired;
    let wave = Wave { mask: Ty::int(target.wave_lanes()), is_paired };
    module.change_each(|_, function| {
        Builder::rewrite(
            function,
            |function, value| matches!(function[value].op, Op::Warp(_)),
            |_, op, _, args| {
                let Op::Warp(op) = op else { unreachable!("only these were picked") };
                warp::expand(op, args, target)
            },
        )?;
        Builder::rewrite(
            function,
            |function, value| matches!(function[value].op, Op::Lanes(_)),
            |b, op, _, args| {
                let Op::Lanes(op) = op else { unreachable!("only these were picked") };
                wave.expand(b, op, args)
            },
        )?;
        ssa::promote_variables(function)
    })
}

#[derive(Clone, Copy)]
struct Wave {
    /// A bit for each lane.
    mask: Ty,
    /// It holds two warps. Otherwise its warp is in the first 32 lanes.
    is_paired: bool,
}

impl Wave {
    /// This lane's position in the wave.
    fn position(self, b: &Builder) -> Val<'_> {
        b.reusing(|| {
            let all = b.word(u32::MAX);
            let lower = b.call(Intrinsic::LanesBelow, Ty::I32, [all, b.word(0)]);
            if self.is_paired { all.apply_with(Intrinsic::UpperLanesBelow, lower) } else { lower }
        })
    }

    /// The position at which this lane's warp starts.
    fn warp_start(self, b: &Builder) -> Val<'_> {
        if self.is_paired { b.reusing(|| self.position(b) & WARP_SIZE) } else { b.word(0) }
    }

    fn ballot(self, predicate: Val) -> Val {
        let (b, all) = (predicate.b, predicate.unary(Op::Intrinsic(Intrinsic::Ballot), self.mask));
        (all >> self.warp_start(b).to_width(self.mask.width())).to_width(32)
    }

    fn gather<'b>(self, value: Val<'b>, source: Val<'b>) -> Val<'b> {
        // The instruction wraps round at the end of the wave.
        let is_wide = self.mask != Ty::I32;
        let lane =
            if is_wide { source & (WARP_SIZE - 1) | self.warp_start(value.b) } else { source };
        let byte = lane << 2;
        by_words(value, |word| byte.apply_with(Intrinsic::Gather, word))
    }

    fn expand<'b>(self, b: &'b Builder, op: Lanes, args: &[Val<'b>]) -> Val<'b> {
        // The mask also tells LLVM the range of the result.
        let id = || b.reusing(|| self.position(b) & (WARP_SIZE - 1));
        // What is the same throughout a warp fits a scalar register only if the wave has no other.
        match (op, self.is_paired) {
            (Lanes::Id, _) => id(),
            (Lanes::Ballot, _) => self.ballot(args[0]),
            (Lanes::PairBallot, _) => b.call(Intrinsic::Ballot, Ty::I64, [args[0]]),
            (Lanes::CountBelow, false) => args[0].apply_with(Intrinsic::LanesBelow, 0),
            (Lanes::CountBelow, true) => {
                (args[0] & ((b.word(1) << id()) - 1)).apply(Intrinsic::CountOnes)
            }
            (Lanes::First, false) => by_words(args[0], |word| word.apply(Intrinsic::ReadFirstLane)),
            (Lanes::First, true) => {
                self.gather(args[0], self.ballot(b.truth(true)).trailing_zeros())
            }
            (Lanes::Broadcast, false) => {
                by_words(args[0], |word| word.apply_with(Intrinsic::ReadLane, args[1]))
            }
            (Lanes::Broadcast, true) | (Lanes::Gather, _) => self.gather(args[0], args[1]),
            (Lanes::Quad(position), _) => {
                by_words(args[0], |word| dpp::quad(word, position.into()))
            }
            (Lanes::Exchange { distance, upper }, _) => {
                dpp::exchange(args[0], args[1], distance.into(), upper)
            }
        }
    }
}

/// Applies `exchange` to each 32-bit word of `value`.
fn by_words<'b>(value: Val<'b>, exchange: impl Fn(Val<'b>) -> Val<'b>) -> Val<'b> {
    let words = value.bitcast(Ty::I32.times(value.ty.total_bits() / 32));
    value.b.vector(&words.elements().map(exchange).collect::<Vec<_>>()).bitcast(value.ty)
}
