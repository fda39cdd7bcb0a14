//! Moving entries and indices between forms, one at a time.

use kernel_builder::{Array, Grid, Val, Vector, for_each, kernel};
use library_common::{Result, Scalar, Stream, Type};

use super::product::scale;
use super::views::count_below;
use crate::problem::{Base, Dense, Sparse};

/// Copies the elements of y that x has to x if it `gathers`, and otherwise the other way.
pub fn exchange(stream: Stream, gathers: bool, x: Sparse, y: Dense) -> Result {
    kernel!("gather", stream, Grid::over(x.count), |gathers, x, y| {
        for_each(x.count, |entry| {
            let zero = Val::int(0);
            let sparse = x.array(2, zero).from(entry);
            let dense = y.at(zero, x.index(0, zero, entry), zero);
            let (from, to) = if gathers { (dense, sparse) } else { (sparse, dense) };
            to.set(0, from.get_stored(0));
        });
    })
}

/// `y = alpha x + beta y`.
pub fn add(stream: Stream, [alpha, beta]: [Scalar; 2], x: Sparse, y: Dense) -> Result {
    scale(stream, beta, y)?;
    kernel!("axpyi", stream, Grid::over(x.count), |alpha, x, y| {
        for_each(x.count, |entry| {
            let zero = Val::int(0);
            let place = y.at(zero, x.index(0, zero, entry), zero);
            place.set(0, alpha.fma(x.value(zero, entry), place.get(0)));
        });
    })
}

pub fn to_dense(stream: Stream, a: Sparse, b: Dense) -> Result {
    scale(stream, Scalar::real(b.ty.wide(), 0.0), b)?;
    kernel!("to_dense", stream, Grid::over(a.count), |a, b| {
        for_each(a.count, |entry| {
            let [row, column] = a.place(Val::int(0), entry);
            b.at(Val::int(0), row, column).set(0, a.value(Val::int(0), entry));
        });
    })
}

pub fn integers(address: u64) -> Vector {
    Vector::dense(Type::I32, address)
}

pub fn identity(stream: Stream, n: i64, out: u64) -> Result {
    let out = integers(out);
    kernel!("identity", stream, Grid::over(n), |n, out| {
        for_each(n, |index| out.set(index, index));
    })
}

/// `out[i] = count_below(sorted, i + shift) + offset`.
fn search(
    stream: Stream,
    (sorted, length): (u64, i64),
    (out, n): (u64, i64),
    shift: i32,
    offset: i32,
) -> Result {
    let out = integers(out);
    kernel!("search", stream, Grid::over(n), |sorted, length, out, n, shift, offset| {
        for_each(n, |i| {
            out.set(
                i,
                count_below(Array { address: sorted, ty: Type::I32 }, length, i + shift) + offset,
            )
        });
    })
}

/// From the sorted row of each of `count` entries to the offsets of `m` rows.
pub fn compress_rows(
    stream: Stream,
    rows: u64,
    count: i64,
    m: i64,
    offsets: u64,
    base: Base,
) -> Result {
    search(
        stream,
        (rows, count),
        (offsets, if m > 0 { m + 1 } else { 0 }),
        base as i32,
        base as i32,
    )
}

pub fn expand_rows(
    stream: Stream,
    offsets: u64,
    count: i64,
    m: i64,
    rows: u64,
    base: Base,
) -> Result {
    search(stream, (offsets, m), (rows, count), base as i32 + 1, base as i32 - 1)
}
