//! Floating-point arithmetic and conversions. Sources arrive with their modifiers applied and
//! denormals flushed.

use super::integer::pack;
use super::operands::Alu;
use super::{approximate, division};
use crate::float::{
    ALIGNER, BF16, F16, Flushed, Mode, Nans, Real, Rounding, extreme, frexp, power_of_two,
    strict_extreme,
};
use crate::lane::Lane;
use vgpu_isa::{Type, VectorOp};

/// Whether the operation's formula flushes its sources and result, so that no other step need do
/// it.
pub fn flushes_itself(op: VectorOp, mode: Mode) -> bool {
    use VectorOp::*;
    match op {
        // The transcendental unit has no f32 denormals, whatever MODE says.
        v_exp_f32 | v_log_f32 | v_rcp_f32 | v_rcp_iflag_f32 | v_rsq_f32 | v_sqrt_f32 => true,
        v_add_f32 | v_sub_f32 | v_subrev_f32 | v_mul_f32 | v_fma_f32 | v_fmac_f32 | v_fmamk_f32
        | v_fmaak_f32 => {
            mode.flushes_inputs(Type::F32)
                && mode.flushes_results(Type::F32)
                && mode.rounding(Type::F32) == Rounding::Nearest
        }
        _ => false,
    }
}

/// Returns false if `op` is not one of these.
pub fn translate(
    alu: &mut Alu,
    op: VectorOp,
    sources: [Option<Type>; 3],
    result: Option<Type>,
) -> bool {
    use VectorOp::*;
    if matches!(op, v_subrev_f16 | v_subrev_f32) {
        alu.reversed();
    }
    if matches!(op, v_fma_mix_f32 | v_fma_mixlo_f16 | v_fma_mixhi_f16) {
        mixed(alu, sources, op == v_fma_mix_f32);
        return true;
    }
    let nearest = result.is_none_or(|ty| alu.builder.mode.rounding(ty) == Rounding::Nearest);
    (nearest && to_nearest(alu, op))
        || conversion(alu, op)
        || single_only(alu, op)
        || approximate::translate(alu, op)
        || match sources[0] {
            Some(Type::F16) => any_format::<F16>(alu, op),
            Some(Type::F32) => any_format::<f32>(alu, op),
            Some(Type::F64) => any_format::<f64>(alu, op),
            _ => false,
        }
}

/// The common operations in the common rounding mode, which is the host's.
fn to_nearest(alu: &mut Alu, op: VectorOp) -> bool {
    use VectorOp::*;
    let flush = flushes_itself(op, alu.builder.mode);
    match op {
        v_add_f32 if flush => alu.fast(|a: Flushed, b: Flushed| Flushed(a.0 + b.0)),
        v_sub_f32 | v_subrev_f32 if flush => alu.fast(|a: Flushed, b: Flushed| Flushed(a.0 - b.0)),
        v_mul_f32 if flush => alu.fast(|a: Flushed, b: Flushed| Flushed(a.0 * b.0)),
        v_fma_f32 | v_fmac_f32 | v_fmamk_f32 | v_fmaak_f32 if flush => {
            alu.fast(|a: Flushed, b: Flushed, c: Flushed| Flushed(a.0.mul_add(b.0, c.0)));
        }
        v_add_f32 => alu.fast(|a: f32, b: f32| a + b),
        v_sub_f32 | v_subrev_f32 => alu.fast(|a: f32, b: f32| a - b),
        v_mul_f32 => alu.fast(|a: f32, b: f32| a * b),
        v_fma_f32 | v_fmac_f32 | v_fmamk_f32 | v_fmaak_f32 => alu.fast(f32::mul_add),
        v_add_f64 => alu.fast(|a: f64, b: f64| a + b),
        v_mul_f64 => alu.fast(|a: f64, b: f64| a * b),
        v_fma_f64 | v_fmac_f64 => alu.fast(f64::mul_add),
        // f32 has more than twice the digits of f16, so rounding twice does no harm.
        v_add_f16 => alu.fast(
            #[inline(always)]
            |a: F16, b: F16| F16::from_single(a.single() + b.single()),
        ),
        v_sub_f16 | v_subrev_f16 => alu.fast(
            #[inline(always)]
            |a: F16, b: F16| F16::from_single(a.single() - b.single()),
        ),
        v_mul_f16 => alu.fast(
            #[inline(always)]
            |a: F16, b: F16| F16::from_single(a.single() * b.single()),
        ),
        v_fma_f16 | v_fmac_f16 | v_fmamk_f16 | v_fmaak_f16 => {
            alu.fast(
                #[inline(always)]
                |a: F16, b: F16, c: F16| F16::nearest(a.wide() * b.wide() + c.wide()),
            );
        }
        v_cvt_f16_f32 => alu.fast(F16::from_single),
        v_cvt_f32_f64 => alu.fast(f32::nearest),
        v_cvt_f32_i32 => alu.fast(|a: i32| a as f32),
        v_cvt_f32_u32 => alu.fast(|a: u32| a as f32),
        v_ldexp_f32 => alu.fast(|a: f32, exponent: i32| a.scaled(exponent, Rounding::Nearest)),
        v_ldexp_f64 => alu.fast(scaled_double),
        v_rndne_f64 => alu.fast(f64::round_ties_even),
        _ => return false,
    }
    true
}

