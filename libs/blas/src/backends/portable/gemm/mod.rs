//! Our portable matrix products.

mod narrow;
mod tiled;
mod tiling;
mod wmma;

use kernel_builder::{Grid, Val, for_each, for_each_block, kernel};
use library_common::{Result, Stream};

use self::tiling::grid;
use crate::problem::Product;

/// Up to this many columns, each element of A is used too little to be worth sharing.
const NARROW: i64 = 4;

pub fn multiply(stream: Stream, product: &Product) -> Result {
    let [m, n, k] = product.size;
    match m.min(n) {
        _ if k == 0 => epilogue(stream, product),
        ..=NARROW if n <= m => narrow::multiply(stream, product),
        ..=NARROW => narrow::multiply(stream, &product.transposed()),
        // Neighbouring threads then write neighbouring elements.
        _ if product.output.d.steps[0].0 != 1 && product.output.d.steps[1].0 == 1 => {
            multiply(stream, &product.transposed())
        }
        _ if wmma::suits(product) => wmma::multiply(stream, product),
        _ => tiled::multiply(stream, product),
    }
}

/// Finishes sums that are all 0.
pub fn epilogue(stream: Stream, product: &Product) -> Result {
    let &Product { size: [m, n, _], batches, output, .. } = product;
    let (ty, Grid([blocks, ..])) = (product.compute.wide(), Grid::over(m * n));
    kernel!("epilogue", stream, grid(blocks, batches), |ty, m, n, batches, output| {
        for_each_block(1, batches, |batch| {
            let output = output.member(batch);
            for_each(m * n, |index| output.store(index % m, index / m, Val::zero(ty)));
        });
    })
}
