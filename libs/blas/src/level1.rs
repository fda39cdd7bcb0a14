//! Element by element, on vectors.

use library_common::kernel::{Grid, for_each};
use library_common::{Result, Type, Untyped, kernel, unsupported};

use crate::handle::Handle;
use crate::matrix::vector;

/// The Ex forms take vectors of one floating-point type, and compute in its wide type.
pub(crate) fn check_types(x: Type, y: Type, compute: Type) -> Result {
    if x == y && x.is_float() && compute.real() == x.wide().real() {
        return Ok(());
    }
    unsupported(format_args!("vectors of {x:?} and {y:?}, computed as {compute:?}"))
}

pub fn axpy_ex(
    handle: Handle,
    n: i64,
    alpha: Untyped,
    alpha_type: Type,
    x: u64,
    x_type: Type,
    x_step: i64,
    y: u64,
    y_type: Type,
    y_step: i64,
    compute: Type,
) -> Result {
    check_types(x_type, y_type, compute)?;
    let alpha = handle.scalar(alpha_type, alpha)?;
    let n = if alpha.is(0.0) { 0 } else { n };
    let (x, y) = (vector(x_type, x, x_step, n), vector(y_type, y, y_step, n));
    kernel!("axpy", handle.stream, Grid::over(n), |n, alpha, x, y| {
        for_each(n, |i| y.set(i, alpha.fma(x.get(i), y.get(i))));
    })
}

pub fn axpy(
    ty: Type,
    handle: Handle,
    n: i64,
    alpha: Untyped,
    x: u64,
    x_step: i64,
    y: u64,
    y_step: i64,
) -> Result {
    axpy_ex(handle, n, alpha, ty, x, ty, x_step, y, ty, y_step, ty)
}

pub fn scale_ex(
    handle: Handle,
    n: i64,
    alpha: Untyped,
    alpha_type: Type,
    x: u64,
    ty: Type,
    step: i64,
    compute: Type,
) -> Result {
    check_types(ty, ty, compute)?;
    let (alpha, x) = (handle.scalar(alpha_type, alpha)?, vector(ty, x, step, n));
    let n = if step > 0 { n } else { 0 };
    kernel!("scal", handle.stream, Grid::over(n), |n, alpha, x| for_each(n, |i| x
        .set(i, alpha * x.get(i))))
}

pub fn scale(
    ty: Type,
    alpha_type: Type,
    handle: Handle,
    n: i64,
    alpha: Untyped,
    x: u64,
    step: i64,
) -> Result {
    scale_ex(handle, n, alpha, alpha_type, x, ty, step, ty)
}

pub fn copy_ex(
    swap: bool,
    handle: Handle,
    n: i64,
    x: u64,
    x_type: Type,
    x_step: i64,
    y: u64,
    y_type: Type,
    y_step: i64,
) -> Result {
    check_types(x_type, y_type, x_type.wide())?;
    let (x, y) = (vector(x_type, x, x_step, n), vector(y_type, y, y_step, n));
    kernel!("copy", handle.stream, Grid::over(n), |swap, n, x, y| {
        for_each(n, |i| {
            let value = x.get_stored(i);
            if swap {
                x.set(i, y.get_stored(i));
            }
            y.set(i, value);
        });
    })
}

pub fn copy(
    swap: bool,
    ty: Type,
    handle: Handle,
    n: i64,
    x: u64,
    x_step: i64,
    y: u64,
    y_step: i64,
) -> Result {
    copy_ex(swap, handle, n, x, ty, x_step, y, ty, y_step)
}

pub fn rotate_ex(
    handle: Handle,
    n: i64,
    x: u64,
    x_type: Type,
    x_step: i64,
    y: u64,
    y_type: Type,
    y_step: i64,
    cosine: Untyped,
    sine: Untyped,
    sine_type: Type,
    compute: Type,
) -> Result {
    check_types(x_type, y_type, compute)?;
    let (c, s) = (handle.scalar(sine_type.real(), cosine)?, handle.scalar(sine_type, sine)?);
    let (x, y) = (vector(x_type, x, x_step, n), vector(y_type, y, y_step, n));
    kernel!("rot", handle.stream, Grid::over(n), |n, c, s, x, y| {
        for_each(n, |i| {
            let (old_x, old_y) = (x.get(i), y.get(i));
            x.set(i, c * old_x + s * old_y);
            y.set(i, c * old_y - s.conj_if(true) * old_x);
        });
    })
}

pub fn rotate(
    ty: Type,
    sine_type: Type,
    handle: Handle,
    n: i64,
    x: u64,
    x_step: i64,
    y: u64,
    y_step: i64,
    cosine: Untyped,
    sine: Untyped,
) -> Result {
    rotate_ex(handle, n, x, ty, x_step, y, ty, y_step, cosine, sine, sine_type, ty)
}
