//! Banded and packed matrices. A real one that is Hermitian is symmetric.

use kernel_builder::Vector;
use library_common::{Result, Scalar, Type, Untyped, ensure};

use super::handle::Handle;
use crate::backends::portable::{compact, elementwise};
use crate::problem::{Compact, Diagonal, Fill, Matrix, Operation, Rest, vector};

/// Each vector is an address and a step.
unsafe fn multiply(
    handle: &Handle,
    [alpha, beta]: [Untyped; 2],
    a: Compact,
    [x, y]: [(u64, i64); 2],
) -> Result {
    let (scalars, [m, n]) = ([handle.scalar(a.ty, alpha)?, handle.scalar(a.ty, beta)?], a.shape());
    ensure(x.1 != 0 && y.1 != 0)?;
    let vectors = [vector(a.ty, x.0, x.1, n), vector(a.ty, y.0, y.1, m)];
    // Empty sums leave y alone.
    if n == 0 { Ok(()) } else { compact::multiply(handle.stream(), scalars, a, vectors) }
}

#[rustfmt::skip]
pub unsafe fn general(
    ty: Type, handle: Handle, operation: Operation, m: i64, n: i64, below: i64, above: i64,
    alpha: Untyped, a: u64, lda: i64, x: u64, x_step: i64, beta: Untyped, y: u64, y_step: i64,
) -> Result {
    let a = Compact::band(ty, a, lda, [m, n], [below, above])?.after(operation);
    multiply(&handle, [alpha, beta], a, [(x, x_step), (y, y_step)])
}

#[rustfmt::skip]
pub unsafe fn hermitian_band(
    ty: Type, handle: Handle, fill: Fill, n: i64, k: i64, alpha: Untyped, a: u64, lda: i64,
    x: u64, x_step: i64, beta: Untyped, y: u64, y_step: i64,
) -> Result {
    let a = Compact::triangle(ty, a, n, Some([k, lda]), fill, Rest::Conjugated)?;
    multiply(&handle, [alpha, beta], a, [(x, x_step), (y, y_step)])
}

#[rustfmt::skip]
pub unsafe fn hermitian_packed(
    ty: Type, handle: Handle, fill: Fill, n: i64, alpha: Untyped, a: u64, x: u64, x_step: i64,
    beta: Untyped, y: u64, y_step: i64,
) -> Result {
    let a = Compact::triangle(ty, a, n, None, fill, Rest::Conjugated)?;
    multiply(&handle, [alpha, beta], a, [(x, x_step), (y, y_step)])
}

/// Replaces x by `A x` or, if it `solves`, by what gives x.
fn triangular(solves: bool, handle: &Handle, a: Compact, x: u64, step: i64) -> Result {
    let (stream, ty, n) = (handle.stream(), a.ty, a.size[0]);
    let x = ensure(step != 0).map(|()| vector(ty, x, step, n))?;
    if solves {
        return compact::solve(stream, a, x);
    }
    let copy = Vector::dense(ty, handle.context.queue.scratch(n as usize * ty.bytes())?);
    elementwise::copy(stream, false, n, x, copy)?;
    compact::multiply(stream, [1.0, 0.0].map(|value| Scalar::real(ty, value)), a, [copy, x])
}

#[rustfmt::skip]
pub fn triangular_band(
    solves: bool, ty: Type, handle: Handle, fill: Fill, operation: Operation, diagonal: Diagonal,
    n: i64, k: i64, a: u64, lda: i64, x: u64, step: i64,
) -> Result {
    let a = Compact::triangle(ty, a, n, Some([k, lda]), fill, diagonal.into())?;
    triangular(solves, &handle, a.after(operation), x, step)
}

#[rustfmt::skip]
pub fn triangular_packed(
    solves: bool, ty: Type, handle: Handle, fill: Fill, operation: Operation, diagonal: Diagonal,
    n: i64, a: u64, x: u64, step: i64,
) -> Result {
    let a = Compact::triangle(ty, a, n, None, fill, diagonal.into())?;
    triangular(solves, &handle, a.after(operation), x, step)
}

#[rustfmt::skip]
pub unsafe fn update(
    ty: Type, handle: Handle, fill: Fill, n: i64, alpha: Untyped, x: u64, step: i64, a: u64,
) -> Result {
    ensure(step != 0)?;
    let (alpha, x) = (handle.scalar(ty.real(), alpha)?, vector(ty, x, step, n));
    compact::update(handle.stream(), alpha, x, None, Compact::triangle(ty, a, n, None, fill, Rest::Zero)?)
}

#[rustfmt::skip]
pub unsafe fn update_by_two(
    ty: Type, handle: Handle, fill: Fill, n: i64, alpha: Untyped, x: u64, x_step: i64, y: u64,
    y_step: i64, a: u64,
) -> Result {
    ensure(x_step != 0 && y_step != 0)?;
    let (x, y) = (vector(ty, x, x_step, n), vector(ty, y, y_step, n));
    let a = Compact::triangle(ty, a, n, None, fill, Rest::Zero)?;
    compact::update(handle.stream(), handle.scalar(ty, alpha)?, x, Some(y), a)
}

pub fn pack(ty: Type, handle: Handle, fill: Fill, n: i64, a: u64, lda: i64, packed: u64) -> Result {
    let packed = Compact::triangle(ty, packed, n, None, fill, Rest::Zero)?;
    compact::convert(handle.stream(), true, packed, Matrix::plain(ty, a, lda, [n, n])?)
}

pub fn unpack(
    ty: Type,
    handle: Handle,
    fill: Fill,
    n: i64,
    packed: u64,
    a: u64,
    lda: i64,
) -> Result {
    let packed = Compact::triangle(ty, packed, n, None, fill, Rest::Zero)?;
    compact::convert(handle.stream(), false, packed, Matrix::plain(ty, a, lda, [n, n])?)
}
