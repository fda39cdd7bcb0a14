//! The older calls that count a matrix's large elements, or keep only those.

use library_common::{Out, Result, Type, Untyped};

use super::arguments::Tolerance;
use super::handle::Handle;
use crate::backends::portable::convert::integers;
use crate::backends::portable::{offsets, select};
use crate::problem::{Base, Dense, Description, Operation, Order, Selection, Sparse};

/// Gives the program the length of each row, and their total.
unsafe fn count_rows(
    handle: &Handle,
    selection: Selection,
    lengths: u64,
    total: Untyped,
) -> Result {
    let (rows, lengths) = (selection.rows, integers(lengths));
    let offsets = handle.context.queue.scratch((rows as usize + 1) * size_of::<i32>())?;
    select::count(handle.stream(), selection, lengths)?;
    handle.finish_offsets(
        lengths,
        &Sparse::csr([rows, 0], 0, [offsets, 0, 0], Type::F32, Base::Zero)?,
        total,
    )
}

/// Gives the program the result's offsets, and the number of its entries.
unsafe fn count(
    handle: &Handle,
    selection: Selection,
    c: &Description,
    offsets: u64,
    total: Untyped,
) -> Result {
    let c = Sparse::csr([selection.rows, 0], 0, [offsets, 0, 0], Type::F32, c.base)?;
    select::count(handle.stream(), selection, c.list(0))?;
    handle.finish_offsets(c.list(0), &c, total)
}

/// The result already has its offsets.
fn fill(
    handle: &Handle,
    ty: Type,
    selection: Selection,
    c: &Description,
    addresses: [u64; 3],
) -> Result {
    let c = Sparse::csr([selection.rows, 0], 0, addresses, ty, c.base)?;
    select::fill(handle.stream(), selection, (c.list(0), c.base as i64), c)
}

#[rustfmt::skip]
pub unsafe fn count_nonzeros(
    ty: Type, handle: Handle, order: Order, m: i64, n: i64, _: Description, a: u64, leading: i64,
    lengths: u64, total: Untyped,
) -> Result {
    let operation = if order == Order::Rows { Operation::None } else { Operation::Transpose };
    let a = Dense::new([m, n], leading, a, ty, Order::Columns)?.after(operation);
    count_rows(&handle, Selection::nonzeros(a), lengths, total)
}

#[rustfmt::skip]
pub unsafe fn count_to_compress(
    ty: Type, handle: Handle, m: i64, a: Description, values: u64, offsets: u64, lengths: u64,
    total: Untyped, Tolerance(threshold): Tolerance,
) -> Result {
    let a = Sparse::csr([m, 0], 0, [offsets, 0, values], ty, a.base)?;
    count_rows(&handle, Selection::of_sparse(a, threshold), lengths, total)
}

#[rustfmt::skip]
pub fn compress(
    ty: Type, handle: Handle, m: i64, n: i64, description: Description, values: u64, columns: u64,
    a_offsets: u64, count: i64, lengths: u64, c_values: u64, c_columns: u64, c_offsets: u64,
    Tolerance(threshold): Tolerance,
) -> Result {
    let a = Sparse::csr([m, n], count, [a_offsets, columns, values], ty, description.base)?;
    offsets::scan(&handle.context.queue, integers(lengths), m, integers(c_offsets), a.base)?;
    fill(&handle, ty, Selection::of_sparse(a, threshold), &description, [c_offsets, c_columns, c_values])
}

#[rustfmt::skip]
pub fn sparse_buffer(
    _: Handle, _m: i32, _n: i32, _count: i32, _a: Description, _: u64, _: u64, _: u64,
    _threshold: u64, _c: Description, _: u64, _: u64, _: u64, bytes: Out<usize>,
) -> Result {
    bytes.set(0)
}

#[rustfmt::skip]
pub unsafe fn count_sparse(
    ty: Type, handle: Handle, m: i64, n: i64, entries: i64, a: Description, values: u64, offsets: u64,
    columns: u64, threshold: Untyped, c: Description, c_offsets: u64, total: Untyped, _buffer: u64,
) -> Result {
    let a = Sparse::csr([m, n], entries, [offsets, columns, values], ty, a.base)?;
    count(&handle, Selection::of_sparse(a, handle.scalar(ty, threshold)?), &c, c_offsets, total)
}

#[rustfmt::skip]
pub unsafe fn sparse(
    ty: Type, handle: Handle, m: i64, n: i64, entries: i64, a: Description, values: u64, offsets: u64,
    columns: u64, threshold: Untyped, c: Description, c_values: u64, c_offsets: u64, c_columns: u64,
    _buffer: u64,
) -> Result {
    let a = Sparse::csr([m, n], entries, [offsets, columns, values], ty, a.base)?;
    let selection = Selection::of_sparse(a, handle.scalar(ty, threshold)?);
    fill(&handle, ty, selection, &c, [c_offsets, c_columns, c_values])
}

#[rustfmt::skip]
pub fn dense_buffer(
    _: Handle, _m: i32, _n: i32, _a: u64, _leading: i32, _threshold: u64, _c: Description, _: u64,
    _: u64, _: u64, bytes: Out<usize>,
) -> Result {
    bytes.set(0)
}

#[rustfmt::skip]
pub unsafe fn count_dense(
    ty: Type, handle: Handle, m: i64, n: i64, a: u64, leading: i64, threshold: Untyped,
    c: Description, c_offsets: u64, total: Untyped, _buffer: u64,
) -> Result {
    let a = Dense::new([m, n], leading, a, ty, Order::Columns)?;
    count(&handle, Selection::of_dense(a, handle.scalar(ty, threshold)?), &c, c_offsets, total)
}

#[rustfmt::skip]
pub unsafe fn dense(
    ty: Type, handle: Handle, m: i64, n: i64, a: u64, leading: i64, threshold: Untyped,
    c: Description, c_values: u64, c_offsets: u64, c_columns: u64, _buffer: u64,
) -> Result {
    let a = Dense::new([m, n], leading, a, ty, Order::Columns)?;
    let selection = Selection::of_dense(a, handle.scalar(ty, threshold)?);
    fill(&handle, ty, selection, &c, [c_offsets, c_columns, c_values])
}
