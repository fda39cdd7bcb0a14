//! The transcendental unit.
//!
//! Hardware promises one unit in the last place for f32, and far less for f64. We compute the
//! nearest value, and in strict mode spoil it within those promises, so that no test comes to rely
//! on more.

use super::operands::Alu;
use crate::Random;
use crate::float::{Real, Rounding};
use std::f64::consts::TAU;
use vgpu_isa::VectorOp;

/// Returns false if `op` is not one of these.
pub fn translate<T: Real>(alu: &mut Alu, op: VectorOp) -> bool {
    use VectorOp::*;
    let settings = alu.builder.settings;
    let function: fn(f64) -> f64 = match op {
        // Only integer division uses this form, and LLVM's expansions of it were fitted to the real
        // unit.
        v_rcp_iflag_f32 => return with(|| alu.fast(f32::recip)),
        v_rcp_f32 if !settings.strict => return with(|| alu.fast(f32::recip)),
        v_sqrt_f32 if !settings.strict => return with(|| alu.fast(f32::sqrt)),
        v_rsq_f32 if !settings.strict => {
            return with(|| alu.fast(|a: f32| a.wide().sqrt().recip() as f32));
        }
        v_trig_preop_f64 => return with(|| alu.slow(two_over_pi_segment)),
        v_rcp_f16 | v_rcp_f32 | v_rcp_f64 => f64::recip,
        v_sqrt_f16 | v_sqrt_f32 | v_sqrt_f64 => f64::sqrt,
        v_rsq_f16 | v_rsq_f32 | v_rsq_f64 => |value| value.sqrt().recip(),
        v_exp_f16 | v_exp_f32 => f64::exp2,
        v_log_f16 | v_log_f32 => f64::log2,
        v_sin_f16 | v_sin_f32 => sine,
        v_cos_f16 | v_cos_f32 => |turns| sine(0.25 - (turns - turns.round()).abs()),
        _ => return false,
    };
    match T::BITS {
        32 if settings.strict => {
            alu.slow(move |a: f32| faithful(function(a.wide()), settings.seed))
        }
        64 if settings.strict => alu.slow(move |a: f64| coarse(function(a))),
        _ => alu.slow(move |a: T| T::nearest(function(a.wide()))),
    }
    true
}

fn with(emit: impl FnOnce()) -> bool {
    emit();
    true
}

/// The sine of a number of turns, exact at the quarters.
fn sine(turns: f64) -> f64 {
    let reduced = if turns.abs() <= 0.5 { turns } else { turns - turns.round() };
    let folded = if reduced.abs() > 0.25 { 0.5f64.copysign(reduced) - reduced } else { reduced };
    (folded * TAU).sin()
}

/// One of the two values around `exact`, always the same one for a given seed.
fn faithful(exact: f64, seed: u64) -> f32 {
    let [below, above] =
        [Rounding::Down, Rounding::Up].map(|rounding| f32::rounded(exact, rounding));
    let position = (exact - below.wide()) / (above.wide() - below.wide());
    // Near a tie both are as good, and the exact division that is built on the reciprocal needs the
    // nearer one.
    let free = (position - 0.5).abs() > 1.0 / 64.0 && below.is_normal() && above.is_normal();
    match Random(seed ^ exact.to_bits()).bits() % 2 {
        _ if !free => exact as f32,
        0 => below,
        _ => above,
    }
}

/// Keeps about half of the significand.
fn coarse(value: f64) -> f64 {
    const DROPPED: u64 = (1 << 26) - 1;
    // A value just above a short one is kept: the reciprocal of an all-ones significand is the hard
    // case of division.
    if value.is_normal() && value.to_bits() & DROPPED > 1 {
        f64::from_bits(value.to_bits() & !DROPPED)
    } else {
        value
    }
}

/// The first 1201 bits of the fraction of 2/π.
#[rustfmt::skip]
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0,
    0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4,
    0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b0000,
];

/// 53 bits of 2/π, starting where they begin to matter for reducing `value`.
fn two_over_pi_segment(value: f64, segment: u32) -> f64 {
    let skipped = (segment % 32 * 53) as i32 + (value.exponent() - 1077).max(0);
    let word =
        |index| u128::from(TWO_OVER_PI.get(skipped as usize / 64 + index).copied().unwrap_or(0));
    let bits = (word(0) << 64 | word(1)) << (skipped % 64) >> (128 - 53);
    let headroom = if value.exponent() >= 1968 { 128 } else { 0 };
    (bits as f64).scaled(headroom - 53 - skipped, Rounding::Zero)
}
