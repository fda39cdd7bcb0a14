//! Banded and packed matrices.

use kernel_builder::{
    Array, Grid, THREADS, Val, Vector, WARP, barrier, block, blocks, for_each, kernel, or_zero,
    range, reduce_warp, repeat, thread, when,
};
use library_common::{Result, Scalar, Stream};

use crate::problem::{Compact, CompactView, Fill, Matrix, Rest};

impl CompactView {
    /// An element that is stored.
    fn at(self, row: Val, column: Val) -> Array {
        let start = match (self.leading, self.triangle) {
            (Some(leading), _) => column * (leading - 1) + self.reach[1],
            (None, Some((Fill::Lower, _))) => column * (self.size[0] * 2 - column - 1) / 2,
            (None, _) => column * (column + 1) / 2,
        };
        Array { address: self.address, ty: self.ty }.from(start + row)
    }

    /// How far a row goes to the left of the diagonal and to its right, after the operation.
    fn extent(self) -> [Val; 2] {
        match self.triangle {
            Some((_, Rest::Mirrored | Rest::Conjugated)) => [self.reach[0] + self.reach[1]; 2],
            _ if self.is_transposed => [self.reach[1], self.reach[0]],
            _ => self.reach,
        }
    }

    /// An element within the extent, after the operation.
    fn get(self, row: Val, column: Val) -> Val {
        let (row, column) = if self.is_transposed { (column, row) } else { (row, column) };
        let stored = |row, column| self.at(row, column).get(0).conj_if(self.conjugate);
        match self.triangle {
            None | Some((_, Rest::Zero)) => stored(row, column),
            Some((_, Rest::Identity)) => {
                row.eq(column).select(Val::constant(self.ty, 1.0), stored(row, column))
            }
            Some((fill, rest)) => {
                let (inside, is_hermitian) = (fill.has(row, column), rest == Rest::Conjugated);
                let value = stored(inside.select(row, column), inside.select(column, row));
                let mirrored = inside.select(value, value.conj_if(is_hermitian));
                if is_hermitian { row.eq(column).select(value.re(), mirrored) } else { mirrored }
            }
        }
    }

    /// Gives `visit` each element of a stored triangle.
    fn each(self, visit: impl FnOnce(Val, Val)) {
        let (n, (fill, _)) = (self.size[0], self.triangle.expect("a packed matrix is a triangle"));
        for_each(n * n, |index| {
            when(fill.has(index % n, index / n), || visit(index % n, index / n))
        });
    }
}

/// `y = alpha A x + beta y`. A warp shares each row if they are long.
pub fn multiply(
    stream: Stream,
    [alpha, beta]: [Scalar; 2],
    a: Compact,
    [x, y]: [Vector; 2],
) -> Result {
    let (size, team) =
        (a.shape(), if a.reach[0].max(a.reach[1]) >= WARP as i64 { WARP } else { 1 });
    kernel!(
        "band_product",
        stream,
        Grid::over(size[0] * team as i64),
        |team, size, alpha, beta, a, x, y| {
            let (teams, lane, [left, right]) = (THREADS / team, thread() % team, a.extent());
            range(block(0) * teams + thread() / team, size[0], blocks(0) * teams, |row| {
                let (sum, end) =
                    (Val::zero(a.ty), alpha.ne(0).select((row + right + 1).min(size[1]), 0));
                range((row - left).max(0) + lane, end, team, |column| {
                    sum.set(a.get(row, column).fma(x.get(column), sum))
                });
                let [sum] = if team == 1 { [sum] } else { reduce_warp([sum], |[a], [b]| [a + b]) };
                when(lane.eq(0), || {
                    y.set(row, alpha.fma(sum, or_zero(beta.ne(0), a.ty, || beta * y.get(row))))
                });
            });
        }
    )
}

/// Replaces x by the solution for a triangle. One block takes each unknown from the others in turn.
pub fn solve(stream: Stream, a: Compact, x: Vector) -> Result {
    let is_lower = matches!(a.triangle, Some((Fill::Lower, _))) != a.is_transposed;
    kernel!("band_solve", stream, Grid([a.size[0].min(1), 1, 1]), |is_lower, a, x| {
        let (n, reach) = (a.size[0], a.reach[0] + a.reach[1]);
        let place = |turn: Val| if is_lower { turn } else { n - 1 - turn };
        repeat(n, |turn| {
            let column = place(turn);
            let known = x.get(column) / a.get(column, column);
            barrier();
            range(turn + thread(), (turn + reach + 1).min(n), THREADS, |later| {
                let row = place(later);
                x.set(row, row.eq(column).select(known, x.get(row) - a.get(row, column) * known));
            });
            barrier();
        });
    })
}

/// Adds `alpha x y'` to a packed Hermitian matrix and, if there is a y, the adjoint of that. Otherwise y is x.
pub fn update(stream: Stream, alpha: Scalar, x: Vector, y: Option<Vector>, a: Compact) -> Result {
    let n = if alpha.is(0.0) { 0 } else { a.size[0] };
    kernel!("packed_update", stream, Grid::over(n * n), |alpha, x, y, a| a.each(|row, column| {
        let term = |row, column| alpha * x.get(row) * y.unwrap_or(x).get(column).conj_if(true);
        let sum = a.at(row, column).get(0) + term(row, column);
        let sum = if y.is_some() { sum + term(column, row).conj_if(true) } else { sum };
        a.at(row, column).set(0, row.eq(column).select(sum.re(), sum));
    }))
}

/// Copies a triangle to its packed form, or from it.
pub fn convert(stream: Stream, packs: bool, packed: Compact, full: Matrix) -> Result {
    let grid = Grid::over(packed.size[0] * packed.size[0]);
    kernel!("pack", stream, grid, |packs, packed, full| packed.each(|row, column| {
        let places = [packed.at(row, column), full.at(row, column)];
        places[usize::from(!packs)].set(0, places[usize::from(packs)].get(0));
    }))
}
