//! Matrices and matrices.

use library_common::{
    Enumeration, Integers, List, Result, Scalar, Type, Untyped, ensure, unsupported,
};
use library_types::cublas::{CUBLAS_GEMM_DEFAULT, cublasGemmAlgo_t, cublasOperation_t};

use super::arguments::Compute;
use super::handle::Handle;
use crate::backends::portable::elementwise;
use crate::problem::{Batch, Diagonal, Fill, Matrix, Operation, Product, Rest, SINGLE, Side};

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
    handle.context.multiply(Product::new([m, n, k], alpha, a, b, beta, c).times(count))
}

unsafe fn scalars(handle: &Handle, ty: Type, alpha: Untyped, beta: Untyped) -> Result<[Scalar; 2]> {
    Ok([handle.scalar(ty, alpha)?, handle.scalar(ty, beta)?])
}

/// NVIDIA has ignored the choice of algorithm since compute capability 8.0.
pub unsafe fn gemm_strided_ex(
    handle: Handle,
    op_a: Operation,
    op_b: Operation,
    m: i64,
    n: i64,
    k: i64,
    alpha: Untyped,
    a: u64,
    a_type: Type,
    lda: i64,
    a_stride: i64,
    b: u64,
    b_type: Type,
    ldb: i64,
    b_stride: i64,
    beta: Untyped,
    c: u64,
    c_type: Type,
    ldc: i64,
    c_stride: i64,
    count: i64,
    compute: Compute,
    _algorithm: cublasGemmAlgo_t,
) -> Result {
    let scalars = scalars(&handle, compute.of(c_type), alpha, beta)?;
    let given =
        [(a_type, a, lda, a_stride), (b_type, b, ldb, b_stride), (c_type, c, ldc, c_stride)];
    let given =
        given.map(|(ty, address, leading, stride)| (ty, address, leading, Batch::Strided(stride)));
    general(&handle, [op_a, op_b], [m, n, k], scalars, given, count)
}

pub unsafe fn gemm_batched_ex(
    handle: Handle,
    op_a: Operation,
    op_b: Operation,
    m: i64,
    n: i64,
    k: i64,
    alpha: Untyped,
    a: u64,
    a_type: Type,
    lda: i64,
    b: u64,
    b_type: Type,
    ldb: i64,
    beta: Untyped,
    c: u64,
    c_type: Type,
    ldc: i64,
    count: i64,
    compute: Compute,
    _algorithm: cublasGemmAlgo_t,
) -> Result {
    let scalars = scalars(&handle, compute.of(c_type), alpha, beta)?;
    let given = [(a_type, a, lda), (b_type, b, ldb), (c_type, c, ldc)];
    let given = given.map(|(ty, address, leading)| (ty, address, leading, Batch::Listed));
    general(&handle, [op_a, op_b], [m, n, k], scalars, given, count)
}

#[rustfmt::skip]
pub unsafe fn gemm_ex(
    handle: Handle, op_a: Operation, op_b: Operation, m: i64, n: i64, k: i64, alpha: Untyped,
    a: u64, a_type: Type, lda: i64, b: u64, b_type: Type, ldb: i64,
    beta: Untyped, c: u64, c_type: Type, ldc: i64, compute: Compute, algorithm: cublasGemmAlgo_t,
) -> Result {
    gemm_strided_ex(
        handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, 0, b, b_type, ldb, 0,
        beta, c, c_type, ldc, 0, 1, compute, algorithm,
    )
}

pub unsafe fn gemm_stored_as(
    ty: Type,
    handle: Handle,
    op_a: Operation,
    op_b: Operation,
    m: i64,
    n: i64,
    k: i64,
    alpha: Untyped,
    a: u64,
    a_type: Type,
    lda: i64,
    b: u64,
    b_type: Type,
    ldb: i64,
    beta: Untyped,
    c: u64,
    c_type: Type,
    ldc: i64,
) -> Result {
    gemm_ex(
        handle,
        op_a,
        op_b,
        m,
        n,
        k,
        alpha,
        a,
        a_type,
        lda,
        b,
        b_type,
        ldb,
        beta,
        c,
        c_type,
        ldc,
        Compute(ty),
        CUBLAS_GEMM_DEFAULT,
    )
}

