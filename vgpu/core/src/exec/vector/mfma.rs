//! MFMA: D = A × B + C in one or more blocks, whatever EXEC is.
//!
//! Each lane holds a few consecutive terms of one row of A, and of one column of B. The lanes count
//! through the rows, then the blocks, then the runs of terms. Of C and D a lane holds one column, in
//! runs of four rows.

use crate::block::Builder;
use crate::exec::Translated;
use crate::fault::Cause;
use crate::float::{BF16, F16, Real};
use crate::lane::Lane;
use crate::wave::{LANES, Wave, slot};
use vgpu_isa::{Element, Encoding, Generation, Mfma, Operand, Type, Vector};

const WIDTH: usize = 2 * LANES;
/// The most elements that a lane holds of a factor, and of a sum.
const FACTOR_ITEMS: usize = 8;
const SUM_ITEMS: usize = 32;

type Wide<T> = [T; WIDTH];

/// The type in which products are summed.
trait Sum: Lane + Default {
    fn add_product(self, a: Self, b: Self) -> Self;
}

impl Sum for i32 {
    #[inline(always)]
    fn add_product(self, a: Self, b: Self) -> Self {
        self.wrapping_add(a * b)
    }
}

/// Sums are formed term by term. The manual gives neither the order nor the precision.
impl Sum for f32 {
    #[inline(always)]
    fn add_product(self, a: Self, b: Self) -> Self {
        a.mul_add(b, self)
    }
}

impl Sum for f64 {
    #[inline(always)]
    fn add_product(self, a: Self, b: Self) -> Self {
        a.mul_add(b, self)
    }
}

/// Where a factor comes from.
struct Factor {
    register: usize,
    /// The lane whose elements stand in for each lane's own, if a broadcast is asked for.
    from: Option<Wide<u8>>,
}

struct Plan {
    mfma: Mfma,
    factors: [Factor; 2],
    /// A register, or else `constant` is every element of C.
    c: Option<usize>,
    constant: u64,
    d: usize,
    /// What to flip in the elements of A, B and C.
    signs: [u64; 3],
    /// For each item of D and each run of `size` lanes: the first lane that holds its row of A, and
    /// the first that holds its block of B.
    origins: Vec<(usize, usize)>,
}

pub fn translate(builder: &mut Builder, mfma: Mfma, instruction: &Vector) -> Translated {
    let generation = builder.settings.chip.generation;
    let plan = Plan::new(mfma, instruction, generation)?;
    let (kept, mode) = (generation != Generation::Gfx90a, builder.mode);
    match mfma.element {
        Element::I8 => emit(builder, plan, |bits| i32::from(bits as i8), |sum| sum),
        Element::F64 => emit(builder, plan, f64::from_raw, |sum| sum),
        Element::F32 => {
            let kept = !mode.flushes_inputs(Type::F32);
            emit(builder, plan, move |bits| keeping(f32::from_raw(bits), kept), |sum| sum)
        }
        // gfx90a has no denormals in these two.
        Element::F16 => emit(
            builder,
            plan,
            #[inline(always)]
            move |bits| keeping(F16::from_raw(bits), kept).single(),
            move |sum| keeping(sum, kept),
        ),
        Element::BF16 => emit(
            builder,
            plan,
            move |bits| keeping(BF16::from_raw(bits), kept).single(),
            move |sum| keeping(sum, kept),
        ),
    }
    Ok(())
}

#[inline(always)]
fn keeping<T: Real>(value: T, denormals: bool) -> T {
    if denormals { value } else { value.flushed() }
}

/// `widen` takes a factor's element from the low bits, and `finish` applies to C and D.
fn emit<T: Sum>(
    builder: &mut Builder,
    plan: Plan,
    widen: impl Fn(u64) -> T + Send + Sync + 'static,
    finish: impl Fn(T) -> T + Send + Sync + 'static,
) {
    builder.across_halves(|builder| {
        builder.wide_step(
            #[inline(always)]
            move |wave, _, simd| {
                let [factor_items, sum_items] = plan.mfma.items();
                let mut factors = [[[T::default(); WIDTH]; FACTOR_ITEMS]; 2];
                for (index, items) in factors.iter_mut().enumerate() {
                    plan.read_factor(wave, index, &mut items[..factor_items], &widen);
                }
                // D may overlap C, so nothing is written until all has been read.
                let (mut results, words) = ([[0; WIDTH]; SUM_ITEMS], T::BITS as usize / 32);
                for (item, registers) in results.chunks_mut(words).take(sum_items).enumerate() {
                    let c = match plan.c {
                        Some(first) => read(wave, first + item * words, words),
                        None => [plan.constant; WIDTH],
                    };
                    let mut sums = [T::default(); WIDTH];
                    for (sum, bits) in sums.iter_mut().zip(c) {
                        *sum = finish(T::from_raw(bits ^ plan.signs[2]));
                    }
                    match plan.mfma.size {
                        4 => plan.accumulate::<T, 4>(&mut sums, item, &factors),
                        16 => plan.accumulate::<T, 16>(&mut sums, item, &factors),
                        _ => plan.accumulate::<T, 32>(&mut sums, item, &factors),
                    }
                    for (word, register) in registers.iter_mut().enumerate() {
                        for (bits, &sum) in register.iter_mut().zip(&sums) {
                            *bits = (finish(sum).raw() >> (32 * word)) as u32;
                        }
                    }
                }
                for (register, values) in (plan.d..).zip(&results[..sum_items * words]) {
                    wave.set_wide_register(simd, register, values, u64::MAX);
                }
                Ok(())
            },
        )
    });
}

