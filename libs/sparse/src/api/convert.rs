//! Moving and sorting entries. The memory that this needs is our own, so no buffer is asked for.

use library_common::{Out, Result, Type, Untyped, ensure};
use library_types::cusparse::{cusparseCsr2CscAlg_t, cusparseSparseToDenseAlg_t};

use super::handle::Handle;
use crate::backends::portable::{convert, sort};
use crate::problem::{Action, Base, Dense, Description, Sparse, Transposition};

fn check(sparse: &Sparse, dense: &Dense) -> Result {
    ensure(sparse.size == dense.size && sparse.types[2] == dense.ty)
}

pub fn gather(handle: Handle, y: Dense, x: Sparse) -> Result {
    check(&x, &y)?;
    convert::exchange(handle.stream(), true, x, y)
}

pub fn scatter(handle: Handle, x: Sparse, y: Dense) -> Result {
    check(&x, &y)?;
    convert::exchange(handle.stream(), false, x, y)
}

pub unsafe fn add(handle: Handle, alpha: Untyped, x: Sparse, beta: Untyped, y: Dense) -> Result {
    check(&x, &y)?;
    let scalars = [handle.scalar(y.ty.wide(), alpha)?, handle.scalar(y.ty.wide(), beta)?];
    convert::add(handle.stream(), scalars, x, y)
}

pub fn to_dense(
    handle: Handle,
    a: Sparse,
    b: Dense,
    _: cusparseSparseToDenseAlg_t,
    _buffer: u64,
) -> Result {
    check(&a, &b)?;
    convert::to_dense(handle.stream(), a, b)
}

pub fn to_dense_buffer(
    _: Handle,
    _: Sparse,
    _: Dense,
    _: cusparseSparseToDenseAlg_t,
    bytes: Out<usize>,
) -> Result {
    bytes.set(0)
}

pub fn identity(handle: Handle, n: i64, out: u64) -> Result {
    ensure(n >= 0)?;
    convert::identity(handle.stream(), n, out)
}

pub fn compress_rows(
    handle: Handle,
    rows: u64,
    count: i64,
    m: i64,
    offsets: u64,
    base: Base,
) -> Result {
    ensure(count >= 0 && m >= 0)?;
    convert::compress_rows(handle.stream(), rows, count, m, offsets, base)
}

pub fn expand_rows(
    handle: Handle,
    offsets: u64,
    count: i64,
    m: i64,
    rows: u64,
    base: Base,
) -> Result {
    ensure(count >= 0 && m >= 0)?;
    convert::expand_rows(handle.stream(), offsets, count, m, rows, base)
}

pub fn sort_coordinates(
    by_columns: bool,
    handle: Handle,
    m: i64,
    n: i64,
    count: i64,
    rows: u64,
    columns: u64,
    order: u64,
    _buffer: u64,
) -> Result {
    ensure(m >= 0 && n >= 0)?;
    let keys = if by_columns { [columns, rows] } else { [rows, columns] };
    sort::coordinates(&handle.context.queue, count, keys, order)
}

pub fn sort_compressed(
    by_columns: bool,
    handle: Handle,
    m: i64,
    n: i64,
    count: i64,
    description: Description,
    offsets: u64,
    indices: u64,
    order: u64,
    _buffer: u64,
) -> Result {
    ensure(m >= 0 && n >= 0)?;
    let lines = if by_columns { n } else { m };
    sort::compressed(
        &handle.context.queue,
        lines,
        count,
        description.base,
        [offsets, indices],
        order,
    )
}

pub fn sort_buffer(
    _: Handle,
    _m: i32,
    _n: i32,
    _count: i32,
    _first: u64,
    _second: u64,
    bytes: Out<usize>,
) -> Result {
    bytes.set(0)
}

#[rustfmt::skip]
pub fn transpose(
    handle: Handle, m: i32, n: i32, count: i32, values: u64, offsets: u64, columns: u64,
    new_values: u64, new_offsets: u64, rows: u64, ty: Type, action: Action, base: Base,
    _: cusparseCsr2CscAlg_t, _buffer: u64,
) -> Result {
    ensure(m >= 0 && n >= 0)?;
    let (from, to) = ([offsets, columns, values], [new_offsets, rows, new_values]);
    handle.context.transpose(&Transposition { size: [m, n], count, base, ty, action, from, to })
}

#[rustfmt::skip]
pub fn transpose_buffer(
    _: Handle, _m: i32, _n: i32, _count: i32, _values: u64, _offsets: u64, _columns: u64,
    _new_values: u64, _new_offsets: u64, _rows: u64, _: Type, _: Action, _: Base,
    _: cusparseCsr2CscAlg_t, bytes: Out<usize>,
) -> Result {
    bytes.set(0)
}
