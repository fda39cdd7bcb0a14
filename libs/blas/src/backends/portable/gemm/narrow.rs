//! Products with a few columns, as in GEMV.

use kernel_builder::{
    Array, THREADS, Val, WARP, barrier, block, for_each_block, kernel, range, reduce_warp, thread,
    when,
};
use library_common::{Result, Stream};

use super::tiling::{grid, tiles};
use crate::problem::Product;

/// Several threads share each row's sums, and a warp's lanes lie along
/// whichever way A is stored.
pub fn multiply(stream: Stream, product: &Product) -> Result {
    let &Product { size: [rows, n, k], batches, a, b, output, .. } = product;
    let (ty, along_rows) = (product.compute.wide(), a.steps[1].0 == 1 && k >= WARP as i64 / 2);
    let (m, n, k) = (rows as i32, n as usize, k as i32);
    let sharing = match k {
        _ if along_rows => WARP,
        ..64 => 1,
        _ => THREADS / WARP,
    };
    let grid = grid(tiles(rows, THREADS / sharing), batches);
    kernel!("gemv", stream, grid, |ty, along_rows, sharing, m, n, k, batches, a, b, output| {
        let rows = THREADS / sharing;
        let (row, share) = if along_rows {
            (thread() / sharing, thread() % sharing)
        } else {
            (thread() % rows, thread() / rows)
        };
        let row = block(0) * rows + row;
        for_each_block(1, batches, |batch| {
            let (a, b, output) = (a.member(batch), b.member(batch), output.member(batch));
            let sums: Vec<_> = (0..n).map(|_| Val::zero(ty).variable()).collect();
            let add = |k: Val| {
                let a = a.get(row.min(m - 1), k);
                sums.iter()
                    .enumerate()
                    .for_each(|(j, sum)| sum.set(a.fma(b.get(k, Val::int(j)), *sum)));
            };
            const UNROLLED: usize = 4;
            let whole = k - k % (UNROLLED * sharing);
            range(share, whole, UNROLLED * sharing, |k| {
                (0..UNROLLED).for_each(|i| add(k + i * sharing))
            });
            range(whole + share, k, sharing, add);
            for (column, &sum) in sums.iter().enumerate() {
                let total = match sharing {
                    1 => sum,
                    WARP => reduce_warp([sum], |[a], [b]| [a + b])[0],
                    _ => sum_over_warps(sum),
                };
                when(share.eq(0) & row.lt(m), || output.store(row, Val::int(column), total));
            }
        });
    })
}

/// The sum over the threads that have our lane.
fn sum_over_warps(value: Val) -> Val {
    let all = Array::shared(value.ty, THREADS);
    barrier();
    all.set(thread(), value);
    barrier();
    let of_warp = |warp: usize| all.get(thread() % WARP + warp * WARP);
    (1..THREADS / WARP).fold(of_warp(0), |sum, warp| sum + of_warp(warp))
}
