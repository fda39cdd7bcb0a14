//! The sum of two CSR matrices whose rows are sorted. A thread merges a row of each.

use kernel_builder::{Grid, Val, Vector, for_each, kernel, or_zero, repeat, when};
use library_common::{Result, Scalar, Stream, Type};

use crate::problem::{Sparse, SparseView};

/// Gives `take` each column that either row has, and for each row its entry and whether that is in the column.
pub(super) fn merge(rows: [(SparseView, [Val; 2]); 2], take: impl FnOnce(Val, [(Val, Val); 2])) {
    let [a, b] = rows.map(|(matrix, [start, end])| (matrix, start.variable(), end));
    repeat(a.2 - a.1 + b.2 - b.1, |_| {
        let columns = [a, b].map(|(matrix, next, end)| {
            let column = or_zero(next.lt(end), Type::I32, || matrix.index(1, Val::int(0), next));
            next.lt(end).select(column, i32::MAX)
        });
        let column = columns[0].min(columns[1]);
        when(column.lt(i32::MAX), || {
            let entries = [(a.1, columns[0].eq(column)), (b.1, columns[1].eq(column))];
            take(column, entries);
            entries.iter().for_each(|&(next, has)| next.set(next + has.to(next.ty)));
        });
    });
}

/// Finds the length of each of the sum's rows.
pub fn count(stream: Stream, terms: [Sparse; 2], lengths: Vector) -> Result {
    kernel!("count_sum", stream, Grid::over(terms[0].size[0]), |terms, lengths| {
        for_each(terms[0].size[0], |row| {
            let length = Val::int(0);
            merge(terms.map(|term| (term, term.row(row))), |_, _| length.set(length + 1));
            lengths.set(row, length);
        });
    })
}

/// The result already has its offsets.
pub fn fill(stream: Stream, scalars: [Scalar; 2], terms: [Sparse; 2], result: Sparse) -> Result {
    kernel!("fill_sum", stream, Grid::over(result.size[0]), |scalars, terms, result| {
        for_each(result.size[0], |row| {
            let (next, zero) = (result.row(row)[0].variable(), Val::int(0));
            merge(terms.map(|term| (term, term.row(row))), |column, entries| {
                let [a, b] = [0, 1].map(|side| {
                    let (entry, has) = entries[side];
                    or_zero(has, scalars[side].ty, || {
                        scalars[side] * terms[side].value(zero, entry)
                    })
                });
                result.array(1, zero).set(next, column + result.base);
                result.array(2, zero).set(next, a + b);
                next.set(next + 1);
            });
        });
    })
}