fn conversion(alu: &mut Alu, op: VectorOp) -> bool {
    use VectorOp::*;
    let (single, half) = (alu.rounding::<f32>(), alu.rounding::<F16>());
    let halves = |pair: u32| [pair as u16, (pair >> 16) as u16];
    // Rust's conversions to integers are the hardware's: they truncate, saturate and turn NaN into
    // 0.
    match op {
        v_cvt_i32_f32 => alu.fast(|a: f32| truncated(a.into(), i32::MIN.into(), i32::MAX.into())),
        v_cvt_u32_f32 => alu.fast(|a: f32| truncated(a.into(), 0.0, u32::MAX.into())),
        v_cvt_i32_f64 => alu.fast(|a: f64| truncated(a, i32::MIN.into(), i32::MAX.into())),
        v_cvt_u32_f64 => alu.slow(|a: f64| a as u32),
        v_cvt_i16_f16 => alu.slow(|a: F16| a.single() as i16),
        v_cvt_u16_f16 => alu.slow(|a: F16| a.single() as u16),
        v_cvt_nearest_i32_f32 => alu.slow(|a: f32| (a.wide() + 0.5).floor() as i32),
        v_cvt_floor_i32_f32 => alu.slow(|a: f32| a.floor() as i32),
        v_cvt_pk_i16_f32 => alu.slow(|a: f32, b: f32| pack(a as i16, b as i16)),
        v_cvt_pk_u16_f32 => alu.slow(|a: f32, b: f32| pack(a as u16, b as u16)),
        v_cvt_pk_u8_f32 => alu.slow(|a: f32, byte: u32, word: u32| {
            let mut bytes = word.to_le_bytes();
            bytes[byte as usize % 4] = a.round_ties_even() as u8;
            u32::from_le_bytes(bytes)
        }),
        v_cvt_norm_i16_f16 => alu.slow(signed_normalized::<F16>),
        v_cvt_norm_u16_f16 => alu.slow(unsigned_normalized::<F16>),
        v_cvt_pk_norm_i16_f16 => {
            alu.slow(|a: F16, b: F16| pack(signed_normalized(a), signed_normalized(b)))
        }
        v_cvt_pk_norm_u16_f16 => {
            alu.slow(|a: F16, b: F16| pack(unsigned_normalized(a), unsigned_normalized(b)))
        }
        v_cvt_pk_norm_i16_f32 => {
            alu.slow(|a: f32, b: f32| pack(signed_normalized(a), signed_normalized(b)))
        }
        v_cvt_pk_norm_u16_f32 => {
            alu.slow(|a: f32, b: f32| pack(unsigned_normalized(a), unsigned_normalized(b)))
        }

        v_cvt_f32_i32 => alu.slow(move |a: i32| f32::rounded(a.into(), single)),
        v_cvt_f32_u32 => alu.slow(move |a: u32| f32::rounded(a.into(), single)),
        v_cvt_f16_i16 => alu.slow(move |a: i16| F16::rounded(a.into(), half)),
        v_cvt_f16_u16 => alu.slow(move |a: u16| F16::rounded(a.into(), half)),
        v_cvt_f64_i32 => alu.fast(|a: i32| f64::from(a)),
        v_cvt_f64_u32 => alu.fast(|a: u32| f64::from(a)),
        v_cvt_f32_ubyte0 | v_cvt_f32_ubyte1 | v_cvt_f32_ubyte2 | v_cvt_f32_ubyte3 => {
            let shift = 8 * (op as u32 - v_cvt_f32_ubyte0 as u32);
            alu.fast(move |a: u32| f32::from((a >> shift) as u8));
        }
        v_cvt_off_f32_i4 => alu.slow(|a: i32| (a << 28 >> 28) as f32 / 16.0),

        v_cvt_f32_f16 => alu.fast(
            #[inline(always)]
            |a: F16| if a.nan() { a.quieted() } else { a }.single(),
        ),
        v_cvt_f64_f32 => alu.fast(f32::wide),
        v_cvt_f16_f32 => alu.slow(move |a: f32| F16::rounded(a.wide(), half)),
        v_cvt_f32_f64 => alu.slow(move |a: f64| f32::rounded(a, single)),
        v_cvt_pk_rtz_f16_f32 => {
            let flush = alu.builder.mode.flushes_results(Type::F16);
            let convert = move |value: f32| {
                let half = F16::rounded(value.wide(), Rounding::Zero);
                if flush { half.flushed() } else { half }
            };
            alu.slow(move |a: f32, b: f32| pack(convert(a), convert(b)));
        }

        // CDNA's have no denormals.
        v_dot2_f32_f16 | v_dot2acc_f32_f16 if alu.builder.settings.chip.has_accumulators => alu
            .slow(move |a: u32, b: u32, c: f32| {
                let flushed = |pair| halves(pair).map(|half| F16(half).flushed());
                dot(flushed(a), flushed(b), c.flushed()).flushed()
            }),
        // Products of 16-bit values are exact in f32.
        v_dot2_f32_f16 | v_dot2acc_f32_f16 => alu.fast(
            #[inline(always)]
            |a: u32, b: u32, c: f32| {
                let product = |shift: u32| {
                    F16((a >> shift) as u16).single() * F16((b >> shift) as u16).single()
                };
                (c.wide() + product(0).wide() + product(16).wide()) as f32
            },
        ),
        v_dot2_f32_bf16 | v_dot2acc_f32_bf16 => {
            alu.slow(move |a: u32, b: u32, c: f32| dot(halves(a).map(BF16), halves(b).map(BF16), c))
        }
        v_dot2_f16_f16 => {
            alu.slow(move |a: u32, b: u32, c: F16| dot(halves(a).map(F16), halves(b).map(F16), c))
        }
        v_dot2_bf16_bf16 => alu.slow(move |a: u32, b: u32, c: BF16| {
            let flushed = |pair| halves(pair).map(|half| BF16(half).flushed());
            dot(flushed(a), flushed(b), c.flushed()).flushed()
        }),
        _ => return false,
    }
    true
}

