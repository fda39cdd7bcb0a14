//! Matrices and vectors.

use library_common::{Result, Scalar, Type, Untyped, ensure};

use super::handle::Handle;
use crate::backends::portable::elementwise::set_aside;
use crate::problem::{Batch, Diagonal, Fill, Matrix, Operation, Product, Rest, SINGLE};

/// A type, an address, a leading dimension or a step, and the rest of the batch.
type Given = (Type, u64, i64, Batch);

unsafe fn multiply(
    handle: &Handle,
    [m, n]: [i64; 2],
    [alpha, beta]: [Untyped; 2],
    a: Matrix,
    [x, y]: [Given; 2],
    count: i64,
) -> Result {
    // NVIDIA allows x a step of 0, though BLAS does not.
    ensure(y.2 != 0)?;
    let (alpha, beta) = (handle.scalar(y.0.wide(), alpha)?, handle.scalar(y.0.wide(), beta)?);
    // Unlike GEMM, this leaves y alone when the sums are empty.
    let size = [m, n.min(1), n];
    let (x, y) = (Matrix::column(x, n), Matrix::column(y, m));
    handle.context.multiply(Product::new(size, alpha, a, x, beta, y).times(count))
}

unsafe fn general(
    handle: &Handle,
    operation: Operation,
    [m, n]: [i64; 2],
    scalars: [Untyped; 2],
    [a, x, y]: [Given; 3],
    count: i64,
) -> Result {
    let size = if operation == Operation::None { [m, n] } else { [n, m] };
    multiply(handle, size, scalars, Matrix::operand(a, operation, size)?, [x, y], count)
}

pub unsafe fn gemv(
    ty: Type,
    handle: Handle,
    operation: Operation,
    m: i64,
    n: i64,
    alpha: Untyped,
    a: u64,
    lda: i64,
    x: u64,
    x_step: i64,
    beta: Untyped,
    y: u64,
    y_step: i64,
) -> Result {
    gemv_strided(
        ty, ty, handle, operation, m, n, alpha, a, lda, 0, x, x_step, 0, beta, y, y_step, 0, 1,
    )
}

#[rustfmt::skip]
pub unsafe fn gemv_batched(
    input: Type, result: Type, handle: Handle, operation: Operation, m: i64, n: i64,
    alpha: Untyped, a: u64, lda: i64, x: u64, x_step: i64, beta: Untyped, y: u64, y_step: i64,
    count: i64,
) -> Result {
    let given = [(input, a, lda), (input, x, x_step), (result, y, y_step)];
    let given = given.map(|(ty, address, step)| (ty, address, step, Batch::Listed));
    general(&handle, operation, [m, n], [alpha, beta], given, count)
}

pub unsafe fn gemv_strided(
    input: Type,
    result: Type,
    handle: Handle,
    operation: Operation,
    m: i64,
    n: i64,
    alpha: Untyped,
    a: u64,
    lda: i64,
    a_stride: i64,
    x: u64,
    x_step: i64,
    x_stride: i64,
    beta: Untyped,
    y: u64,
    y_step: i64,
    y_stride: i64,
    count: i64,
) -> Result {
    let given =
        [(input, a, lda, a_stride), (input, x, x_step, x_stride), (result, y, y_step, y_stride)];
    let given =
        given.map(|(ty, address, step, stride)| (ty, address, step, Batch::Strided(stride)));
    general(&handle, operation, [m, n], [alpha, beta], given, count)
}

pub unsafe fn symmetric(
    rest: Rest,
    ty: Type,
    handle: Handle,
    fill: Fill,
    n: i64,
    alpha: Untyped,
    a: u64,
    lda: i64,
    x: u64,
    x_step: i64,
    beta: Untyped,
    y: u64,
    y_step: i64,
) -> Result {
    let a = Matrix::plain(ty, a, lda, [n, n])?.of_triangle(fill, rest);
    multiply(
        &handle,
        [n, n],
        [alpha, beta],
        a,
        [(ty, x, x_step, SINGLE), (ty, y, y_step, SINGLE)],
        1,
    )
}

pub unsafe fn outer_product(
    conjugate: bool,
    ty: Type,
    handle: Handle,
    m: i64,
    n: i64,
    alpha: Untyped,
    x: u64,
    x_step: i64,
    y: u64,
    y_step: i64,
    a: u64,
    lda: i64,
) -> Result {
    ensure(x_step != 0 && y_step != 0)?;
    let x = Matrix::column((ty, x, x_step, SINGLE), m);
    let y = Matrix::column((ty, y, y_step, SINGLE), n).transposed().conjugated_if(conjugate);
    let a = Matrix::plain(ty, a, lda, [m, n])?;
    handle.context.multiply(Product::new(
        [m, n, 1],
        handle.scalar(ty, alpha)?,
        x,
        y,
        Scalar::real(ty, 1.0),
        a,
    ))
}

pub fn triangular(
    ty: Type,
    handle: Handle,
    fill: Fill,
    operation: Operation,
    diagonal: Diagonal,
    n: i64,
    a: u64,
    lda: i64,
    x: u64,
    step: i64,
) -> Result {
    ensure(step != 0)?;
    let a = Matrix::plain(ty, a, lda, [n, n])?.of_triangle(fill, diagonal.into()).after(operation);
    let (x, [one, zero]) =
        (Matrix::column((ty, x, step, SINGLE), n), [1.0, 0.0].map(|value| Scalar::real(ty, value)));
    let copy = set_aside(&handle.context.queue, x, [n, 1])?;
    handle.context.multiply(Product::new([n, 1, n], one, a, copy, zero, x))
}
