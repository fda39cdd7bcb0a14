//! Our portable transform.
//!
//! The input is gathered into a dense complex array. Each factor of each axis is then one pass of
//! Stockham's algorithm between two such arrays, and the result is scattered. An inverse transform
//! is a forward one between two conjugations. An axis with a large prime factor becomes a convolution
//! of a convenient length, by Bluestein's algorithm.

use std::f64::consts::{FRAC_PI_2, TAU};

use kernel_builder::{Grid, Size, Val, Vector, coordinates, for_each, kernel, or_zero, repeat};
use library_common::{Result, Stream, Type};

use crate::problem::{Run, Transform};

/// The factors that have a butterfly of their own. A larger prime p costs p steps for each element.
const RADICES: [i64; 6] = [8, 4, 2, 3, 5, 7];

/// Above this, a prime's steps cost more than a convolution.
const LARGEST_PRIME: i64 = 31;

fn factors(mut n: i64) -> Vec<i64> {
    let mut found = Vec::new();
    while n > 1 {
        let mut candidates = RADICES.into_iter().chain((11..=n.isqrt()).step_by(2));
        n /= *found.push_mut(candidates.find(|factor| n % factor == 0).unwrap_or(n));
    }
    found
}

/// `exp(-2 pi i k / n)` for k below n. Integers bring the angle exactly to within an eighth of a turn.
fn root(ty: Type, k: Val, n: Val) -> Val {
    let (ty, quarters) = (ty.real(), k * 4);
    let quadrant = (quarters.to(Type::F32) / n.to(Type::F32)).to(Type::I32);
    let angle = (quarters - quadrant * n).to(ty) / n.to(ty) * FRAC_PI_2;
    let (square, one) = (angle * angle, Val::constant(ty, 1.0));
    let series = |first: i32| {
        let terms =
            (0..if ty == Type::F32 { 5 } else { 9 }).rev().map(|term| f64::from(2 * term + first));
        terms.fold(one, |sum, power| (square * (-1.0 / (power * (power + 1.0)))).fma(sum, one))
    };
    let value = Val::complex(series(1), -(series(2) * angle));
    let value = (quadrant & 1).ne(0).select(quarter_turn(value), value);
    (quadrant & 2).ne(0).select(-value, value)
}

/// Times -i.
fn quarter_turn(value: Val) -> Val {
    Val::complex(value.im(), -value.re())
}

/// Times a root that is known now.
fn turned(value: Val, k: usize, n: usize) -> Val {
    let (sine, cosine) = (-TAU * k as f64 / n as f64).sin_cos();
    match k % n {
        0 => value,
        k if 4 * k == n => quarter_turn(value),
        _ => {
            value
                * Val::complex(
                    Val::constant(value.ty.real(), cosine),
                    Val::constant(value.ty.real(), sine),
                )
        }
    }
}

/// A transform in registers.
fn butterfly(values: &[Val]) -> Vec<Val> {
    let n = values.len();
    if n % 2 == 1 {
        return (0..n)
            .map(|k| (1..n).fold(values[0], |sum, j| sum + turned(values[j], j * k, n)))
            .collect();
    }
    let [even, odd] = [0, 1]
        .map(|first| butterfly(&values[first..].iter().step_by(2).copied().collect::<Vec<_>>()));
    let odd: Vec<_> = odd.into_iter().enumerate().map(|(k, value)| turned(value, k, n)).collect();
    (0..n)
        .map(|k| if k < n / 2 { even[k] + odd[k] } else { even[k - n / 2] - odd[k - n / 2] })
        .collect()
}

