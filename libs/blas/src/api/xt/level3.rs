//! cuBLASXt's calls, each as one or more of cuBLAS's.

use library_common::{Error, Result, Scalar, Type, Untyped};

use super::staged::{Given, Staged};
use super::{Gpu, Session};
use crate::api::handle::Handle;
use crate::api::{compact, level3, solve, update};
use crate::problem::{Diagonal, Fill, Matrix, Operation, Product, Rest, SINGLE, Side};

struct Gemm {
    operations: [Operation; 2],
    size: [i64; 3],
    scalars: [Scalar; 2],
    matrices: [Given; 3],
    block: i64,
}

impl Gemm {
    /// A copy to the host holds its thread up, so each GPU has its own.
    unsafe fn share(&self, gpus: &[Gpu]) -> Result {
        let starts = |axis: usize| (0..self.size[axis]).step_by(self.block as usize);
        let work = |index: usize| {
            let corners = starts(1).flat_map(|column| starts(0).map(move |row| [row, column]));
            let Gpu { handle, device } = &gpus[index];
            device.enter(|| self.run(handle, corners.skip(index).step_by(gpus.len())))
        };
        std::thread::scope(|scope| {
            let others: Vec<_> =
                (1..gpus.len()).map(|index| scope.spawn(move || work(index))).collect();
            others
                .into_iter()
                .fold(work(0), |all, other| all.and(other.join().unwrap_or(Err(Error::Internal))))
        })
    }

    /// Makes these tiles of C, on the current GPU.
    unsafe fn run(&self, handle: &Handle, corners: impl Iterator<Item = [i64; 2]>) -> Result {
        let Self { operations, size, scalars: [alpha, beta], matrices: [a, b, c], block } = *self;
        let (ty, part) = (alpha.ty(), |axis: usize, start: i64| (size[axis] - start).min(block));
        let [m, n, k] = [0, 1, 2].map(|axis| part(axis, 0));
        let rooms = [
            a.tile([0; 2], [m, k]).room()?,
            b.tile([0; 2], [k, n]).room()?,
            c.tile([0; 2], [m, n]).room()?,
        ];
        let matrix = |which: usize, operation, size| {
            Matrix::operand(
                (ty, rooms[which].address, rooms[which].leading, SINGLE),
                operation,
                size,
            )
        };
        for [row, column] in corners {
            let (m, n) = (part(0, row), part(1, column));
            let (result, of_c) =
                (c.tile([row, column], [m, n]), matrix(2, Operation::None, [m, n])?);
            if !beta.is(0.0) {
                result.copy(true, &rooms[2])?;
            }
            for start in (0..size[2].max(1)).step_by(block as usize) {
                let (k, beta) =
                    (part(2, start), if start == 0 { beta } else { Scalar::real(ty, 1.0) });
                a.tile([row, start], [m, k]).copy(true, &rooms[0])?;
                b.tile([start, column], [k, n]).copy(true, &rooms[1])?;
                let (a, b) = (matrix(0, operations[0], [m, k])?, matrix(1, operations[1], [k, n])?);
                handle.context.multiply(Product::new([m, n, k], alpha, a, b, beta, of_c))?;
            }
            result.copy(false, &rooms[2])?;
        }
        handle.stream().synchronize()
    }
}

#[rustfmt::skip]
pub unsafe fn gemm(
    ty: Type, session: Session, op_a: Operation, op_b: Operation, m: i64, n: i64, k: i64,
    alpha: Untyped, a: u64, lda: i64, b: u64, ldb: i64, beta: Untyped, c: u64, ldc: i64,
) -> Result {
    let scalars = [Scalar::read(ty, alpha, false)?, Scalar::read(ty, beta, false)?];
    let (a, b) = (Given::new(ty, a, lda, op_a, [m, k])?, Given::new(ty, b, ldb, op_b, [k, n])?);
    let (matrices, block) = ([a, b, Given::plain(ty, c, ldc, [m, n])?], session.block.into());
    Gemm { operations: [op_a, op_b], size: [m, n, k], scalars, matrices, block }.share(session.ready_gpus()?)
}

/// Runs a call on the first GPU, with copies of its inputs and its result.
unsafe fn whole<const N: usize>(
    session: &Session,
    inputs: [Given; N],
    result: Given,
    call: impl FnOnce(Handle, &[Staged], &Staged) -> Result,
) -> Result {
    let Gpu { handle, device } = &session.ready_gpus()?[0];
    device.enter(|| {
        let inputs = inputs.into_iter().map(|input| input.staged()).collect::<Result<Vec<_>>>()?;
        let made = result.staged()?;
        call(handle.clone(), &inputs, &made)?;
        result.copy(false, &made)?;
        handle.stream().synchronize()
    })
}

/// The order of a square matrix on one side of an m by n one.
fn order(side: Side, m: i64, n: i64) -> i64 {
    if side == Side::Left { m } else { n }
}

