//! Comparisons and class tests.

use super::operands::Alu;
use crate::float::{F16, Real};
use crate::lane::Lane;
use vgpu_isa::{Compare, Test, Type};

pub fn translate(alu: &mut Alu, compare: Compare) {
    match (compare.test, compare.ty, compare.signed) {
        (Test::Class, Type::F16, _) => {
            alu.slow(|value: F16, classes: u16| in_class(value, classes.into()))
        }
        (Test::Class, Type::F32, _) => alu.fast(in_class::<f32>),
        (Test::Class, _, _) => alu.fast(in_class::<f64>),
        (Test::Relation(outcomes), Type::F16, _) => relation(alu, outcomes, F16::single),
        (Test::Relation(outcomes), Type::F32, _) => relation(alu, outcomes, |value: f32| value),
        (Test::Relation(outcomes), Type::F64, _) => relation(alu, outcomes, |value: f64| value),
        // Flipping the sign bit gives signed numbers the order of unsigned ones.
        (Test::Relation(outcomes), Type::B16, signed) => {
            relation(alu, outcomes, move |value: u16| value ^ u16::from(signed) << 15)
        }
        (Test::Relation(outcomes), Type::B32, signed) => {
            relation(alu, outcomes, move |value: u32| value ^ u32::from(signed) << 31)
        }
        (Test::Relation(outcomes), _, signed) => {
            relation(alu, outcomes, move |value: u64| value ^ u64::from(signed) << 63)
        }
    }
}

fn relation<T: Lane, Key: PartialOrd>(
    alu: &mut Alu,
    outcomes: u8,
    key: impl Fn(T) -> Key + Send + Sync + 'static,
) {
    // A test that holds for unordered values is the negation of one that does not.
    let negated = outcomes & 8 != 0;
    let [less, equal, greater] = [1, 2, 4].map(|bit| (outcomes & bit != 0) != negated);
    alu.fast(
        #[inline(always)]
        move |a: T, b: T| {
            let (a, b) = (key(a), key(b));
            ((), (less & (a < b) | equal & (a == b) | greater & (a > b)) != negated)
        },
    );
}

/// The bits of `classes`: signalling NaN, quiet NaN, then from -infinity through the normals,
/// denormals and zeros to +infinity.
#[inline(always)]
fn in_class<T: Real>(value: T, classes: u32) -> ((), bool) {
    let magnitude = value.magnitude();
    let rank = u32::from(magnitude > 0)
        + u32::from(value.exponent() > 0)
        + u32::from(magnitude == T::INFINITY);
    let ordered = if value.negative() { 5 - rank } else { 6 + rank };
    ((), classes >> (if value.nan() { u32::from(!value.signalling()) } else { ordered }) & 1 != 0)
}
