//! Triangular systems, and LU factors of batches of small matrices.

use library_common::kernel::{
    Array, Grid, THREADS, Val, barrier, for_each, for_each_block, for_each_thread, range,
    reduce_block, repeat, thread, when,
};
use library_common::{Out, Result, Scalar, Type, Untyped, ensure, kernel};

use crate::handle::Handle;
use crate::level3::add;
use crate::matrix::{Batch, Diagonal, Fill, Matrix, MatrixView, Operation, SINGLE, Side};
use crate::product::Product;

/// A triangular matrix, as it is after its operation.
#[derive(Clone, Copy)]
pub(crate) struct Triangle {
    pub matrix: Matrix,
    pub fill: Fill,
    pub diagonal: Diagonal,
}

impl Triangle {
    fn after(self, operation: Operation) -> Self {
        let fill = if operation == Operation::None { self.fill } else { self.fill.transposed() };
        Self { matrix: self.matrix.after(operation), fill, ..self }
    }

    /// Replaces B by the X of `self X = alpha B`. Halving leaves nearly all the work to GEMM.
    pub fn solve(
        self,
        handle: &Handle,
        [m, n, batches]: [i64; 3],
        alpha: Scalar,
        b: Matrix,
    ) -> Result {
        const DIRECT: i64 = 16;
        let Self { matrix: a, fill, diagonal } = self;
        if m > DIRECT {
            let half = (m / 2 + DIRECT - 1) / DIRECT * DIRECT;
            let mut parts = [(0, half), (half, m - half)];
            parts.rotate_left(usize::from(fill == Fill::Upper));
            let [(first, first_rows), (second, second_rows)] = parts;
            let corner = |at| Self { matrix: a.from(at, at), ..self };
            let (solved, rest) = (b.from(first, 0), b.from(second, 0));
            let [minus, one] = [-1.0, 1.0].map(|value| Scalar::real(b.ty, value));
            corner(first).solve(handle, [first_rows, n, batches], alpha, solved)?;
            let update = Product::new(
                [second_rows, n, first_rows],
                minus,
                a.from(second, first),
                solved,
                alpha,
                rest,
            );
            update.times(batches).run(handle)?;
            return corner(second).solve(handle, [second_rows, n, batches], one, rest);
        }
        let (m, columns) = (m as i32, n.saturating_mul(batches));
        kernel!(
            "trsm",
            handle.stream,
            Grid::over(columns),
            |fill, diagonal, m, n, columns, alpha, a, b| {
                for_each(columns, |index| {
                    let (a, b, column) = (a.member(index / n), b.member(index / n), index % n);
                    let place = |turn: Val| if fill == Fill::Lower { turn } else { m - 1 - turn };
                    repeat(m, |turn| {
                        let row = place(turn);
                        let value = (alpha * b.get(row, column)).variable();
                        repeat(turn, |known| {
                            value
                                .set(value - a.get(row, place(known)) * b.get(place(known), column))
                        });
                        b.set(
                            row,
                            column,
                            if diagonal == Diagonal::Unit {
                                value
                            } else {
                                value / a.get(row, row)
                            },
                        );
                    });
                });
            }
        )
    }
}

#[rustfmt::skip]
fn general(
    (ty, batch, count): (Type, Batch, i64), handle: Handle,
    side: Side, fill: Fill, operation: Operation, diagonal: Diagonal, m: i64, n: i64,
    alpha: Untyped, a: u64, lda: i64, b: u64, ldb: i64,
) -> Result {
    let (alpha, order) = (handle.scalar(ty, alpha)?, if side == Side::Left { m } else { n });
    let matrix = Matrix::operand((ty, a, lda, batch), Operation::None, [order; 2])?;
    let b = Matrix::operand((ty, b, ldb, batch), Operation::None, [m, n])?;
    let a = Triangle { matrix, fill, diagonal }.after(operation);
    ensure(count >= 0)?;
    match side {
        _ if alpha.is(0.0) => add(handle.stream, [m, n, count], Vec::new(), b),
        Side::Left => a.solve(&handle, [m, n, count], alpha, b),
        Side::Right => a.after(Operation::Transpose).solve(&handle, [n, m, count], alpha, b.transposed()),
    }
}

