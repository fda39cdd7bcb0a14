//! QR factors of batches of small matrices, by Householder reflections.

use kernel_builder::{
    Grid, THREADS, Val, barrier, for_each_block, kernel, range, repeat, sum_block, thread, when,
};
use library_common::{Result, Stream};

use crate::problem::{Matrix, MatrixView};

/// Applies the adjoint of a step's reflection, whose vector is below the diagonal, to some columns.
fn reflect(a: MatrixView, m: Val, step: Val, tau: Val, target: MatrixView, [first, end]: [Val; 2]) {
    range(first + thread(), end, THREADS, |column| {
        let sum = target.get(step, column).variable();
        range(step + 1, m, 1, |row| {
            sum.set(a.get(row, step).conj_if(true).fma(target.get(row, column), sum))
        });
        let factor = tau.conj_if(true) * sum;
        target.set(step, column, target.get(step, column) - factor);
        range(step + 1, m, 1, |row| {
            target.set(row, column, target.get(row, column) - a.get(row, step) * factor)
        });
    });
}

/// A block factors each matrix, as LAPACK does. `sides` get the adjoint of Q applied to them.
pub fn factor(
    stream: Stream,
    [m, n, count]: [i32; 3],
    a: Matrix,
    taus: Option<Matrix>,
    sides: Option<(Matrix, i32)>,
) -> Result {
    kernel!("geqrf", stream, Grid::of_blocks(count.into()), |m, n, count, a, taus, sides| {
        for_each_block(0, count, |batch| {
            let a = a.member(batch);
            repeat(m.min(n), |step| {
                let (first, squares) = (a.get(step, step), Val::zero(a.ty.real()));
                let square = |value: Val| (value * value.conj_if(true)).re();
                range(step + 1 + thread(), m, THREADS, |row| {
                    squares.set(squares + square(a.get(row, step)))
                });
                let below = sum_block(squares);
                let (length, is_done) =
                    ((below + square(first)).sqrt(), below.eq(0) & first.im().eq(0));
                let beta = first.re().lt(0).select(length, -length);
                let tau = is_done.select(Val::zero(a.ty), (beta - first) / beta);
                when(!is_done, || {
                    range(step + 1 + thread(), m, THREADS, |row| {
                        a.set(row, step, a.get(row, step) / (first - beta))
                    });
                    when(thread().eq(0), || a.set(step, step, beta));
                });
                if let Some(taus) = taus {
                    when(thread().eq(0), || taus.member(batch).set(step, Val::int(0), tau));
                }
                barrier();
                reflect(a, m, step, tau, a, [step + 1, n]);
                if let Some((sides, columns)) = sides {
                    reflect(a, m, step, tau, sides.member(batch), [Val::int(0), columns]);
                }
                barrier();
            });
        });
    })
}
