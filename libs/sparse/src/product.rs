//! Products of a sparse matrix and dense ones. A choice of algorithm is a hint.

use library_common::kernel::{Grid, Val, coordinates, for_each, or_zero, range, repeat};
use library_common::{Result, Scalar, Stream, Type, Untyped, call, ensure, kernel, unsupported};

use crate::dense::Dense;
use crate::handle::{Handle, Operation};
use crate::rocsparse::{BUFFER_SIZE, COMPUTE, PREPARE, ROCSPARSE, describe_type, operation};
use crate::sparse::{Format, Sparse};

/// `C = alpha A B + beta C`.
struct Product {
    operations: [Operation; 2],
    scalars: [Scalar; 2],
    a: Sparse,
    b: Dense,
    c: Dense,
}

/// `beta` times an element, which is not read if `beta` is 0.
fn kept(beta: Val, ty: Type, element: impl FnOnce() -> Val) -> Val {
    beta * or_zero(beta.ne(0), ty.wide(), element)
}

pub(crate) fn scale(stream: Stream, beta: Scalar, c: Dense) -> Result {
    let count = if beta.is(1.0) { 0 } else { c.size[0] * c.size[1] * i64::from(c.batches) };
    kernel!("scale", stream, Grid::over(count), |count, beta, c| {
        for_each(count, |index| {
            let [batch, column, row] = coordinates(index, &[count, c.size[1], c.size[0]])[..]
            else {
                unreachable!()
            };
            c.at(batch, row, column).set(0, kept(beta, c.ty, || c.get(batch, row, column)));
        });
    })
}

impl Product {
    fn run(&self, handle: &Handle, is_vector: bool) -> Result {
        let (a, b, c) =
            (self.a.after(self.operations[0]), self.b.after(self.operations[1]), self.c);
        ensure(a.size[1] == b.size[0] && c.size == [a.size[0], b.size[1]])?;
        ensure([a.batches, b.batches].iter().all(|&batches| batches == 1 || batches == c.batches))?;
        let ty = self.scalars[0].ty();
        let is_uniform =
            [a.types[2], b.ty, c.ty] == [ty; 3] && a.types[0].bytes() >= a.types[1].bytes();
        match describe_type(ty)
            .filter(|_| is_uniform && a.count > 0 && c.size[1] > 0 && ROCSPARSE.is_usable())
        {
            Some((code, _)) => self.on_rocsparse(handle, is_vector, code),
            None => multiply(handle.stream, self.scalars, a, b, c),
        }
    }

    fn on_rocsparse(&self, handle: &Handle, is_vector: bool, ty: i32) -> Result {
        let dense = if is_vector { Dense::to_rocsparse_vector } else { Dense::to_rocsparse };
        let operands = [self.a.to_rocsparse()?, dense(self.b)?, dense(self.c)?];
        let ([op_a, op_b], [alpha, beta]) = (self.operations.map(operation), self.scalars);
        // Of those for a compressed matrix and a vector, this one needs no analysis.
        const STREAM: i32 = 3;
        let algorithm = if is_vector && self.a.format != Format::Coo { STREAM } else { 0 };
        let run = move |handle: u64, stage: i32, bytes: *mut usize, buffer: u64| {
            let [a, b, c] = operands.each_ref().map(|operand| operand.raw);
            // SAFETY: these are the functions' parameters, and the program keeps device memory valid.
            Scalar::with_pointers([alpha, beta], |[alpha, beta]| unsafe {
                match is_vector {
                    true => call!(
                        ROCSPARSE,
                        rocsparse_spmv(
                            handle, op_a, alpha, a, b, beta, c, ty, algorithm, stage, bytes, buffer
                        )
                    ),
                    false => call!(
                        ROCSPARSE,
                        rocsparse_spmm(
                            handle, op_a, op_b, alpha, a, b, beta, c, ty, algorithm, stage, bytes,
                            buffer
                        )
                    ),
                }
            })
        };
        let bytes = handle.ask_size(|handle, bytes| run(handle, BUFFER_SIZE, bytes, 0))?;
        let buffer = handle.scratch(bytes)?;
        handle.enqueue(move |handle| {
            [PREPARE, COMPUTE]
                .into_iter()
                .try_for_each(|stage| run(handle, stage, &mut { bytes }, buffer))
        })
    }
}