#[rustfmt::skip]
pub unsafe fn gemm(
    ty: Type, handle: Handle, op_a: Operation, op_b: Operation, m: i64, n: i64, k: i64,
    alpha: Untyped, a: u64, lda: i64, b: u64, ldb: i64, beta: Untyped, c: u64, ldc: i64,
) -> Result {
    gemm_strided(ty, handle, op_a, op_b, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1)
}

pub unsafe fn gemm_batched(
    ty: Type,
    handle: Handle,
    op_a: Operation,
    op_b: Operation,
    m: i64,
    n: i64,
    k: i64,
    alpha: Untyped,
    a: u64,
    lda: i64,
    b: u64,
    ldb: i64,
    beta: Untyped,
    c: u64,
    ldc: i64,
    count: i64,
) -> Result {
    gemm_batched_ex(
        handle,
        op_a,
        op_b,
        m,
        n,
        k,
        alpha,
        a,
        ty,
        lda,
        b,
        ty,
        ldb,
        beta,
        c,
        ty,
        ldc,
        count,
        Compute(ty),
        CUBLAS_GEMM_DEFAULT,
    )
}

#[rustfmt::skip]
pub unsafe fn gemm_strided(
    ty: Type, handle: Handle, op_a: Operation, op_b: Operation, m: i64, n: i64, k: i64,
    alpha: Untyped, a: u64, lda: i64, a_stride: i64, b: u64, ldb: i64, b_stride: i64,
    beta: Untyped, c: u64, ldc: i64, c_stride: i64, count: i64,
) -> Result {
    gemm_strided_ex(
        handle, op_a, op_b, m, n, k, alpha, a, ty, lda, a_stride, b, ty, ldb, b_stride,
        beta, c, ty, ldc, c_stride, count, Compute(ty), CUBLAS_GEMM_DEFAULT,
    )
}

pub unsafe fn gemm_grouped_ex(
    handle: Handle,
    op_a: List<cublasOperation_t>,
    op_b: List<cublasOperation_t>,
    m: Integers,
    n: Integers,
    k: Integers,
    alpha: Untyped,
    a: u64,
    a_type: Type,
    lda: Integers,
    b: u64,
    b_type: Type,
    ldb: Integers,
    beta: Untyped,
    c: u64,
    c_type: Type,
    ldc: Integers,
    groups: i64,
    counts: Integers,
    compute: Compute,
) -> Result {
    if handle.on_device {
        return unsupported("scalars on the device");
    }
    let (groups, ty) = (usize::try_from(groups)?, compute.of(c_type));
    let columns = [m, n, k, lda, ldb, ldc, counts].map(|column| column.read(groups));
    let columns = columns.into_iter().collect::<Result<Vec<_>>>()?;
    let mut first = 0;
    for (group, (op_a, op_b)) in op_a.read(groups)?.into_iter().zip(op_b.read(groups)?).enumerate()
    {
        let [m, n, k, lda, ldb, ldc, count] = std::array::from_fn(|column| columns[column][group]);
        let scalars =
            scalars(&handle, ty, alpha.after(group * ty.bytes()), beta.after(group * ty.bytes()))?;
        let given = [(a_type, a, lda), (b_type, b, ldb), (c_type, c, ldc)];
        let given = given
            .map(|(ty, list, leading)| (ty, Type::I64.offset(list, first), leading, Batch::Listed));
        general(
            &handle,
            [Operation::from_c(op_a)?, Operation::from_c(op_b)?],
            [m, n, k],
            scalars,
            given,
            count,
        )?;
        first += count;
    }
    Ok(())
}

pub unsafe fn gemm_grouped(
    ty: Type,
    handle: Handle,
    op_a: List<cublasOperation_t>,
    op_b: List<cublasOperation_t>,
    m: Integers,
    n: Integers,
    k: Integers,
    alpha: Untyped,
    a: u64,
    lda: Integers,
    b: u64,
    ldb: Integers,
    beta: Untyped,
    c: u64,
    ldc: Integers,
    groups: i64,
    counts: Integers,
) -> Result {
    gemm_grouped_ex(
        handle,
        op_a,
        op_b,
        m,
        n,
        k,
        alpha,
        a,
        ty,
        lda,
        b,
        ty,
        ldb,
        beta,
        c,
        ty,
        ldc,
        groups,
        counts,
        Compute(ty),
    )
}

