//! Floating point in every rounding and denormal mode, on a host that stays in its default mode.
//!
//! The narrow formats compute in f64, rounding to odd where f64 is not exact, and then round once
//! more. That gives the correctly rounded result in any direction. Only f64 itself needs soft
//! float.

use crate::lane::Lane;
use rustc_apfloat::ieee::{Double, Quad};
use rustc_apfloat::{Float, FloatConvert, Round, Status};
use vgpu_isa::Type;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rounding {
    Nearest,
    Up,
    Down,
    Zero,
}

/// Adding this to an integer leaves it in the low bits of the significand. Unlike `as`, that
/// vectorises.
pub const ALIGNER: f64 = (3u64 << 51) as f64;

/// The MODE register.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mode(pub u32);

impl Mode {
    pub const DX10_CLAMP: u32 = 1 << 8;
    pub const IEEE: u32 = 1 << 9;
    /// On gfx9, vector instructions add an index to their register numbers.
    pub const INDEXING: u32 = 1 << 27;

    /// f16 shares its fields with f64.
    fn field(self, base: u32, ty: Type) -> u32 {
        self.0 >> (if ty == Type::F32 { base } else { base + 2 }) & 3
    }

    pub fn rounding(self, ty: Type) -> Rounding {
        [Rounding::Nearest, Rounding::Up, Rounding::Down, Rounding::Zero]
            [self.field(0, ty) as usize]
    }

    pub fn flushes_inputs(self, ty: Type) -> bool {
        self.field(4, ty) & 1 == 0
    }

    pub fn flushes_results(self, ty: Type) -> bool {
        self.field(4, ty) & 2 == 0
    }

    pub fn has(self, bit: u32) -> bool {
        self.0 & bit != 0
    }
}

#[derive(Clone, Copy, Debug)]
pub struct F16(pub u16);

#[derive(Clone, Copy, Debug)]
pub struct BF16(pub u16);

/// An f32 that loses its denormals on the way from and to a register.
#[derive(Clone, Copy)]
pub struct Flushed(pub f32);

/// An IEEE binary format.
pub trait Real: Lane {
    /// Stored bits of the significand.
    const FRACTION: u32;
    const SIGN: u64 = 1 << (Self::BITS - 1);
    const INFINITY: u64 = Self::SIGN - (1 << Self::FRACTION);
    const QUIET: u64 = 1 << (Self::FRACTION - 1);
    const BIAS: i32 = (Self::INFINITY >> (Self::FRACTION + 1)) as i32;

    fn wide(self) -> f64;
    fn nearest(value: f64) -> Self;

    #[inline(always)]
    fn magnitude(self) -> u64 {
        self.raw() & !Self::SIGN
    }

    #[inline(always)]
    fn negative(self) -> bool {
        self.raw() & Self::SIGN != 0
    }

    #[inline(always)]
    fn negated(self) -> Self {
        Self::from_raw(self.raw() ^ Self::SIGN)
    }

    /// The exponent field.
    #[inline(always)]
    fn exponent(self) -> i32 {
        (self.magnitude() >> Self::FRACTION) as i32
    }

    #[inline(always)]
    fn nan(self) -> bool {
        self.magnitude() > Self::INFINITY
    }

    #[inline(always)]
    fn signalling(self) -> bool {
        self.nan() & (self.raw() & Self::QUIET == 0)
    }

    #[inline(always)]
    fn quieted(self) -> Self {
        Self::from_raw(self.raw() | Self::QUIET)
    }

    #[inline(always)]
    fn flushed(self) -> Self {
        Self::from_raw(if self.raw() & Self::INFINITY == 0 {
            self.raw() & Self::SIGN
        } else {
            self.raw()
        })
    }

    /// Rounds a value that is exact, or was rounded to odd.
    #[inline(always)]
    fn rounded(value: f64, rounding: Rounding) -> Self {
        let nearest = Self::nearest(value);
        let away = if value < 0.0 { Rounding::Down } else { Rounding::Up };
        let grow = (rounding == away) & (nearest.wide().abs() < value.abs());
        let shrink = (rounding != away)
            & (rounding != Rounding::Nearest)
            & (nearest.wide().abs() > value.abs());
        Self::from_raw(nearest.raw() + u64::from(grow) - u64::from(shrink))
    }

