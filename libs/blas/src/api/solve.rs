//! Triangular systems, and the LU and QR factors of batches of small matrices.

use library_common::{Out, Result, Scalar, Type, Untyped, ensure, unsupported};

use super::handle::Handle;
use crate::backends::portable::{elementwise, orthogonal, solve};
use crate::problem::{Batch, Diagonal, Factors, Fill, Matrix, Operation, SINGLE, Side, Triangle};

unsafe fn general(
    (ty, batch, count): (Type, Batch, i64),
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
) -> Result {
    let (alpha, order) = (handle.scalar(ty, alpha)?, if side == Side::Left { m } else { n });
    let matrix = Matrix::operand((ty, a, lda, batch), Operation::None, [order; 2])?;
    let b = Matrix::operand((ty, b, ldb, batch), Operation::None, [m, n])?;
    let a = Triangle { matrix, fill, diagonal }.after(operation);
    ensure(count >= 0)?;
    match side {
        _ if alpha.is(0.0) => elementwise::add(handle.stream(), [m, n, count], Vec::new(), b),
        Side::Left => handle.context.solve(a, [m, n, count], alpha, b),
        Side::Right => handle.context.solve(
            a.after(Operation::Transpose),
            [n, m, count],
            alpha,
            b.transposed(),
        ),
    }
}

#[rustfmt::skip]
pub unsafe fn matrix(
    ty: Type, handle: Handle, side: Side, fill: Fill, operation: Operation, diagonal: Diagonal,
    m: i64, n: i64, alpha: Untyped, a: u64, lda: i64, b: u64, ldb: i64,
) -> Result {
    general((ty, SINGLE, 1), handle, side, fill, operation, diagonal, m, n, alpha, a, lda, b, ldb)
}

pub unsafe fn batched(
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
    count: i64,
) -> Result {
    general(
        (ty, Batch::Listed, count),
        handle,
        side,
        fill,
        operation,
        diagonal,
        m,
        n,
        alpha,
        a,
        lda,
        b,
        ldb,
    )
}

pub fn vector(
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
    let a =
        Triangle { matrix: Matrix::plain(ty, a, lda, [n, n])?, fill, diagonal }.after(operation);
    handle.context.solve(
        a,
        [n, 1, 1],
        Scalar::real(ty, 1.0),
        Matrix::column((ty, x, step, SINGLE), n),
    )
}

fn listed(ty: Type, address: u64, leading: i32, size: [i32; 2]) -> Result<Matrix> {
    Matrix::operand(
        (ty, address, leading.into(), Batch::Listed),
        Operation::None,
        size.map(i64::from),
    )
}

/// Each fault is a condition and the argument's position, which LAPACK reports negated.
fn name_bad_argument(out: Out<i32>, faults: &[(bool, i32)]) -> Result {
    let position = faults.iter().find(|fault| fault.0).map_or(0, |fault| fault.1);
    out.set(-position).and(ensure(position == 0))
}

fn factors(
    ty: Type,
    n: i32,
    address: u64,
    leading: i32,
    pivots: u64,
    count: i32,
) -> Result<Factors> {
    ensure(count >= 0)?;
    let matrix = listed(ty, address, leading, [n, n])?;
    Ok(Factors { matrix, n, pivots: (pivots != 0).then_some(pivots), count })
}

pub fn factor(
    ty: Type,
    handle: Handle,
    n: i32,
    a: u64,
    lda: i32,
    pivots: u64,
    singular: u64,
    count: i32,
) -> Result {
    // A block counts a matrix's elements in 32 bits.
    ensure(n <= 46340)?;
    let factors = factors(ty, n, a, lda, pivots, count)?;
    solve::factor(handle.stream(), factors)?;
    solve::find_singular(handle.stream(), factors.matrix, [n, count], singular)
}

pub fn with_factors(
    ty: Type,
    handle: Handle,
    operation: Operation,
    n: i32,
    columns: i32,
    a: u64,
    lda: i32,
    pivots: u64,
    b: u64,
    ldb: i32,
    bad_argument: Out<i32>,
    count: i32,
) -> Result {
    name_bad_argument(
        bad_argument,
        &[(n < 0, 2), (columns < 0, 3), (lda < n.max(1), 5), (ldb < n.max(1), 8)],
    )?;
    let b = listed(ty, b, ldb, [n, columns])?;
    handle.context.solve_factored(
        factors(ty, n, a, lda, pivots, count)?,
        operation,
        b,
        columns.into(),
    )
}

#[rustfmt::skip]
pub fn invert_factors(
    ty: Type, handle: Handle, n: i32, a: u64, lda: i32, pivots: u64,
    inverse: u64, leading: i32, singular: u64, count: i32,
) -> Result {
    let factors = factors(ty, n, a, lda, pivots, count)?;
    handle.context.invert(factors, listed(ty, inverse, leading, [n, n])?, singular)
}

pub fn invert(
    ty: Type,
    handle: Handle,
    n: i32,
    a: u64,
    lda: i32,
    inverse: u64,
    leading: i32,
    singular: u64,
    count: i32,
) -> Result {
    ensure(n <= 32)?;
    let original = factors(ty, n, a, lda, 0, count)?.matrix;
    let (order, all) = (i64::from(n), i64::from(n * n) * i64::from(count));
    let copy = handle.context.queue.scratch(all as usize * (ty.bytes() + 4))?;
    let matrix = Matrix::new(ty, copy, [1, order], Batch::Strided(order * order));
    elementwise::add(
        handle.stream(),
        [order, order, count.into()],
        vec![(Scalar::real(ty, 1.0), original)],
        matrix,
    )?;
    let factors = Factors { matrix, n, pivots: Some(ty.offset(copy, all)), count };
    solve::factor(handle.stream(), factors)?;
    handle.context.invert(factors, listed(ty, inverse, leading, [n, n])?, singular)
}

pub fn factor_qr(
    ty: Type,
    handle: Handle,
    m: i32,
    n: i32,
    a: u64,
    lda: i32,
    taus: u64,
    bad_argument: Out<i32>,
    count: i32,
) -> Result {
    name_bad_argument(
        bad_argument,
        &[(m < 0, 1), (n < 0, 2), (lda < m.max(1), 4), (count < 0, 7)],
    )?;
    orthogonal::factor(
        handle.stream(),
        [m, n, count],
        listed(ty, a, lda, [m, n])?,
        Some(listed(ty, taus, 1, [1, 1])?),
        None,
    )
}

pub fn least_squares(
    ty: Type,
    handle: Handle,
    operation: Operation,
    m: i32,
    n: i32,
    columns: i32,
    a: u64,
    lda: i32,
    b: u64,
    ldb: i32,
    bad_argument: Out<i32>,
    singular: u64,
    count: i32,
) -> Result {
    name_bad_argument(
        bad_argument,
        &[(m < 0, 2), (n < 0, 3), (columns < 0, 4), (lda < m.max(1), 6), (ldb < m.max(1), 8)],
    )?;
    ensure(count >= 0)?;
    if operation != Operation::None || m < n {
        return unsupported("a transposed matrix, or more unknowns than equations");
    }
    let (a, b) = (listed(ty, a, lda, [m, n])?, listed(ty, b, ldb, [m, columns])?);
    orthogonal::factor(handle.stream(), [m, n, count], a, None, Some((b, columns)))?;
    let upper = Triangle { matrix: a, fill: Fill::Upper, diagonal: Diagonal::Stored };
    handle.context.solve(upper, [n, columns, count].map(i64::from), Scalar::real(ty, 1.0), b)?;
    solve::find_singular(handle.stream(), a, [n, count], singular)
}
