//! Moving entries and indices between forms, one at a time.

use library_common::kernel::{Array, Grid, Val, Vector, for_each};
use library_common::{Result, Scalar, Type, Untyped, ensure, kernel};

use crate::dense::Dense;
use crate::handle::Handle;
use crate::product::scale;
use crate::sparse::{Sparse, count_below};

fn check(sparse: &Sparse, dense: &Dense) -> Result {
    ensure(sparse.size == dense.size && sparse.types[2] == dense.ty)
}

fn exchange(handle: &Handle, gathers: bool, x: Sparse, y: Dense) -> Result {
    check(&x, &y)?;
    kernel!("gather", handle.stream, Grid::over(x.count), |gathers, x, y| {
        for_each(x.count, |entry| {
            let zero = Val::int(0);
            let mut ends =
                [x.array(2, zero).from(entry), y.at(zero, x.index(0, zero, entry), zero)];
            ends.rotate_left(usize::from(gathers));
            ends[1].set(0, ends[0].get_stored(0));
        });
    })
}

pub fn gather(handle: Handle, y: Dense, x: Sparse) -> Result {
    exchange(&handle, true, x, y)
}

pub fn scatter(handle: Handle, x: Sparse, y: Dense) -> Result {
    exchange(&handle, false, x, y)
}

pub fn add(handle: Handle, alpha: Untyped, x: Sparse, beta: Untyped, y: Dense) -> Result {
    check(&x, &y)?;
    let alpha = handle.scalar(y.ty.wide(), alpha)?;
    scale(handle.stream, handle.scalar(y.ty.wide(), beta)?, y)?;
    kernel!("axpyi", handle.stream, Grid::over(x.count), |alpha, x, y| {
        for_each(x.count, |entry| {
            let zero = Val::int(0);
            let place = y.at(zero, x.index(0, zero, entry), zero);
            place.set(0, alpha.fma(x.value(zero, entry), place.get(0)));
        });
    })
}

pub fn to_dense(handle: Handle, a: Sparse, b: Dense, _algorithm: i32, _buffer: u64) -> Result {
    check(&a, &b)?;
    scale(handle.stream, Scalar::real(b.ty.wide(), 0.0), b)?;
    kernel!("to_dense", handle.stream, Grid::over(a.count), |a, b| {
        for_each(a.count, |entry| {
            let [row, column] = a.place(Val::int(0), entry);
            b.at(Val::int(0), row, column).set(0, a.value(Val::int(0), entry));
        });
    })
}

pub(crate) fn integers(address: u64) -> Vector {
    Vector::dense(Type::I32, address)
}

pub fn identity(handle: Handle, n: i64, out: u64) -> Result {
    let out = ensure(n >= 0).map(|()| integers(out))?;
    kernel!("identity", handle.stream, Grid::over(n), |n, out| for_each(n, |index| out
        .set(index, index)))
}

/// `out[i] = count_below(sorted, i + shift) + offset`.
fn search(
    handle: &Handle,
    (sorted, length): (u64, i64),
    (out, n): (u64, i64),
    shift: i32,
    offset: i32,
) -> Result {
    let out = integers(out);
    kernel!("search", handle.stream, Grid::over(n), |sorted, length, out, n, shift, offset| {
        for_each(n, |i| {
            out.set(
                i,
                count_below(Array { address: sorted, ty: Type::I32 }, length, i + shift) + offset,
            )
        });
    })
}

pub fn compress_rows(
    handle: Handle,
    rows: u64,
    count: i64,
    m: i64,
    offsets: u64,
    base: i32,
) -> Result {
    ensure(count >= 0 && m >= 0 && matches!(base, 0 | 1))?;
    search(&handle, (rows, count), (offsets, if m > 0 { m + 1 } else { 0 }), base, base)
}

pub fn expand_rows(
    handle: Handle,
    offsets: u64,
    count: i64,
    m: i64,
    rows: u64,
    base: i32,
) -> Result {
    ensure(count >= 0 && m >= 0 && matches!(base, 0 | 1))?;
    search(&handle, (offsets, m), (rows, count), base + 1, base - 1)
}
