//! The product of two CSR matrices, whose rows need not be sorted.
//!
//! All *terms*, each an entry of A times one of B, are listed by row. They are then sorted by column within
//! each row, and those of one column are added. So every run gives the same bits.

use kernel_builder::{Grid, Val, Vector, for_each, kernel, or_zero, range, upload, when};
use library_common::{Queue, Result, Stream, Type};

use super::lists::Owned;
use super::offsets::{self, read_one};
use super::views::count_below;
use crate::problem::{Base, Sparse, SparseProduct};

/// The terms, sorted.
pub struct Terms {
    count: i64,
    /// Where each row's start.
    starts: Owned,
    /// Their columns and their values.
    lists: [Owned; 2],
    /// For each term, and for their end, how many of the result's entries begin before it.
    entries: Owned,
}

/// How many terms there are, before any is listed.
pub struct Census {
    /// Where those of each of A's entries start, and those of each row.
    by_entry: Owned,
    starts: Owned,
    /// The most that a row has.
    longest: i64,
    pub count: i64,
}

impl Census {
    pub fn new(queue: &Queue, [a, b]: [Sparse; 2]) -> Result<Self> {
        queue.stream.allow_waiting()?;
        let (by_entry, starts) =
            (Owned::new(Type::I64, a.count + 1)?, Owned::new(Type::I64, a.size[0] + 2)?);
        let longest = measure(queue, [a, b], by_entry.list, starts.list)?;
        let count = read_one(queue.stream, starts.list, a.size[0])?;
        Ok(Self { by_entry, starts, longest, count })
    }
}

fn lists(owned: &[Owned; 2]) -> [Vector; 2] {
    owned.each_ref().map(|owned| owned.list)
}

impl Terms {
    /// Also returns the number of the result's entries.
    pub fn new(
        queue: &Queue,
        &SparseProduct { alpha, factors: [a, b], .. }: &SparseProduct,
    ) -> Result<(Self, i64)> {
        let stream = queue.stream;
        let Census { by_entry, starts, longest, count } = Census::new(queue, [a, b])?;
        let pair =
            || Result::Ok([Owned::new(b.types[1], count)?, Owned::new(alpha.ty().wide(), count)?]);
        let (mut sorted, mut spare, entries) =
            (pair()?, pair()?, Owned::new(Type::I64, count + 1)?);

        // Until the entries are known, their list holds each term's row.
        let (by_entry, owners, to) = (by_entry.list, entries.list, lists(&sorted));
        kernel!("list_terms", stream, Grid::over(count), |count, a, b, by_entry, owners, to| {
            for_each(count, |term| {
                let (zero, entry) =
                    (Val::int(0), count_below(by_entry.at(0), a.count, term + 1) - 1);
                let [row, inner] = a.place(zero, entry);
                let other = b.row(inner)[0] + (term - by_entry.get(entry));
                owners.set(term, row);
                to[0].set(term, b.index(1, zero, other));
                to[1].set(term, a.value(zero, entry).to(to[1].ty) * b.value(zero, other));
            });
        })?;
        for level in 0..(longest as u64).next_power_of_two().ilog2() {
            merge_runs(
                stream,
                count,
                1 << level,
                [starts.list, owners],
                [lists(&sorted), lists(&spare)],
            )?;
            std::mem::swap(&mut sorted, &mut spare);
        }
        let (first, columns) = (starts.list, sorted[0].list);
        kernel!("mark_entries", stream, Grid::over(count), |count, first, columns, owners| {
            for_each(count, |term| {
                let is_new = columns.get(term).ne(columns.get((term - 1).max(0)));
                owners.set(term, is_new | first.get(owners.get(term)).eq(term));
            });
        })?;
        offsets::scan(queue, owners, count, entries.list, Base::Zero)?;
        let total = read_one(stream, entries.list, count)?;
        Ok((Self { count, starts, lists: sorted, entries }, total))
    }