#[rustfmt::skip]
pub unsafe fn symmetric(
    rest: Rest, ty: Type, session: Session, side: Side, fill: Fill, m: i64, n: i64, alpha: Untyped,
    a: u64, lda: i64, b: u64, ldb: i64, beta: Untyped, c: u64, ldc: i64,
) -> Result {
    let inputs = [Given::plain(ty, a, lda, [order(side, m, n); 2])?, Given::plain(ty, b, ldb, [m, n])?];
    whole(&session, inputs, Given::plain(ty, c, ldc, [m, n])?, |handle, from, c| level3::symmetric(
        rest, ty, handle, side, fill, m, n, alpha, from[0].address, from[0].leading,
        from[1].address, from[1].leading, beta, c.address, c.leading,
    ))
}

#[rustfmt::skip]
pub unsafe fn packed(
    ty: Type, session: Session, side: Side, fill: Fill, m: i64, n: i64, alpha: Untyped, a: u64,
    b: u64, ldb: i64, beta: Untyped, c: u64, ldc: i64,
) -> Result {
    let k = order(side, m, n);
    let elements = k.saturating_mul(k + 1) / 2;
    let inputs = [Given::plain(ty, a, elements.max(1), [elements, 1])?, Given::plain(ty, b, ldb, [m, n])?];
    whole(&session, inputs, Given::plain(ty, c, ldc, [m, n])?, |handle, from, c| {
        let full = Given::plain(ty, a, k.max(1), [k, k])?.room()?;
        compact::unpack(ty, handle.clone(), fill, k, from[0].address, full.address, full.leading)?;
        level3::symmetric(
            Rest::Mirrored, ty, handle.clone(), side, fill, m, n, alpha, full.address, full.leading,
            from[1].address, from[1].leading, beta, c.address, c.leading,
        )?;
        handle.stream().synchronize()
    })
}

#[rustfmt::skip]
pub unsafe fn by_matrix(
    hermitian: bool, ty: Type, session: Session, fill: Fill, operation: Operation, n: i64, k: i64,
    alpha: Untyped, a: u64, lda: i64, beta: Untyped, c: u64, ldc: i64,
) -> Result {
    let inputs = [Given::new(ty, a, lda, operation, [n, k])?];
    whole(&session, inputs, Given::plain(ty, c, ldc, [n, n])?, |handle, from, c| update::by_matrix(
        hermitian, ty, handle, fill, operation, n, k, alpha, from[0].address, from[0].leading,
        beta, c.address, c.leading,
    ))
}

#[rustfmt::skip]
pub unsafe fn by_matrices(
    hermitian: bool, mirrored: bool, ty: Type, session: Session, fill: Fill, operation: Operation,
    n: i64, k: i64, alpha: Untyped, a: u64, lda: i64, b: u64, ldb: i64, beta: Untyped, c: u64, ldc: i64,
) -> Result {
    let inputs = [Given::new(ty, a, lda, operation, [n, k])?, Given::new(ty, b, ldb, operation, [n, k])?];
    whole(&session, inputs, Given::plain(ty, c, ldc, [n, n])?, |handle, from, c| update::by_matrices(
        hermitian, mirrored, ty, handle, fill, operation, n, k, alpha, from[0].address,
        from[0].leading, from[1].address, from[1].leading, beta, c.address, c.leading,
    ))
}

#[rustfmt::skip]
pub unsafe fn triangular(
    ty: Type, session: Session, side: Side, fill: Fill, operation: Operation, diagonal: Diagonal,
    m: i64, n: i64, alpha: Untyped, a: u64, lda: i64, b: u64, ldb: i64, c: u64, ldc: i64,
) -> Result {
    let inputs = [Given::plain(ty, a, lda, [order(side, m, n); 2])?, Given::plain(ty, b, ldb, [m, n])?];
    whole(&session, inputs, Given::plain(ty, c, ldc, [m, n])?, |handle, from, c| level3::triangular(
        ty, handle, side, fill, operation, diagonal, m, n, alpha, from[0].address, from[0].leading,
        from[1].address, from[1].leading, c.address, c.leading,
    ))
}

#[rustfmt::skip]
pub unsafe fn solve(
    ty: Type, session: Session, side: Side, fill: Fill, operation: Operation, diagonal: Diagonal,
    m: i64, n: i64, alpha: Untyped, a: u64, lda: i64, b: u64, ldb: i64,
) -> Result {
    let inputs = [Given::plain(ty, a, lda, [order(side, m, n); 2])?];
    whole(&session, inputs, Given::plain(ty, b, ldb, [m, n])?, |handle, from, b| solve::matrix(
        ty, handle, side, fill, operation, diagonal, m, n, alpha, from[0].address, from[0].leading,
        b.address, b.leading,
    ))
}
