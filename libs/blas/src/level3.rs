//! Matrices and matrices.

use library_common::kernel::{Grid, Val, for_each, for_each_block, or_zero};
use library_common::{
    Integers, List, Result, Scalar, Stream, Type, Untyped, ensure, kernel, unsupported,
};

use crate::handle::Handle;
use crate::matrix::{Batch, Diagonal, Fill, Matrix, MatrixView, Operation, Rest, SINGLE, Side};
use crate::product::{Product, compute_type};

/// What all the forms of GEMM have. An operand is a type, an address, a leading dimension and a batch.
fn general(
    handle: &Handle,
    operations: [Operation; 2],
    [m, n, k]: [i64; 3],
    [alpha, beta]: [Scalar; 2],
    [a, b, c]: [(Type, u64, i64, Batch); 3],
    count: i64,
) -> Result {
    let (a, b) =
        (Matrix::operand(a, operations[0], [m, k])?, Matrix::operand(b, operations[1], [k, n])?);
    let c = Matrix::operand(c, Operation::None, [m, n])?;
    Product::new([m, n, k], alpha, a, b, beta, c).times(count).run(handle)
}

fn scalars(handle: &Handle, ty: Type, alpha: Untyped, beta: Untyped) -> Result<[Scalar; 2]> {
    Ok([handle.scalar(ty, alpha)?, handle.scalar(ty, beta)?])
}

/// NVIDIA has ignored the choice of algorithm since compute capability 8.0.
#[rustfmt::skip]
pub fn gemm_strided_ex(
    handle: Handle, op_a: Operation, op_b: Operation, m: i64, n: i64, k: i64, alpha: Untyped,
    a: u64, a_type: Type, lda: i64, a_stride: i64, b: u64, b_type: Type, ldb: i64, b_stride: i64,
    beta: Untyped, c: u64, c_type: Type, ldc: i64, c_stride: i64, count: i64, compute: i32, _algorithm: i32,
) -> Result {
    let scalars = scalars(&handle, compute_type(compute, c_type)?, alpha, beta)?;
    let given = [(a_type, a, lda, a_stride), (b_type, b, ldb, b_stride), (c_type, c, ldc, c_stride)];
    let given = given.map(|(ty, address, leading, stride)| (ty, address, leading, Batch::Strided(stride)));
    general(&handle, [op_a, op_b], [m, n, k], scalars, given, count)
}

#[rustfmt::skip]
pub fn gemm_batched_ex(
    handle: Handle, op_a: Operation, op_b: Operation, m: i64, n: i64, k: i64, alpha: Untyped,
    a: u64, a_type: Type, lda: i64, b: u64, b_type: Type, ldb: i64,
    beta: Untyped, c: u64, c_type: Type, ldc: i64, count: i64, compute: i32, _algorithm: i32,
) -> Result {
    let scalars = scalars(&handle, compute_type(compute, c_type)?, alpha, beta)?;
    let given = [(a_type, a, lda), (b_type, b, ldb), (c_type, c, ldc)];
    let given = given.map(|(ty, address, leading)| (ty, address, leading, Batch::Listed));
    general(&handle, [op_a, op_b], [m, n, k], scalars, given, count)
}

#[rustfmt::skip]
pub fn gemm_ex(
    handle: Handle, op_a: Operation, op_b: Operation, m: i64, n: i64, k: i64, alpha: Untyped,
    a: u64, a_type: Type, lda: i64, b: u64, b_type: Type, ldb: i64,
    beta: Untyped, c: u64, c_type: Type, ldc: i64, compute: i32, algorithm: i32,
) -> Result {
    gemm_strided_ex(
        handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, 0, b, b_type, ldb, 0,
        beta, c, c_type, ldc, 0, 1, compute, algorithm,
    )
}

#[rustfmt::skip]
pub fn gemm_stored_as(
    ty: Type, handle: Handle, op_a: Operation, op_b: Operation, m: i64, n: i64, k: i64, alpha: Untyped,
    a: u64, a_type: Type, lda: i64, b: u64, b_type: Type, ldb: i64,
    beta: Untyped, c: u64, c_type: Type, ldc: i64,
) -> Result {
    gemm_ex(handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc, ty.code(), 0)
}

