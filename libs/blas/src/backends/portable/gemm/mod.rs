//! Our portable matrix products.

mod narrow;
mod tiled;

use kernel_builder::{Grid, Val, for_each, for_each_block, kernel};
use library_common::{Queue, Result, Stream};
use tiled_gemm::{Shape, Sink};

use crate::problem::Product;

/// Up to this many columns, each element of A is used too little to be worth sharing.
const NARROW: i64 = 4;

/// The most blocks along a grid's second and third axes.
const MOST_BLOCKS: i64 = 65535;

pub fn multiply(queue: &Queue, product: &Product) -> Result {
    let [m, n, k] = product.size;
    match m.min(n) {
        _ if k == 0 => epilogue(queue.stream, product),
        ..=NARROW if n <= m => narrow::multiply(queue, product),
        ..=NARROW => narrow::multiply(queue, &product.transposed()),
        // Neighbouring threads then write neighbouring elements.
        _ if product.output.d.steps[0].0 != 1 && product.output.d.steps[1].0 == 1 => {
            tiled::multiply(queue, &product.transposed())
        }
        _ => tiled::multiply(queue, product),
    }
}

fn shape(&Product { size, batches, compute, output, .. }: &Product) -> Shape {
    Shape { size, batches, is_uneven: false, ty: compute.wide(), width: output.width(size[0]) }
}

/// Finishes sums that are all 0.
pub fn epilogue(stream: Stream, product: &Product) -> Result {
    let &Product { size: [m, n, _], batches, output, .. } = product;
    let (ty, Grid([blocks, ..])) = (product.compute.wide(), Grid::over(m * n));
    let grid = Grid([blocks, batches.min(MOST_BLOCKS), 1]);
    kernel!("epilogue", stream, grid, |ty, m, n, batches, output| {
        for_each_block(1, batches, |batch| {
            let output = output.member(batch);
            for_each(m * n, |index| output.store([&(index % m), &(index / m)], &[Val::zero(ty)]));
        });
    })
}
