//! Integer and bitwise operations.

use super::is_signed;
use super::operands::Alu;
use crate::exec::{found, low_bits};
use crate::lane::Lane;
use crate::simd::LANE_BITS;
use std::array::from_fn;
use std::cmp::Ordering;
use vgpu_isa::{Vector, VectorOp};

/// Returns false if `op` is not one of these.
pub fn translate(alu: &mut Alu, op: VectorOp, instruction: &Vector) -> bool {
    use VectorOp::*;
    if matches!(op, v_subrev_u16 | v_subrev_nc_u32 | v_subrev_co_u32 | v_subrev_co_ci_u32) {
        alu.reversed();
    }
    if matches!(op, v_add_co_u32 | v_sub_co_u32 | v_subrev_co_u32) {
        alu.with_constant(2, 0u32);
    }
    match op {
        v_nop | v_pipeflush => {}
        v_mov_b32 | v_accvgpr_mov_b32 | v_accvgpr_read_b32 | v_accvgpr_write_b32 => alu.copy(),
        v_mov_b64 => alu.fast(|a: u64| a),
        v_mov_b16 => alu.fast(|a: u16| a),
        v_cndmask_b32 => alu.fast(|a: u32, b: u32, take_b: bool| if take_b { b } else { a }),
        v_cndmask_b16 => alu.fast(|a: u16, b: u16, take_b: bool| if take_b { b } else { a }),
        v_cvt_u32_u16 => alu.fast(|a: u16| u32::from(a)),
        v_cvt_i32_i16 => alu.fast(|a: i16| i32::from(a)),
        v_pack_b32_f16 => alu.fast(|low: u16, high: u16| pack(low, high)),

        v_add_nc_u32 if alu.saturates() => alu.slow(u32::saturating_add),
        v_add_nc_i32 if alu.saturates() => alu.slow(i32::saturating_add),
        v_add_nc_u16 if alu.saturates() => alu.slow(u16::saturating_add),
        v_add_nc_i16 if alu.saturates() => alu.slow(i16::saturating_add),
        v_sub_nc_u32 | v_subrev_nc_u32 if alu.saturates() => alu.fast(u32::saturating_sub),
        v_sub_nc_i32 if alu.saturates() => alu.slow(i32::saturating_sub),
        v_sub_nc_u16 | v_subrev_u16 if alu.saturates() => alu.slow(u16::saturating_sub),
        v_sub_nc_i16 if alu.saturates() => alu.fast(i16::saturating_sub),
        v_add_nc_u32 | v_add_nc_i32 => alu.fast(u32::wrapping_add),
        v_sub_nc_u32 | v_sub_nc_i32 | v_subrev_nc_u32 => alu.fast(u32::wrapping_sub),
        v_add_nc_u16 | v_add_nc_i16 => alu.fast(u16::wrapping_add),
        v_sub_nc_u16 | v_sub_nc_i16 | v_subrev_u16 => alu.fast(u16::wrapping_sub),
        v_add_co_u32 | v_add_co_ci_u32 if alu.saturates() => {
            alu.slow(|a: u32, b: u32, carry: bool| {
                (a.saturating_add(b).saturating_add(carry.into()), a.carrying_add(b, carry).1)
            })
        }
        v_sub_co_u32 | v_subrev_co_u32 | v_sub_co_ci_u32 | v_subrev_co_ci_u32
            if alu.saturates() =>
        {
            alu.slow(|a: u32, b: u32, borrow: bool| {
                (a.saturating_sub(b).saturating_sub(borrow.into()), a.borrowing_sub(b, borrow).1)
            });
        }
        // The carries are spelled as logic on the top bits, because the host's overflow flags do
        // not vectorise.
        v_add_co_u32 => alu.fast(|a: u32, b: u32| {
            let sum = a.wrapping_add(b);
            (sum, (a & b | (a | b) & !sum) >> 31 != 0)
        }),
        v_add_co_ci_u32 => alu.fast(|a: u32, b: u32, carry: bool| {
            let sum = a.wrapping_add(b).wrapping_add(carry.into());
            (sum, (a & b | (a | b) & !sum) >> 31 != 0)
        }),
        v_sub_co_u32 | v_subrev_co_u32 | v_sub_co_ci_u32 | v_subrev_co_ci_u32 => {
            alu.fast(|a: u32, b: u32, borrow: bool| {
                let difference = a.wrapping_sub(b).wrapping_sub(borrow.into());
                (difference, (!a & b | (!a | b) & difference) >> 31 != 0)
            })
        }
        v_add3_u32 => alu.fast(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_add(c)),
        v_xad_u32 => alu.fast(|a: u32, b: u32, c: u32| (a ^ b).wrapping_add(c)),
        v_lshl_add_u32 => alu.fast(|a: u32, b: u32, c: u32| a.wrapping_shl(b).wrapping_add(c)),
        // Hardware takes a shift of more than four for none.
        v_lshl_add_u64 => alu.fast(|a: u64, b: u32, c: u64| {
            (a << if b & 7 > 4 { 0 } else { b & 7 }).wrapping_add(c)
        }),
        v_add_lshl_u32 => alu.fast(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_shl(c)),

        v_mul_u32_u24 | v_mad_u32_u24 if alu.saturates() => {
            alu.slow(|a: u32, b: u32, c: u32| {
                saturate::<u32>(i64::from(u24(a)) * i64::from(u24(b)) + i64::from(c))
            });
        }
        v_mul_i32_i24 | v_mad_i32_i24 if alu.saturates() => {
            alu.slow(|a: i32, b: i32, c: i32| {
                saturate::<i32>(i64::from(i24(a)) * i64::from(i24(b)) + i64::from(c))
            });
        }
        v_mad_u16 if alu.saturates() => alu.slow(saturating_mad::<u16, u16>),
        v_mad_i16 if alu.saturates() => alu.slow(saturating_mad::<i16, i16>),
        v_mad_u32_u16 if alu.saturates() => alu.slow(saturating_mad::<u16, u32>),
        v_mad_i32_i16 if alu.saturates() => alu.slow(saturating_mad::<i16, i32>),
        v_mul_lo_u32 => alu.fast(u32::wrapping_mul),
        v_mul_hi_u32 => alu.fast(|a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        v_mul_hi_i32 => alu.fast(|a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        // A missing third source is zero.
        v_mul_u32_u24 | v_mad_u32_u24 => {
            alu.fast(|a: u32, b: u32, c: u32| u24(a).wrapping_mul(u24(b)).wrapping_add(c))
        }
        v_mul_i32_i24 | v_mad_i32_i24 => {
            alu.fast(|a: i32, b: i32, c: i32| i24(a).wrapping_mul(i24(b)).wrapping_add(c))
        }
        v_mul_lo_u16 | v_mad_u16 | v_mad_i16 => {
            alu.fast(|a: u16, b: u16, c: u16| a.wrapping_mul(b).wrapping_add(c))
        }
        v_mul_hi_u32_u24 => {
            alu.slow(|a: u32, b: u32| ((u64::from(u24(a)) * u64::from(u24(b))) >> 32) as u32)
        }
        v_mul_hi_i32_i24 => {
            alu.slow(|a: i32, b: i32| ((i64::from(i24(a)) * i64::from(i24(b))) >> 32) as i32)
        }
        v_mad_u32_u16 => {
            alu.fast(|a: u16, b: u16, c: u32| (u32::from(a) * u32::from(b)).wrapping_add(c))
        }
        v_mad_i32_i16 => {
            alu.fast(|a: i16, b: i16, c: i32| (i32::from(a) * i32::from(b)).wrapping_add(c))
        }
        v_mad_u64_u32 => alu.fast(|a: u32, b: u32, c: u64| {
            let product = u64::from(a) * u64::from(b);
            let sum = product.wrapping_add(c);
            (sum, (product & c | (product | c) & !sum) >> 63 != 0)
        }),
        // The flag is bit 64 of the signed sum.
        v_mad_i64_i32 => alu.fast(|a: i32, b: i32, c: i64| {
            let product = i64::from(a) * i64::from(b);
            let sum = product.wrapping_add(c);
            (sum, product & c | (product | c) & sum < 0)
        }),

        v_min_u32 => alu.fast(u32::min),
        v_max_u32 => alu.fast(u32::max),
        v_min_i32 => alu.fast(i32::min),
        v_max_i32 => alu.fast(i32::max),
        v_min_u16 => alu.fast(u16::min),
        v_max_u16 => alu.fast(u16::max),
        v_min_i16 => alu.fast(i16::min),
        v_max_i16 => alu.fast(i16::max),
        v_min3_u32 => alu.fast(min3::<u32>),
        v_min3_i32 => alu.fast(min3::<i32>),
        v_min3_u16 => alu.slow(min3::<u16>),
        v_min3_i16 => alu.slow(min3::<i16>),
        v_max3_u32 => alu.fast(max3::<u32>),
        v_max3_i32 => alu.fast(max3::<i32>),
        v_max3_u16 => alu.slow(max3::<u16>),
        v_max3_i16 => alu.slow(max3::<i16>),
        v_med3_u32 => alu.slow(median::<u32>),
        v_med3_i32 => alu.fast(median::<i32>),
        v_med3_u16 => alu.slow(median::<u16>),
        v_med3_i16 => alu.slow(median::<i16>),
        v_maxmin_u32 => alu.slow(|a: u32, b: u32, c: u32| a.max(b).min(c)),
        v_minmax_u32 => alu.slow(|a: u32, b: u32, c: u32| a.min(b).max(c)),
        v_maxmin_i32 => alu.fast(|a: i32, b: i32, c: i32| a.max(b).min(c)),
        v_minmax_i32 => alu.fast(|a: i32, b: i32, c: i32| a.min(b).max(c)),

        v_not_b32 => alu.fast(|a: u32| !a),
        v_and_b32 => alu.fast(|a: u32, b: u32| a & b),
        v_or_b32 | v_or3_b32 => alu.fast(|a: u32, b: u32, c: u32| a | b | c),
        v_xor_b32 | v_xor3_b32 => alu.fast(|a: u32, b: u32, c: u32| a ^ b ^ c),
        v_xnor_b32 => alu.fast(|a: u32, b: u32| !(a ^ b)),
        v_and_or_b32 => alu.fast(|a: u32, b: u32, c: u32| a & b | c),
        v_lshl_or_b32 => alu.fast(|a: u32, b: u32, c: u32| a.wrapping_shl(b) | c),
        v_not_b16 => alu.slow(|a: u16| !a),
        v_and_b16 => alu.fast(|a: u16, b: u16| a & b),
        v_or_b16 => alu.fast(|a: u16, b: u16| a | b),
        v_xor_b16 => alu.fast(|a: u16, b: u16| a ^ b),

        v_lshlrev_b32 => alu.reversed().fast(u32::wrapping_shl),
        v_lshrrev_b32 => alu.reversed().fast(u32::wrapping_shr),
        v_ashrrev_i32 => alu.reversed().fast(i32::wrapping_shr),
        v_lshlrev_b64 => alu.reversed().fast(u64::wrapping_shl),
        v_lshrrev_b64 => alu.reversed().fast(u64::wrapping_shr),
        v_ashrrev_i64 => alu.reversed().fast(i64::wrapping_shr),
        v_lshlrev_b16 => alu.fast(|amount: u16, a: u16| a << (amount % 16)),
        v_lshrrev_b16 => alu.fast(|amount: u16, a: u16| a >> (amount % 16)),
        v_ashrrev_i16 => alu.fast(|amount: u16, a: i16| a >> (amount % 16)),
        v_alignbit_b32 => alu.fast(|high: u32, low: u32, bits: u16| funnel(high, low, bits.into())),
        v_alignbyte_b32 => {
            alu.fast(|high: u32, low: u32, bytes: u16| funnel(high, low, 8 * u32::from(bytes)))
        }
        v_bfe_u32 => alu.fast(|a: u32, offset: u32, width: u32| {
            a.wrapping_shr(offset) & !u32::MAX.wrapping_shl(width)
        }),
        v_bfe_i32 => alu.fast(|a: i32, offset: u32, width: u32| {
            let unused = width.wrapping_neg();
            if width.is_multiple_of(32) {
                0
            } else {
                a.wrapping_shr(offset).wrapping_shl(unused).wrapping_shr(unused)
            }
        }),
        v_bfi_b32 => alu.fast(|mask: u32, a: u32, b: u32| mask & a | !mask & b),
        v_bfm_b32 => {
            alu.slow(|width: u32, offset: u32| (low_bits(width % 32) as u32).wrapping_shl(offset))
        }
        v_bfrev_b32 => alu.fast(u32::reverse_bits),
        v_bcnt_u32_b32 => alu.fast(|a: u32, b: u32| a.count_ones().wrapping_add(b)),
        v_clz_i32_u32 => alu.fast(|a: u32| found(a.leading_zeros(), 32)),
        v_ctz_i32_b32 => alu.fast(|a: u32| found(a.trailing_zeros(), 32)),
        v_cls_i32 => alu.slow(|a: i32| found((a ^ a >> 31).leading_zeros(), 32)),
        // No lane of a wave of 32 lies above any of the high 32 bits.
        v_mbcnt_hi_u32_b32 if !alu.builder.is_wave64() => alu.reversed().copy(),
        v_mbcnt_lo_u32_b32 | v_mbcnt_hi_u32_b32 => {
            let lower_lanes = alu.builder.temporary(1);
            let first_counted = if op == v_mbcnt_lo_u32_b32 { 0 } else { 32 };
            alu.builder.update(move |wave| {
                wave.vgprs[lower_lanes] = match wave.first_lane.cmp(&first_counted) {
                    Ordering::Less => [0; _],
                    Ordering::Equal => LANE_BITS.map(|bit| bit - 1),
                    Ordering::Greater => [u32::MAX; _],
                }
            });
            alu.sources[2] = super::Source::vector(lower_lanes);
            alu.fast(|a: u32, b: u32, lower_lanes: u32| {
                (a & lower_lanes).count_ones().wrapping_add(b)
            });
        }
        v_perm_b32 => alu.fast(
            #[inline(always)]
            |high: u32, low: u32, selectors: u32| {
                let byte =
                    |shift: u32| permuted_byte(high, low, selectors >> shift & 0xff) << shift;
                byte(0) | byte(8) | byte(16) | byte(24)
            },
        ),

        v_sat_pk_u8_i16 => alu.slow(|a: u32| {
            u16::from_le_bytes([a as i16, (a >> 16) as i16].map(|half| half.clamp(0, 255) as u8))
        }),
        v_cvt_pk_u16_u32 => {
            alu.slow(|a: u32, b: u32| pack(saturate::<u16>(a.into()), saturate(b.into())))
        }
        v_cvt_pk_i16_i32 => {
            alu.slow(|a: i32, b: i32| pack(saturate::<i16>(a.into()), saturate(b.into())))
        }
        v_lerp_u8 => alu.slow(|a: u32, b: u32, round: u32| {
            let average = |byte| {
                (element(a, 8, byte, false)
                    + element(b, 8, byte, false)
                    + element(round, 8, byte, false) % 2)
                    / 2
            };
            u32::from_le_bytes(from_fn(|byte| average(byte as u32) as u8))
        }),
        v_sad_u8 => accumulate(alu, |a, b| differences(a, b, 8, false)),
        v_sad_hi_u8 => accumulate(alu, |a, b| differences(a, b, 8, false) << 16),
        v_sad_u16 => accumulate(alu, |a, b| differences(a, b, 16, false)),
        v_sad_u32 => accumulate(alu, u32::abs_diff),
        v_msad_u8 => accumulate(alu, |a, b| differences(a, b, 8, true)),
        v_qsad_pk_u16_u8 | v_mqsad_pk_u16_u8 => {
            alu.slow(move |window: u64, reference: u32, sums: u64| {
                let sad = |part: u32| {
                    differences(
                        (window >> (8 * part)) as u32,
                        reference,
                        8,
                        op == v_mqsad_pk_u16_u8,
                    )
                };
                (0..4)
                    .map(|part| {
                        u64::from(((sums >> (16 * part)) as u16).wrapping_add(sad(part) as u16))
                            << (16 * part)
                    })
                    .sum::<u64>()
            })
        }
        // The destination may not overlap a source, so it can be written part by part.
        v_mqsad_u32_u8 => {
            for part in 0..4 {
                alu.slow(move |window: u64, reference: u32, sum: u32| {
                    sum.wrapping_add(differences((window >> (8 * part)) as u32, reference, 8, true))
                });
                alu.sources[2].register = alu.sources[2].register.map(|number| number + 1);
                alu.target.register += 1;
            }
        }
        v_dot4_u32_u8 => accumulate(alu, |a, b| dot::<8>(a, b, [false; 2]) as u32),
        v_dot8_u32_u4 => accumulate(alu, |a, b| dot::<4>(a, b, [false; 2]) as u32),
        v_dot2_i32_i16 | v_dot2c_i32_i16 => dot_of_halves::<i32>(alu, true),
        v_dot2_u32_u16 => dot_of_halves::<u32>(alu, false),
        v_dot4_i32_iu8 | v_dot4_i32_i8 | v_dot4c_i32_i8 | v_dot8_i32_iu4 | v_dot8_i32_i4
        | v_dot8c_i32_i4 => {
            let has_choice = matches!(op, v_dot4_i32_iu8 | v_dot8_i32_iu4);
            let signed = [0, 1].map(|index| !has_choice || is_signed(instruction, index));
            let of_bytes = matches!(op, v_dot4_i32_iu8 | v_dot4_i32_i8 | v_dot4c_i32_i8);
            let product = if of_bytes { dot::<8> } else { dot::<4> };
            match op {
                _ if alu.saturates() => {
                    alu.slow(move |a: u32, b: u32, c: i32| c.saturating_add(product(a, b, signed)))
                }
                _ if of_bytes => alu.fast(
                    #[inline(always)]
                    move |a: u32, b: u32, c: i32| c.wrapping_add(dot::<8>(a, b, signed)),
                ),
                _ => alu.slow(move |a: u32, b: u32, c: i32| c.wrapping_add(product(a, b, signed))),
            }
        }
        _ => return false,
    }
    true
}

#[inline(always)]
pub fn pack<T: Lane>(low: T, high: T) -> u32 {
    low.raw() as u32 | (high.raw() as u32) << 16
}

#[inline(always)]
fn u24(value: u32) -> u32 {
    value & 0xff_ffff
}

#[inline(always)]
fn i24(value: i32) -> i32 {
    value << 8 >> 8
}

/// The value of `T` that is nearest to `value`.
fn saturate<T: Lane + TryFrom<i64> + Into<i64>>(value: i64) -> T {
    let signed = T::from_raw(u64::MAX).into() < 0;
    let max = low_bits(T::BITS - u32::from(signed));
    T::try_from(value).unwrap_or_else(|_| T::from_raw(if value < 0 { !max } else { max }))
}

fn saturating_mad<Factor: Into<i64>, Sum: Lane + TryFrom<i64> + Into<i64>>(
    a: Factor,
    b: Factor,
    c: Sum,
) -> Sum {
    saturate(a.into() * b.into() + c.into())
}

#[inline(always)]
fn min3<T: Ord>(a: T, b: T, c: T) -> T {
    a.min(b).min(c)
}

#[inline(always)]
fn max3<T: Ord>(a: T, b: T, c: T) -> T {
    a.max(b).max(c)
}

#[inline(always)]
fn median<T: Ord + Copy>(a: T, b: T, c: T) -> T {
    a.min(b).max(a.max(b).min(c))
}

/// The low word of `high:low` shifted right.
#[inline(always)]
fn funnel(high: u32, low: u32, amount: u32) -> u32 {
    low.wrapping_shr(amount) | (high << 1).wrapping_shl(!amount)
}

/// Selectors 0 to 7 pick a byte, 8 to 11 the sign of a 16-bit half, 12 zero and the rest ones.
#[inline(always)]
fn permuted_byte(high: u32, low: u32, selector: u32) -> u32 {
    let byte = (if selector & 4 == 0 { low } else { high }) >> (selector % 4 * 8);
    let sign = ((if selector & 2 == 0 { low } else { high }) >> (selector % 2 * 16 + 15) & 1)
        .wrapping_neg();
    let constant = if selector == 12 { 0 } else { 0xff };
    (if selector < 8 {
        byte
    } else if selector < 12 {
        sign
    } else {
        constant
    }) & 0xff
}

/// One of the elements of `bits` bits that are packed in `word`.
#[inline(always)]
pub fn element(word: u32, bits: u32, index: u32, signed: bool) -> i32 {
    let top = word << (32 - bits * (index + 1));
    if signed { top as i32 >> (32 - bits) } else { (top >> (32 - bits)) as i32 }
}

#[inline(always)]
fn dot<const BITS: u32>(a: u32, b: u32, signed: [bool; 2]) -> i32 {
    let mut sum = 0;
    for index in 0..32 / BITS {
        sum += element(a, BITS, index, signed[0]) * element(b, BITS, index, signed[1]);
    }
    sum
}

fn dot_of_halves<Sum: Lane + TryFrom<i64> + Into<i64>>(alu: &mut Alu, signed: bool) {
    let saturates = alu.saturates();
    alu.slow(move |a: u32, b: u32, c: Sum| {
        let half = |word, index| i64::from(element(word, 16, index, signed));
        let sum = half(a, 0) * half(b, 0) + half(a, 1) * half(b, 1) + c.into();
        if saturates { saturate(sum) } else { Sum::from_raw(sum as u64) }
    });
}

/// The sum of absolute differences. If `masked`, zero elements of the reference are left out.
fn differences(value: u32, reference: u32, bits: u32, masked: bool) -> u32 {
    let pairs = (0..32 / bits)
        .map(|index| (element(value, bits, index, false), element(reference, bits, index, false)));
    pairs
        .filter(|&(_, reference)| !masked || reference != 0)
        .map(|(value, reference)| value.abs_diff(reference))
        .sum()
}

/// Adds a function of the first two sources to the third.
fn accumulate(alu: &mut Alu, term: fn(u32, u32) -> u32) {
    let add = if alu.saturates() { u32::saturating_add } else { u32::wrapping_add };
    alu.slow(move |a: u32, b: u32, c: u32| add(c, term(a, b)));
}
