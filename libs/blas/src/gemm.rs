//! Our portable matrix products.

use library::kernel::{
    Array, Grid, THREADS, Val, WARP, barrier, block, for_each, for_each_block, or_zero, range,
    reduce_warp, thread, when,
};
use library::{Result, Stream, Type, kernel};

use crate::matrix::MatrixView;
use crate::product::{OutputView, Product};

/// A block's threads form a square of this side, and each has a patch of the block's tile.
const SIDE: usize = 16;

/// How much of each sum a block takes into shared memory at once.
const DEPTH: usize = 16;

/// Up to this many columns, each element of A is used too little to be worth sharing.
const NARROW: i64 = 4;

fn grid(blocks: i64, batches: i64) -> Grid {
    Grid([blocks, batches.min(65535), 1])
}

fn tiles(size: i64, tile: usize) -> i64 {
    (size + tile as i64 - 1) / tile as i64
}

pub fn multiply(stream: Stream, product: &Product) -> Result {
    let [m, n, k] = product.size;
    match m.min(n) {
        _ if k == 0 => epilogue(stream, product),
        ..=NARROW if n <= m => narrow(stream, product),
        ..=NARROW => narrow(stream, &product.transposed()),
        // Neighbouring threads then write neighbouring elements.
        _ if product.output.d.steps[0].0 != 1 => tiled(stream, &product.transposed()),
        _ => tiled(stream, product),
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

/// The rows and columns of a thread's patch. Larger ones do more for each load, but there must be
/// tiles enough to fill a GPU, and registers enough for the sums.
fn patch(product: &Product) -> [usize; 2] {
    let ([m, n, _], bytes) = (product.size, product.compute.wide().bytes());
    let most = if bytes > 8 { 2 } else { 4 };
    let fit = |size| (tiles(size, SIDE) as usize).next_power_of_two().min(most);
    let is_plentiful = |[rows, columns]: &[usize; 2]| {
        bytes == 4
            && (tiles(m, SIDE * rows) * tiles(n, SIDE * columns)).saturating_mul(product.batches)
                >= 96
    };
    let grow = |size| if size >= 256 { 8 } else { fit(size) };
    Some([grow(m), grow(n)]).filter(is_plentiful).unwrap_or([fit(m), fit(n)])
}

/// One operand's way into shared memory. Its rows are those of the result, or its columns.
struct Panel {
    matrix: MatrixView,
    /// Element `(row, k)` is at `k * pitch + row`.
    shared: Array,
    pitch: usize,
    /// The elements that this thread moves: the row in the tile and in the matrix, and k.
    places: Vec<[Val; 3]>,
    patch: usize,
    /// How many rows of a patch are adjacent, and so are read together.
    run: usize,
}

impl Panel {
    fn new(matrix: MatrixView, ty: Type, patch: usize, first: Val, rows: Val) -> Self {
        let (tile, run) = (SIDE * patch, patch.min(16 / ty.bytes()));
        let place = |turn: usize| {
            let index = thread() + turn * THREADS;
            let (row, k) = if matrix.steps[0].is_one {
                (index % tile, index / tile)
            } else {
                (index / DEPTH, index % DEPTH)
            };
            // Rows past the end repeat the last, and their sums are dropped.
            [row, (first + row).min(rows - 1), k]
        };
        // The padding spreads a column over the banks.
        let pitch = tile + run;
        let places = (0..tile * DEPTH / THREADS).map(place).collect();
        Self { matrix, shared: Array::shared(ty, DEPTH * pitch), pitch, places, patch, run }
    }

    fn fetch(&self, [_, row, k]: [Val; 3], start: Val) -> Val {
        let matrix = self.matrix;
        match matrix.triangle {
            // The first part of the address is then the same in every turn.
            None => matrix.at(row, k).get(matrix.steps[1].value * start).conj_if(matrix.conjugate),
            Some(_) => matrix.get(row, start + k),
        }
    }

    /// Where a row of the patch of thread `along` is in the tile.
    fn row(&self, along: Val, index: usize) -> Val {
        along * self.run + (index / self.run * SIDE * self.run + index % self.run)
    }

    fn read(&self, along: Val, k: Val) -> Vec<Val> {
        let run =
            |index| self.shared.from(k * self.pitch).get_many(self.row(along, index), self.run);
        (0..self.patch).step_by(self.run).flat_map(run).collect()
    }
}

fn tiled(stream: Stream, product: &Product) -> Result {
    let &Product { batches, a, b, output, .. } = product;
    let (size, ty, patch) =
        (product.size.map(|size| size as i32), product.compute.wide(), patch(product));
    let blocks = tiles(product.size[0], SIDE * patch[0]) * tiles(product.size[1], SIDE * patch[1]);
    kernel!("gemm", stream, grid(blocks, batches), |ty, patch, size, batches, a, b, output| {
        for_each_block(1, batches, |batch| {
            tile(
                ty,
                patch,
                size,
                [a.member(batch), b.member(batch).transposed()],
                output.member(batch),
            );
        });
    })
}

fn tile(
    ty: Type,
    patch: [usize; 2],
    size: [Val; 3],
    operands: [MatrixView; 2],
    output: OutputView,
) {
    let [m, n, k] = size;
    let row_tiles = (m + (SIDE * patch[0] - 1)) / (SIDE * patch[0]);
    let first =
        [block(0) % row_tiles * (SIDE * patch[0]), block(0) / row_tiles * (SIDE * patch[1])];
    let panels =
        [0, 1].map(|side| Panel::new(operands[side], ty, patch[side], first[side], size[side]));
    let along = [thread() % SIDE, thread() / SIDE];

    let zeros = |count| (0..count).map(|_| Val::zero(ty).variable()).collect::<Vec<_>>();
    let moves =
        panels.iter().flat_map(|panel| panel.places.iter().map(move |&place| (panel, place)));
    let moves: Vec<_> = moves.clone().zip(zeros(moves.count())).collect();
    let fetch = |start: Val| {
        let is_whole = (start + DEPTH).le(k);
        when(is_whole, || {
            moves.iter().for_each(|((panel, place), held)| held.set(panel.fetch(*place, start)))
        });
        when(!is_whole & start.lt(k), || {
            for ((panel, place), held) in &moves {
                held.set(or_zero((start + place[2]).lt(k), ty, || panel.fetch(*place, start)));
            }
        });
    };

    let sums = zeros(patch[0] * patch[1]);
    fetch(Val::int(0));
    range(0, k, DEPTH, |start| {
        barrier();
        for ((panel, [row, _, k]), held) in &moves {
            panel.shared.set(*k * panel.pitch + *row, *held);
        }
        barrier();
        // These loads are in flight during the arithmetic.
        fetch(start + DEPTH);
        let unrolled = (128 / sums.len()).min(DEPTH);
        range(0, Val::int(DEPTH), unrolled, |depth| {
            for step in 0..unrolled {
                let [a, b] = [0, 1].map(|side| panels[side].read(along[side], depth + step));
                for (index, sum) in sums.iter().enumerate() {
                    sum.set(a[index % patch[0]].fma(b[index / patch[0]], *sum));
                }
            }
        });
    });

    for (index, sums) in sums.chunks(patch[0]).enumerate() {
        let column = first[1] + panels[1].row(along[1], index);
        when(column.lt(n), || {
            for (index, &sum) in sums.iter().enumerate() {
                let row = first[0] + panels[0].row(along[0], index);
                when(row.lt(m), || output.store(row, column, sum));
            }
        });
    }
}

/// A few columns, as in GEMV. Several threads share each row's sums, and a warp's lanes lie along
/// whichever way A is stored.
fn narrow(stream: Stream, product: &Product) -> Result {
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
