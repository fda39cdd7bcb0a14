//! Making Givens rotations, and applying modified ones.

use kernel_builder::Vector;
use library_common::{Result, Stream, Type, Untyped, ensure};

use super::handle::Handle;
use crate::backends::portable::rotation;
use crate::problem::vector;

/// The most bytes of one argument.
const ROOM: usize = 64;

/// Runs a kernel on the program's numbers, each of which is a pointer, a type and a count. If they are on
/// the host, it gets copies, and all but the one that is `constant` are then copied back.
unsafe fn run<const N: usize>(
    handle: &Handle,
    numbers: [(Untyped, Type, usize); N],
    constant: Option<usize>,
    kernel: fn(Stream, [Vector; N]) -> Result,
) -> Result {
    let stream = handle.stream();
    ensure(numbers.iter().all(|(pointer, ..)| !pointer.is_null()))?;
    if handle.on_device {
        return kernel(
            stream,
            numbers.map(|(pointer, ty, _)| Vector::dense(ty, pointer.address())),
        );
    }
    stream.allow_waiting()?;
    let start = handle.context.queue.scratch(N * ROOM)?;
    let copies: [_; N] =
        std::array::from_fn(|at| Vector::dense(numbers[at].1, start + (at * ROOM) as u64));
    for (&(pointer, ty, count), copy) in numbers.iter().zip(copies) {
        stream.copy(copy.address, pointer.address(), count * ty.bytes())?;
    }
    kernel(stream, copies)?;
    let results = stream.read(start, N * ROOM)?;
    let mut changed = numbers
        .iter()
        .zip(results.chunks(ROOM))
        .enumerate()
        .filter(|(at, _)| Some(*at) != constant);
    changed.try_for_each(|(_, (&(pointer, ty, count), bytes))| {
        pointer.out_list().fill(count * ty.bytes(), bytes.iter().copied())
    })
}

pub unsafe fn make(
    ty: Type,
    handle: Handle,
    a: Untyped,
    b: Untyped,
    cosine: Untyped,
    sine: Untyped,
) -> Result {
    let numbers = [(a, ty, 1), (b, ty, 1), (cosine, ty.real(), 1), (sine, ty, 1)];
    run(&handle, numbers, ty.is_complex().then_some(1), rotation::make)
}

#[rustfmt::skip]
pub unsafe fn make_modified(
    ty: Type, handle: Handle, d1: Untyped, d2: Untyped, x1: Untyped, y1: Untyped, parameters: Untyped,
) -> Result {
    let numbers = [(d1, ty, 1), (d2, ty, 1), (x1, ty, 1), (y1, ty, 1), (parameters, ty, 5)];
    run(&handle, numbers, Some(3), rotation::make_modified)
}

#[rustfmt::skip]
pub unsafe fn apply_modified(
    ty: Type, handle: Handle, n: i64, x: u64, x_step: i64, y: u64, y_step: i64, parameters: Untyped,
) -> Result {
    ensure(!parameters.is_null())?;
    let read = |index: usize| handle.scalar(ty, parameters.after(index * ty.bytes()));
    let parameters = [read(0)?, read(1)?, read(2)?, read(3)?, read(4)?];
    let (x, y) = (vector(ty, x, x_step, n), vector(ty, y, y_step, n));
    rotation::apply_modified(handle.stream(), n, parameters, x, y)
}