#[rustfmt::skip]
pub fn matrix(
    ty: Type, handle: Handle, side: Side, fill: Fill, operation: Operation, diagonal: Diagonal,
    m: i64, n: i64, alpha: Untyped, a: u64, lda: i64, b: u64, ldb: i64,
) -> Result {
    general((ty, SINGLE, 1), handle, side, fill, operation, diagonal, m, n, alpha, a, lda, b, ldb)
}

#[rustfmt::skip]
pub fn batched(
    ty: Type, handle: Handle, side: Side, fill: Fill, operation: Operation, diagonal: Diagonal,
    m: i64, n: i64, alpha: Untyped, a: u64, lda: i64, b: u64, ldb: i64, count: i64,
) -> Result {
    general((ty, Batch::Listed, count), handle, side, fill, operation, diagonal, m, n, alpha, a, lda, b, ldb)
}

#[rustfmt::skip]
pub fn vector(
    ty: Type, handle: Handle, fill: Fill, operation: Operation, diagonal: Diagonal,
    n: i64, a: u64, lda: i64, x: u64, step: i64,
) -> Result {
    ensure(step != 0)?;
    let a = Triangle { matrix: Matrix::plain(ty, a, lda, [n, n])?, fill, diagonal }.after(operation);
    a.solve(&handle, [n, 1, 1], Scalar::real(ty, 1.0), Matrix::column((ty, x, step, SINGLE), n))
}

/// A batch of matrices that hold their factors, and their pivots, if they have any.
#[derive(Clone, Copy)]
struct Factors {
    matrix: Matrix,
    n: i32,
    pivots: Option<u64>,
    count: i32,
}

pub(crate) fn listed(ty: Type, address: u64, leading: i32, size: [i32; 2]) -> Result<Matrix> {
    Matrix::operand(
        (ty, address, leading.into(), Batch::Listed),
        Operation::None,
        size.map(i64::from),
    )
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
pub(crate) fn find_singular(
    handle: &Handle,
    matrix: Matrix,
    [n, count]: [i32; 2],
    out: u64,
) -> Result {
    let grid = Grid::over(if out == 0 { 0 } else { count.into() });
    kernel!("singular", handle.stream, grid, |matrix, n, count, out| {
        for_each(count, |batch| {
            let (a, first) = (matrix.member(batch), Val::int(0).variable());
            repeat(n, |i| first.set((first.eq(0) & a.get(i, i).eq(0)).select(i + 1, first)));
            integers(out).set(batch, first);
        });
    })
}

/// Each fault is a condition and the argument's position, which LAPACK reports negated.
pub(crate) fn name_bad_argument(out: Out<i32>, faults: &[(bool, i32)]) -> Result {
    let position = faults.iter().find(|fault| fault.0).map_or(0, |fault| fault.1);
    out.set(-position).and(ensure(position == 0))
}

impl Factors {
    fn new(ty: Type, n: i32, address: u64, leading: i32, pivots: u64, count: i32) -> Result<Self> {
        ensure(count >= 0)?;
        Ok(Self {
            matrix: listed(ty, address, leading, [n, n])?,
            n,
            pivots: (pivots != 0).then_some(pivots),
            count,
        })
    }

    /// Gaussian elimination, by a block for each matrix.
    fn compute(self, handle: &Handle) -> Result {
        let Self { matrix, n, pivots, count } = self;
        kernel!(
            "getrf",
            handle.stream,
            Grid::of_blocks(count.into()),
            |matrix, n, pivots, count| {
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
                            a.set(
                                row,
                                column,
                                a.get(row, column) - a.get(row, step) * a.get(step, column),
                            );
                        });
                        barrier();
                    });
                });
            }
        )
    }

    fn permute(self, handle: &Handle, b: Matrix, columns: i64, backwards: bool) -> Result {
        let Self { n, pivots: Some(pivots), count, .. } = self else { return Ok(()) };
        let all = columns * i64::from(count);
        kernel!("laswp", handle.stream, Grid::over(all), |backwards, n, pivots, b, columns, all| {
            for_each(all, |index| {
                repeat(n, |turn| {
                    let (row, batch) =
                        (if backwards { n - 1 - turn } else { turn }, index / columns);
                    swap_rows(
                        b.member(batch),
                        [row, integers(pivots).get(batch * n + row) - 1],
                        index % columns,
                    );
                });
            });
        })
    }

    fn solve(self, handle: &Handle, operation: Operation, b: Matrix, columns: i64) -> Result {
        let mut triangles = [(Fill::Lower, Diagonal::Unit), (Fill::Upper, Diagonal::Stored)].map(
            |(fill, diagonal)| Triangle { matrix: self.matrix, fill, diagonal }.after(operation),
        );
        match operation {
            Operation::None => self.permute(handle, b, columns, false)?,
            _ => triangles.reverse(),
        }
        for triangle in triangles {
            triangle.solve(
                handle,
                [self.n.into(), columns, self.count.into()],
                Scalar::real(b.ty, 1.0),
                b,
            )?;
        }
        if operation == Operation::None { Ok(()) } else { self.permute(handle, b, columns, true) }
    }

    fn invert(self, handle: &Handle, inverse: u64, leading: i32, singular: u64) -> Result {
        let (n, inverse) =
            (i64::from(self.n), listed(self.matrix.ty, inverse, leading, [self.n; 2])?);
        let all = (n * n).saturating_mul(self.count.into());
        kernel!("identity", handle.stream, Grid::over(all), |n, all, inverse| {
            for_each(all, |index| {
                let (row, column) = (index % n, index / n % n);
                inverse.member(index / n / n).set(row, column, row.eq(column).to(Type::I32));
            });
        })?;
        self.solve(handle, Operation::None, inverse, n)?;
        find_singular(handle, self.matrix, [self.n, self.count], singular)
    }
}

