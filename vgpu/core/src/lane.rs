//! The values that one lane computes with, and how they sit in registers.

use crate::float::{BF16, F16, Flushed, Real};

/// A value in a lane of a register, or in a scalar register.
pub trait Lane: Copy + Send + Sync + 'static {
    /// 0 for no operand, 1 for a bit of a mask, else 16, 32 or 64.
    const BITS: u32;
    /// Takes the low `BITS` bits.
    fn from_raw(bits: u64) -> Self;
    /// Zero above `BITS`.
    fn raw(self) -> u64;
}

macro_rules! lane {
    ($($ty:ty: $bits:literal, $from:expr, $raw:expr;)*) => {$(
        impl Lane for $ty {
            const BITS: u32 = $bits;

            #[inline(always)]
            fn from_raw(bits: u64) -> Self {
                $from(bits)
            }

            #[inline(always)]
            fn raw(self) -> u64 {
                $raw(self)
            }
        }
    )*};
}

lane! {
    (): 0, |_| (), |()| 0;
    bool: 1, |bits| bits != 0, u64::from;
    u16: 16, |bits| bits as u16, u64::from;
    i16: 16, |bits| bits as i16, |value| u64::from(value as u16);
    u32: 32, |bits| bits as u32, u64::from;
    i32: 32, |bits| bits as i32, |value| u64::from(value as u32);
    u64: 64, |bits| bits, |value| value;
    i64: 64, |bits| bits as i64, |value| value as u64;
    F16: 16, |bits| Self(bits as u16), |value: Self| u64::from(value.0);
    BF16: 16, |bits| Self(bits as u16), |value: Self| u64::from(value.0);
    f32: 32, |bits| f32::from_bits(bits as u32), |value: f32| u64::from(value.to_bits());
    Flushed: 32, |bits| Self(f32::from_raw(bits).flushed()), |value: Self| value.0.flushed().raw();
    f64: 64, f64::from_bits, f64::to_bits;
}

/// A result with a flag beside it: a carry or comparison in a vector operation, SCC in a scalar
/// one.
pub trait Output {
    type Value: Lane;
    const HAS_FLAG: bool;
    fn split(self) -> (Self::Value, bool);
}

impl<T: Lane> Output for T {
    type Value = T;
    const HAS_FLAG: bool = false;

    #[inline(always)]
    fn split(self) -> (T, bool) {
        (self, false)
    }
}

impl<T: Lane> Output for (T, bool) {
    type Value = T;
    const HAS_FLAG: bool = true;

    #[inline(always)]
    fn split(self) -> (T, bool) {
        self
    }
}

/// A function of up to three operands. The argument types say how each operand is read; `()` fills
/// the gaps.
pub trait Formula<A, B, C, const ARITY: usize>: Send + Sync + 'static {
    type Output: Output;
    fn apply(&self, a: A, b: B, c: C) -> Self::Output;
}

impl<A, R: Output, F: Fn(A) -> R + Send + Sync + 'static> Formula<A, (), (), 1> for F {
    type Output = R;

    #[inline(always)]
    fn apply(&self, a: A, (): (), (): ()) -> R {
        self(a)
    }
}

impl<A, B, R: Output, F: Fn(A, B) -> R + Send + Sync + 'static> Formula<A, B, (), 2> for F {
    type Output = R;

    #[inline(always)]
    fn apply(&self, a: A, b: B, (): ()) -> R {
        self(a, b)
    }
}

impl<A, B, C, R: Output, F: Fn(A, B, C) -> R + Send + Sync + 'static> Formula<A, B, C, 3> for F {
    type Output = R;

    #[inline(always)]
    fn apply(&self, a: A, b: B, c: C) -> R {
        self(a, b, c)
    }
}