    /// `a * b + c`, times two to the `scale`, rounded once.
    #[inline(always)]
    fn fused(a: Self, b: Self, c: Self, scale: i32, rounding: Rounding) -> Self {
        let (product, addend) = (a.wide() * b.wide(), c.wide());
        let sum = product + addend;
        // Knuth's two-sum: what the addition lost.
        let share = sum - product;
        let error = (product - (sum - share)) + (addend - share);
        // Terms that cancel give -0 when rounding down, and +0 otherwise.
        let sum = if rounding == Rounding::Down { -(-product - addend) } else { sum };
        Self::rounded(to_odd(sum, error) * power_of_two(scale), rounding)
    }

    #[inline(always)]
    fn scaled(self, exponent: i32, rounding: Rounding) -> Self {
        Self::rounded(self.wide() * power_of_two(exponent.clamp(-400, 400)), rounding)
    }
}

/// Moves a rounded `value` to its odd neighbour, if the exact one lies `error` away.
#[inline(always)]
fn to_odd(value: f64, error: f64) -> f64 {
    let inexact = error.abs() > 0.0;
    let too_large = inexact & ((error < 0.0) != (value < 0.0));
    f64::from_bits((value.to_bits() - u64::from(too_large)) | u64::from(inexact))
}

#[inline(always)]
fn to_odd_single(value: f64) -> f32 {
    let nearest = value as f32;
    let (rounded, exact) = (f64::from(nearest).abs(), value.abs());
    f32::from_bits(
        (nearest.to_bits() - u32::from(rounded > exact))
            | u32::from((rounded > exact) | (rounded < exact)),
    )
}

/// For exponents of normal numbers.
#[inline(always)]
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

impl Real for f32 {
    const FRACTION: u32 = 23;

    #[inline(always)]
    fn wide(self) -> f64 {
        self.into()
    }

    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value as f32
    }
}

impl F16 {
    #[inline(always)]
    pub fn single(self) -> f32 {
        let bits = u32::from(self.0);
        let shifted = (bits & 0x7fff) << 13;
        // Denormals become 2^-14 * (1 + fraction), from which the 1 is taken away. No host denormal
        // is involved, which would be slow.
        let magnitude = match bits & 0x7c00 {
            0 => (f32::from_bits(shifted + (113 << 23)) - f32::from_bits(113 << 23)).to_bits(),
            0x7c00 => shifted | 0x7f80_0000,
            _ => shifted + (112 << 23),
        };
        f32::from_bits(magnitude | (bits & 0x8000) << 16)
    }

    #[inline(always)]
    pub fn from_single(value: f32) -> Self {
        let magnitude = value.abs().to_bits();
        let normal =
            magnitude.wrapping_sub(112 << 23).wrapping_add(0xfff + (magnitude >> 13 & 1)) >> 13;
        // Adding 0.5 makes the host round at the last place of an f16 denormal.
        let denormal = (value.abs() + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
        let finite = if magnitude < 113 << 23 { denormal } else { normal.min(0x7c00) };
        let bits = if value.is_nan() { 0x7e00 | magnitude >> 13 & 0x3ff } else { finite };
        Self((bits | value.to_bits() >> 16 & 0x8000) as u16)
    }
}

impl Real for F16 {
    const FRACTION: u32 = 10;

    #[inline(always)]
    fn wide(self) -> f64 {
        self.single().into()
    }

    #[inline(always)]
    fn nearest(value: f64) -> Self {
        Self::from_single(to_odd_single(value))
    }
}

impl BF16 {
    #[inline(always)]
    pub fn single(self) -> f32 {
        f32::from_bits(u32::from(self.0) << 16)
    }
}

impl Real for BF16 {
    const FRACTION: u32 = 7;

    #[inline(always)]
    fn wide(self) -> f64 {
        self.single().into()
    }