#[rustfmt::skip]
pub fn gemm(
    ty: Type, handle: Handle, op_a: Operation, op_b: Operation, m: i64, n: i64, k: i64,
    alpha: Untyped, a: u64, lda: i64, b: u64, ldb: i64, beta: Untyped, c: u64, ldc: i64,
) -> Result {
    gemm_strided(ty, handle, op_a, op_b, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1)
}

#[rustfmt::skip]
pub fn gemm_batched(
    ty: Type, handle: Handle, op_a: Operation, op_b: Operation, m: i64, n: i64, k: i64,
    alpha: Untyped, a: u64, lda: i64, b: u64, ldb: i64, beta: Untyped, c: u64, ldc: i64, count: i64,
) -> Result {
    gemm_batched_ex(handle, op_a, op_b, m, n, k, alpha, a, ty, lda, b, ty, ldb, beta, c, ty, ldc, count, ty.code(), 0)
}

#[rustfmt::skip]
pub fn gemm_strided(
    ty: Type, handle: Handle, op_a: Operation, op_b: Operation, m: i64, n: i64, k: i64,
    alpha: Untyped, a: u64, lda: i64, a_stride: i64, b: u64, ldb: i64, b_stride: i64,
    beta: Untyped, c: u64, ldc: i64, c_stride: i64, count: i64,
) -> Result {
    gemm_strided_ex(
        handle, op_a, op_b, m, n, k, alpha, a, ty, lda, a_stride, b, ty, ldb, b_stride,
        beta, c, ty, ldc, c_stride, count, ty.code(), 0,
    )
}

#[rustfmt::skip]
pub fn gemm_grouped_ex(
    handle: Handle, op_a: List<i32>, op_b: List<i32>, m: Integers, n: Integers, k: Integers,
    alpha: Untyped, a: u64, a_type: Type, lda: Integers, b: u64, b_type: Type, ldb: Integers,
    beta: Untyped, c: u64, c_type: Type, ldc: Integers, groups: i64, counts: Integers, compute: i32,
) -> Result {
    if handle.on_device() {
        return unsupported("scalars on the device");
    }
    let (groups, ty) = (usize::try_from(groups)?, compute_type(compute, c_type)?);
    let columns = [m, n, k, lda, ldb, ldc, counts].map(|column| column.read(groups));
    let columns = columns.into_iter().collect::<Result<Vec<_>>>()?;
    let mut first = 0;
    for (group, (op_a, op_b)) in op_a.read(groups)?.into_iter().zip(op_b.read(groups)?).enumerate() {
        let [m, n, k, lda, ldb, ldc, count] = std::array::from_fn(|column| columns[column][group]);
        let scalars = scalars(&handle, ty, alpha.after(group * ty.bytes()), beta.after(group * ty.bytes()))?;
        let given = [(a_type, a, lda), (b_type, b, ldb), (c_type, c, ldc)];
        let given = given.map(|(ty, list, leading)| (ty, Type::I64.offset(list, first), leading, Batch::Listed));
        general(&handle, [Operation::new(op_a)?, Operation::new(op_b)?], [m, n, k], scalars, given, count)?;
        first += count;
    }
    Ok(())
}

#[rustfmt::skip]
pub fn gemm_grouped(
    ty: Type, handle: Handle, op_a: List<i32>, op_b: List<i32>, m: Integers, n: Integers, k: Integers,
    alpha: Untyped, a: u64, lda: Integers, b: u64, ldb: Integers, beta: Untyped, c: u64, ldc: Integers,
    groups: i64, counts: Integers,
) -> Result {
    gemm_grouped_ex(handle, op_a, op_b, m, n, k, alpha, a, ty, lda, b, ty, ldb, beta, c, ty, ldc, groups, counts, ty.code())
}

#[rustfmt::skip]
pub fn symmetric(
    rest: Rest, ty: Type, handle: Handle, side: Side, fill: Fill, m: i64, n: i64,
    alpha: Untyped, a: u64, lda: i64, b: u64, ldb: i64, beta: Untyped, c: u64, ldc: i64,
) -> Result {
    let ([alpha, beta], k) = (scalars(&handle, ty, alpha, beta)?, if side == Side::Left { m } else { n });
    let a = Matrix::plain(ty, a, lda, [k, k])?.of_triangle(fill, rest);
    let (b, c) = (Matrix::plain(ty, b, ldb, [m, n])?, Matrix::plain(ty, c, ldc, [m, n])?);
    let (left, right) = if side == Side::Left { (a, b) } else { (b, a) };
    Product::new([m, n, k], alpha, left, right, beta, c).run(&handle)
}