pub unsafe fn symmetric(
    rest: Rest,
    ty: Type,
    handle: Handle,
    side: Side,
    fill: Fill,
    m: i64,
    n: i64,
    alpha: Untyped,
    a: u64,
    lda: i64,
    b: u64,
    ldb: i64,
    beta: Untyped,
    c: u64,
    ldc: i64,
) -> Result {
    let ([alpha, beta], k) =
        (scalars(&handle, ty, alpha, beta)?, if side == Side::Left { m } else { n });
    let a = Matrix::plain(ty, a, lda, [k, k])?.of_triangle(fill, rest);
    let (b, c) = (Matrix::plain(ty, b, ldb, [m, n])?, Matrix::plain(ty, c, ldc, [m, n])?);
    let (left, right) = if side == Side::Left { (a, b) } else { (b, a) };
    handle.context.multiply(Product::new([m, n, k], alpha, left, right, beta, c))
}

pub unsafe fn triangular(
    ty: Type,
    handle: Handle,
    side: Side,
    fill: Fill,
    operation: Operation,
    diagonal: Diagonal,
    m: i64,
    n: i64,
    alpha: Untyped,
    a: u64,
    lda: i64,
    b: u64,
    ldb: i64,
    c: u64,
    ldc: i64,
) -> Result {
    let (alpha, k) = (handle.scalar(ty, alpha)?, if side == Side::Left { m } else { n });
    let a = Matrix::plain(ty, a, lda, [k, k])?.of_triangle(fill, diagonal.into()).after(operation);
    let (b, c) = (Matrix::plain(ty, b, ldb, [m, n])?, Matrix::plain(ty, c, ldc, [m, n])?);
    let b = if b.address == c.address {
        elementwise::set_aside(&handle.context.queue, b, [m, n])?
    } else {
        b
    };
    let (left, right) = if side == Side::Left { (a, b) } else { (b, a) };
    handle.context.multiply(Product::new([m, n, k], alpha, left, right, Scalar::real(ty, 0.0), c))
}

/// A null factor on the host is 0. NVIDIA does not document that, but cuSOLVER transposes so.
#[rustfmt::skip]
pub unsafe fn sum(
    ty: Type, handle: Handle, op_a: Operation, op_b: Operation, m: i64, n: i64,
    alpha: Untyped, a: u64, lda: i64, beta: Untyped, b: u64, ldb: i64, c: u64, ldc: i64,
) -> Result {
    let term = |factor: Untyped, address, leading, operation| {
        ensure(!(factor.is_null() && handle.on_device))?;
        let factor = if factor.is_null() { Scalar::real(ty, 0.0) } else { handle.scalar(ty, factor)? };
        ensure(address != c || factor.is(0.0) || (leading, operation) == (ldc, Operation::None))?;
        Result::Ok((factor, Matrix::operand((ty, address, leading, SINGLE), operation, [m, n])?))
    };
    let terms = vec![term(alpha, a, lda, op_a)?, term(beta, b, ldb, op_b)?];
    elementwise::add(handle.stream(), [m, n, 1], terms, Matrix::plain(ty, c, ldc, [m, n])?)
}

#[rustfmt::skip]
pub fn by_diagonal(
    ty: Type, handle: Handle, side: Side, m: i64, n: i64,
    a: u64, lda: i64, x: u64, x_step: i64, c: u64, ldc: i64,
) -> Result {
    let (a, c) = (Matrix::plain(ty, a, lda, [m, n])?, Matrix::plain(ty, c, ldc, [m, n])?);
    let x = |length| Matrix::column((ty, x, x_step, SINGLE), length);
    let x = if side == Side::Left { x(m) } else { x(n).transposed() };
    elementwise::multiply(handle.stream(), [m, n], [a, x, c])
}