    #[inline(always)]
    fn nearest(value: f64) -> Self {
        let bits = to_odd_single(value).to_bits();
        Self((if value.is_nan() { bits } else { bits + 0x7fff + (bits >> 16 & 1) } >> 16) as u16)
    }
}

impl Real for f64 {
    const FRACTION: u32 = 52;

    #[inline(always)]
    fn wide(self) -> f64 {
        self
    }

    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value
    }

    fn fused(a: f64, b: f64, c: f64, scale: i32, rounding: Rounding) -> f64 {
        if (scale, rounding) == (0, Rounding::Nearest)
            || !(a.is_finite() && b.is_finite() && c.is_finite())
        {
            return a.mul_add(b, c);
        }
        let toward_zero = quad(a).mul_add_r(quad(b), quad(c), Round::TowardZero);
        let exact = match toward_zero.value {
            zero if zero.is_zero() => {
                quad(a).mul_add_r(quad(b), quad(c), soft_rounding(rounding)).value
            }
            sum => Quad::from_bits(
                sum.to_bits() | u128::from(toward_zero.status.contains(Status::INEXACT)),
            ),
        };
        double(exact.scalbn(scale), rounding)
    }

    fn scaled(self, exponent: i32, rounding: Rounding) -> f64 {
        if rounding == Rounding::Nearest && (-1022..=1023).contains(&exponent) {
            return self * power_of_two(exponent);
        }
        double(quad(self).scalbn(exponent.clamp(-4000, 4000)), rounding)
    }
}

fn soft_rounding(rounding: Rounding) -> Round {
    match rounding {
        Rounding::Nearest => Round::NearestTiesToEven,
        Rounding::Up => Round::TowardPositive,
        Rounding::Down => Round::TowardNegative,
        Rounding::Zero => Round::TowardZero,
    }
}

fn quad(value: f64) -> Quad {
    Double::from_bits(value.to_bits().into()).convert(&mut false).value
}

fn double(value: Quad, rounding: Rounding) -> f64 {
    let rounded: Double = value.convert_r(soft_rounding(rounding), &mut false).value;
    f64::from_bits(rounded.to_bits() as u64)
}

/// What a minimum or maximum does with NaNs, beyond preferring a number to one.
#[derive(Clone, Copy, PartialEq)]
pub enum Nans {
    Kept,
    /// A signalling one wins, and is made quiet.
    Signal,
    /// One that is returned is made quiet, as in IEEE 754's `minimumNumber`.
    Quieted,
}

/// The smaller or larger of two values, with -0 below +0. A NaN loses, unless it signals in IEEE
/// mode.
#[inline(always)]
pub fn extreme<T: Real>(a: T, b: T, larger: bool, nans: Nans) -> T {
    let ieee = nans == Nans::Signal;
    // A sign bit reverses the order of the bits.
    let a_is_less = (a.raw() < b.raw()) != (a.negative() | b.negative());
    let winner = if b.nan() | (!a.nan() & (a_is_less != larger)) { a } else { b };
    let winner = if ieee & b.signalling() { b.quieted() } else { winner };
    let takes_a = ieee & a.signalling() | (nans == Nans::Quieted) & a.nan() & b.nan();
    if takes_a { a.quieted() } else { winner }
}

/// IEEE 754's `minimum` and `maximum`, in which any NaN wins.
pub fn strict_extreme<T: Real>(a: T, b: T, larger: bool) -> T {
    match [a, b].into_iter().find(|value| value.nan()) {
        Some(nan) if !a.signalling() && !b.signalling() => nan,
        _ => extreme(a, b, larger, Nans::Signal),
    }
}

/// A significand in [0.5, 1) and its exponent; the value itself and 0 where there is none.
pub fn frexp<T: Real>(value: T) -> (T, i32) {
    let wide = value.wide();
    if wide == 0.0 || !wide.is_finite() {
        return (value, 0);
    }
    let shift = if wide.is_normal() { 0 } else { 64 };
    let normal = wide * power_of_two(shift);
    let significand =
        f64::from_bits(normal.to_bits() & !<f64 as Real>::INFINITY | 0.5f64.to_bits());
    (T::nearest(significand), normal.exponent() - 1022 - shift)
}
