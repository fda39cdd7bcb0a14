//! Products of a sparse matrix and dense ones. A choice of algorithm is a hint.
//!
//! None needs a buffer of the program's, or anything done beforehand.

use library_common::{Out, Result, Type, Untyped, ensure};
use library_types::cusparse::{cusparseSDDMMAlg_t, cusparseSpMMAlg_t, cusparseSpMVAlg_t};

use super::handle::Handle;
use crate::backends::portable::product;
use crate::problem::{Base, Dense, Format, Operation, Order, Product, Sparse};

/// Defines a product, and the two calls with its parameters that a program may make first.
macro_rules! products {
    ($(
        $(#[$about:meta])*
        $name:ident, $buffer:ident, $preprocess:ident($($parameter:tt: $type:ty),*) $body:block
    )*) => {$(
        $(#[$about])*
        pub unsafe fn $name($($parameter: $type,)* _buffer: u64) -> Result $body

        pub fn $buffer($(_: $type,)* bytes: Out<usize>) -> Result {
            bytes.set(0)
        }

        pub fn $preprocess($(_: $type,)* _buffer: u64) -> Result {
            Ok(())
        }
    )*};
}

products! {
    by_vector, by_vector_buffer, by_vector_preprocess(
        handle: Handle, operation: Operation, alpha: Untyped, a: Sparse, b: Dense,
        beta: Untyped, c: Dense, compute: Type, _: cusparseSpMVAlg_t
    ) {
        let scalars = [handle.scalar(compute, alpha)?, handle.scalar(compute, beta)?];
        let operations = [operation, Operation::None];
        handle.context.multiply(&Product { operations, scalars, a, b, c, has_vectors: true })
    }

    by_matrix, by_matrix_buffer, by_matrix_preprocess(
        handle: Handle, op_a: Operation, op_b: Operation, alpha: Untyped, a: Sparse, b: Dense,
        beta: Untyped, c: Dense, compute: Type, _: cusparseSpMMAlg_t
    ) {
        let scalars = [handle.scalar(compute, alpha)?, handle.scalar(compute, beta)?];
        let operations = [op_a, op_b];
        handle.context.multiply(&Product { operations, scalars, a, b, c, has_vectors: false })
    }

    /// A dense product, at only the places that C has.
    sampled, sampled_buffer, sampled_preprocess(
        handle: Handle, op_a: Operation, op_b: Operation, alpha: Untyped, a: Dense, b: Dense,
        beta: Untyped, c: Sparse, compute: Type, _: cusparseSDDMMAlg_t
    ) {
        let scalars = [handle.scalar(compute, alpha)?, handle.scalar(compute, beta)?];
        let (a, b) = (a.after(op_a), b.after(op_b));
        ensure(a.size[1] == b.size[0] && c.size == [a.size[0], b.size[1]])?;
        ensure([a.batches, b.batches].iter().all(|&batches| batches == 1 || batches == c.batches))?;
        product::sampled(handle.stream(), scalars, a, b, c)
    }
}

#[rustfmt::skip]
pub fn sparse_vector_buffer(
    _: Handle, _: Operation, _m: i32, _n: i32, _count: i32, bytes: Out<i32>,
) -> Result {
    bytes.set(0)
}

/// A dense matrix times a sparse vector.
#[rustfmt::skip]
pub unsafe fn by_sparse_vector(
    ty: Type, handle: Handle, operation: Operation, m: i64, n: i64, alpha: Untyped, a: u64,
    leading: i64, count: i64, values: u64, indices: u64, beta: Untyped, y: u64, base: Base,
    _buffer: u64,
) -> Result {
    let scalars = [handle.scalar(ty, alpha)?, handle.scalar(ty, beta)?];
    let a = Dense::new([m, n], leading, a, ty, Order::Columns)?.after(operation);
    let types = [Type::I32, Type::I32, ty];
    let x = Sparse::new(Format::Coo, [a.size[1], 1], count, [indices, 0, values], types, base)?;
    product::by_sparse_vector(handle.stream(), scalars, a, x, Dense::vector(a.size[0], y, ty))
}