fn nans(alu: &Alu) -> Nans {
    match alu.builder.mode.has(Mode::IEEE) {
        _ if super::is_gfx12(alu.builder) => Nans::Quieted,
        true => Nans::Signal,
        false => Nans::Kept,
    }
}

/// Operations that exist, or are common, only for f32.
fn single_only(alu: &mut Alu, op: VectorOp) -> bool {
    use VectorOp::*;
    let (rounding, nans) = (alu.rounding::<f32>(), nans(alu));
    match op {
        v_trunc_f32 => alu.fast(f32::trunc),
        v_ceil_f32 => alu.fast(f32::ceil),
        v_floor_f32 => alu.fast(f32::floor),
        v_rndne_f32 => alu.fast(f32::round_ties_even),
        v_min_f32 | v_max_f32 => alu.fast(
            #[inline(always)]
            move |a: f32, b: f32| extreme(a, b, op == v_max_f32, nans),
        ),
        v_min3_f32 | v_max3_f32 | v_maxmin_f32 | v_minmax_f32 => {
            let larger =
                [matches!(op, v_max3_f32 | v_maxmin_f32), matches!(op, v_max3_f32 | v_minmax_f32)];
            alu.fast(
                #[inline(always)]
                move |a: f32, b: f32, c: f32| {
                    extreme(extreme(a, b, larger[0], nans), c, larger[1], nans)
                },
            );
        }
        // Directed rounding is on the hot path of NVIDIA's `expf`.
        v_fma_f32 | v_fmac_f32 | v_fmamk_f32 | v_fmaak_f32 => {
            alu.fast(
                #[inline(always)]
                move |a: f32, b: f32, c: f32| f32::fused(a, b, c, 0, rounding),
            );
        }
        // In Direct3D 9, zero times anything is zero.
        v_mul_dx9_zero_f32 => {
            alu.slow(
                move |a: f32, b: f32| {
                    if a == 0.0 || b == 0.0 { 0.0 } else { product(a, b, rounding) }
                },
            )
        }
        v_fma_dx9_zero_f32 | v_fmac_dx9_zero_f32 => {
            alu.slow(
                move |a: f32, b: f32, c: f32| {
                    if a == 0.0 || b == 0.0 { c } else { f32::fused(a, b, c, 0, rounding) }
                },
            );
        }
        v_mullit_f32 => {
            alu.slow(
                move |a: f32, b: f32, c: f32| {
                    if b > f32::MIN && c > 0.0 { product(a, b, rounding) } else { f32::MIN }
                },
            )
        }
        v_cubeid_f32 | v_cubesc_f32 | v_cubetc_f32 | v_cubema_f32 => {
            alu.slow(move |x: f32, y: f32, z: f32| {
                cube(x, y, z)[op as usize - v_cubeid_f32 as usize]
            });
        }
        _ => return false,
    }
    true
}