/// The array is `[.., length, inner]`, and `done` is the product of the axis's earlier factors.
fn pass(
    stream: Stream,
    [from, to]: [Vector; 2],
    elements: i64,
    [length, inner, done, factor]: [i64; 4],
) -> Result {
    let has_butterfly = RADICES.contains(&factor);
    let (radix, threads) =
        if has_butterfly { (Some(factor as usize), elements / factor) } else { (None, elements) };
    let sizes =
        [threads, length / factor, inner, done, factor].map(|size| Size::among(size, elements));
    kernel!("fft_pass", stream, Grid::over(threads), |radix, sizes, from, to| {
        let [threads, butterflies, inner, done, factor] = sizes;
        for_each(threads, |index| {
            // Without a butterfly, each thread makes one of its outputs.
            let (index, output) =
                if radix.is_some() { (index, index) } else { (index / factor, index % factor) };
            let [outer, j, within] = coordinates(index, &[threads, butterflies, inner])[..] else {
                unreachable!()
            };
            let (k, span) = (j % done, done * factor);
            let place = |along: Val| (outer * butterflies * factor + along) * inner + within;
            let input = |t: Val| from.get(place(j + t * butterflies));
            let store = |t: Val, value| to.set(place((j - k) * factor + k + t * done), value);
            let Some(radix) = radix else {
                let (sum, exponent) =
                    (Val::zero(from.ty).variable(), Val::zero(span.ty).variable());
                repeat(factor, |t| {
                    sum.set(input(t).fma(root(from.ty, exponent, span), sum));
                    let next = exponent + k + output * done;
                    exponent.set(next.lt(span).select(next, next - span));
                });
                return store(output, sum);
            };
            let mut roots = vec![root(from.ty, k, span); 2];
            (2..radix).for_each(|t| roots.push(roots[t / 2] * roots[t - t / 2]));
            let twiddled =
                |t| if t == 0 { input(Val::int(0)) } else { input(Val::int(t)) * roots[t] };
            let values = butterfly(&(0..radix).map(twiddled).collect::<Vec<_>>());
            values.into_iter().enumerate().for_each(|(t, value)| store(Val::int(t), value));
        });
    })
}

/// Transforms one axis of an array `[.., length, inner]`. The result is in the first of the pair.
fn passes(
    stream: Stream,
    pair: &mut [Vector; 2],
    elements: i64,
    [length, inner]: [i64; 2],
) -> Result {
    let mut done = 1;
    for factor in factors(length) {
        pass(stream, *pair, elements, [length, inner, done, factor])?;
        pair.reverse();
        done *= factor;
    }
    Ok(())
}

/// The length of the convolution for an axis, if it needs one.
fn padded(length: i64) -> Option<i64> {
    let fitting =
        |odd: i64| odd * ((2 * length - 1) as u64).div_ceil(odd as u64).next_power_of_two() as i64;
    let has_large_prime = factors(length).last().is_some_and(|&prime| prime > LARGEST_PRIME);
    [1, 3, 5, 7].into_iter().map(fitting).min().filter(|_| has_large_prime)
}

/// `exp(-pi i k^2 / n)`.
fn chirp(ty: Type, k: Val, n: Val) -> Val {
    let [k, n] = [k, n].map(|value| value.to(Type::I64));
    root(ty, k * k % (n * 2), n * 2)
}

/// Transforms one axis in place, as a convolution with a chirp. Since `2jk = j^2 + k^2 - (k - j)^2`, the
/// data is multiplied by the chirp before and after.
fn convolve(
    stream: Stream,
    data: Vector,
    area: u64,
    elements: i64,
    [length, padded, inner]: [i64; 3],
) -> Result {
    let all = elements / length * padded;
    let at = |offset: i64| Vector { address: data.ty.offset(area, offset), ..data };
    let (mut signal, mut filter) = ([0, all].map(at), [2 * all, 2 * all + padded].map(at));
    let (sizes, to) =
        ([all, length, padded, inner].map(|size| Size::among(size, all)), [signal[0], filter[0]]);
    kernel!("fft_chirp", stream, Grid::over(all), |sizes, data, to| {
        let [all, length, padded, inner] = sizes;
        for_each(all, |index| {
            let at = coordinates(index, &[all, padded, inner]);
            let element = || {
                data.get((at[0] * length + at[1]) * inner + at[2]) * chirp(data.ty, at[1], length)
            };
            to[0].set(index, or_zero(at[1].lt(length), data.ty, element));
        });
        for_each(padded, |index| {
            let distance = index.min(padded - index);
            let tap = || chirp(data.ty, distance, length).conj_if(true) / padded.to(data.ty.real());
            to[1].set(index, or_zero(distance.lt(length), data.ty, tap));
        });
    })?;
    passes(stream, &mut signal, all, [padded, inner])?;
    passes(stream, &mut filter, padded, [padded, 1])?;
    let spectra = [signal[0], filter[0]];
    kernel!("fft_filter", stream, Grid::over(all), |sizes, spectra| {
        let ([all, _, padded, inner], [signal, filter]) = (sizes, spectra);
        for_each(all, |index| {
            signal
                .set(index, (signal.get(index) * filter.get(index / inner % padded)).conj_if(true))
        });
    })?;
    passes(stream, &mut signal, all, [padded, inner])?;
    let (count, from) = (Size::among(elements, all), signal[0]);
    kernel!("fft_unchirp", stream, Grid::over(elements), |count, sizes, from, data| {
        let [_, length, padded, inner] = sizes;
        for_each(count, |index| {
            let at = coordinates(index, &[count, length, inner]);
            let sum = from.get((at[0] * padded + at[1]) * inner + at[2]).conj_if(true);
            data.set(index, sum * chirp(data.ty, at[1], length));
        });
    })
}

