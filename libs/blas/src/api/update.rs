//! Adding products to one triangle of a symmetric or Hermitian matrix.

use library_common::{Result, Scalar, Type, Untyped, ensure};

use super::handle::Handle;
use crate::problem::{Fill, Matrix, Operation, Product, SINGLE};

/// `C = alpha A B' + beta C`.
#[derive(Clone, Copy)]
struct Update {
    hermitian: bool,
    fill: Fill,
    /// Of A and B.
    size: [i64; 2],
    scalars: [Scalar; 2],
    factors: [Matrix; 2],
    c: Matrix,
}

impl Update {
    /// With `mirrored`, the transpose or adjoint of the product is added too.
    fn run(self, handle: &Handle, mirrored: bool) -> Result {
        let Self { hermitian, size: [n, k], scalars: [alpha, beta], factors: [a, b], c, .. } = self;
        let add = |left, right: Matrix, beta, conjugates_alpha| {
            let right = right.transposed().conjugated_if(hermitian);
            let mut product = Product::new([n, n, k], alpha, left, right, beta, c);
            product.output.triangle = Some(self.fill);
            product.output.real_diagonal = hermitian;
            product.output.conjugates_alpha = conjugates_alpha;
            handle.context.multiply(product)
        };
        add(a, b, beta, false)?;
        if mirrored { add(b, a, Scalar::real(c.ty, 1.0), hermitian) } else { Ok(()) }
    }
}

/// The type of a scalar that must keep a Hermitian matrix so.
fn real_if(hermitian: bool, ty: Type) -> Type {
    if hermitian { ty.real() } else { ty }
}

fn of_matrices(
    hermitian: bool,
    ty: Type,
    fill: Fill,
    operation: Operation,
    size: [i64; 2],
    scalars: [Scalar; 2],
    [a, b, c]: [(u64, i64); 3],
) -> Result<Update> {
    let other = if hermitian { Operation::Transpose } else { Operation::Adjoint };
    ensure(!ty.is_complex() || operation != other)?;
    let factor =
        |(address, leading)| Matrix::operand((ty, address, leading, SINGLE), operation, size);
    Ok(Update {
        hermitian,
        fill,
        size,
        scalars,
        factors: [factor(a)?, factor(b)?],
        c: Matrix::plain(ty, c.0, c.1, [size[0]; 2])?,
    })
}

pub unsafe fn by_matrix(
    hermitian: bool,
    ty: Type,
    handle: Handle,
    fill: Fill,
    operation: Operation,
    n: i64,
    k: i64,
    alpha: Untyped,
    a: u64,
    lda: i64,
    beta: Untyped,
    c: u64,
    ldc: i64,
) -> Result {
    let scalars = [
        handle.scalar(real_if(hermitian, ty), alpha)?,
        handle.scalar(real_if(hermitian, ty), beta)?,
    ];
    of_matrices(hermitian, ty, fill, operation, [n, k], scalars, [(a, lda), (a, lda), (c, ldc)])?
        .run(&handle, false)
}

pub unsafe fn by_matrices(
    hermitian: bool,
    mirrored: bool,
    ty: Type,
    handle: Handle,
    fill: Fill,
    operation: Operation,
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
) -> Result {
    let scalars = [handle.scalar(ty, alpha)?, handle.scalar(real_if(hermitian, ty), beta)?];
    of_matrices(hermitian, ty, fill, operation, [n, k], scalars, [(a, lda), (b, ldb), (c, ldc)])?
        .run(&handle, mirrored)
}

fn of_vectors(
    hermitian: bool,
    ty: Type,
    fill: Fill,
    n: i64,
    alpha: Scalar,
    [x, y, a]: [(u64, i64); 3],
) -> Result<Update> {
    ensure(x.1 != 0 && y.1 != 0)?;
    let factors = [x, y].map(|(address, step)| Matrix::column((ty, address, step, SINGLE), n));
    let (scalars, c) = ([alpha, Scalar::real(ty, 1.0)], Matrix::plain(ty, a.0, a.1, [n, n])?);
    Ok(Update { hermitian, fill, size: [n, 1], scalars, factors, c })
}

pub unsafe fn by_vector(
    hermitian: bool,
    ty: Type,
    handle: Handle,
    fill: Fill,
    n: i64,
    alpha: Untyped,
    x: u64,
    step: i64,
    a: u64,
    lda: i64,
) -> Result {
    let alpha = handle.scalar(real_if(hermitian, ty), alpha)?;
    of_vectors(hermitian, ty, fill, n, alpha, [(x, step), (x, step), (a, lda)])?.run(&handle, false)
}

pub unsafe fn by_vectors(
    hermitian: bool,
    ty: Type,
    handle: Handle,
    fill: Fill,
    n: i64,
    alpha: Untyped,
    x: u64,
    x_step: i64,
    y: u64,
    y_step: i64,
    a: u64,
    lda: i64,
) -> Result {
    of_vectors(
        hermitian,
        ty,
        fill,
        n,
        handle.scalar(ty, alpha)?,
        [(x, x_step), (y, y_step), (a, lda)],
    )?
    .run(&handle, true)
}
