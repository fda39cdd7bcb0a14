//! Dropout, and its random numbers. They are not those of NVIDIA's generator.

use kernel_builder::{Grid, Val, Vector, for_each, kernel, upload};
use library_common::{Result, Stream, Type, ensure};

use crate::problem::{Data, Dropout};

/// SplitMix64's number at a position in the sequence of a seed.
fn split_mix(seed: Val, position: Val) -> Val {
    let constant = |bits: u64| Val::from_bits(Type::I64, bits as i64);
    let stir = |x: Val, shift: u32| x ^ x.shift_right(shift);
    let x = seed + (position.to(Type::I64) + 1) * constant(0x9e37_79b9_7f4a_7c15);
    let x = stir(x, 30) * constant(0xbf58_476d_1ce4_e5b9);
    stir(stir(x, 27) * constant(0x94d0_49bb_1331_11eb), 31)
}

/// A number in `[0, 1)`. Each seed and offset has a sequence of its own.
pub(super) fn random(seed: Val, offset: Val, index: Val) -> Val {
    let key = split_mix(split_mix(seed.to(Type::I64), Val::int(0)), offset);
    split_mix(key, index).shift_right(40).to(Type::I32).to(Type::F32) * 2_f64.powi(-24)
}

pub fn seed(stream: Stream, &Dropout { seed, state, .. }: &Dropout) -> Result {
    upload(stream, state, &[seed as i32, (seed >> 32) as i32, 0, 0])
}

/// Makes a mask, with a byte for each element at this address, and applies it.
pub fn forward(stream: Stream, dropout: &Dropout, mask: u64, tensors: [&Data; 2]) -> Result {
    let state = (dropout.probability > 0.0).then(|| Vector::dense(Type::I64, dropout.state));
    ensure(state.is_none_or(|state| state.address != 0))?;
    apply(stream, dropout, state, mask, tensors)?;
    // The count is on the device, so that each launch of a graph gets a new mask.
    let Some(state) = state else { return Ok(()) };
    kernel!("next_mask", stream, Grid::over(1), |state| {
        for_each(Val::int(1), |_| state.set(1, state.get(1) + 1));
    })
}

/// Applies a mask again.
pub fn backward(stream: Stream, dropout: &Dropout, mask: u64, tensors: [&Data; 2]) -> Result {
    apply(stream, dropout, None, mask, tensors)
}

fn apply(
    stream: Stream,
    dropout: &Dropout,
    state: Option<Vector>,
    mask: u64,
    [x, y]: [&Data; 2],
) -> Result {
    let (probability, elements) = (f64::from(dropout.probability), x.tensor.elements());
    let mask = (probability > 0.0).then(|| Vector::dense(Type::U8, mask));
    let (scale, count, x, y) = (1.0 / (1.0 - probability), x.size(elements), x.flat(), y.flat());
    kernel!(
        "dropout",
        stream,
        Grid::over(elements),
        |count, probability, scale, state, mask, x, y| {
            for_each(count, |index| {
                if let Some((state, mask)) = state.zip(mask) {
                    let draw = random(state.get(0), state.get(1), index);
                    mask.set(index, draw.ge(probability.to(draw.ty)));
                }
                let x = x.group(index).get(0);
                let masked = mask.map(|mask| mask.get(index).ne(0).select(x * scale.to(x.ty), 0));
                y.group(index).set(0, masked.unwrap_or(x));
            });
        }
    )
}
