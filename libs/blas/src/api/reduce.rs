//! Vectors to one number.

use kernel_builder::Vector;
use library_common::{Integers, Result, Type, Untyped, ensure};

use super::arguments::check_types;
use super::handle::Handle;
use crate::backends::portable::reduce;
use crate::problem::{Reduction, vector};

unsafe fn run(
    kind: Reduction,
    handle: &Handle,
    n: i64,
    vectors: [Vector; 2],
    result_type: Type,
    out: Untyped,
) -> Result {
    ensure(!out.is_null())?;
    let (queue, n) = (&handle.context.queue, n.max(0));
    if handle.on_device {
        return reduce::run(queue, kind, n, vectors, result_type, Some(out.address())).map(drop);
    }
    queue.stream.allow_waiting()?;
    let result = reduce::run(queue, kind, n, vectors, result_type, None)?;
    queue.stream.copy(out.address(), result, result_type.bytes())?;
    queue.stream.synchronize()
}

/// BLAS takes a vector whose step is not positive for an empty one.
unsafe fn of_one(
    kind: Reduction,
    handle: &Handle,
    n: i64,
    x: Vector,
    result_type: Type,
    out: Untyped,
) -> Result {
    run(kind, handle, if x.step.0 > 0 { n } else { 0 }, [x, x], result_type, out)
}

pub unsafe fn dot_ex(
    kind: Reduction,
    handle: Handle,
    n: i64,
    x: u64,
    x_type: Type,
    x_step: i64,
    y: u64,
    y_type: Type,
    y_step: i64,
    out: Untyped,
    result_type: Type,
    compute: Type,
) -> Result {
    check_types(x_type, y_type, compute)?;
    let vectors = [vector(x_type, x, x_step, n), vector(y_type, y, y_step, n)];
    run(kind, &handle, n, vectors, result_type, out)
}

pub unsafe fn dot(
    kind: Reduction,
    ty: Type,
    handle: Handle,
    n: i64,
    x: u64,
    x_step: i64,
    y: u64,
    y_step: i64,
    out: Untyped,
) -> Result {
    dot_ex(kind, handle, n, x, ty, x_step, y, ty, y_step, out, ty, ty)
}

pub unsafe fn norm_ex(
    kind: Reduction,
    handle: Handle,
    n: i64,
    x: u64,
    ty: Type,
    step: i64,
    out: Untyped,
    result_type: Type,
    compute: Type,
) -> Result {
    check_types(ty, ty, compute)?;
    of_one(kind, &handle, n, vector(ty, x, step, n), result_type.real(), out)
}

pub unsafe fn norm(
    kind: Reduction,
    ty: Type,
    handle: Handle,
    n: i64,
    x: u64,
    step: i64,
    out: Untyped,
) -> Result {
    norm_ex(kind, handle, n, x, ty, step, out, ty, ty)
}

pub unsafe fn index_ex(
    kind: Reduction,
    handle: Handle,
    n: i64,
    x: u64,
    ty: Type,
    step: i64,
    out: Integers,
) -> Result {
    check_types(ty, ty, ty.wide())?;
    let result_type = if out.is_wide { Type::I64 } else { Type::I32 };
    of_one(kind, &handle, n, vector(ty, x, step, n), result_type, out.pointer)
}

pub unsafe fn index(
    kind: Reduction,
    ty: Type,
    handle: Handle,
    n: i64,
    x: u64,
    step: i64,
    out: Integers,
) -> Result {
    index_ex(kind, handle, n, x, ty, step, out)
}
