//! Division by a number that the host knows, as a multiplication.

use library_common::Type;

use crate::{Launch, Parameter, Val};

/// It is positive. It and the numbers that it divides are below 2^31.
#[derive(Clone, Copy)]
pub struct Divisor(pub i64);

#[derive(Clone, Copy)]
pub struct DivisorView {
    pub value: Val,
    /// The multiplier and the shift.
    reciprocal: Option<[Val; 2]>,
}

impl Parameter for Divisor {
    type OnDevice = DivisorView;

    /// The multiplier errs by less than 2^shift parts in 2^(31 + shift), which no dividend can show.
    fn pass(&self, launch: &mut Launch) {
        let value = self.0.max(1) as u64;
        let shift = value.next_power_of_two().ilog2();
        let multiplier = (1_u64 << (31 + shift)).div_ceil(value);
        [self.0 as i32, multiplier as i32, shift as i32].pass(launch);
    }

    fn receive(&self) -> DivisorView {
        let [value, multiplier, shift] = [0_i32; 3].receive();
        DivisorView { value, reciprocal: Some([multiplier, shift]) }
    }
}

/// A divisor that only the kernel knows.
impl From<Val> for DivisorView {
    fn from(value: Val) -> Self {
        Self { value, reciprocal: None }
    }
}

impl DivisorView {
    /// The quotient and the remainder of a number that is not negative.
    pub fn divide(self, dividend: Val) -> (Val, Val) {
        let unsigned = |opcode, a, b| {
            Val::of(Type::I32, format_args!("{opcode}.u32"), format_args!("{a}, {b}"))
        };
        let quotient = match self.reciprocal {
            Some([by, shift]) => unsigned("shr", unsigned("mul.hi", dividend * 2, by), shift & 31),
            None => dividend / self.value,
        };
        (quotient, dividend - quotient * self.value)
    }
}
