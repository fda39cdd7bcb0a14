//! The sum of two CSR matrices.

use library_common::{Out, Result, Type, Untyped};

use super::handle::Handle;
use crate::backends::portable::sum;
use crate::problem::{Description, Sparse};

/// Neither back end needs a buffer.
#[rustfmt::skip]
pub fn buffer(
    _: Handle, _m: i32, _n: i32,
    _alpha: u64, _a: Description, _count: i32, _: u64, _: u64, _: u64,
    _beta: u64, _b: Description, _b_count: i32, _: u64, _: u64, _: u64,
    _c: Description, _: u64, _: u64, _: u64, bytes: Out<usize>,
) -> Result {
    bytes.set(0)
}

#[rustfmt::skip]
pub unsafe fn count(
    handle: Handle, m: i64, n: i64,
    a: Description, a_count: i64, a_offsets: u64, a_columns: u64,
    b: Description, b_count: i64, b_offsets: u64, b_columns: u64,
    c: Description, c_offsets: u64, total: Untyped, _buffer: u64,
) -> Result {
    let a = Sparse::csr([m, n], a_count, [a_offsets, a_columns, 0], Type::F32, a.base)?;
    let b = Sparse::csr([m, n], b_count, [b_offsets, b_columns, 0], Type::F32, b.base)?;
    let c = Sparse::csr([m, n], 0, [c_offsets, 0, 0], Type::F32, c.base)?;
    sum::count(handle.stream(), [a, b], c.list(0))?;
    handle.finish_offsets(c.list(0), &c, total)
}

#[rustfmt::skip]
pub unsafe fn add(
    ty: Type, handle: Handle, m: i64, n: i64,
    alpha: Untyped, a: Description, a_count: i64, a_values: u64, a_offsets: u64, a_columns: u64,
    beta: Untyped, b: Description, b_count: i64, b_values: u64, b_offsets: u64, b_columns: u64,
    c: Description, c_values: u64, c_offsets: u64, c_columns: u64, _buffer: u64,
) -> Result {
    let a = Sparse::csr([m, n], a_count, [a_offsets, a_columns, a_values], ty, a.base)?;
    let b = Sparse::csr([m, n], b_count, [b_offsets, b_columns, b_values], ty, b.base)?;
    let c = Sparse::csr([m, n], 0, [c_offsets, c_columns, c_values], ty, c.base)?;
    sum::fill(handle.stream(), [handle.scalar(ty, alpha)?, handle.scalar(ty, beta)?], [a, b], c)
}
