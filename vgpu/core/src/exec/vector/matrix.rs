//! WMMA: D = A × B + C on 16×16 matrices.
//!
//! On gfx11, lane `l` holds all of row `l % 16` of A and of column `l % 16` of B. Register `r` of C and D
//! holds, in lane `l`, row `2r + l / 16` and column `l % 16`.

mod split;

use super::integer::element;
use super::is_signed;
use super::operands::Source;
use crate::block::Builder;
use crate::exec::Translated;
use crate::fault::{Outcome, stop};
use crate::float::{BF16, F16, Real};
use crate::strict::Violation;
use crate::wave::{LANES, Lanes, Wave, lanes};
use vgpu_isa::{Encoding, Operand, Place, Type, Vector, VectorOp};

const SIZE: usize = 16;
const RESULT_REGISTERS: usize = 8;

/// For each of the 16 terms of a sum, what each lane holds.
type Factor<T> = [Lanes<T>; SIZE];

#[derive(Clone, Copy)]
struct Registers {
    a: usize,
    b: usize,
    /// Of each factor.
    count: usize,
    c: Source,
    d: usize,
}

pub fn translate(builder: &mut Builder, op: VectorOp, instruction: &Vector) -> Translated {
    use VectorOp::*;
    let vgpr = |operand: Option<&Operand>| match operand {
        Some(&Operand { place: Place::Vgpr(number), .. }) => Ok(usize::from(number)),
        _ => Err(vgpu_isa::Error::Operand),
    };
    let accumulator = match op {
        v_wmma_f16_16x16x16_f16 | v_wmma_split_f16_f16 => Type::F16,
        v_wmma_bf16_16x16x16_bf16 | v_wmma_split_bf16_bf16 => Type::BF16,
        _ => Type::F32,
    };
    let sources = &instruction.sources;
    let registers = Registers {
        a: vgpr(sources.first())?,
        b: vgpr(sources.get(1))?,
        count: sources[0].ty.registers().into(),
        c: Source::new(&Operand { ty: accumulator, high: false, ..sources[2] }),
        d: vgpr(instruction.result.as_ref())?,
    };
    if builder.settings.strict {
        let has_copies = !super::is_gfx12(builder);
        builder.step(move |wave, _| check(wave, &registers, has_copies));
    }
    let (signs, brain) = (Signs::new(instruction), instruction.name.ends_with("bf16"));
    match op {
        v_wmma_i32_16x16x16_iu8 | v_wmma_i32_16x16x16_iu4 => {
            integer(builder, registers, instruction)
        }
        v_wmma_split_i32_iu8 => split::integer(builder, registers, instruction, 8),
        v_wmma_split_i32_iu4 | v_wmma_i32_16x16x32_iu4 => {
            split::integer(builder, registers, instruction, 4)
        }
        v_wmma_split_f32_f16
        | v_wmma_split_f32_bf16
        | v_wmma_split_f16_f16
        | v_wmma_split_bf16_bf16 => split::float(builder, registers, signs, accumulator, brain),
        _ => float(builder, registers, signs, sources[2].high, accumulator, brain),
    }
    Ok(())
}

/// The modifiers of a floating-point WMMA.
#[derive(Clone, Copy)]
struct Signs {
    /// The bits to flip in each register of A and of B.
    factors: [u32; 2],
    addend_keep: u32,
    addend_toggle: u32,
}

impl Signs {
    fn new(Vector { sources, encoding, .. }: &Vector) -> Self {
        let high =
            if let Encoding::Packed { negate_high, .. } = encoding { *negate_high } else { 0 };
        Self {
            factors: [0, 1].map(|index| {
                u32::from(sources[index].neg) << 15 | u32::from(high >> index & 1) << 31
            }),
            addend_keep: u32::MAX >> (high >> 2),
            addend_toggle: u32::from(sources[2].neg) << 31,
        }
    }

    #[inline(always)]
    fn addend(self, value: f32) -> f32 {
        f32::from_bits(value.to_bits() & self.addend_keep ^ self.addend_toggle)
    }
}

fn check(wave: &Wave, registers: &Registers, has_copies: bool) -> Outcome {
    if wave.exec() != u32::MAX {
        return stop(Violation::MatrixLanes);
    }
    let mut factors = [registers.a, registers.b]
        .into_iter()
        .flat_map(|first| &wave.vgprs[first..][..registers.count]);
    if has_copies && factors.any(|register| register[..SIZE] != register[SIZE..]) {
        stop(Violation::MatrixHalves)
    } else {
        Ok(())
    }
}

