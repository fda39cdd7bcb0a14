//! The transcendental unit.
//!
//! Hardware promises one unit in the last place for f32, and far less for f64. We compute the
//! nearest value, and in strict mode spoil it within those promises, so that no test comes to rely
//! on more.

use super::operands::Alu;
use crate::float::{ALIGNER, F16, Flushed, Real, Rounding, power_of_two};
use std::f64::consts::{LN_2, LOG2_E, SQRT_2, TAU};
use vgpu_isa::VectorOp;

/// Returns false if `op` is not one of these.
pub fn translate(alu: &mut Alu, op: VectorOp) -> bool {
    use VectorOp::*;
    let settings = alu.builder.settings;
    let seed = settings.strict.then(|| crate::Random(settings.seed).bits() as u32);
    let cosine = |turns: f64| sine(0.25 - (turns - turns.round()).abs());
    let mut half =
        |function: fn(f64) -> f64| alu.slow(move |a: F16| F16::nearest(function(a.wide())));
    match op {
        v_rcp_f16 => half(f64::recip),
        v_sqrt_f16 => half(f64::sqrt),
        v_rsq_f16 => half(|value| value.sqrt().recip()),
        v_exp_f16 => half(f64::exp2),
        v_log_f16 => half(f64::log2),
        v_sin_f16 => half(sine),
        v_cos_f16 => half(cosine),

        // Only integer division uses the second form, and LLVM's expansions of it were fitted to
        // the real unit.
        v_rcp_f32 | v_rcp_iflag_f32 if seed.is_none() || op == v_rcp_iflag_f32 => {
            alu.fast(|a: Flushed| Flushed(a.0.recip()))
        }
        v_sqrt_f32 if seed.is_none() => alu.fast(|a: Flushed| Flushed(a.0.sqrt())),
        v_rcp_f32 => single(alu, seed, f64::recip),
        v_sqrt_f32 => single(alu, seed, f64::sqrt),
        v_rsq_f32 => single(alu, seed, |value| value.sqrt().recip()),
        v_exp_f32 => single(alu, seed, exp2),
        v_log_f32 => single(alu, seed, log2),
        v_sin_f32 => alu.slow(move |a: f32| faithful(sine(a.wide()), seed)),
        v_cos_f32 => alu.slow(move |a: f32| faithful(cosine(a.wide()), seed)),

        v_rcp_f64 => alu.fast(move |a: f64| coarse(a.recip(), settings.strict)),
        v_rsq_f64 => alu.fast(move |a: f64| coarse(a.sqrt().recip(), settings.strict)),
        v_sqrt_f64 => alu.slow(move |a: f64| coarse(a.sqrt(), settings.strict)),
        v_trig_preop_f64 => alu.slow(two_over_pi_segment),
        _ => return false,
    }
    true
}

fn single(alu: &mut Alu, seed: Option<u32>, function: impl Fn(f64) -> f64 + Send + Sync + 'static) {
    match seed {
        None => alu.fast(
            #[inline(always)]
            move |a: Flushed| Flushed(function(a.0.wide()) as f32),
        ),
        Some(seed) => alu.fast(
            #[inline(always)]
            move |a: Flushed| Flushed(faithful(function(a.0.wide()), Some(seed))),
        ),
    }
}

/// A polynomial, with the constant term first.
#[inline(always)]
fn series<const TERMS: usize>(x: f64, coefficients: [f64; TERMS]) -> f64 {
    let mut sum = coefficients[TERMS - 1];
    for index in (0..TERMS - 1).rev() {
        sum = sum.mul_add(x, coefficients[index]);
    }
    sum
}

/// Good to about 2^-36 within f32's range. Unlike the C library's, this vectorises.
#[inline(always)]
fn exp2(value: f64) -> f64 {
    const FACTORIALS: [f64; 10] =
        [1.0, 1.0, 2.0, 6.0, 24.0, 120.0, 720.0, 5040.0, 40320.0, 362880.0];
    let value = value.clamp(-200.0, 200.0);
    let whole = value.round_ties_even();
    let exponent = (whole + ALIGNER).to_bits() as i32;
    series((value - whole) * LN_2, FACTORIALS.map(f64::recip)) * power_of_two(exponent)
}

/// Good to about 2^-38 for normal numbers, by the series of atanh.
#[inline(always)]
fn log2(value: f64) -> f64 {
    let exponent = (value * SQRT_2).exponent() - 1023;
    let significand = value * power_of_two(-exponent);
    let ratio = (significand - 1.0) / (significand + 1.0);
    let odd_numbers = [1.0, 3.0, 5.0, 7.0, 9.0, 11.0, 13.0];
    let result = f64::from(exponent)
        + 2.0 * LOG2_E * ratio * series(ratio * ratio, odd_numbers.map(f64::recip));
    let special = if value == 0.0 {
        f64::NEG_INFINITY
    } else if value < 0.0 {
        -f64::NAN
    } else {
        value
    };
    if (value > 0.0) & (value < f64::INFINITY) { result } else { special }
}

/// The sine of a number of turns, exact at the quarters.
fn sine(turns: f64) -> f64 {
    let reduced = if turns.abs() <= 0.5 { turns } else { turns - turns.round() };
    let folded = if reduced.abs() > 0.25 { 0.5f64.copysign(reduced) - reduced } else { reduced };
    (folded * TAU).sin()
}

/// The nearest f32. With a seed, either of the two around `exact`, but always the same one.
#[inline(always)]
fn faithful(exact: f64, seed: Option<u32>) -> f32 {
    /// The bits of an f64 that an f32 lacks.
    const EXTRA: u32 = 29;
    let (nearest, bits) = (exact as f32, exact.to_bits());
    let (position, half) = (bits as u32 % (1 << EXTRA), 1 << (EXTRA - 1));
    // Near a tie both are as good, and the exact division that is built on the reciprocal needs the
    // nearer one.
    let free = seed.is_some()
        & (position != 0)
        & (position.abs_diff(half) > half / 32)
        & (1..254).contains(&nearest.exponent());
    let coin = (nearest.to_bits() ^ seed.unwrap_or(0)).wrapping_mul(0x9e37_79b9) >> 31;
    if free { f64::from_bits(((bits >> EXTRA) + u64::from(coin)) << EXTRA) as f32 } else { nearest }
}

/// In strict mode, keeps about half of the significand.
#[inline(always)]
fn coarse(value: f64, strict: bool) -> f64 {
    const DROPPED: u64 = (1 << 26) - 1;
    // A value just above a short one is kept: the reciprocal of an all-ones significand is the hard
    // case of division.
    let spoil = strict & value.is_normal() & (value.to_bits() & DROPPED > 1);
    if spoil { f64::from_bits(value.to_bits() & !DROPPED) } else { value }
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
