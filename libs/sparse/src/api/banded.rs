//! Tridiagonal and pentadiagonal systems. Ours all pivot, so a choice of algorithm is a hint.

use library_common::{Out, Result, Type, ensure};

use super::handle::Handle;
use crate::backends::portable::banded;
use crate::problem::Banded;

fn problem(
    ty: Type,
    [rows, systems]: [i64; 2],
    diagonals: &[u64],
    sides: u64,
    steps: [[i64; 2]; 2],
) -> Result<Banded> {
    ensure(rows >= 0 && systems >= 0)?;
    Ok(Banded {
        ty,
        rows,
        systems,
        diagonals: diagonals.into(),
        steps: steps[0],
        sides,
        side_steps: steps[1],
    })
}

/// Defines a solve, and the call with its parameters that gives its buffer's size.
macro_rules! solves {
    ($($name:ident, $buffer:ident($ty:ident, $($parameter:ident: $type:ty),*) $problem:block)*) => {$(
        pub fn $name($ty: Type, handle: Handle, $($parameter: $type,)* buffer: u64) -> Result {
            ensure(buffer != 0)?;
            banded::solve(handle.stream(), &$problem?, buffer)
        }

        pub fn $buffer($ty: Type, _: Handle, $($parameter: $type,)* bytes: Out<usize>) -> Result {
            bytes.set(banded::buffer_bytes(&$problem?).max(16))
        }
    )*};
}

solves! {
    many_sides, many_sides_buffer(
        ty, rows: i64, sides: i64, lower: u64, middle: u64, upper: u64, b: u64, leading: i64
    ) {
        let steps = [[1, 0], [1, leading]];
        ensure(leading >= rows).and(problem(ty, [rows, sides], &[lower, middle, upper], b, steps))
    }

    strided, strided_buffer(
        ty, rows: i64, lower: u64, middle: u64, upper: u64, b: u64, systems: i64, stride: i64
    ) {
        let steps = [[1, stride]; 2];
        ensure(stride >= rows).and(problem(ty, [rows, systems], &[lower, middle, upper], b, steps))
    }

    interleaved, interleaved_buffer(
        ty, algorithm: i32, rows: i64, lower: u64, middle: u64, upper: u64, b: u64, systems: i64
    ) {
        let problem = problem(ty, [rows, systems], &[lower, middle, upper], b, [[systems, 1]; 2]);
        ensure((0..3).contains(&algorithm)).and(problem)
    }

    five, five_buffer(
        ty, algorithm: i32, rows: i64, lowest: u64, lower: u64, middle: u64, upper: u64, highest: u64,
        b: u64, systems: i64
    ) {
        let diagonals = [lowest, lower, middle, upper, highest];
        ensure(algorithm == 0).and(problem(ty, [rows, systems], &diagonals, b, [[systems, 1]; 2]))
    }
}
