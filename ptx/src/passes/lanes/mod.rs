//! Chooses the target's instructions for every operation between lanes. No earlier step knows how
//! wide a wave is, or how its lanes exchange data.

mod dpp16;
mod warp;

use super::{Result, ssa};
use crate::ir::lanes::WARP_SIZE;
use crate::ir::{Builder, Intrinsic, Lanes, Module, Op, Ty, Val};
use crate::target::{CrossLane, Target, Wave};

pub fn run(module: &mut Module, target: &Target) -> Result {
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
                match target.facts.wave {
                    Wave::Lanes32 => expand_in_wave32(b, op, args, target.facts.cross_lane),
                }
            },
        )?;
        ssa::promote_variables(function)
    })
}

fn expand_in_wave32<'b>(
    b: &'b Builder,
    op: Lanes,
    args: &[Val<'b>],
    cross_lane: CrossLane,
) -> Val<'b> {
    let count_below = |mask| b.call(Intrinsic::LanesBelow, Ty::I32, [mask, b.word(0)]);
    match (op, cross_lane) {
        // The mask tells LLVM the range of the result.
        (Lanes::Id, _) => b.reusing(|| count_below(b.word(u32::MAX)) & (WARP_SIZE - 1)),
        (Lanes::Ballot, _) => b.call(Intrinsic::Ballot, Ty::I32, [args[0]]),
        (Lanes::CountBelow, _) => count_below(args[0]),
        (Lanes::First, _) => by_words(args[0], |word| word.apply(Intrinsic::ReadFirstLane)),
        (Lanes::Broadcast, _) => {
            by_words(args[0], |word| word.apply_with(Intrinsic::ReadLane, args[1]))
        }
        (Lanes::Gather, _) => {
            let byte = args[1] << 2;
            by_words(args[0], |word| byte.apply_with(Intrinsic::Gather, word))
        }
        (Lanes::Quad(position), CrossLane::Dpp16) => {
            by_words(args[0], |word| dpp16::quad(word, position.into()))
        }
        (Lanes::Exchange { distance, upper }, CrossLane::Dpp16) => {
            dpp16::exchange(args[0], args[1], distance.into(), upper)
        }
    }
}

/// Applies `exchange` to each 32-bit word of `value`.
fn by_words<'b>(value: Val<'b>, exchange: impl Fn(Val<'b>) -> Val<'b>) -> Val<'b> {
    let words = value.bitcast(Ty::I32.times(value.ty.total_bits() / 32));
    value.b.vector(&words.elements().map(exchange).collect::<Vec<_>>()).bitcast(value.ty)
}