/// A copy, for a call whose result replaces an operand.
pub(crate) fn set_aside(handle: &Handle, matrix: Matrix, [m, n]: [i64; 2]) -> Result<Matrix> {
    let bytes = usize::try_from(m.saturating_mul(n).saturating_mul(matrix.ty.bytes() as i64))?;
    let copy = Matrix::new(matrix.ty, handle.scratch.get(handle.stream, bytes)?, [1, m], SINGLE);
    add(handle.stream, [m, n, 1], vec![(Scalar::real(matrix.ty, 1.0), matrix)], copy).map(|()| copy)
}

#[rustfmt::skip]
pub fn triangular(
    ty: Type, handle: Handle, side: Side, fill: Fill, operation: Operation, diagonal: Diagonal, m: i64, n: i64,
    alpha: Untyped, a: u64, lda: i64, b: u64, ldb: i64, c: u64, ldc: i64,
) -> Result {
    let (alpha, k) = (handle.scalar(ty, alpha)?, if side == Side::Left { m } else { n });
    let a = Matrix::plain(ty, a, lda, [k, k])?.of_triangle(fill, diagonal.into()).after(operation);
    let (b, c) = (Matrix::plain(ty, b, ldb, [m, n])?, Matrix::plain(ty, c, ldc, [m, n])?);
    let b = if b.address == c.address { set_aside(&handle, b, [m, n])? } else { b };
    let (left, right) = if side == Side::Left { (a, b) } else { (b, a) };
    Product::new([m, n, k], alpha, left, right, Scalar::real(ty, 0.0), c).run(&handle)
}

/// `result = alpha A + beta B`. A matrix whose factor is 0 is not read.
pub(crate) fn add(
    stream: Stream,
    [m, n, batches]: [i64; 3],
    terms: Vec<(Scalar, Matrix)>,
    result: Matrix,
) -> Result {
    let Grid([blocks, ..]) = Grid::over(m.saturating_mul(n));
    kernel!(
        "geam",
        stream,
        Grid([blocks, batches.min(65535), 1]),
        |m, n, batches, terms, result| {
            for_each_block(1, batches, |batch| {
                for_each(m * n, |index| {
                    let (row, column) = (index % m, index / m);
                    let term = |&(factor, matrix): &(Val, MatrixView)| {
                        factor
                            * or_zero(factor.ne(0), matrix.ty.wide(), || {
                                matrix.member(batch).get(row, column)
                            })
                    };
                    let sum = terms.iter().map(term).reduce(|sum, term| sum + term);
                    result.member(batch).set(row, column, sum.unwrap_or(Val::int(0)));
                });
            });
        }
    )
}

#[rustfmt::skip]
pub fn sum(
    ty: Type, handle: Handle, op_a: Operation, op_b: Operation, m: i64, n: i64,
    alpha: Untyped, a: u64, lda: i64, beta: Untyped, b: u64, ldb: i64, c: u64, ldc: i64,
) -> Result {
    let term = |factor, address, leading, operation| {
        let factor = handle.scalar(ty, factor)?;
        ensure(address != c || factor.is(0.0) || (leading, operation) == (ldc, Operation::None))?;
        Result::Ok((factor, Matrix::operand((ty, address, leading, SINGLE), operation, [m, n])?))
    };
    let terms = vec![term(alpha, a, lda, op_a)?, term(beta, b, ldb, op_b)?];
    add(handle.stream, [m, n, 1], terms, Matrix::plain(ty, c, ldc, [m, n])?)
}

#[rustfmt::skip]
pub fn by_diagonal(
    ty: Type, handle: Handle, side: Side, m: i64, n: i64,
    a: u64, lda: i64, x: u64, x_step: i64, c: u64, ldc: i64,
) -> Result {
    let (a, c) = (Matrix::plain(ty, a, lda, [m, n])?, Matrix::plain(ty, c, ldc, [m, n])?);
    let x = |length| Matrix::column((ty, x, x_step, SINGLE), length);
    let x = if side == Side::Left { x(m) } else { x(n).transposed() };
    kernel!("dgmm", handle.stream, Grid::over(m.saturating_mul(n)), |m, n, a, x, c| {
        let [a, x, c] = [a, x, c].map(|matrix| matrix.member(Val::int(0)));
        for_each(m * n, |i| c.set(i % m, i / m, a.get(i % m, i / m) * x.get(i % m, i / m)));
    })
}