fn any_format<T: Real>(alu: &mut Alu, op: VectorOp) -> bool {
    use VectorOp::*;
    let (rounding, nans) = (alu.rounding::<T>(), nans(alu));
    let (min, max) =
        (move |a: T, b: T| extreme(a, b, false, nans), move |a: T, b: T| extreme(a, b, true, nans));
    let (minimum, maximum) =
        (|a: T, b: T| strict_extreme(a, b, false), |a: T, b: T| strict_extreme(a, b, true));
    let sum = move |a: T, b: T| T::fused(a, T::nearest(1.0), b, 0, rounding);
    let mut exact = |function: fn(f64) -> f64| alu.slow(move |a: T| T::nearest(function(a.wide())));
    match op {
        v_trunc_f16 | v_trunc_f64 => exact(f64::trunc),
        v_ceil_f16 | v_ceil_f64 => exact(f64::ceil),
        v_floor_f16 | v_floor_f64 => exact(f64::floor),
        v_rndne_f16 | v_rndne_f64 => exact(f64::round_ties_even),
        v_add_f16 | v_add_f32 | v_add_f64 => alu.slow(sum),
        v_sub_f16 | v_sub_f32 | v_subrev_f16 | v_subrev_f32 => {
            alu.slow(move |a: T, b: T| sum(a, b.negated()))
        }
        v_mul_f16 | v_mul_f32 | v_mul_f64 => alu.slow(move |a: T, b: T| product(a, b, rounding)),
        v_fma_f16 | v_fmac_f16 | v_fmamk_f16 | v_fmaak_f16 | v_fma_f64 | v_fmac_f64 => {
            alu.slow(move |a: T, b: T, c: T| T::fused(a, b, c, 0, rounding));
        }
        // These round the product, and have no denormals whatever MODE says.
        v_mad_f16 | v_mac_f16 | v_madak_f16 | v_madmk_f16 | v_mad_f32 | v_mac_f32 | v_madak_f32
        | v_madmk_f32 | v_mad_legacy_f32 | v_mac_legacy_f32 => {
            let zero_wins = matches!(op, v_mad_legacy_f32 | v_mac_legacy_f32);
            alu.slow(move |a: T, b: T, c: T| {
                let (a, b) = (a.flushed(), b.flushed());
                let is_zero = zero_wins && (a.magnitude() == 0 || b.magnitude() == 0);
                let product = if is_zero { T::from_raw(0) } else { product(a, b, rounding) };
                sum(product.flushed(), c.flushed()).flushed()
            })
        }
        // The fraction of a tiny negative number would round to 1, and is held just below.
        v_fract_f16 | v_fract_f32 | v_fract_f64 => alu.slow(move |a: T| {
            let fraction = sum(a, T::nearest(-a.wide().floor()));
            T::from_raw(fraction.raw() - u64::from(fraction.wide() == 1.0))
        }),
        v_ldexp_f16 => alu.slow(move |a: T, exponent: i16| a.scaled(exponent.into(), rounding)),
        v_ldexp_f32 | v_ldexp_f64 => {
            alu.slow(move |a: T, exponent: i32| a.scaled(exponent, rounding))
        }
        v_frexp_mant_f16 | v_frexp_mant_f32 | v_frexp_mant_f64 => alu.slow(|a: T| frexp(a).0),
        v_frexp_exp_i16_f16 => alu.slow(|a: T| frexp(a).1 as i16),
        v_frexp_exp_i32_f32 | v_frexp_exp_i32_f64 => alu.slow(|a: T| frexp(a).1),
        v_min_f16 | v_min_f64 | v_max_f16 | v_max_f64 => {
            let larger = matches!(op, v_max_f16 | v_max_f64);
            alu.fast(
                #[inline(always)]
                move |a: T, b: T| extreme(a, b, larger, nans),
            );
        }
        v_minimum_f16 | v_minimum_f32 | v_minimum_f64 => alu.slow(minimum),
        v_maximum_f16 | v_maximum_f32 | v_maximum_f64 => alu.slow(maximum),
        v_minimum3_f16 | v_minimum3_f32 => {
            alu.slow(move |a: T, b: T, c: T| minimum(minimum(a, b), c))
        }
        v_maximum3_f16 | v_maximum3_f32 => {
            alu.slow(move |a: T, b: T, c: T| maximum(maximum(a, b), c))
        }
        v_minimummaximum_f16 | v_minimummaximum_f32 => {
            alu.slow(move |a: T, b: T, c: T| maximum(minimum(a, b), c))
        }
        v_maximumminimum_f16 | v_maximumminimum_f32 => {
            alu.slow(move |a: T, b: T, c: T| minimum(maximum(a, b), c))
        }
        v_min3_f16 => alu.slow(move |a: T, b: T, c: T| min(min(a, b), c)),
        v_max3_f16 => alu.slow(move |a: T, b: T, c: T| max(max(a, b), c)),
        v_maxmin_f16 => alu.slow(move |a: T, b: T, c: T| min(max(a, b), c)),
        v_minmax_f16 => alu.slow(move |a: T, b: T, c: T| max(min(a, b), c)),
        v_med3_f16 | v_med3_f32 => {
            alu.slow(move |a: T, b: T, c: T| match max(max(a, b), c).wide() {
                _ if a.nan() || b.nan() || c.nan() => min(min(a, b), c),
                largest if largest == a.wide() => max(b, c),
                largest if largest == b.wide() => max(a, c),
                _ => max(a, b),
            })
        }
        _ => return division::translate::<T>(alu, op),
    }
    true
}

