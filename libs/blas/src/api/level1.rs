//! Element by element, on vectors.

use library_common::{Result, Type, Untyped};

use super::arguments::check_types;
use super::handle::Handle;
use crate::backends::portable::elementwise;
use crate::problem::vector;

pub unsafe fn axpy_ex(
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
    elementwise::axpy(handle.stream(), n, alpha, x, y)
}

pub unsafe fn axpy(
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

pub unsafe fn scale_ex(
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
    elementwise::scale(handle.stream(), n, alpha, x)
}

pub unsafe fn scale(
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
    elementwise::copy(handle.stream(), swap, n, x, y)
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

pub unsafe fn rotate_ex(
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
    elementwise::rotate(handle.stream(), n, [c, s], x, y)
}

pub unsafe fn rotate(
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
