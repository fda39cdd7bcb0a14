//! Element by element, on vectors of `n` elements and on matrices.

use kernel_builder::{Grid, Val, Vector, for_each, for_each_block, kernel, or_zero};
use library_common::{Queue, Result, Scalar, Stream};

use crate::problem::{Matrix, MatrixView, SINGLE};

pub fn axpy(stream: Stream, n: i64, alpha: Scalar, x: Vector, y: Vector) -> Result {
    kernel!("axpy", stream, Grid::over(n), |n, alpha, x, y| {
        for_each(n, |i| y.set(i, alpha.fma(x.get(i), y.get(i))));
    })
}

pub fn scale(stream: Stream, n: i64, alpha: Scalar, x: Vector) -> Result {
    kernel!("scal", stream, Grid::over(n), |n, alpha, x| {
        for_each(n, |i| x.set(i, alpha * x.get(i)));
    })
}

pub fn copy(stream: Stream, swap: bool, n: i64, x: Vector, y: Vector) -> Result {
    kernel!("copy", stream, Grid::over(n), |swap, n, x, y| {
        for_each(n, |i| {
            let value = x.get_stored(i);
            if swap {
                x.set(i, y.get_stored(i));
            }
            y.set(i, value);
        });
    })
}

/// A plane rotation, by a cosine and a sine.
pub fn rotate(stream: Stream, n: i64, [c, s]: [Scalar; 2], x: Vector, y: Vector) -> Result {
    kernel!("rot", stream, Grid::over(n), |n, c, s, x, y| {
        for_each(n, |i| {
            let (old_x, old_y) = (x.get(i), y.get(i));
            x.set(i, c * old_x + s * old_y);
            y.set(i, c * old_y - s.conj_if(true) * old_x);
        });
    })
}

/// `result = alpha A + beta B`. A matrix whose factor is 0 is not read.
pub fn add(
    stream: Stream,
    [m, n, batches]: [i64; 3],
    terms: Vec<(Scalar, Matrix)>,
    result: Matrix,
) -> Result {
    let Grid([blocks, ..]) = Grid::over(m.saturating_mul(n));
    kernel!(
        "geam",
        stream,
        Grid([blocks, batches.min(65535), 1]),
        |m, n, batches, terms, result| {
            for_each_block(1, batches, |batch| {
                for_each(m * n, |index| {
                    let (row, column) = (index % m, index / m);
                    let term = |&(factor, matrix): &(Val, MatrixView)| {
                        factor
                            * or_zero(factor.ne(0), matrix.ty.wide(), || {
                                matrix.member(batch).get(row, column)
                            })
                    };
                    let sum = terms.iter().map(term).reduce(|sum, term| sum + term);
                    result.member(batch).set(row, column, sum.unwrap_or(Val::int(0)));
                });
            });
        }
    )
}

/// A copy, for a call whose result replaces an operand.
pub fn set_aside(queue: &Queue, matrix: Matrix, [m, n]: [i64; 2]) -> Result<Matrix> {
    let bytes = usize::try_from(m.saturating_mul(n).saturating_mul(matrix.ty.bytes() as i64))?;
    let copy = Matrix::new(matrix.ty, queue.scratch(bytes)?, [1, m], SINGLE);
    add(queue.stream, [m, n, 1], vec![(Scalar::real(matrix.ty, 1.0), matrix)], copy).map(|()| copy)
}

/// Each element of C is the product of those of A and X.
pub fn multiply(stream: Stream, [m, n]: [i64; 2], [a, x, c]: [Matrix; 3]) -> Result {
    kernel!("dgmm", stream, Grid::over(m.saturating_mul(n)), |m, n, a, x, c| {
        let [a, x, c] = [a, x, c].map(|matrix| matrix.member(Val::int(0)));
        for_each(m * n, |i| c.set(i % m, i / m, a.get(i % m, i / m) * x.get(i % m, i / m)));
    })
}
