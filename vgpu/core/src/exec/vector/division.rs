//! The helpers around a Newton-Raphson division.
//!
//! `v_div_scale` scales numerator and denominator so that no step of the iteration overflows or
//! meets a denormal, and flags a quotient that comes out scaled. `v_div_fmas` is the last step and
//! scales back. `v_div_fixup` handles zeros, infinities and NaNs.
//!
//! The manual's pseudocode cannot divide correctly as it stands. Where marked, we follow what
//! tinygrad's tests record of real hardware, and do what makes LLVM's sequence give the exact
//! quotient.

use super::operands::{Alu, Source, Target};
use crate::float::{Real, Rounding, power_of_two};
use crate::wave::hidden;
use vgpu_isa::{VectorOp, sgpr};

/// Returns false if `op` is not one of these.
pub fn translate<T: Real>(alu: &mut Alu, op: VectorOp) -> bool {
    use VectorOp::*;
    let rounding = alu.rounding::<T>();
    match op {
        v_div_scale_f32 | v_div_scale_f64 => alu.fast(scale::<T>),
        v_div_fmas_f32 => multiply_add(alu, rounding, f32::mul_add),
        v_div_fmas_f64 => multiply_add(alu, rounding, f64::mul_add),
        v_div_fixup_f16 | v_div_fixup_f32 | v_div_fixup_f64 => {
            let far_out =
                |exponent| [1.0, -1.0].map(|one| T::nearest(one).scaled(exponent, rounding));
            let (overflow, underflow) = (far_out(i32::MAX), far_out(i32::MIN));
            alu.fast(
                #[inline(always)]
                move |quotient: T, denominator: T, numerator: T| {
                    fix_up(quotient, denominator, numerator, overflow, underflow)
                },
            );
        }
        _ => return false,
    }
    true
}

/// The power of two by which operands are scaled.
const fn shift<T: Real>() -> i32 {
    2 * T::BITS as i32
}

/// `value` is the denominator or the numerator.
#[inline(always)]
fn scale<T: Real>(value: T, denominator: T, numerator: T) -> (T, bool) {
    let (below, above) = (denominator.wide().abs(), numerator.wide().abs());
    let (is_denominator, is_numerator) =
        (value.wide() == denominator.wide(), value.wide() == numerator.wide());
    let (distance, limit) = (numerator.exponent() - denominator.exponent(), (T::BIAS + 1) / 4 * 3);
    // The manual has a denormal quotient here, but hardware flags larger ones too.
    let (quotient_huge, quotient_tiny) = (distance >= limit, distance <= -limit);
    let reciprocal_denormal = below > power_of_two(T::BIAS - 1);

    let (up, down) = (power_of_two(shift::<T>()), power_of_two(-shift::<T>()));
    let (factor, scaled_quotient) = if (below == 0.0) | (above == 0.0) {
        (f64::NAN, true)
    } else if quotient_huge {
        (if is_denominator { up } else { 1.0 }, true)
    } else if denominator.exponent() == 0 {
        (up, false)
    } else if reciprocal_denormal & quotient_tiny {
        // The manual scales up here, which would overflow.
        (if is_denominator { down } else { 1.0 }, true)
    } else if reciprocal_denormal {
        (down, false)
    } else if quotient_tiny {
        (if is_numerator { up } else { 1.0 }, true)
    } else {
        (
            if numerator.exponent() <= T::FRACTION as i32 + i32::from(T::BITS == 64) {
                up
            } else {
                1.0
            },
            false,
        )
    };
    (T::nearest(value.wide() * factor), scaled_quotient)
}

/// All lanes take the host's multiply-add, and the few that are scaled or rounded otherwise are
/// done again.
fn multiply_add<T: Real>(
    alu: &mut Alu,
    rounding: Rounding,
    host: impl Fn(T, T, T) -> T + Send + Sync + 'static,
) {
    let (target, held) = (alu.target, alu.builder.temporary(2));
    alu.target = Target::temporary(held);
    alu.fast(host);
    let special = if rounding == Rounding::Nearest { 0 } else { u32::MAX };
    for (scaled, lanes) in
        [(true, u32::MAX), (false, special)].into_iter().filter(|&(_, lanes)| lanes != 0)
    {
        alu.builder.update(move |wave| {
            let flags = wave.sgpr(sgpr::VCC);
            wave.set_sgpr(
                hidden::SELECTED,
                wave.exec() & lanes & if scaled { flags } else { !flags },
            );
        });
        alu.target.enabled = hidden::SELECTED;
        alu.slow(move |a: T, b: T, quotient: T| {
            // The manual has one fixed factor, but the quotient may have been scaled either way.
            let direction = if quotient.exponent() > T::BIAS { 1 } else { -1 };
            T::fused(a, b, quotient, i32::from(scaled) * direction * shift::<T>(), rounding)
        });
    }
    Alu::new(alu.builder, [Source::vector(held)], target).fast(|value: T| value);
}

/// `overflow` and `underflow` hold the positive and the negative result that the rounding mode
/// gives.
#[inline(always)]
fn fix_up<T: Real>(
    quotient: T,
    denominator: T,
    numerator: T,
    overflow: [T; 2],
    underflow: [T; 2],
) -> T {
    let sign = (denominator.raw() ^ numerator.raw()) & T::SIGN;
    let signed =
        |[positive, negative]: [T; 2]| if sign == 0 { positive.raw() } else { negative.raw() };
    let (below, above) = (denominator.magnitude(), numerator.magnitude());
    T::from_raw(if numerator.nan() {
        numerator.quieted().raw()
    } else if denominator.nan() {
        denominator.quieted().raw()
    } else if (below == above) & ((below == 0) | (below == T::INFINITY)) {
        T::SIGN | T::INFINITY | T::QUIET
    } else if (below == 0) | (above == T::INFINITY) {
        sign | T::INFINITY
    } else if (below == T::INFINITY) | (above == 0) {
        sign
    } else if (T::BITS > 16)
        & (numerator.exponent() - denominator.exponent() < -T::BIAS - T::FRACTION as i32)
    {
        signed(underflow)
    } else if (T::BITS > 16) & (quotient.magnitude() >= T::INFINITY) {
        // The manual tests the denominator here, which is known to be finite by now.
        signed(overflow)
    } else {
        sign | quotient.magnitude()
    })
}
