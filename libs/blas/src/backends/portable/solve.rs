//! Small triangular systems, and the steps of LU factorisation.

use kernel_builder::{
    Array, Grid, THREADS, Val, barrier, for_each, for_each_block, for_each_thread, kernel, range,
    reduce_block, repeat, thread, when,
};
use library_common::{Result, Scalar, Stream, Type};

use crate::problem::{Diagonal, Factors, Fill, Matrix, MatrixView, Triangle};

/// Replaces B by the X of `triangle X = alpha B`, with a thread for each column.
pub fn substitute(
    stream: Stream,
    triangle: Triangle,
    [m, n, batches]: [i64; 3],
    alpha: Scalar,
    b: Matrix,
) -> Result {
    let Triangle { matrix: a, fill, diagonal } = triangle;
    let (m, columns) = (m as i32, n.saturating_mul(batches));
    kernel!("trsm", stream, Grid::over(columns), |fill, diagonal, m, n, columns, alpha, a, b| {
        for_each(columns, |index| {
            let (a, b, column) = (a.member(index / n), b.member(index / n), index % n);
            let place = |turn: Val| if fill == Fill::Lower { turn } else { m - 1 - turn };
            repeat(m, |turn| {
                let row = place(turn);
                let value = (alpha * b.get(row, column)).variable();
                repeat(turn, |known| {
                    value.set(value - a.get(row, place(known)) * b.get(place(known), column))
                });
                b.set(
                    row,
                    column,
                    if diagonal == Diagonal::Unit { value } else { value / a.get(row, row) },
                );
            });
        });
    })
}

fn integers(address: Val) -> Array {
    Array { address, ty: Type::I32 }
}

fn swap_rows(matrix: MatrixView, rows: [Val; 2], column: Val) {
    let [first, second] = rows.map(|row| matrix.get(row, column));
    matrix.set(rows[0], column, second);
    matrix.set(rows[1], column, first);
}

/// The row at or below the diagonal whose element in a column is largest.
fn find_pivot(a: MatrixView, n: Val, column: Val) -> Val {
    let better = |[size, row]: [Val; 2], [other_size, other_row]: [Val; 2]| {
        let wins = other_size.gt(size) | other_size.eq(size) & other_row.lt(row);
        [wins.select(other_size, size), wins.select(other_row, row)]
    };
    let best = [Val::zero(a.ty.real()), column].map(Val::variable);
    range(column + thread(), n, THREADS, |row| {
        let new = better(best, [a.get(row, column).abs(), row]);
        best.iter().zip(new).for_each(|(old, new)| old.set(new));
    });
    reduce_block(best, better)[1]
}

/// Stores where each matrix first has a 0 on its diagonal, counted from 1.
pub fn find_singular(stream: Stream, matrix: Matrix, [n, count]: [i32; 2], out: u64) -> Result {
    let grid = Grid::over(if out == 0 { 0 } else { count.into() });
    kernel!("singular", stream, grid, |matrix, n, count, out| {
        for_each(count, |batch| {
            let (a, first) = (matrix.member(batch), Val::int(0).variable());
            repeat(n, |i| first.set((first.eq(0) & a.get(i, i).eq(0)).select(i + 1, first)));
            integers(out).set(batch, first);
        });
    })
}

/// Gaussian elimination, by a block for each matrix.
pub fn factor(stream: Stream, Factors { matrix, n, pivots, count }: Factors) -> Result {
    kernel!("getrf", stream, Grid::of_blocks(count.into()), |matrix, n, pivots, count| {
        for_each_block(0, count, |batch| {
            let a = matrix.member(batch);
            repeat(n, |step| {
                if let Some(pivots) = pivots {
                    let pivot = find_pivot(a, n, step);
                    when(thread().eq(0), || {
                        integers(pivots).set(batch.to(Type::I64) * n + step, pivot + 1)
                    });
                    for_each_thread(n, |column| swap_rows(a, [step, pivot], column));
                    barrier();
                }
                let (pivot, next) = (a.get(step, step), step + 1);
                when(pivot.ne(0), || {
                    range(next + thread(), n, THREADS, |row| {
                        a.set(row, step, a.get(row, step) / pivot)
                    });
                });
                barrier();
                let rest = n - next;
                for_each_thread(rest * rest, |index| {
                    let (row, column) = (next + index % rest, next + index / rest);
                    a.set(row, column, a.get(row, column) - a.get(row, step) * a.get(step, column));
                });
                barrier();
            });
        });
    })
}

/// Exchanges the rows of B as the factorisation exchanged its matrix's, or undoes that.
pub fn permute(
    stream: Stream,
    factors: Factors,
    b: Matrix,
    columns: i64,
    backwards: bool,
) -> Result {
    let Factors { n, pivots: Some(pivots), count, .. } = factors else { return Ok(()) };
    let all = columns * i64::from(count);
    kernel!("laswp", stream, Grid::over(all), |backwards, n, pivots, b, columns, all| {
        for_each(all, |index| {
            repeat(n, |turn| {
                let (row, batch) = (if backwards { n - 1 - turn } else { turn }, index / columns);
                swap_rows(
                    b.member(batch),
                    [row, integers(pivots).get(batch * n + row) - 1],
                    index % columns,
                );
            });
        });
    })
}

pub fn identity(stream: Stream, n: i64, count: i64, result: Matrix) -> Result {
    let all = (n * n).saturating_mul(count);
    kernel!("identity", stream, Grid::over(all), |n, all, result| {
        for_each(all, |index| {
            let (row, column) = (index % n, index / n % n);
            result.member(index / n / n).set(row, column, row.eq(column).to(Type::I32));
        });
    })
}