/// An f32 multiply-add whose sources and result may each be f16.
fn mixed(alu: &mut Alu, sources: [Option<Type>; 3], single_result: bool) {
    let [a_half, b_half, c_half] = sources.map(|ty| ty == Some(Type::F16));
    let [a_shift, b_shift, c_shift] = alu.sources.map(|source| 16 * u32::from(source.high));
    alu.sources.iter_mut().for_each(|source| source.high = false);
    let (single, half) = (alu.rounding::<f32>(), alu.rounding::<F16>());
    #[inline(always)]
    fn widened(bits: u32, is_half: bool, shift: u32) -> f32 {
        if is_half { F16((bits >> shift) as u16).single() } else { f32::from_bits(bits) }
    }
    let operands = move |a, b, c| {
        (widened(a, a_half, a_shift), widened(b, b_half, b_shift), widened(c, c_half, c_shift))
    };
    let fused = move |a: u32, b: u32, c: u32| {
        let (a, b, c) = operands(a, b, c);
        f32::fused(a, b, c, 0, single)
    };
    macro_rules! to_nearest {
        ($finish:expr) => {
            alu.fast(
                #[inline(always)]
                move |a: u32, b: u32, c: u32| {
                    let (b, c) = (widened(b, b_half, b_shift), widened(c, c_half, c_shift));
                    $finish(widened(a, a_half, a_shift).mul_add(b, c))
                },
            )
        };
    }
    match (single_result, single) {
        (true, Rounding::Nearest) => to_nearest!(std::convert::identity),
        (false, Rounding::Nearest) if half == Rounding::Nearest => to_nearest!(F16::from_single),
        (true, _) => alu.slow(fused),
        (false, _) => {
            alu.slow(move |a: u32, b: u32, c: u32| F16::rounded(fused(a, b, c).wide(), half))
        }
    }
}

