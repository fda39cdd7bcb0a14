//! Incomplete LU and Cholesky factors with no fill, in place in a sorted CSR matrix. A thread takes a row.

use kernel_builder::{Grid, Val, View, constant_parameter, kernel, or_zero, range, upload, when};
use library_common::{Result, Stream, ensure};

use super::levels::{ABSENT, Pattern, Schedule};
use super::lists::Lists;
use super::offsets;
use super::sum::merge;
use crate::problem::{Base, Boost, BoostView, Fill, Sparse, SparseView};

#[derive(Clone, Copy, Hash)]
pub enum Method {
    Lu,
    Cholesky,
}
constant_parameter!(Method);

/// What the first zero pivot is if there is none.
const NO_ROW: i32 = i32::MAX;

pub struct Analysis {
    rows: i64,
    base: Base,
    schedule: Schedule,
    /// Each row's entry on the diagonal, and the row of the first zero pivot.
    lists: Lists<2>,
}

impl Analysis {
    pub fn new(stream: Stream, a: &Sparse) -> Result<Self> {
        let pattern = Pattern::read(stream, a, Fill::Lower)?;
        let absent = pattern.diagonals.iter().position(|&entry| entry == ABSENT);
        let lists =
            Lists::new(stream, [&pattern.diagonals, &[absent.map_or(NO_ROW, |row| row as i32)]])?;
        Ok(Self {
            rows: a.size[0],
            base: a.base,
            schedule: Schedule::new(stream, &pattern)?,
            lists,
        })
    }

    /// Its row, counted from the matrix's base.
    pub fn zero_pivot(&self, stream: Stream) -> Result<Option<i32>> {
        let row = offsets::read_one(stream, self.lists.lists[1], 0)? as i32;
        Ok((row != NO_ROW).then(|| row + self.base as i32))
    }

    pub fn factorise(
        &self,
        stream: Stream,
        method: Method,
        boost: Option<Boost>,
        a: Sparse,
    ) -> Result {
        let [diagonals, first_zero] = self.lists.lists;
        ensure(a.size[0] == self.rows)?;
        upload(stream, first_zero.address, &[NO_ROW])?;
        self.schedule.stages(1).try_for_each(|(stage, blocks)| {
            kernel!(
                "factorise",
                stream,
                Grid([blocks, 1, 1]),
                |method, boost, stage, a, diagonals, first_zero| {
                    stage.each_row(Val::int(1), 1, |row, _| {
                        let is_zero = match method {
                            Method::Lu => eliminate(a, diagonals, boost, row),
                            Method::Cholesky => take_root(a, diagonals, row),
                        };
                        when(is_zero, || first_zero.at(0).bound_atomically("min", row));
                    });
                }
            )
        })
    }
}

fn pivot(a: SparseView, diagonals: View, row: Val) -> Val {
    let entry = diagonals.get(row);
    or_zero(entry.ne(ABSENT), a.types[2], || a.value(Val::int(0), entry))
}

/// Gives `body` each entry to the left of the diagonal and its column, unless that column's pivot is 0.
fn each_lower(a: SparseView, diagonals: View, row: Val, body: impl FnOnce(Val, Val)) {
    let [start, end] = a.row(row);
    range(start, end, 1, |entry| {
        let column = a.index(1, Val::int(0), entry);
        when(column.lt(row), || when(pivot(a, diagonals, column).ne(0), || body(entry, column)));
    });
}

/// Gives `body` each pair of entries that two parts of rows have in the same column.
fn each_common(a: SparseView, parts: [[Val; 2]; 2], body: impl FnOnce(Val, Val)) {
    merge(parts.map(|part| (a, part)), |_, [first, second]| {
        when(first.1 & second.1, || body(first.0, second.0))
    });
}

/// This and the next return whether the row's pivot is 0.
fn eliminate(a: SparseView, diagonals: View, boost: Option<BoostView>, row: Val) -> Val {
    let values = a.array(2, Val::int(0));
    each_lower(a, diagonals, row, |entry, above| {
        let factor = values.get(entry) / pivot(a, diagonals, above);
        values.set(entry, factor);
        let parts = [[entry + 1, a.row(row)[1]], [diagonals.get(above) + 1, a.row(above)[1]]];
        each_common(a, parts, |own, other| {
            values.set(own, (-factor).fma(values.get(other), values.get(own)))
        });
    });
    if let Some(BoostView { tolerance, value }) = boost {
        // Quirk: the manual also boosts a pivot that equals the tolerance, and NVIDIA's library does not.
        let is_small = pivot(a, diagonals, row).modulus().to(tolerance.ty).lt(tolerance);
        when(is_small & diagonals.get(row).ne(ABSENT), || values.set(diagonals.get(row), value));
    }
    pivot(a, diagonals, row).eq(0)
}

fn take_root(a: SparseView, diagonals: View, row: Val) -> Val {
    let (values, square) = (a.array(2, Val::int(0)), pivot(a, diagonals, row).re().variable());
    each_lower(a, diagonals, row, |entry, above| {
        let (rest, parts) =
            (values.get(entry), [[a.row(row)[0], entry], [a.row(above)[0], diagonals.get(above)]]);
        each_common(a, parts, |own, other| {
            rest.set(rest - values.get(own) * values.get(other).conj_if(true))
        });
        let value = rest / pivot(a, diagonals, above).re();
        values.set(entry, value);
        square.set(square - (value * value.conj_if(true)).re());
    });
    when(diagonals.get(row).ne(ABSENT), || values.set(diagonals.get(row), square.abs().sqrt()));
    square.le(0) | diagonals.get(row).eq(ABSENT)
}