impl Registers {
    #[inline(always)]
    fn accumulator(&self, wave: &Wave, index: usize) -> Lanes {
        self.c.register.map_or([self.c.uniform.get(wave) as u32; LANES], |first| {
            wave.vgprs[usize::from(first) + index]
        })
    }
}

/// Adds the products for one result register to `sums`.
#[inline(always)]
fn accumulate<T: Copy + Default>(
    sums: &mut Lanes<T>,
    a: &Factor<T>,
    b: &Factor<T>,
    index: usize,
    add: impl Fn(T, T, T) -> T,
) {
    for (a, b) in a.iter().zip(b) {
        // Each half of the wave uses its own copy of A.
        let (even, odd) = (a[2 * index], a[SIZE + 2 * index + 1]);
        for lane in 0..SIZE {
            sums[lane] = add(even, b[lane], sums[lane]);
        }
        for lane in SIZE..LANES {
            sums[lane] = add(odd, b[lane], sums[lane]);
        }
    }
}

fn integer(builder: &mut Builder, registers: Registers, instruction: &Vector) {
    let (signed, clamp) = ([0, 1].map(|index| is_signed(instruction, index)), instruction.clamp);
    let (bits, per_register) = (2 * registers.count as u32, SIZE / registers.count);
    builder.wide_step(
        #[inline(always)]
        move |wave, _, _| {
            let mut factors = [[[0; LANES]; SIZE]; 2];
            for ((factor, first), signed) in
                factors.iter_mut().zip([registers.a, registers.b]).zip(signed)
            {
                for (term, values) in factor.iter_mut().enumerate() {
                    let register = &wave.vgprs[first + term / per_register];
                    *values = lanes(|lane| {
                        element(register[lane], bits, (term % per_register) as u32, signed)
                    });
                }
            }
            let mut results = [[0; LANES]; RESULT_REGISTERS];
            for (index, result) in results.iter_mut().enumerate() {
                let (mut sums, c) = ([0; LANES], registers.accumulator(wave, index));
                accumulate(&mut sums, &factors[0], &factors[1], index, |a: i32, b, sum| {
                    a * b + sum
                });
                let add = |sum: i32, c: i32| {
                    if clamp { sum.saturating_add(c) } else { sum.wrapping_add(c) }
                };
                *result = lanes(|lane| add(sums[lane], c[lane] as i32) as u32);
            }
            wave.vgprs[registers.d..][..RESULT_REGISTERS].copy_from_slice(&results);
            Ok(())
        },
    );
}

/// Sums are formed in f32, term by term. The manual gives neither the order nor the precision.
fn float(
    builder: &mut Builder,
    registers: Registers,
    signs: Signs,
    high: bool,
    accumulator: Type,
    brain: bool,
) {
    // A 16-bit C and D take one half of each register. A constant is the same in both.
    let d_shift = 16 * u32::from(high);
    let c_shift = if registers.c.register.is_some() { d_shift } else { 0 };
    builder.wide_step(
        #[inline(always)]
        move |wave, _, _| {
            let mut factors = [[[0.0; LANES]; SIZE]; 2];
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
            let mut results = [[0.0; LANES]; RESULT_REGISTERS];
            for (index, sums) in results.iter_mut().enumerate() {
                let c = registers.accumulator(wave, index);
                match accumulator {
                    Type::F32 => *sums = lanes(|lane| f32::from_bits(c[lane])),
                    _ => widen(sums, &c, 0, c_shift, brain),
                }
                *sums = lanes(|lane| signs.addend(sums[lane]));
                accumulate(sums, &factors[0], &factors[1], index, f32::mul_add);
            }
            for (d, sums) in wave.vgprs[registers.d..].iter_mut().zip(&results) {
                let insert =
                    |old: u32, half: u16| old & !(0xffff << d_shift) | u32::from(half) << d_shift;
                *d = match accumulator {
                    Type::F16 => lanes(
                        #[inline(always)]
                        |lane| insert(d[lane], F16::from_single(sums[lane]).0),
                    ),
                    Type::BF16 => lanes(
                        #[inline(always)]
                        |lane| insert(d[lane], BF16::nearest(sums[lane].into()).0),
                    ),
                    _ => lanes(|lane| sums[lane].to_bits()),
                };
            }
            Ok(())
        },
    );
}

#[inline(always)]
fn widen(values: &mut Lanes<f32>, register: &Lanes, signs: u32, shift: u32, brain: bool) {
    let half = |lane: usize| ((register[lane] ^ signs) >> shift) as u16;
    *values = if brain {
        lanes(|lane| BF16(half(lane)).single())
    } else {
        lanes(
            #[inline(always)]
            |lane| F16(half(lane)).single(),
        )
    };
}