fn multiply(stream: Stream, [alpha, beta]: [Scalar; 2], a: Sparse, b: Dense, c: Dense) -> Result {
    let each = c.size[1] * i64::from(c.batches);
    if a.format == Format::Csr {
        let count = c.size[0] * each;
        return kernel!("csrmm", stream, Grid::over(count), |count, alpha, beta, a, b, c| {
            for_each(count, |index| {
                let [batch, row, column] = coordinates(index, &[count, c.size[0], c.size[1]])[..]
                else {
                    unreachable!()
                };
                let sum = Val::zero(alpha.ty).variable();
                range(a.index(0, batch, row), a.index(0, batch, row + 1), 1, |entry| {
                    sum.set(
                        a.value(batch, entry)
                            .fma(b.get(batch, a.index(1, batch, entry), column), sum),
                    );
                });
                c.at(batch, row, column)
                    .set(0, alpha * sum + kept(beta, c.ty, || c.get(batch, row, column)));
            });
        });
    }
    if c.ty != c.ty.wide() {
        return unsupported(format_args!(
            "a result of type {:?}, unless the matrix is compressed by rows",
            c.ty
        ));
    }
    scale(stream, beta, c)?;
    let count = a.count * each;
    kernel!("coomm", stream, Grid::over(count), |count, alpha, a, b, c| {
        for_each(count, |index| {
            let [batch, entry, column] = coordinates(index, &[count, a.count, c.size[1]])[..]
            else {
                unreachable!()
            };
            let [row, inner] = a.place(batch, entry);
            c.at(batch, row, column)
                .add_atomically(0, alpha * a.value(batch, entry) * b.get(batch, inner, column));
        });
    })
}

#[rustfmt::skip]
pub fn by_vector(
    handle: Handle, operation: Operation, alpha: Untyped, a: Sparse, x: Dense, beta: Untyped, y: Dense,
    compute: Type, _algorithm: i32, _buffer: u64,
) -> Result {
    let scalars = [handle.scalar(compute, alpha)?, handle.scalar(compute, beta)?];
    Product { operations: [operation, Operation::None], scalars, a, b: x, c: y }.run(&handle, true)
}

#[rustfmt::skip]
pub fn by_matrix(
    handle: Handle, op_a: Operation, op_b: Operation, alpha: Untyped, a: Sparse, b: Dense, beta: Untyped, c: Dense,
    compute: Type, _algorithm: i32, _buffer: u64,
) -> Result {
    let scalars = [handle.scalar(compute, alpha)?, handle.scalar(compute, beta)?];
    Product { operations: [op_a, op_b], scalars, a, b, c }.run(&handle, false)
}

/// A dense product, at only the places that C has.
#[rustfmt::skip]
pub fn sampled(
    handle: Handle, op_a: Operation, op_b: Operation, alpha: Untyped, a: Dense, b: Dense, beta: Untyped, c: Sparse,
    compute: Type, _algorithm: i32, _buffer: u64,
) -> Result {
    let (a, b, alpha, beta) = (a.after(op_a), b.after(op_b), handle.scalar(compute, alpha)?, handle.scalar(compute, beta)?);
    ensure(a.size[1] == b.size[0] && c.size == [a.size[0], b.size[1]])?;
    ensure([a.batches, b.batches].iter().all(|&batches| batches == 1 || batches == c.batches))?;
    let count = c.count * i64::from(c.batches);
    kernel!("sddmm", handle.stream, Grid::over(count), |count, alpha, beta, a, b, c| {
        for_each(count, |index| {
            let (batch, entry, sum) = (index / c.count, index % c.count, Val::zero(alpha.ty).variable());
            let [row, column] = c.place(batch, entry);
            repeat(a.size[1], |k| sum.set(a.get(batch, row, k).fma(b.get(batch, k, column), sum)));
            c.array(2, batch).set(entry, alpha * sum + kept(beta, c.types[2], || c.value(batch, entry)));
        });
    })
}