/// Two dense arrays, and two each for the largest convolution's signal and filter.
pub fn area_needed(transform: &Transform) -> usize {
    let elements = transform.elements();
    let convolved = |&length: &i64| Some(padded(length)? * (elements / length + 1));
    let most = transform.sizes[1..].iter().filter_map(convolved).max().unwrap_or(0);
    2 * (elements + most) as usize * transform.types[0].complex().wide().bytes()
}

fn offset(places: &[Val], strides: &[Val]) -> Val {
    places
        .iter()
        .zip(strides)
        .fold(Val::zero(Type::I64), |sum, (&place, &stride)| stride.fma(place, sum))
}

fn conjugated(wanted: Val, value: Val) -> Val {
    wanted.select(value.conj_if(true), value)
}

pub fn execute(run: &Run) -> Result {
    let Run { transform, stream, data, .. } = *run;
    let (elements, bytes, is_inverse) =
        (transform.elements(), transform.dense_bytes(), i32::from(run.is_inverse));
    let area = (run.area)(area_needed(transform))?;
    let mut dense = [area, area + bytes as u64]
        .map(|address| Vector::dense(transform.types[0].complex().wide(), address));
    let sizes_of =
        |sizes: &[i64]| sizes.iter().map(|&size| Size::among(size, elements)).collect::<Vec<_>>();
    let side = |side| {
        (
            Vector::dense(transform.types[side], data[side]),
            transform.strides(side, data[0] == data[1]),
        )
    };

    let ((input, strides), sizes, is_halved, to) =
        (side(0), sizes_of(&transform.sizes), transform.is_halved(0), dense[0]);
    let count = Size::among(elements, elements);
    kernel!(
        "fft_gather",
        stream,
        Grid::over(elements),
        |count, sizes, input, strides, is_halved, is_inverse, to| {
            for_each(count, |index| {
                let (mut places, last) = (coordinates(index, &sizes), sizes.len() - 1);
                // The half that is not stored is the conjugate of the other, mirrored on every axis.
                let is_mirrored =
                    places[last].gt(if is_halved { sizes[last] / 2 } else { sizes[last] });
                for axis in (1..=last).filter(|_| is_halved) {
                    places[axis] = (is_mirrored & places[axis].ne(0))
                        .select(sizes[axis] - places[axis], places[axis]);
                }
                let value = input.get(offset(&places, &strides)).to(to.ty);
                to.set(index, conjugated(is_mirrored.to(Type::I32).ne(is_inverse), value));
            });
        }
    )?;

    let inners = crate::problem::strides(&transform.sizes, 1);
    for (&length, &inner) in transform.sizes.iter().zip(&inners).skip(1) {
        match padded(length) {
            Some(padded) => convolve(
                stream,
                dense[0],
                area + 2 * bytes as u64,
                elements,
                [length, padded, inner],
            )?,
            None => passes(stream, &mut dense, elements, [length, inner])?,
        }
    }

    let ((output, strides), stored, from) = (side(1), transform.stored_sizes(1), dense[0]);
    let (count, sizes) = (Size::among(stored.iter().product(), elements), sizes_of(&stored));
    kernel!(
        "fft_scatter",
        stream,
        Grid::over(elements),
        |count, sizes, from, inners, is_inverse, output, strides| {
            for_each(count, |index| {
                let places = coordinates(index, &sizes);
                output.set(
                    offset(&places, &strides),
                    conjugated(is_inverse.ne(0), from.get(offset(&places, &inners))),
                );
            });
        }
    )
}
