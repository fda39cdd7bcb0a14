//! Making Givens rotations, plain and modified, and applying the modified ones. All are as in the reference BLAS.

use kernel_builder::{Grid, Val, Vector, for_each, kernel, repeat, when};
use library_common::{Result, Scalar, Stream};

fn hypotenuse(a: Val, b: Val) -> Val {
    Val::complex(a, b).modulus()
}

/// The numbers are a, b, the cosine and the sine.
pub fn make(stream: Stream, numbers: [Vector; 4]) -> Result {
    kernel!("rotg", stream, Grid::over(1), |numbers| for_each(Val::int(1), |_| {
        let [a, b] = [0, 1].map(|which| numbers[which].get(0));
        let (length, one) = (hypotenuse(a.modulus(), b.modulus()), Val::constant(a.ty.real(), 1.0));
        if a.ty.is_complex() {
            let phase = a / a.modulus();
            numbers[0].set(0, a.eq(0).select(b, phase * length));
            numbers[2].set(0, a.eq(0).select(Val::zero(one.ty), a.modulus() / length));
            numbers[3].set(0, a.eq(0).select(one, phase * b.conj_if(true) / length));
            return;
        }
        let is_first = a.abs().gt(b.abs());
        let r = is_first.select(a, b).lt(0).select(-length, length);
        let (c, s) = (r.eq(0).select(one, a / r), r.ne(0).select(b / r, 0));
        // From this, a program can work both out again.
        let z = (is_first | r.eq(0)).select(s, c.eq(0).select(one, one / c));
        numbers.iter().zip([r, z, c, s]).for_each(|(number, value)| number.set(0, value));
    }))
}

/// The scales of a modified rotation are kept between this number's square and its reciprocal.
const GAMMA: f64 = 4096.0;

/// So many factors of that square span any double.
const MOST_RESCALINGS: usize = 48;

/// The numbers are d1, d2, x1, y1 and the parameters, which are a flag and then H by columns.
pub fn make_modified(stream: Stream, numbers: [Vector; 5]) -> Result {
    kernel!("rotmg", stream, Grid::over(1), |numbers| for_each(Val::int(1), |_| {
        let ([d1, d2, x1, y1], parameters) =
            ([0, 1, 2, 3].map(|which| numbers[which].get(0)), numbers[4]);
        let constant = |value| Val::constant(d1.ty, value);
        let (p1, p2, one) = (d1 * x1, d2 * y1, constant(1.0));
        let keeps_order = (p1 * x1).abs().gt((p2 * y1).abs());
        let u = keeps_order.select(one + p2 / p1 * (y1 / x1), one + p1 / p2 * (x1 / y1));
        let is_impossible = d1.lt(0) | keeps_order & u.le(0) | !keeps_order & (p2 * y1).lt(0);
        let choose = |[kept, exchanged]: [Val; 2]| {
            (!is_impossible).select(keeps_order.select(kept, exchanged), 0)
        };
        let h = [[one, p1 / p2], [-y1 / x1, -one], [p2 / p1, one], [one, x1 / y1]].map(choose);
        let [new_d1, new_d2, new_x1] =
            [[d1 / u, d2 / u], [d2 / u, d1 / u], [x1 * u, y1 * u]].map(choose);
        let flag = is_impossible.select(-one, keeps_order.select(constant(0.0), one));
        for (scale, scaled) in [(new_d1, &[h[0], h[2], new_x1][..]), (new_d2, &[h[1], h[3]])] {
            repeat(Val::int(MOST_RESCALINGS), |_| {
                let (is_small, is_large) =
                    (scale.abs().le(GAMMA.powi(-2)), scale.abs().ge(GAMMA * GAMMA));
                when(scale.ne(0) & (is_small | is_large), || {
                    let factor = is_small.select(constant(1.0 / GAMMA), GAMMA);
                    scale.set(scale / (factor * factor));
                    scaled.iter().for_each(|&value| value.set(value * factor));
                    flag.set(-1);
                });
            });
        }
        let is_identity = d1.ge(0) & p2.eq(0);
        parameters.set(0, is_identity.select(constant(-2.0), flag));
        when(!is_identity, || {
            numbers
                .iter()
                .zip([new_d1, new_d2, new_x1])
                .for_each(|(number, value)| number.set(0, value));
            for (index, implied_by) in [0, 1, 1, 0].into_iter().enumerate() {
                when(flag.ne(implied_by), || parameters.set(index + 1, h[index]));
            }
        });
    }))
}

pub fn apply_modified(
    stream: Stream,
    n: i64,
    parameters: [Scalar; 5],
    x: Vector,
    y: Vector,
) -> Result {
    kernel!("rotm", stream, Grid::over(n), |n, parameters, x, y| {
        let [flag, h11, h21, h12, h22] = parameters;
        let [h11, h22] = [h11, h22].map(|given| flag.ne(0).select(given, 1));
        let (h21, h12) = (flag.le(0).select(h21, -1), flag.le(0).select(h12, 1));
        for_each(flag.ne(-2).select(n, 0), |i| {
            let (old_x, old_y) = (x.get(i), y.get(i));
            x.set(i, h11 * old_x + h12 * old_y);
            y.set(i, h21 * old_x + h22 * old_y);
        });
    })
}
