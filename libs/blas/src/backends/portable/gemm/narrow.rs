//! Products with a few columns, as in GEMV. Reading A is nearly all of their cost.

use kernel_builder::{
    Array, Grid, Parameter, THREADS, Val, WARP, barrier, block, constant_parameter, for_each_block,
    kernel, range, thread, when,
};
use library_common::{Gpu, Queue, Result, Stream, Type};
use tiled_gemm::{Sink, Split, count};

use super::MOST_BLOCKS;
use crate::problem::{MatrixView, Product};

/// A thread takes a patch of A at a time, and a warp's lanes lie along whichever way A is stored.
#[derive(Clone, Copy, Hash)]
struct Plan {
    is_along_k: bool,
    /// The rows and the values of k in a patch.
    patch: [usize; 2],
    /// The threads that share the sums of a patch's rows.
    sharing: usize,
    /// How many values of k one load takes from B.
    b_width: usize,
    columns: usize,
}
constant_parameter!(Plan);

/// How many patches a thread loads before it needs the first.
const UNROLLED: usize = 4;

impl Plan {
    fn new(&Product { size: [m, n, k], a, b, .. }: &Product, is_plentiful: bool) -> Self {
        let is_along_k = a.steps[1].0 == 1 && (k >= 16 || a.steps[0].0 != 1);
        let power = |size: i64, most| (size as usize).next_power_of_two().min(most);
        let (patch, sharing) = if is_along_k {
            // Two rows share the loads from B.
            let width = a.width(1, k).min(8);
            ([if is_plentiful { 2 } else { 1 }, width], power(count(k, 2 * width), WARP).max(4))
        } else {
            let width = a.width(0, m).min(8);
            let lanes = power(count(m, width), WARP / 2).max(THREADS / power(count(k, 8), THREADS));
            ([width, 1], THREADS / lanes)
        };
        Self { is_along_k, patch, sharing, b_width: b.width(0, k).min(patch[1]), columns: n as _ }
    }

    /// Of a block.
    fn rows(self) -> usize {
        THREADS / self.sharing * self.patch[0]
    }

    /// The values of k that a block takes at once.
    fn depth(self) -> usize {
        self.sharing * self.patch[1]
    }
}

pub fn multiply(queue: &Queue, product: &Product) -> Result {
    let (&Product { size: [m, _, k], batches, .. }, shape) = (product, super::shape(product));
    // This many blocks keep enough loads in flight.
    let wanted = 4 * Gpu::current()?.processors;
    let plan = Plan::new(product, m * batches >= wanted * 2 * (THREADS / WARP) as i64);
    // A slice is worth the second launch only if it saves several waits for memory.
    let most = Split::most(shape).min(count(k, UNROLLED * plan.depth()));
    let slices = (wanted / count(m, plan.rows()) / batches).min(most);
    let is_worth = count(k, UNROLLED * plan.depth()) > 8;
    let slices = if is_worth { slices.max(1) } else { 1 };
    let Some(split) = Split::new(queue, shape, slices)? else {
        return run(queue.stream, product, plan, 1, &product.output);
    };
    run(queue.stream, product, plan, slices, &split.partials())?;
    split.finish(queue.stream, &product.output)
}

fn run(
    stream: Stream,
    &Product { size: [m, _, k], batches, a, b, compute, .. }: &Product,
    plan: Plan,
    slices: i64,
    sink: &impl Parameter<OnDevice: Sink>,
) -> Result {
    let grid = Grid([count(m, plan.rows()), slices, batches.min(MOST_BLOCKS)]);
    let slice = count(count(k, plan.depth()), slices as usize) * plan.depth() as i64;
    let (ty, [m, k, slice]) = (compute.wide(), [m, k, slice].map(|size| size as i32));
    kernel!("gemv", stream, grid, |ty, plan, m, k, slice, batches, a, b, sink| {
        let (Plan { patch, sharing, columns, .. }, depth) = (plan, plan.depth());
        let (team, share) = match plan.is_along_k {
            true => (thread() / sharing, thread() % sharing),
            false => (thread() % (THREADS / sharing), thread() / (THREADS / sharing)),
        };
        let (first, start) = (block(0) * plan.rows(), block(1).to(Type::I64) * slice);
        let (start, end) = (start.min(k).to(k.ty), (start + slice).min(k).to(k.ty));
        for_each_block(2, batches, |batch| {
            let (a, b, sink) = (a.member(batch), b.member(batch), sink.member(batch));
            let sums: Vec<_> = (0..columns * patch[0]).map(|_| Val::zero(ty)).collect();
            let row = first + team * patch[0];
            let add = |k: Val| plan.add(&sums, [a, b], [row, k], m);
            let (ours, whole) = (share * patch[1], end - (end - start) % (UNROLLED * depth));
            range(start + ours, whole, UNROLLED * depth, |k| {
                (0..UNROLLED).for_each(|patch| add(k + patch * depth))
            });
            range(whole + ours, end, depth, add);
            let store = |row: Val, column: usize, sum: Val| {
                let places = [sink.place(0, row), sink.place(1, Val::int(column))];
                when(row.lt(m), || sink.store(places.each_ref(), &[sum]));
            };
            let shared = Array::shared(ty, if plan.is_along_k { 1 } else { THREADS * patch[0] });
            for (column, sums) in sums.chunks(patch[0]).enumerate() {
                if plan.is_along_k {
                    for (index, &sum) in sums.iter().enumerate() {
                        let total =
                            (0..sharing.ilog2()).fold(sum, |it, bit| it + it.exchange(1 << bit));
                        when(share.eq(0), || store(row + index, column, total));
                    }
                    continue;
                }
                barrier();
                sums.iter()
                    .zip(0..)
                    .for_each(|(&sum, row)| shared.set(thread() * patch[0] + row, sum));
                barrier();
                range(thread(), Val::int(plan.rows()), THREADS, |row| {
                    let terms = (0..sharing).map(|share| shared.get(row + share * plan.rows()));
                    store(first + row, column, terms.reduce(|a, b| a + b).expect("a thread"));
                });
            }
        });
    })
}

impl Plan {
    /// Adds the products of the patch at this row and k. The sums are by column and row.
    fn add(self, sums: &[Val], [a, b]: [MatrixView; 2], [row, k]: [Val; 2], rows: Val) {
        let [height, depth] = self.patch;
        // Rows past the end repeat others, and their sums are dropped.
        let patch: Vec<_> = match self.is_along_k {
            true => {
                (0..height).flat_map(|i| a.get_run((row + i).min(rows - 1), k, depth)).collect()
            }
            false => a.get_run(row.min(rows - height), k, height),
        };
        for (column, sums) in sums.chunks(height).enumerate() {
            let load = |deeper: usize| b.get_run(k + deeper, Val::int(column), self.b_width);
            let factors: Vec<_> = (0..depth).step_by(self.b_width).flat_map(load).collect();
            for (&sum, line) in sums.iter().zip(patch.chunks(depth)) {
                line.iter().zip(&factors).for_each(|(a, &b)| sum.set(a.fma(b, sum)));
            }
        }
    }
}