pub fn factor(
    ty: Type,
    handle: Handle,
    n: i32,
    a: u64,
    lda: i32,
    pivots: u64,
    singular: u64,
    count: i32,
) -> Result {
    // A block counts a matrix's elements in 32 bits.
    ensure(n <= 46340)?;
    let factors = Factors::new(ty, n, a, lda, pivots, count)?;
    factors.compute(&handle)?;
    find_singular(&handle, factors.matrix, [n, count], singular)
}

#[rustfmt::skip]
pub fn with_factors(
    ty: Type, handle: Handle, operation: Operation, n: i32, columns: i32,
    a: u64, lda: i32, pivots: u64, b: u64, ldb: i32, bad_argument: Out<i32>, count: i32,
) -> Result {
    name_bad_argument(bad_argument, &[(n < 0, 2), (columns < 0, 3), (lda < n.max(1), 5), (ldb < n.max(1), 8)])?;
    let b = listed(ty, b, ldb, [n, columns])?;
    Factors::new(ty, n, a, lda, pivots, count)?.solve(&handle, operation, b, columns.into())
}

#[rustfmt::skip]
pub fn invert_factors(
    ty: Type, handle: Handle, n: i32, a: u64, lda: i32, pivots: u64,
    inverse: u64, leading: i32, singular: u64, count: i32,
) -> Result {
    Factors::new(ty, n, a, lda, pivots, count)?.invert(&handle, inverse, leading, singular)
}

#[rustfmt::skip]
pub fn invert(
    ty: Type, handle: Handle, n: i32, a: u64, lda: i32, inverse: u64, leading: i32, singular: u64, count: i32,
) -> Result {
    ensure(n <= 32)?;
    let original = Factors::new(ty, n, a, lda, 0, count)?.matrix;
    let (order, all) = (i64::from(n), i64::from(n * n) * i64::from(count));
    let copy = handle.scratch.get(handle.stream, all as usize * (ty.bytes() + 4))?;
    let matrix = Matrix::new(ty, copy, [1, order], Batch::Strided(order * order));
    add(handle.stream, [order, order, count.into()], vec![(Scalar::real(ty, 1.0), original)], matrix)?;
    let factors = Factors { matrix, n, pivots: Some(ty.offset(copy, all)), count };
    factors.compute(&handle)?;
    factors.invert(&handle, inverse, leading, singular)
}
