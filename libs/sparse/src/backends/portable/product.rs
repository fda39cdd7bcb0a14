//! Products of a sparse matrix and dense ones.

use kernel_builder::{Grid, Val, coordinates, for_each, kernel, or_zero, range, repeat};
use library_common::{Error, Queue, Result, Scalar, Stream, Type};

use crate::problem::{Dense, DenseView, Format, Order, Product, Sparse};

/// `beta` times an element, which is not read if `beta` is 0.
fn kept(beta: Val, ty: Type, element: impl FnOnce() -> Val) -> Val {
    beta * or_zero(beta.ne(0), ty.wide(), element)
}

fn each_element(count: Val, c: DenseView, body: impl FnOnce(Val, Val, Val)) {
    for_each(count, |index| {
        let at = coordinates(index, &[count, c.size[1], c.size[0]]);
        body(at[0], at[2], at[1]);
    });
}

pub fn scale(stream: Stream, beta: Scalar, c: Dense) -> Result {
    let count = if beta.is(1.0) { 0 } else { c.size[0] * c.size[1] * i64::from(c.batches) };
    kernel!("scale", stream, Grid::over(count), |count, beta, c| {
        each_element(count, c, |batch, row, column| {
            c.at(batch, row, column).set(0, kept(beta, c.ty, || c.get(batch, row, column)));
        });
    })
}

pub fn multiply(queue: &Queue, product: &Product) -> Result {
    let stream = queue.stream;
    let ([alpha, beta], (a, b), c) = (product.scalars, product.factors(), product.c);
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
        return multiply_through_wide(queue, product);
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

/// Atomic additions to a narrow result would round at every term, so they go to a wide copy.
fn multiply_through_wide(queue: &Queue, product: &Product) -> Result {
    let ([alpha, beta], c, ty) = (product.scalars, product.c, product.c.ty.wide());
    let (stride, order) = (c.size[0] * c.size[1], Order::Columns);
    let count = stride * i64::from(c.batches);
    let lease = queue.lease(count as usize * ty.bytes())?.ok_or(Error::OutOfMemory)?;
    let wide = Dense { address: lease.address, ty, leading: c.size[0], order, stride, ..c };
    multiply(queue, &Product { scalars: [alpha, Scalar::real(ty, 0.0)], c: wide, ..*product })?;
    kernel!("add_wide", queue.stream, Grid::over(count), |count, beta, wide, c| {
        each_element(count, c, |batch, row, column| {
            let old = kept(beta, c.ty, || c.get(batch, row, column));
            c.at(batch, row, column).set(0, wide.get(batch, row, column) + old);
        });
    })
}

/// A dense product, at only the places that C has.
pub fn sampled(
    stream: Stream,
    [alpha, beta]: [Scalar; 2],
    a: Dense,
    b: Dense,
    c: Sparse,
) -> Result {
    let count = c.count * i64::from(c.batches);
    kernel!("sddmm", stream, Grid::over(count), |count, alpha, beta, a, b, c| {
        for_each(count, |index| {
            let (batch, entry, sum) =
                (index / c.count, index % c.count, Val::zero(alpha.ty).variable());
            let [row, column] = c.place(batch, entry);
            repeat(a.size[1], |k| sum.set(a.get(batch, row, k).fma(b.get(batch, k, column), sum)));
            c.array(2, batch)
                .set(entry, alpha * sum + kept(beta, c.types[2], || c.value(batch, entry)));
        });
    })
}

/// `y = alpha A x + beta y`, for a dense A and a sparse x.
pub fn by_sparse_vector(
    stream: Stream,
    [alpha, beta]: [Scalar; 2],
    a: Dense,
    x: Sparse,
    y: Dense,
) -> Result {
    kernel!("gemvi", stream, Grid::over(y.size[0]), |alpha, beta, a, x, y| {
        for_each(y.size[0], |row| {
            let (zero, sum) = (Val::int(0), Val::zero(alpha.ty));
            repeat(x.count, |entry| {
                sum.set(a.get(zero, row, x.index(0, zero, entry)).fma(x.value(zero, entry), sum))
            });
            y.at(zero, row, zero).set(0, alpha * sum + kept(beta, y.ty, || y.get(zero, row, zero)));
        });
    })
}
