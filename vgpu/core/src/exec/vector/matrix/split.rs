//! gfx12's WMMA, which holds each factor once.
//!
//! Lanes `l` and `l + 16` share row `l` of A and column `l` of B. Element `e` of C and D is, in lane
//! `l`, row `8 (l / 16) + e` and column `l % 16`; elements of 16 bits go two to a register.

use super::{Registers, SIZE, Signs, element, is_signed, widen};
use crate::block::Builder;
use crate::float::{BF16, F16, Real};
use crate::wave::{LANES, Lanes, lanes};
use vgpu_isa::{Type, Vector};

/// Of C and D, in each lane.
const ELEMENTS: usize = 8;
/// The two halves of the wave take turns to hold this many terms of a 16-bit factor.
const RUN: usize = 4;

/// Adds the products for one element to `sums`. `a` and `b` have a register for each term that a lane
/// holds.
#[inline(always)]
fn accumulate<T: Copy>(
    sums: &mut Lanes<T>,
    [a, b]: [&[Lanes<T>]; 2],
    element: usize,
    add: impl Fn(T, T, T) -> T,
) {
    for (a, b) in a.chunks(RUN).zip(b.chunks(RUN)) {
        for half in [0, SIZE] {
            for (a, b) in a.iter().zip(b) {
                let (upper_row, lower_row) = (a[half + element], a[half + ELEMENTS + element]);
                for column in 0..SIZE {
                    let b = b[half + column];
                    sums[column] = add(upper_row, b, sums[column]);
                    sums[SIZE + column] = add(lower_row, b, sums[SIZE + column]);
                }
            }
        }
    }
}

pub fn integer(builder: &mut Builder, registers: Registers, instruction: &Vector, bits: u32) {
    let (signed, clamp) = ([0, 1].map(|index| is_signed(instruction, index)), instruction.clamp);
    let per_register = 32 / bits as usize;
    let terms = registers.count * per_register;
    builder.wide_step(
        #[inline(always)]
        move |wave, _, _| {
            let mut factors = [[[0; LANES]; SIZE]; 2];
            for ((factor, first), signed) in
                factors.iter_mut().zip([registers.a, registers.b]).zip(signed)
            {
                for (term, values) in factor[..terms].iter_mut().enumerate() {
                    let (register, index) =
                        (&wave.vgprs[first + term / per_register], (term % per_register) as u32);
                    *values = lanes(|lane| element(register[lane], bits, index, signed));
                }
            }
            let mut results = [[0; LANES]; ELEMENTS];
            for (index, result) in results.iter_mut().enumerate() {
                let (mut sums, c) = ([0; LANES], registers.accumulator(wave, index));
                let factors = [&factors[0][..terms], &factors[1][..terms]];
                accumulate(&mut sums, factors, index, |a: i32, b, sum| a * b + sum);
                let add = |sum: i32, c: i32| {
                    if clamp { sum.saturating_add(c) } else { sum.wrapping_add(c) }
                };
                *result = lanes(|lane| add(sums[lane], c[lane] as i32) as u32);
            }
            wave.vgprs[registers.d..][..ELEMENTS].copy_from_slice(&results);
            Ok(())
        },
    );
}

/// Sums are formed in f32, term by term. The manual gives neither the order nor the precision.
pub fn float(
    builder: &mut Builder,
    registers: Registers,
    signs: Signs,
    accumulator: Type,
    brain: bool,
) {
    builder.wide_step(
        #[inline(always)]
        move |wave, _, _| {
            let mut factors = [[[0.0; LANES]; SIZE / 2]; 2];
            for ((factor, first), signs) in
                factors.iter_mut().zip([registers.a, registers.b]).zip(signs.factors)
            {
                for (term, values) in factor.iter_mut().enumerate() {
                    widen(
                        values,
                        &wave.vgprs[first + term / 2],
                        signs,
                        16 * (term as u32 % 2),
                        brain,
                    );
                }
            }
            let mut results = [[0.0; LANES]; ELEMENTS];
            for (index, sums) in results.iter_mut().enumerate() {
                if accumulator == Type::F32 {
                    *sums = registers.accumulator(wave, index).map(f32::from_bits);
                } else {
                    // A constant is the same in both halves.
                    let shift = if registers.c.register.is_some() { index as u32 % 2 } else { 0 };
                    widen(sums, &registers.accumulator(wave, index / 2), 0, 16 * shift, brain);
                }
                *sums = lanes(|lane| signs.addend(sums[lane]));
                accumulate(sums, [&factors[0], &factors[1]], index, f32::mul_add);
            }
            let d = &mut wave.vgprs[registers.d..];
            if accumulator == Type::F32 {
                d.iter_mut().zip(results).for_each(|(d, sums)| *d = sums.map(f32::to_bits));
                return Ok(());
            }
            let narrowed = |sum: f32| match brain {
                true => u32::from(BF16::nearest(sum.into()).0),
                false => u32::from(F16::from_single(sum).0),
            };
            for (d, [low, high]) in d.iter_mut().zip(results.as_chunks().0) {
                *d = lanes(|lane| narrowed(low[lane]) | narrowed(high[lane]) << 16);
            }
            Ok(())
        },
    );
}