/// Three factors reach from any double to any other. A factor that leads towards the denormals leaves
/// 53 bits of room, so that only the last rounds.
#[inline(always)]
fn scaled_double(mut value: f64, mut exponent: i32) -> f64 {
    for _ in 0..2 {
        let part = if exponent > 1023 {
            1023
        } else if exponent < -1022 {
            -1022 + 53
        } else {
            0
        };
        (value, exponent) = (value * power_of_two(part), exponent - part);
    }
    value * power_of_two(exponent.clamp(-1022, 1023))
}

fn product<T: Real>(a: T, b: T, rounding: Rounding) -> T {
    // The zero that leaves every sum as it is.
    let identity = if rounding == Rounding::Down { 0.0 } else { -0.0 };
    T::fused(a, b, T::nearest(identity), 0, rounding)
}

fn dot<Factor: Real, Sum: Real>(a: [Factor; 2], b: [Factor; 2], c: Sum) -> Sum {
    Sum::nearest(c.wide() + a[0].wide() * b[0].wide() + a[1].wide() * b[1].wide())
}

/// The low 32 bits of `value` truncated and held between two integers.
#[inline(always)]
fn truncated(value: f64, min: f64, max: f64) -> u32 {
    let value = if value.is_nan() { 0.0 } else { value };
    (value.clamp(min, max).trunc() + ALIGNER).raw() as u32
}

fn signed_normalized<T: Real>(value: T) -> i16 {
    (value.wide().clamp(-1.0, 1.0) * f64::from(i16::MAX)).round_ties_even() as i16
}

fn unsigned_normalized<T: Real>(value: T) -> u16 {
    (value.wide() * f64::from(u16::MAX)).round_ties_even() as u16
}

/// The face that a direction points at, the two coordinates on it, and twice the major axis.
fn cube(x: f32, y: f32, z: f32) -> [f32; 4] {
    if z.abs() >= x.abs() && z.abs() >= y.abs() {
        if z < 0.0 { [5.0, -x, -y, 2.0 * z] } else { [4.0, x, -y, 2.0 * z] }
    } else if y.abs() >= x.abs() {
        if y < 0.0 { [3.0, x, -z, 2.0 * y] } else { [2.0, x, z, 2.0 * y] }
    } else if x < 0.0 {
        [1.0, z, -y, 2.0 * x]
    } else {
        [0.0, -z, -y, 2.0 * x]
    }
}