    /// Whether `c`, which has as many entries as the product, has them in the same places.
    pub fn fits(&self, stream: Stream, c: Sparse) -> Result<bool> {
        let (count, starts, entries) = (self.count, self.starts.list, self.entries.list);
        let (columns, verdict) = (self.lists[0].list, Owned::new(Type::I32, 1)?);
        let (differs, grid) = (verdict.list, Grid::over(count.max(c.size[0] + 1)));
        upload(stream, differs.address, &[0])?;
        kernel!(
            "compare_patterns",
            stream,
            grid,
            |count, starts, entries, columns, c, differs| {
                let compare = |which, at: Val, expected: Val| {
                    let found = c.index(which, Val::int(0), at).to(Type::I64);
                    when(found.ne(expected.to(Type::I64)), || differs.set(0, 1));
                };
                for_each(c.size[0] + 1, |row| compare(0, row, entries.get(starts.get(row))));
                for_each(count, |term| compare(1, entries.get(term + 1) - 1, columns.get(term)));
            }
        )?;
        Ok(read_one(stream, differs, 0)? == 0)
    }

    pub fn write_offsets(&self, stream: Stream, c: Sparse) -> Result {
        let (starts, entries) = (self.starts.list, self.entries.list);
        kernel!("product_offsets", stream, Grid::over(c.size[0] + 1), |starts, entries, c| {
            for_each(c.size[0] + 1, |row| {
                c.array(0, Val::int(0)).set(row, entries.get(starts.get(row)) + c.base)
            });
        })
    }

    pub fn write(&self, stream: Stream, product: &SparseProduct, c: Sparse) -> Result {
        let SparseProduct { alpha, beta, .. } = *product;
        let (count, entries, lists) = (self.count, self.entries.list, lists(&self.lists));
        self.write_offsets(stream, c)?;
        kernel!(
            "add_terms",
            stream,
            Grid::over(c.count),
            |count, alpha, beta, entries, lists, c| {
                for_each(c.count, |entry| {
                    let [start, end] = [1, 2]
                        .map(|later| count_below(entries.at(0), count + 1, entry + later) - 1);
                    let sum = Val::zero(lists[1].ty);
                    range(start, end, 1, |term| sum.set(sum + lists[1].get(term)));
                    when(start.lt(end), || {
                        c.array(1, Val::int(0)).set(entry, lists[0].get(start) + c.base);
                        let (values, product) = (c.array(2, Val::int(0)), alpha * sum);
                        values.set(
                            entry,
                            beta.map_or(product, |it| product + it * values.get(entry)),
                        );
                    });
                });
            }
        )
    }
}

/// Finds where the terms of each of A's entries and rows start, and returns the most that a row has.
fn measure(queue: &Queue, [a, b]: [Sparse; 2], by_entry: Vector, starts: Vector) -> Result<i64> {
    let (stream, rows) = (queue.stream, a.size[0]);
    let longest = offsets::tail(starts, rows + 1);
    kernel!("count_terms", stream, Grid::over(a.count.max(1)), |a, b, by_entry, longest| {
        for_each(Val::int(1), |_| longest.set(0, 0));
        for_each(a.count, |entry| {
            let [start, end] = b.row(a.index(1, Val::int(0), entry));
            by_entry.set(entry, end - start);
        });
    })?;
    offsets::scan(queue, by_entry, a.count, by_entry, Base::Zero)?;
    kernel!("start_rows", stream, Grid::over(rows + 1), |a, by_entry, starts, longest| {
        let start = |row: Val| {
            or_zero(a.count.gt(0), Type::I64, || by_entry.get(a.index(0, Val::int(0), row)))
        };
        for_each(a.size[0] + 1, |row| {
            starts.set(row, start(row));
            let length = start(row) - start((row - 1).max(0));
            when(length.gt(1), || longest.at(0).bound_atomically("max", length));
        });
    })?;
    read_one(stream, longest, 0)
}

/// One pass of a stable merge sort within each row. A term finds its place by searching the other run.
fn merge_runs(
    stream: Stream,
    count: i64,
    width: i64,
    rows: [Vector; 2],
    lists: [[Vector; 2]; 2],
) -> Result {
    kernel!("merge_runs", stream, Grid::over(count), |count, width, rows, lists| {
        let ([starts, owners], [from, to]) = (rows, lists);
        for_each(count, |term| {
            let [start, end] = [0, 1].map(|next| starts.get(owners.get(term) + next));
            let (own, column) = ((term - start) & -width, from[0].get(term));
            let (other, is_second) = (own ^ width, (own & width).ne(0));
            let length = (end - start - other).max(0).min(width);
            let earlier =
                count_below(from[0].at(start + other), length, column + is_second.to(column.ty));
            let place = term - own + own.min(other) + earlier;
            (0..2).for_each(|which| to[which].set(place, from[which].get(term)));
        });
    })
}
