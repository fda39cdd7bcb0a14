//! Elementary functions. The hardware has exponentials only in single precision.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LOG2_E};

use library_common::Type;

use crate::Val;

impl Val {
    pub fn exp(self) -> Self {
        if self.ty == Type::F32 {
            return (self * LOG2_E).unary("ex2.approx");
        }
        // What LN_2 lacks of the logarithm.
        const REST: f64 = 2.319_046_813_846_299_6e-17;
        let (x, constant) = (self.max(-750).min(750), |value| Self::constant(self.ty, value));
        let power = (x * LOG2_E).to(Type::I64);
        let reduced =
            [LN_2, REST].into_iter().fold(x, |x, part| power.to(self.ty).fma(constant(-part), x));
        let series = (1..=13)
            .rev()
            .fold(constant(1.0), |sum, n| (reduced * (1.0 / f64::from(n))).fma(sum, constant(1.0)));
        // In two halves, each of which has an exponent in range.
        let two_to = |power: Self| Self::from_bits(self.ty, (power + 1023) * (1_usize << 52));
        let half = (power + 2048) / 2 - 1024;
        self.ne(self).select(self, series * two_to(half) * two_to(power - half))
    }

    pub fn ln(self) -> Self {
        let estimate = |x: Self| x.to(Type::F32).unary("lg2.approx").to(self.ty) * LN_2;
        if self.ty == Type::F32 {
            return estimate(self);
        }
        // A power of two brings the number into single precision's range. It leaves 0 and infinity alone.
        let exponent = Self::from_bits(Type::I64, self.abs()).shift_right(52);
        let power = exponent.max(2).min(2044) - 1023;
        let x = self * Self::from_bits(self.ty, (-power + 1023) * (1_usize << 52));
        let refined = (0..2).fold(estimate(x), |y, _| y + (x * (-y).exp() - 1));
        (x.gt(0) & x.lt(f64::INFINITY)).select(refined + power.to(self.ty) * LN_2, estimate(x))
    }

    pub fn floor(self) -> Self {
        self.unary(&format!("cvt.rmi.{}", crate::text::suffix(self.ty)))
    }

    /// To single precision, by formula 7.1.26 of Abramowitz and Stegun. That cancels near 0, where a
    /// short series serves.
    pub fn erf(self) -> Self {
        let polynomial = |x: Self, terms: [f64; 5]| {
            terms.into_iter().rev().fold(Self::zero(self.ty), |sum, term| sum * x + term)
        };
        let (square, t) =
            (self * self, Self::constant(self.ty, 1.0) / (self.abs() * 0.327_591_1 + 1));
        let tail = [0.254_829_592, -0.284_496_736, 1.421_413_741, -1.453_152_027, 1.061_405_429];
        let far = -t * polynomial(t, tail) * (-square).exp() + 1;
        let series = polynomial(square, [1.0, -1.0 / 3.0, 0.1, -1.0 / 42.0, 1.0 / 216.0]);
        square.lt(0.125).select(self * series * FRAC_2_SQRT_PI, self.lt(0).select(-far, far))
    }

    pub fn sigmoid(self) -> Self {
        Self::constant(self.ty, 1.0) / ((-self).exp() + 1)
    }

    pub fn tanh(self) -> Self {
        // The exact form cancels near 0, where a short series serves.
        let (square, one) = (self * self, Self::constant(self.ty, 1.0));
        let series = self * (one + square * (square * (2.0 / 15.0) - 1.0 / 3.0));
        let is_small = self.abs().lt(if self.ty == Type::F32 { 0.1 } else { 0.005 });
        is_small.select(series, one - (one + one) / ((self + self).exp() + 1))
    }
}
