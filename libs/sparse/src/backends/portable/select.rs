//! Keeping the large elements of a matrix. A warp takes a row.

use kernel_builder::{
    Grid, THREADS, Val, Vector, WARP, block, blocks, count_warp, kernel, or_zero, range, thread,
    when,
};
use library_common::{Result, Stream, Type};

use crate::problem::{Format, Selection, SelectionView, Sparse};

impl SelectionView {
    fn each_row(self, body: impl FnOnce(Val)) {
        range(
            block(0) * (THREADS / WARP) + thread() / WARP,
            self.rows,
            blocks(0) * (THREADS / WARP),
            body,
        );
    }

    /// Gives `take` the place among those kept, the column and the value of each, and returns their number.
    fn each_kept(self, row: Val, take: impl FnOnce(Val, Val, Val)) -> Val {
        let (zero, kept) = (Val::int(0), Val::zero(Type::I64));
        let (start, end, ty) = match (self.sparse, self.dense) {
            (Some(a), _) => (a.index(0, zero, row), a.index(0, zero, row + 1), a.types[2]),
            (None, Some(a)) => (zero, a.size[1], a.ty),
            (None, None) => unreachable!("a selection has a matrix"),
        };
        range(start, end, WARP, |first| {
            let at = first + thread() % WARP;
            let value = or_zero(at.lt(end), ty.wide(), || match self.dense {
                Some(a) => a.get(zero, row, at),
                None => self.sparse.map_or(zero, |a| a.value(zero, at)),
            });
            // A NaN is kept.
            let is_kept = at.lt(end) & !value.modulus().le(self.threshold);
            let (before, all) = count_warp(is_kept);
            when(is_kept, || {
                take(kept + before, self.sparse.map_or(at, |a| a.index(1, zero, at)), value)
            });
            kept.set(kept + all);
        });
        kept
    }
}

fn grid(selection: &Selection) -> Grid {
    Grid::over(selection.rows.saturating_mul(WARP as i64))
}

/// Finds how many each row keeps.
pub fn count(stream: Stream, selection: Selection, lengths: Vector) -> Result {
    kernel!("count_kept", stream, grid(&selection), |selection, lengths| selection.each_row(
        |row| {
            let length = selection.each_kept(row, |_, _, _| {});
            when((thread() % WARP).eq(0), || lengths.set(row, length));
        }
    ))
}

/// Writes the indices and the values of a CSR or COO matrix. The offsets count from `first`.
pub fn fill(
    stream: Stream,
    selection: Selection,
    (offsets, first): (Vector, i64),
    result: Sparse,
) -> Result {
    kernel!("fill_kept", stream, grid(&selection), |selection, offsets, first, result| {
        selection.each_row(|row| {
            selection.each_kept(row, |place, column, value| {
                let (entry, zero) = (offsets.get(row) - first + place, Val::int(0));
                if result.format == Format::Coo {
                    result.array(0, zero).set(entry, row + result.base);
                }
                result.array(1, zero).set(entry, column + result.base);
                result.array(2, zero).set(entry, value);
            });
        });
    })
}