/// One register, or a pair.
#[inline(always)]
fn read(wave: &Wave, first: usize, words: usize) -> Wide<u64> {
    let mut values = [0; WIDTH];
    for word in 0..words {
        for (value, bits) in values.iter_mut().zip(wave.wide_register(first + word)) {
            *value |= u64::from(bits) << (32 * word);
        }
    }
    values
}

impl Plan {
    fn new(mfma: Mfma, instruction: &Vector, generation: Generation) -> Result<Self, Cause> {
        let Encoding::Matrix { cbsz, abid, blgp } = instruction.encoding else {
            return Err(vgpu_isa::Error::Operand.into());
        };
        let register = |operand: &Operand| operand.registers().map(slot);
        let [a, b, c] = [0, 1, 2].map(|index| register(&instruction.sources[index]));
        let d = instruction.result.as_ref().and_then(register);
        let (Some(a), Some(b), Some(d)) = (a, b, d) else {
            return Err(vgpu_isa::Error::Operand.into());
        };

        // For f64 there are no broadcasts, and on gfx942 one field negates instead.
        let is_double = mfma.element == Element::F64;
        let negates = is_double && generation == Generation::Gfx942;
        if !is_double && (1 << cbsz > u32::from(mfma.blocks) || cbsz > 0 && abid >> cbsz != 0) {
            return Err(Cause::Unsupported("a broadcast from a block that the MFMA lacks"));
        } else if is_double && !negates && blgp != 0 {
            return Err(Cause::Unsupported("blgp on this instruction"));
        }
        // Each group of blocks has one of its own as A. CDNA3's manual says otherwise where a group is
        // not all the blocks, against CDNA2's and AMD's matrix instruction calculator.
        let group = mfma.size << cbsz.min(4);
        let a_from = |lane: u8| lane / group * group + abid * mfma.size + lane % mfma.size;
        let b_from = |lane: u8| match blgp {
            1 | 2 => lane % 32 + 32 * (blgp - 1),
            3 => (lane + 16) % 64,
            _ => lane % 16 + 16 * (blgp % 4),
        };
        let table = |asked: bool, from: &dyn Fn(u8) -> u8| {
            (asked && !is_double).then(|| std::array::from_fn(|lane| from(lane as u8)))
        };
        let addend =
            Operand { ty: if is_double { Type::F64 } else { Type::F32 }, ..instruction.sources[2] };
        Ok(Self {
            mfma,
            factors: [
                Factor { register: a, from: table(cbsz != 0, &a_from) },
                Factor { register: b, from: table(blgp != 0, &b_from) },
            ],
            c,
            constant: addend.constant().unwrap_or(0),
            d,
            signs: [0, 1, 2].map(|bit| if negates && blgp >> bit & 1 != 0 { f64::SIGN } else { 0 }),
            origins: origins(mfma),
        })
    }

    #[inline(always)]
    fn read_factor<T>(
        &self,
        wave: &Wave,
        index: usize,
        items: &mut [Wide<T>],
        widen: impl Fn(u64) -> T,
    ) {
        let (factor, bits) = (&self.factors[index], self.mfma.element.bits());
        for (item, values) in items.iter_mut().enumerate() {
            let mut raw = read(wave, factor.register + item * bits / 32, bits.div_ceil(32));
            if let Some(from) = &factor.from {
                raw = from.map(|lane| raw[usize::from(lane)]);
            }
            for (value, raw) in values.iter_mut().zip(raw) {
                *value = widen(raw >> (item * bits % 32) ^ self.signs[index]);
            }
        }
    }

    /// Adds the products for one item of D to `sums`.
    #[inline(always)]
    fn accumulate<T: Sum, const SIZE: usize>(
        &self,
        sums: &mut Wide<T>,
        item: usize,
        [a, b]: &[[Wide<T>; FACTOR_ITEMS]; 2],
    ) {
        let (items, rows) = (self.mfma.items()[0], SIZE * usize::from(self.mfma.blocks));
        let origins = &self.origins[item * WIDTH / SIZE..];
        for (sums, &(row, block)) in sums.as_chunks_mut::<SIZE>().0.iter_mut().zip(origins) {
            let mut running = *sums;
            for run in (0..WIDTH).step_by(rows) {
                for (a, b) in a.iter().zip(b).take(items) {
                    let (a, b) = (a[run + row], &b[run + block..][..SIZE]);
                    for column in 0..SIZE {
                        running[column] = running[column].add_product(a, b[column]);
                    }
                }
            }
            *sums = running;
        }
    }
}

/// Follows the manual's formulas for the item and the lane of each element of D. For 4×4 blocks of
/// f64 they differ from AMD's matrix instruction calculator, which we follow.
fn origins(mfma: Mfma) -> Vec<(usize, usize)> {
    let (size, runs) = (usize::from(mfma.size), WIDTH / usize::from(mfma.size));
    let mut origins = vec![(0, 0); mfma.items()[1] * runs];
    let height = if mfma.element == Element::F64 { 1 } else { 4 };
    let blocks_per_item = WIDTH.div_ceil(size * size / height);
    let rows_per_item = runs / blocks_per_item;
    let groups = size / (height * rows_per_item);
    for (block, row) in
        (0..mfma.blocks.into()).flat_map(|it: usize| (0..size).map(move |row| (it, row)))
    {
        let group = row / (height * rows_per_item) + groups * (block / blocks_per_item);
        let run = block % blocks_per_item + blocks_per_item * (row / height % rows_per_item);
        origins[(row % height + height * group) * runs + run] = (block * size + row, block * size);
    }
    origins
}
